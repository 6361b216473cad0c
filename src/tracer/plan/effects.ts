import { isDeepStrictEqual } from 'node:util';
import type { Change } from '../../domain/trace/plan.js';
import type { Action } from '../../domain/trace/policy.js';
import { kindId, type Ref } from '../../domain/refs.js';
import { bodyOf, type Compared } from '../compare/differences.js';
import { changedPaths, formatPath, valueAt, type Path } from '../compare/fields.js';
import type { ManifestObject } from '../render/manifest.js';
import type { Lineage } from '../compare/pairing.js';

/** What the upgrade would do to one object. */
export interface Effect {
  readonly change: Change;
  /** False for what any upgrade would do, however fresh the release. */
  readonly due: boolean;
  readonly lineage: Lineage;
}

/** The ids of the stored objects that the cluster no longer has. */
export type Absent = ReadonlySet<string>;

const MAX_FIELDS = 20;

/** These end, and are cleaned up. One that is gone is not missing. */
export function runsToCompletion(ref: Ref): boolean {
  return ['Job.batch', 'Pod'].includes(kindId(ref));
}

export function isMissing({ id, ref }: ManifestObject, absent: Absent): boolean {
  return absent.has(id) && !runsToCompletion(ref);
}

/** Whether the renders in the stored revision's own mode differ from it in a way that an upgrade would act on. */
export function differs({ stored, renders, paths }: Compared, absent: Absent): boolean {
  if (stored === undefined) return true;
  return renders.length === 0 ? wouldBeDeleted(stored, absent) : paths.length > 0;
}

export function effectOn(lineage: Lineage, paths: readonly Path[], absent: Absent): Effect | undefined {
  const { ref, stored, renders, next } = lineage;
  const effect = (action: Action, due: boolean, changed: readonly Path[] = []): Effect => {
    const fields = changed.slice(0, MAX_FIELDS).map(formatPath);
    return { change: { action, ...ref, fields }, due, lineage };
  };
  if (stored === undefined) return next && effect('Add', renders.length > 0);
  if (next === undefined)
    return wouldBeDeleted(stored, absent) ? effect('Remove', renders.length === 0) : undefined;
  if (isMissing(stored, absent)) return effect('Restore', true);
  if (stored.json === next.json) return undefined;

  const [before, after] = [bodyOf(stored), bodyOf(next)];
  const due = paths.filter((path) => !isDeepStrictEqual(valueAt(before, path), valueAt(after, path)));
  if (due.length > 0) return effect('Change', true, due);
  const incidental = changedPaths(before, [after]);
  return incidental.length > 0 ? effect('Change', false, incidental) : undefined;
}

function wouldBeDeleted({ id, kept }: ManifestObject, absent: Absent): boolean {
  return !kept && !absent.has(id);
}
