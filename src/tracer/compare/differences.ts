import { setImmediate as nextTurn } from 'node:timers/promises';
import { valueAt, type Path } from '../../domain/paths.js';
import { differOnlyInDigests, differOnlyInRandomDigests } from './digests.js';
import { changedPaths } from './fields.js';
import { bodyOf, type Manifest } from '../render/manifest.js';
import { pair, type Lineage } from './pairing.js';

export interface Compared extends Lineage {
  /** Where the stored object differs from its renders for a reason. */
  readonly paths: readonly Path[];
  /** Whether one of those places differs only in a hex digest. */
  readonly hasDigests: boolean;
}

/** `installs` are the two renders that tell which digests are random, once they have been made. */
export async function compare(
  stored: Manifest,
  renders: readonly Manifest[],
  installs: readonly Manifest[] = [],
): Promise<Compared[]> {
  const installed = new Map(pair(stored, installs).map((lineage) => [lineage.stored?.id, lineage.renders]));
  const compared: Compared[] = [];
  for (const lineage of pair(stored, renders)) {
    const old = lineage.stored;
    if (
      old === undefined ||
      lineage.renders.length === 0 ||
      lineage.renders.some(({ json }) => json === old.json)
    ) {
      compared.push({ ...lineage, paths: [], hasDigests: false });
      continue;
    }
    const before = bodyOf(old);
    const after = lineage.renders.map(bodyOf);
    const fresh = (installed.get(old.id) ?? []).map(bodyOf);
    const at = (bodies: readonly unknown[], path: Path): unknown[] =>
      bodies.map((body) => valueAt(body, path));
    const paths = changedPaths(before, after).filter(
      (path) => !differOnlyInRandomDigests(valueAt(before, path), at(after, path), at(fresh, path)),
    );
    const hasDigests = paths.some((path) => differOnlyInDigests(valueAt(before, path), at(after, path)));
    compared.push({ ...lineage, paths, hasDigests });
    await nextTurn();
  }
  return compared;
}
