import { isDeepStrictEqual } from 'node:util';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { formatPath, valueAt, type Path } from '../../domain/paths.js';
import { sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { changedPaths } from '../compare/fields.js';
import type { TrackedObject } from '../compare/pairing.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { bodyOf, type ManifestObject } from '../render/manifest.js';
import { renderedOnlyWhileAbsent } from './once.js';

/** A Secret that the chart keeps by looking it up has gone, or a key of it has, and would not come back as it was. */
export async function regeneratesKeptSecret(upgrade: Upgrade): Promise<Harm[]> {
  const renderedOnce = await renderedOnlyWhileAbsent(
    upgrade,
    (next) => sameKind(next.ref, SECRET) && generated(upgrade, next).length > 0,
  );
  const lost = upgrade.trackedObjects.filter((tracked) => losesKeptValue(upgrade, tracked));
  return [...lost, ...renderedOnce].map(({ ref }) => ({
    code: 'WouldRegenerateSecret',
    object: ref,
  }));
}

/** A Secret's data, or a `caBundle`, that others may hold a copy of would be regenerated. */
export function regenerates(upgrade: Upgrade): Harm[] {
  const { trackedObjects, hooks, live } = upgrade;
  const exists = ({ id }: ManifestObject): boolean => live.objects.get(id)?.now !== undefined;
  const harm = (object: Ref, paths: readonly Path[]): Harm[] =>
    paths.length === 0 ? [] : [{ code: 'Regenerate', object, paths: paths.map(formatPath) }];
  return [
    ...trackedObjects.flatMap((tracked) => {
      const { ref, stored, next } = tracked;
      if (!next || losesKeptValue(upgrade, tracked)) return [];
      if (!stored) return exists(next) ? harm(ref, generated(upgrade, next)) : [];
      const before = bodyOf(stored);
      return harm(
        ref,
        generated(upgrade, next).filter((path) => (valueAt(before, path) ?? '') !== ''),
      );
    }),
    // Helm deletes a hook that is still there, and creates it again.
    ...hooks.flatMap(({ ref, hook }) => (exists(hook) ? harm(ref, generated(upgrade, hook)) : [])),
  ];
}

/** The credentials of an object that differ between two renders of the same upgrade. */
function generated({ secondRender }: Upgrade, next: ManifestObject): Path[] {
  const twin = secondRender.get(next.id);
  if (twin === undefined || twin.json === next.json) return [];
  const isCredential = (path: Path): boolean =>
    sameKind(next.ref, SECRET) ? path[0] === 'data' : path.at(-1) === 'caBundle';
  return changedPaths(bodyOf(next), [bodyOf(twin)]).filter(isCredential);
}

function losesKeptValue({ lookups, live }: Upgrade, { ref, stored, next }: TrackedObject): boolean {
  if (!sameKind(ref, SECRET) || !stored || !next || !lookupOf(ref, lookups)) return false;
  const [before, after] = [stored, next].map((secret) => field(bodyOf(secret), 'data'));
  const now = live.objects.get(stored.id)?.now;
  return Object.entries(isRecord(before) ? before : {}).some(
    ([key, value]) =>
      value !== '' &&
      stringAt(now, 'data', key) === undefined &&
      !isDeepStrictEqual(field(after, key), value),
  );
}
