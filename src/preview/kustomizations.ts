/** Finds the Flux Kustomizations that the objects of a file belong to. */
import { distinct } from '../domain/distinct.js';
import { groupBy } from '../domain/group-by.js';
import { inventoryOf } from '../domain/inventory.js';
import { field, stringAt } from '../domain/json.js';
import { KUSTOMIZATION, kustomizationOf } from '../domain/kustomization.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import { describeRef, refId, sameKind, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { readApplied } from '../tracer/load/overrides.js';
import type { TraceOptions } from '../tracer/request.js';
import type { FileObject } from './release-file.js';

export interface Kustomization {
  readonly ref: Ref;
  readonly live?: KubeObject;
  /** As it would be with the file applied. */
  readonly applied: unknown;
  /** Those of its objects that the file has. */
  readonly objects: readonly FileObject[];
}

/** The file names a namespace even for a kind that has none, so an inventory may have either id. */
export function idsOf({ ref }: FileObject): string[] {
  return [refId(ref), refId({ ...ref, namespace: undefined })];
}

/**
 * Those in the file, and those that own one of its objects: by the labels that `flux build` sets or, without labels, by
 * their inventories. `isListed` is false if the user may not list them, so that only the labels could be followed.
 */
export async function findKustomizations(
  file: readonly FileObject[],
  { ports, signal }: TraceOptions,
): Promise<{ kustomizations: Kustomization[]; isListed: boolean }> {
  const listing = await ports.read((reader) => reader.list(KUSTOMIZATION, 'full'));
  if (listing.state === 'unknown' && listing.reason !== 'Forbidden') throw new UsageError(listing.message);
  const inventories = new Map(
    (listing.state === 'present' ? listing.items : []).flatMap((live) =>
      inventoryOf(live).map((entry) => [refId(entry), refTo(KUSTOMIZATION, live)] as const),
    ),
  );
  const owned = file.flatMap((object) => {
    const owner =
      kustomizationOf(object.content) ?? idsOf(object).flatMap((id) => inventories.get(id) ?? [])[0];
    return owner ? { owner, object } : [];
  });
  const byOwner = groupBy(owned, ({ owner }) => refId(owner));
  const filed = file.filter(({ ref }) => sameKind(ref, KUSTOMIZATION));

  const complete = async (ref: Ref): Promise<Kustomization> => {
    const objects = (byOwner.get(refId(ref)) ?? []).map(({ object }) => object);
    const read = await ports.read((reader) => reader.get(ref, 'full'));
    // A tenant may preview a release without the right to read the Kustomization above it.
    if (read.state === 'unknown' && (read.reason !== 'Forbidden' || isFromFluxBuild({ objects })))
      throw new UsageError(`cannot tell what ${describeRef(ref)} would apply and prune: ${read.message}`);
    const live = read.state === 'present' ? read.object : undefined;
    const manifest = filed.find((each) => refId(each.ref) === refId(ref))?.content;
    const { after = live } = manifest
      ? await readApplied({ ref, plural: 'kustomizations', manifest }, ports, signal)
      : {};
    return { ref, live, applied: after, objects };
  };
  const refs = distinct([...owned.map(({ owner }) => owner), ...filed.map(({ ref }) => ref)], refId);
  return { kustomizations: await Promise.all(refs.map(complete)), isListed: listing.state !== 'unknown' };
}

export function isFromFluxBuild(owner: Pick<Kustomization, 'objects'>): boolean {
  return !isFromCluster(owner) && owner.objects.some(({ content }) => kustomizationOf(content));
}

/** What `kubectl get` prints has the labels of `flux build` too, but is only a part of the Kustomization. */
export function isFromCluster({ objects }: Pick<Kustomization, 'objects'>): boolean {
  return objects.some(({ content }) => stringAt(content, 'metadata', 'uid'));
}

export function specOf({ applied }: Kustomization, key: string): unknown {
  return field(applied, 'spec', key);
}
