/** What kustomize-controller would delete, because the file no longer has it. */
import { inventoryOf } from '../domain/inventory.js';
import { field, stringAt } from '../domain/json.js';
import { isLeftAlone, isMarked, KUSTOMIZATION, kustomizationOf } from '../domain/kustomization.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import type { Reader, Unknown } from '../domain/reads.js';
import { refId, sameKind, type Ref } from '../domain/refs.js';

export interface Pruned {
  readonly ref: Ref;
  /** The Kustomization that deletes it. */
  readonly by: Ref;
  /** It could not be read, so it is assumed to have no protection. */
  readonly unread?: Unknown;
}

/** `kept` has the ids of the objects that stay. One that is pruned takes its own objects along. */
export function prunedFrom(owner: KubeObject, kept: ReadonlySet<string>, reader: Reader): Pruned[] {
  const by = refTo(KUSTOMIZATION, owner);
  return inventoryOf(owner).flatMap((ref): Pruned[] => {
    if (kept.has(refId(ref))) return [];
    const isNested = sameKind(ref, KUSTOMIZATION);
    const read = reader.get(ref, isNested ? 'full' : 'metadata');
    if (read.state !== 'present') return read.state === 'unknown' ? [{ ref, by, unread: read }] : [];
    const { object } = read;
    const labelled = kustomizationOf(object);
    if (!labelled || refId(labelled) !== refId(by)) return [];
    if (isLeftAlone(object) || isMarked(object, 'prune', 'disabled')) return [];
    // A bootstrapped Kustomization is in its own inventory.
    const inner =
      isNested && deletesItsObjects(object) ? prunedFrom(object, new Set([...kept, refId(ref)]), reader) : [];
    return [{ ref, by }, ...inner];
  });
}

function deletesItsObjects({ spec }: KubeObject): boolean {
  const policy = stringAt(spec, 'deletionPolicy') ?? 'MirrorPrune';
  if (field(spec, 'suspend') === true) return false;
  return policy === 'MirrorPrune' ? field(spec, 'prune') === true : policy !== 'Orphan';
}
