import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Path } from '../../domain/paths.js';
import { bodyOf, type Manifest } from '../render/manifest.js';
import { changedPaths } from './fields.js';
import { pair, type TrackedObject } from './pairing.js';

export interface Compared extends TrackedObject {
  /** Where the stored object differs from its renders, apart from what is random. */
  readonly paths: readonly Path[];
}

export async function compare(stored: Manifest, renders: readonly Manifest[]): Promise<Compared[]> {
  const compared: Compared[] = [];
  for (const tracked of pair(stored, renders)) {
    const { stored: old, renders: versions } = tracked;
    const differs = old && versions.length > 0 && versions.every(({ json }) => json !== old.json);
    compared.push({ ...tracked, paths: differs ? changedPaths(bodyOf(old), versions.map(bodyOf)) : [] });
    if (differs) await nextTurn();
  }
  return compared;
}
