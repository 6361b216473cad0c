import { isDeepStrictEqual } from 'node:util';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { formatPath, type Path } from '../../domain/paths.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { changedPaths } from '../compare/fields.js';
import type { TrackedObject } from '../compare/pairing.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { bodyOf, type ManifestObject } from '../render/manifest.js';
import { renderedOnlyWhileAbsent } from './once.js';
import { runsToCompletion } from '../../domain/inventory.js';

/** A Secret that the chart keeps by looking it up has gone, or a key of it has, and would not come back as it was. */
export async function regeneratesKeptSecret(upgrade: Upgrade): Promise<Harm[]> {
  const once = await renderedOnlyWhileAbsent(upgrade, ({ ref }) => sameKind(ref, SECRET));
  const renderedOnce: ManifestObject[] = [];
  for (const secret of once) if ((await generatedIn(secret, upgrade)).length > 0) renderedOnce.push(secret);
  const lost = upgrade.trackedObjects.filter((tracked) => losesKeptValue(upgrade, tracked));
  return [...lost, ...renderedOnce].map(({ ref }) => ({
    code: 'WouldRegenerateSecret',
    object: ref,
  }));
}

/** An object that exists, but that the stored revision does not list, would get newly generated values. */
export async function regeneratesUnlisted(upgrade: Upgrade): Promise<Harm[]> {
  const { reproduction, live, refs } = upgrade;
  const harms: Harm[] = [];
  for (const { stored, next } of reproduction.writes) {
    if (stored || !next || runsToCompletion(next.ref) || live.objects.get(next.id)?.now === undefined)
      continue;
    const paths = (await generatedIn(next, upgrade)).map(formatPath);
    if (paths.length > 0) harms.push({ code: 'Regenerate', object: refs.get(next), paths });
  }
  return harms;
}

async function generatedIn(
  { id }: ManifestObject,
  { reproduction: { experiments } }: Upgrade,
): Promise<Path[]> {
  const renders = await Promise.all([experiments.require(), experiments.require({ random: 1 })]);
  const [one, other] = renders.map(({ objects, hooks }) =>
    [...objects, ...hooks].find((each) => each.id === id),
  );
  return one && other ? changedPaths(bodyOf(one), bodyOf(other)) : [];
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
