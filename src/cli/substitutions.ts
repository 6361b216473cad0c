/** Finds the Secret values that kustomize-controller may have written into a release, so that a diff can mask them. */
import { field, isRecord } from '../domain/json.js';
import { kustomizationOf, variableSources } from '../domain/kustomization.js';
import type { Reader } from '../domain/reads.js';
import { describeRef, refId, type Ref } from '../domain/refs.js';
import type { Request } from '../tracer/request.js';

/** `noDiff` says why the diff that the user asked for is not made. */
export type DiffRequest = Pick<Request, 'diff' | 'substituted'> & { readonly noDiff?: string };

/**
 * The Kustomizations that manage these count too, as they can pass variables on.
 * `filed` gives a Kustomization as a file would leave it.
 */
export function diffRequestFor(
  kustomizations: readonly (Ref | undefined)[],
  reader: Reader,
  filed: (ref: Ref) => unknown = () => undefined,
): DiffRequest {
  const owners = new Map<string, Ref>();
  const add = (ref: Ref | undefined): unknown => ref && owners.set(refId(ref), ref);
  kustomizations.forEach(add);
  const values: string[] = [];
  const unread: Ref[] = [];
  // The loop also visits the owners that it adds.
  for (const ref of owners.values()) {
    const read = reader.get(ref, 'full');
    const versions = [field(read, 'object'), filed(ref)].filter(isRecord);
    if (read.state === 'unknown' || versions.length === 0) unread.push(ref);
    versions.map(kustomizationOf).forEach(add);
    for (const source of versions.flatMap((version) => variableSources(ref, version))) {
      if (source.kind !== 'Secret') continue;
      const secret = reader.get(source, 'full');
      const data = field(secret, 'object', 'data');
      if (secret.state !== 'present' && !(secret.state === 'absent' && source.optional)) unread.push(source);
      for (const value of Object.values(isRecord(data) ? data : {}))
        // Flux drops the line breaks.
        values.push(Buffer.from(String(value), 'base64').toString().replaceAll('\n', '').trim());
    }
  }
  if (unread[0] === undefined) return { diff: true, substituted: values.filter(Boolean) };
  const noDiff = `cannot read ${describeRef(unread[0])}, so what Flux substitutes from Secrets could not be masked`;
  return { diff: false, noDiff };
}
