import { distinct } from '../../domain/distinct.js';
import { runsToCompletion } from '../../domain/inventory.js';
import { CRD, kindId, kindOf, sameKind, type Kind, type Ref } from '../../domain/refs.js';
import { unlessPassing } from '../../domain/trace/failure.js';
import { queryId } from '../../domain/trace/query.js';
import { varianceOf, secondAfter, zoneOfAnotherDay } from '../compare/variance.js';
import { follow, pair, type TrackedObject } from '../compare/pairing.js';
import { inputsOf, type Inputs } from '../inputs/inputs.js';
import type { Live } from '../dry-run/dry-run.js';
import { dependencyOn, hasFinished } from '../dry-run/readiness.js';
import { overwritesOf, removedFieldsOf, type Overwrite } from '../dry-run/overwrites.js';
import type { Lookup, Overrides } from '../render/answers.js';
import type { Hook, Manifest, ManifestObject, Render } from '../render/manifest.js';
import { appliedCrdsOf, effectsOnCrd } from './crds.js';
import { effectsOn, stillToDo, withSideEffects, type Effect } from './effects.js';
import type { Reproduction } from './reproduce.js';
import { applyMethodOf, running } from './settings.js';
import type { Subject } from './subject.js';

/** All that is known of the upgrade that a force would run. The rules in harms/ read nothing else. */
export interface Upgrade {
  readonly subject: Subject;
  readonly reproduction: Reproduction;
  /** The upgrade's render, and a second one that shows what is random in it. */
  readonly renders: readonly [Render, Render];
  /** Every object of the stored revision or of the upgrade. */
  readonly trackedObjects: readonly TrackedObject[];
  /** The CRDs of `crds/` that Flux would write. */
  readonly crds: readonly TrackedObject[];
  readonly effects: readonly Effect[];
  /** The hooks that run. `ref` has `*` for what is random in a name. */
  readonly hooks: readonly { readonly ref: Ref; readonly hook: Hook }[];
  /** By the id of an object or hook of the upgrade, the same from a second render, if the chart has random output. */
  readonly secondRender: ReadonlyMap<string, ManifestObject>;
  readonly live: Live;
  readonly overwrites: readonly (Overwrite & { readonly tracked: TrackedObject })[];
  readonly terminating: readonly Ref[];
  readonly unserved: readonly Kind[];
  readonly lookups: readonly Lookup[];
  readonly inputs: Inputs;
  /** The ids of the lookups that the stored revision's own mode makes. */
  readonly reproducedQueries: ReadonlySet<string>;
  /** Renders the upgrade with other results for its lookups. Resolves to undefined if the chart then fails. */
  readonly whatIf: (overrides: Overrides) => Promise<Render | undefined>;
}

/** Renders the upgrade, and compares it with the live cluster. It rejects if the chart fails as an upgrade. */
export async function planUpgrade(subject: Subject, reproduction: Reproduction): Promise<Upgrade> {
  const { release, stored, absent, render, answers, vocabulary, observer } = subject;
  const mode = subject.action === 'install' ? 'install' : { upgradeTo: release.revision + 1 };
  observer.step?.(`rendering the ${subject.action}`);
  const reproducedQueries = new Set(answers.lookups.map(({ query }) => queryId(query)));
  const next = await render({ mode });
  const renderedAt = Date.now();
  const { lookups } = answers;
  const variance = varianceOf(vocabulary, lookups);
  const renderAgain = async (): Promise<Render> => {
    if (variance === 'clock') await secondAfter(renderedAt);
    return variance === 'none' ? next : render({ mode, zone: zoneOfAnotherDay(renderedAt) });
  };

  const crds = appliedCrdsOf(subject);
  const comingKinds = subject.crds.filter(({ ref }) => crds.some((crd) => crd.ref === ref));
  const willBeServed = (object: ManifestObject | undefined): boolean =>
    object !== undefined &&
    (object.served || comingKinds.some(({ defines }) => sameKind(defines, object.ref)));
  const trackedObjects = follow(reproduction.compared, next.objects);
  const planned = trackedObjects
    .flatMap((tracked, index): Effect[] =>
      // It is deleted after all if someone has taken `keep` off the live object.
      tracked.stored?.kept && !tracked.next
        ? [{ action: 'Remove', due: false, paths: [], tracked }]
        : effectsOn(tracked, reproduction.compared[index]?.paths ?? [], absent),
    )
    // An object of a kind that is not served is shown by its kind, and is no reason to force.
    .filter(({ tracked }) => willBeServed(tracked.next ?? tracked.stored));
  const hooks = running(next.hooks, subject);
  const removed = planned.flatMap(({ tracked }) => (tracked.next ? [] : (tracked.stored ?? [])));
  observer.step?.('dry-running it on the API server');
  const [twin, live] = await Promise.all([
    renderAgain(),
    subject.dryRun.run(
      [...crds.flatMap((crd) => crd.next ?? []), ...next.objects],
      [...removed, ...hooks.filter(({ ref }) => !ref.name.includes('*'))],
      subject.comingNamespaces,
    ),
  ]);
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
    const paths = old && object ? removedFieldsOf(live.objects.get(object.id) ?? {}, object, method) : [];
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
  const trackedHooks = pair([], [hooks, running(twin.hooks, subject)]);
  const inputs = await inputsOf(lookups, new Set(stored.objects.map(({ id }) => id)));
  let empty: Promise<Render | undefined> | undefined;
  const whatIf = (overrides: Overrides): Promise<Render | undefined> =>
    render({ mode, overrides }).catch(unlessPassing);
  return {
    subject,
    reproduction,
    renders: [next, twin],
    trackedObjects,
    crds,
    effects: [
      ...crdEffects,
      ...withSideEffects(stillToDo(planned, live, release), [...overwrites, ...putBack]),
    ],
    hooks: hooks.map((hook) => ({
      hook,
      ref: trackedHooks.find(({ renders }) => renders[0] === hook)?.ref ?? hook.ref,
    })),
    secondRender: secondRenderOf([...trackedHooks, ...pair([], [next.objects, twin.objects])]),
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
    reproducedQueries,
    whatIf: (overrides) => (overrides === 'empty' ? (empty ??= whatIf(overrides)) : whatIf(overrides)),
  };
}

export function unservedIn(manifest: Manifest): Kind[] {
  return distinct(
    manifest.filter(({ served }) => !served).map(({ ref }) => kindOf(ref)),
    kindId,
  );
}

function secondRenderOf(trackedObjects: readonly TrackedObject[]): Map<string, ManifestObject> {
  return new Map(
    trackedObjects.flatMap(({ renders: [one, other] }) => (one && other ? [[one.id, other] as const] : [])),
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
