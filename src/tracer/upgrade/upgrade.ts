import { distinct } from '../../domain/distinct.js';
import { runsToCompletion } from '../../domain/inventory.js';
import { CRD, kindId, kindOf, sameKind, type Kind, type Ref } from '../../domain/refs.js';
import { inputsOf, type Inputs } from '../inputs/inputs.js';
import type { Live } from '../dry-run/dry-run.js';
import { dependencyOn, hasFinished } from '../dry-run/readiness.js';
import { overwritesOf, removedFieldsOf, type Overwrite } from '../dry-run/overwrites.js';
import type { Lookup } from '../render/answers.js';
import type { Hook, Manifest, ManifestObject, Render } from '../render/manifest.js';
import { appliedCrdsOf, effectsOnCrd } from './crds.js';
import { effectsOn, stillToDo, withSideEffects, type Effect } from './effects.js';
import { objectsIn, stableRef, type Reproduction } from './reproduce.js';
import { applyMethodOf, running } from './settings.js';
import type { Subject } from './subject.js';
import { counterparts, type Compared, type TrackedObject } from '../compare/pairing.js';
import { upgradeMode } from './experiments.js';
import type { Path } from '../../domain/paths.js';

/** All that is known of the upgrade that a force would run. The rules in harms/ read nothing else. */
export interface Upgrade {
  readonly subject: Subject;
  readonly reproduction: Reproduction;
  /** The upgrade's render, and its pinned one. */
  readonly renders: readonly [Render, Render];
  /** Every object of the stored revision or of the upgrade. */
  readonly trackedObjects: readonly TrackedObject[];
  /** The CRDs of `crds/` that Flux would write. */
  readonly crds: readonly TrackedObject[];
  readonly effects: readonly Effect[];
  /** The hooks that run. `ref` has `*` for what is random in a name. */
  readonly hooks: readonly { readonly ref: Ref; readonly hook: Hook }[];
  /** How the plan names each object and hook of the reproduction. */
  readonly refs: ReadonlyMap<ManifestObject, Ref>;
  readonly live: Live;
  readonly overwrites: readonly (Overwrite & { readonly tracked: TrackedObject })[];
  /** The fields of the manifest that someone has taken off the live objects. */
  readonly putBack: readonly { readonly tracked: TrackedObject; readonly path: Path }[];
  readonly terminating: readonly Ref[];
  readonly unserved: readonly Kind[];
  readonly lookups: readonly Lookup[];
  readonly inputs: Inputs;
}

/** Renders the upgrade, and compares it with the live cluster. It rejects if the chart fails as an upgrade. */
export async function planUpgrade(subject: Subject, reproduction: Reproduction): Promise<Upgrade> {
  const { release, stored, absent, render, answers, observer } = subject;
  const { experiments, compared, comparedHooks } = reproduction;
  observer.step?.(`rendering the ${subject.action}`);
  const [next, pinned] = await Promise.all([render({ mode: upgradeMode(subject) }), experiments.run()]);
  const { lookups } = answers;
  const hooksIn = (each: Render): Manifest => running(each.hooks, subject);
  const refs = new Map<ManifestObject, Ref>();
  for (const { ref, stored: old, next: object } of compared)
    if (object)
      refs.set(object, old?.id === object.id ? ref : await stableRef(object, objectsIn, experiments));
  for (const hook of hooksIn(experiments.real)) refs.set(hook, await stableRef(hook, hooksIn, experiments));

  const crds = appliedCrdsOf(subject);
  const comingKinds = subject.crds.filter(({ ref }) => crds.some((crd) => crd.ref === ref));
  const willBeServed = (object: ManifestObject | undefined): boolean =>
    object !== undefined &&
    (object.served || comingKinds.some(({ defines }) => sameKind(defines, object.ref)));
  // Flux may have another Helm by now, which can render an object more or less.
  const inUpgrade = counterparts(experiments.real.objects, next.objects);
  const known = new Set(inUpgrade.values());
  const all: Compared[] = [
    ...compared,
    ...next.objects.flatMap((object) =>
      known.has(object) ? [] : { ref: object.ref, next: object, due: [] },
    ),
  ];
  const trackedObjects = all.map(({ ref, stored: old, next: object }): TrackedObject => ({
    ref: (object && refs.get(object)) ?? ref,
    stored: old,
    next: object && (inUpgrade.get(object) ?? (refs.has(object) ? undefined : object)),
  }));
  const planned = [...all, ...comparedHooks]
    .flatMap((each, index): Effect[] => {
      const tracked = trackedObjects[index] ?? each;
      // It is deleted after all if someone has taken `keep` off the live object.
      return tracked.stored?.kept && !tracked.next
        ? [{ action: 'Remove', due: false, paths: [], tracked }]
        : effectsOn(each, absent, tracked).filter(({ due }) => due || tracked !== each);
    })
    // An object of a kind that is not served is shown by its kind, and is no reason to force.
    .filter(({ tracked }) => willBeServed(tracked.next ?? tracked.stored));
  const hooks = running(next.hooks, subject);
  const removed = planned.flatMap(({ tracked }) => (tracked.next ? [] : (tracked.stored ?? [])));
  observer.step?.('dry-running it on the API server');
  const live = await subject.dryRun.run(
    [...crds.flatMap((crd) => crd.next ?? []), ...next.objects],
    [...removed, ...hooks.filter(({ ref }) => !ref.name.includes('*'))],
    subject.comingNamespaces,
  );
  const namespaces = next.objects.flatMap(({ id, ref }) =>
    live.objects.get(id)?.isHidden ? [] : (ref.namespace ?? []),
  );
  const terminating = await subject.terminating([...new Set([release.namespace, ...namespaces])]);

  const method = applyMethodOf(subject);
  const overwrites = trackedObjects.flatMap((tracked) => {
    const { stored: old, next: object } = tracked;
    const found = object ? overwritesOf(live.objects.get(object.id) ?? {}, old, object, method) : [];
    return found.map((overwrite) => ({ ...overwrite, tracked }));
  });
  const putBack = trackedObjects.flatMap((tracked) => {
    const { stored: old, next: object } = tracked;
    const paths =
      old && object ? removedFieldsOf(live.objects.get(object.id) ?? {}, old, object, method) : [];
    return paths.map((path) => ({ tracked, path }));
  });
  const crdEffects = crds.flatMap((crd) => effectsOnCrd(crd, live, subject));
  const refused = trackedObjects.filter(({ next: object }) => object && live.objects.get(object.id)?.refusal);
  dependOnLive(subject, live, [
    ...[...planned.filter(({ due, action }) => due || action === 'Remove'), ...crdEffects, ...overwrites].map(
      ({ tracked }) => tracked,
    ),
    ...refused,
  ]);
  // Helm looks a hook's kind up only when it runs the hook.
  const createsCrds = [...next.objects, ...hooks].some(({ ref }) => sameKind(ref, CRD));
  const inReproduction = counterparts(hooks, hooksIn(experiments.real));
  const inputs = await inputsOf(lookups, new Set(stored.objects.map(({ id }) => id)));
  return {
    subject,
    reproduction,
    renders: [next, pinned ?? next],
    trackedObjects,
    crds,
    effects: [
      ...crdEffects,
      ...withSideEffects(stillToDo(planned, live, release), [...overwrites, ...putBack]),
    ],
    hooks: hooks.map((hook) => ({ hook, ref: refs.get(inReproduction.get(hook) ?? hook) ?? hook.ref })),
    refs,
    putBack,
    live,
    overwrites,
    terminating,
    unserved: unservedIn(
      [...stored.objects, ...next.objects, ...(createsCrds ? [] : hooks)].filter(
        (object) => !willBeServed(object),
      ),
    ),
    lookups,
    inputs,
  };
}

export function unservedIn(manifest: Manifest): Kind[] {
  return distinct(
    manifest.filter(({ served }) => !served).map(({ ref }) => kindOf(ref)),
    kindId,
  );
}

/** A change that is live already, an overwrite and a refusal all last only while the object stays as it is. */
function dependOnLive({ log }: Subject, live: Live, trackedObjects: readonly TrackedObject[]): void {
  for (const { stored, next } of new Set(trackedObjects)) {
    const object = next ?? stored;
    const now = live.objects.get(object?.id ?? '')?.now;
    if (object && now !== undefined) log.dependOnContent(object.ref, now);
    if (object && !next && runsToCompletion(object.ref) && !hasFinished(object.ref, now))
      log.dependOn(dependencyOn(object.ref, (kind, job) => !hasFinished(kind, job)));
  }
}
