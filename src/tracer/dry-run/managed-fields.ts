import { isDeepStrictEqual } from 'node:util';
import { arrayAt, field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import type { Path } from '../../domain/paths.js';
import { FIELD_MANAGER } from '../ports.js';

/** A field that someone other than the release has set, with its value in each of several versions of the object. */
export interface ForeignField {
  readonly manager: string;
  /** Its indexes are those of the live object. */
  readonly path: Path;
  readonly values: readonly unknown[];
}

/** A release that Flux took over from the helm command still has that as a manager. */
const RELEASE_MANAGERS = [FIELD_MANAGER, 'helm', 'before-first-apply'];

/** The first of `versions` is the live object. */
export function foreignFields(versions: readonly unknown[]): ForeignField[] {
  return entriesOf(versions[0]).flatMap((entry) => {
    const manager = stringAt(entry, 'manager') ?? 'another writer';
    if (RELEASE_MANAGERS.includes(manager) || stringAt(entry, 'subresource') === 'status') return [];
    return [...leavesOf(field(entry, 'fieldsV1'), versions, [])].map((leaf) => ({ manager, ...leaf }));
  });
}

/** Only then does a dry run show the fields that the upgrade takes away. */
export function isAppliedByFlux(live: unknown): boolean {
  return entriesOf(live).some(
    (entry) => stringAt(entry, 'manager') === FIELD_MANAGER && stringAt(entry, 'operation') === 'Apply',
  );
}

export function isWrittenByFlux(live: unknown): boolean {
  return entriesOf(live).some((entry) => RELEASE_MANAGERS.includes(stringAt(entry, 'manager') ?? ''));
}

function entriesOf(live: unknown): readonly unknown[] {
  return arrayAt(live, 'metadata', 'managedFields');
}

/** In a field set, `f:` names a key, and `k:` a list's item by its keys. `.` and `v:` hold no value to change. */
function* leavesOf(
  set: unknown,
  values: readonly unknown[],
  path: Path,
): Generator<Omit<ForeignField, 'manager'>> {
  const steps = isRecord(set) ? Object.entries(set) : [];
  if (steps.length === 0 && path.length > 0) yield { path, values };
  for (const [step, inner] of steps) {
    const text = step.slice(2);
    if (step.startsWith('f:')) {
      yield* leavesOf(
        inner,
        values.map((value) => field(value, text)),
        [...path, text],
      );
    } else if (step.startsWith('k:')) {
      const keys = parseJson(text);
      const indexes = values.map((value) => arrayAt(value).findIndex((item) => hasKeys(item, keys)));
      const items = values.map((value, at) => arrayAt(value)[indexes[at] ?? -1]);
      yield* leavesOf(inner, items, [...path, indexes[0] ?? 0]);
    }
  }
}

/** A manifest may leave a key, such as a port's protocol, to its default. */
function hasKeys(item: unknown, keys: unknown): boolean {
  const given = Object.entries(isRecord(keys) ? keys : {}).filter(([key]) => field(item, key) !== undefined);
  return given.length > 0 && given.every(([key, value]) => isDeepStrictEqual(field(item, key), value));
}
