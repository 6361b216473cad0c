import { distinct } from '../../domain/distinct.js';
import { groupBy } from '../../domain/group-by.js';
import { stringAt } from '../../domain/json.js';
import { runsToCompletion } from '../../domain/inventory.js';
import { formatPath, overlap, type Path } from '../../domain/paths.js';
import type { Change } from '../../domain/trace/plan.js';
import type { Action } from '../../domain/trace/policy.js';
import { changedPaths } from '../compare/fields.js';
import type { Compared, TrackedObject } from '../compare/pairing.js';
import { alreadyHas, asServed, belongsTo, keepsContent } from '../dry-run/compare-live.js';
import type { Live } from '../dry-run/dry-run.js';
import { hasFinished } from '../dry-run/readiness.js';
import { bodyOf, RESOURCE_POLICY, type ManifestObject } from '../render/manifest.js';

/** Something that the upgrade would do to one object. */
export interface Effect {
  readonly action: Action;
  /** The fields that a `Change` alters, or in which a `Restore` brings back something else than was there. */
  readonly paths: readonly Path[];
  /** Whether it is a reason to force. False for a side effect, which any upgrade would have. */
  readonly due: boolean;
  readonly tracked: TrackedObject;
}

/** The ids of the stored objects that the cluster no longer has. */
export type Absent = ReadonlySet<string>;

const MAX_FIELDS = 20;

export function isMissing({ id, ref }: ManifestObject, absent: Absent): boolean {
  return absent.has(id) && !runsToCompletion(ref);
}

/** `tracked` may be the same object under the Helm that Flux has now. */
export function effectsOn(
  { due, ...compared }: Compared,
  absent: Absent,
  tracked: TrackedObject = compared,
): Effect[] {
  const { stored, next } = tracked;
  const effect = (action: Action, isDue: boolean, paths: readonly Path[] = []): Effect => ({
    ...{ action, paths, tracked },
    due: isDue,
  });
  if (stored === undefined) return next ? [effect('Add', due.length > 0)] : [];
  if (next === undefined) return wouldBeDeleted(stored, absent) ? [effect('Remove', due.length > 0)] : [];
  if (stored.json === next.json && !absent.has(stored.id)) return [];

  const isDue = (path: Path): boolean => due.some((other) => overlap(path, other));
  const paths = changedPaths(bodyOf(stored), bodyOf(next));
  const [caused, incidental] = [paths.filter(isDue), paths.filter((path) => !isDue(path))];
  // Under another name it is another object, so a Job runs again.
  if (stored.id !== next.id) {
    const old = { ref: stored.ref, stored, due: [] };
    return [...effectsOn(old, absent), effect('Add', isMissing(stored, absent) || caused.length > 0)];
  }
  // A Job that has gone is no reason to force, but a force runs it again.
  if (absent.has(stored.id))
    return [effect('Restore', isMissing(stored, absent) || caused.length > 0, caused)];
  return [effect('Change', true, caused), effect('Change', false, incidental)].filter(
    (each) => each.paths.length > 0,
  );
}

/** Leaves out what the live objects have already, and the deletions that Helm would skip. */
export function stillToDo(
  effects: readonly Effect[],
  { objects }: Live,
  release: { readonly name: string; readonly namespace: string },
): Effect[] {
  return effects.flatMap((effect): Effect[] => {
    const { stored, next } = effect.tracked;
    const live = objects.get((next ?? stored)?.id ?? '');
    // Helm does not delete what it cannot read.
    if (next === undefined) {
      const isKept = stringAt(live?.now, 'metadata', 'annotations', RESOURCE_POLICY) === 'keep';
      return isKept || live?.isHidden || (stored?.kept && live?.now === undefined) ? [] : [effect];
    }
    if (live?.now === undefined) return [effect];
    const wanted = asServed(next);
    if (effect.action !== 'Change')
      return belongsTo(live.now, release) && keepsContent(live, wanted) ? [] : [effect];
    const paths = effect.paths.filter((path) => !alreadyHas(live, wanted, path));
    return paths.length > 0 ? [{ ...effect, paths }] : [];
  });
}

/** That is tidying up: it is no reason to force, and none to hold. */
export function removesFinishedJob({ action, tracked: { ref, stored } }: Effect, live: Live): boolean {
  return action === 'Remove' && hasFinished(ref, live.objects.get(stored?.id ?? '')?.now);
}

/** Adds fields that the upgrade changes on the live objects, although the manifests do not show it. */
export function withSideEffects(
  effects: readonly Effect[],
  fields: readonly { readonly tracked: TrackedObject; readonly path: Path }[],
): Effect[] {
  const all = [...effects];
  for (const [tracked, found] of groupBy(fields, (each) => each.tracked)) {
    const own = effects.filter((effect) => effect.tracked === tracked);
    const isKnown = (path: Path): boolean =>
      own.some(({ action, paths }) => action !== 'Change' || paths.some((other) => overlap(path, other)));
    const paths = distinct(
      found.map(({ path }) => path).filter((path) => !isKnown(path)),
      formatPath,
    );
    const incidental = own.find(({ due }) => !due);
    if (paths.length === 0) continue;
    if (incidental) all[all.indexOf(incidental)] = { ...incidental, paths: [...incidental.paths, ...paths] };
    else all.push({ action: 'Change', due: false, tracked, paths });
  }
  return all;
}

export function changeOf({ action, paths, tracked }: Effect): Change {
  return {
    action,
    ...tracked.ref,
    fields: action === 'Change' ? paths.slice(0, MAX_FIELDS).map(formatPath) : [],
  };
}

export function wouldBeDeleted({ id, kept }: ManifestObject, absent: Absent): boolean {
  return !kept && !absent.has(id);
}
