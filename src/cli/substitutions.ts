/** Finds out whether kustomize-controller may have written the value of a Secret into a release. */
import { field, isRecord } from '../domain/json.js';
import { kustomizationOf, variableSources } from '../domain/kustomization.js';
import type { Reader } from '../domain/reads.js';
import { refId, type Ref } from '../domain/refs.js';

/**
 * The Kustomizations that manage these count too, as they can pass variables on. One that cannot be read is assumed to
 * substitute. `filed` gives a Kustomization as a file would leave it.
 */
export function substitutesSecrets(
  kustomizations: readonly (Ref | undefined)[],
  reader: Reader,
  filed: (ref: Ref) => unknown = () => undefined,
): boolean {
  const owners = new Map<string, Ref>();
  const add = (ref: Ref | undefined): unknown => ref && owners.set(refId(ref), ref);
  kustomizations.forEach(add);
  // The loop also visits the owners that it adds.
  for (const ref of owners.values()) {
    const read = reader.get(ref, 'full');
    const versions = [field(read, 'object'), filed(ref)].filter(isRecord);
    const sources = versions.flatMap((version) => variableSources(ref, version));
    if (read.state === 'unknown' || versions.length === 0 || sources.some(({ kind }) => kind === 'Secret'))
      return true;
    versions.map(kustomizationOf).forEach(add);
  }
  return false;
}
