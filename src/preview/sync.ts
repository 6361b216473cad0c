/** What kustomize-controller would make of a file: what it applies, what it prunes, and what the file cannot tell. */
import { inventoryOf } from '../domain/inventory.js';
import { field, isRecord } from '../domain/json.js';
import { KUSTOMIZATION } from '../domain/kustomization.js';
import type { Reader } from '../domain/reads.js';
import { describeRef, describeRefs, HELM_RELEASE, refId, sameKind, type Ref } from '../domain/refs.js';
import { shellWord } from '../domain/text.js';
import { UsageError } from '../domain/usage-error.js';
import type { TraceOptions } from '../tracer/request.js';
import {
  findKustomizations,
  idsOf,
  isFromCluster,
  isFromFluxBuild,
  specOf,
  type Kustomization,
} from './kustomizations.js';
import { prunedFrom, type Pruned } from './prune.js';
import type { FileObject, ReleaseFile } from './release-file.js';

export interface Sync extends ReleaseFile {
  /** Those that apply objects of the file to this cluster. */
  readonly kustomizations: readonly Kustomization[];
  readonly pruned: readonly Pruned[];
  /** What one Kustomization would prune and another apply. */
  readonly moved: readonly Pruned[];
  readonly notes: readonly string[];
}

/** `isWhole`: the file has all the objects of its Kustomizations, even if `flux build` did not make it. */
export async function planSync(file: ReleaseFile, isWhole: boolean, options: TraceOptions): Promise<Sync> {
  const all = [...file.releases, ...file.objects, ...file.encrypted];
  const { kustomizations: found, isListed } = await findKustomizations(all, options);
  const remote = found.filter((each) => specOf(each, 'kubeConfig') !== undefined);
  const unbuilt = found.filter((each) => !remote.includes(each) && each.objects.length === 0);
  const kustomizations = found.filter((each) => !remote.includes(each) && !unbuilt.includes(each));
  const partial = kustomizations.filter(
    (each) => !isFromFluxBuild(each) && (!isWhole || isFromCluster(each)),
  );
  const unknown = kustomizations.filter((each) => each.applied === undefined && !partial.includes(each));

  // One that has applied nothing yet has no inventory to tell by.
  const refused = await options.ports.read((reader) =>
    unbuilt.find(({ ref, live }) =>
      field(live, 'status', 'inventory') ? managesReleases(ref, reader) : file.releases.length === 0,
    ),
  );
  if (refused) throw new UsageError(explainUnbuilt(refused));
  const pruning = kustomizations.filter((each) => specOf(each, 'prune') === true && !partial.includes(each));
  const removed = await options.ports.read((reader) =>
    pruning.flatMap(({ live, objects }) =>
      live ? prunedFrom(live, new Set(objects.flatMap(idsOf)), reader) : [],
    ),
  );
  const unread = removed.find(({ ref, unread }) => unread && sameKind(ref, KUSTOMIZATION))?.unread;
  if (unread)
    throw new UsageError(`cannot tell what removing a Kustomization would delete: ${unread.message}`);

  const owners = new Map(found.flatMap((owner) => owner.objects.map((object) => [object, owner] as const)));
  const sent = <Each extends FileObject>(objects: readonly Each[]): Each[] =>
    objects.flatMap((object) => {
      const owner = owners.get(object);
      if (owner === undefined) return object;
      return remote.includes(owner) ? [] : { ...object, content: withCommonMetadata(object.content, owner) };
    });
  const inFile = new Set(sent(all).flatMap(idsOf));
  const noteOn = (some: readonly Kustomization[], text: string): string[] =>
    some.length > 0 ? [`${text}: ${describeRefs(some.map(({ ref }) => ref))}`] : [];
  return {
    ...{ releases: sent(file.releases), objects: sent(file.objects), encrypted: sent(file.encrypted) },
    kustomizations,
    pruned: removed.filter(({ ref }) => !inFile.has(refId(ref))),
    moved: removed.filter(({ ref }) => inFile.has(refId(ref))),
    notes: [
      ...noteOn(remote, 'Kustomizations that apply to another cluster were left out'),
      ...noteOn(unbuilt, 'the file has none of the objects of'),
      ...noteOn(
        partial,
        'removals were not checked, as the file is not from flux build and may have only a part of',
      ),
      ...noteOn(unknown, 'removals were not checked, as the cluster does not have'),
      ...(isListed || kustomizations.length > 0 || !isWhole
        ? []
        : ['removals were not checked: this user may not list Kustomizations']),
    ],
  };
}

/** One that cannot be read is assumed to. */
function managesReleases(ref: Ref, reader: Reader, above: readonly string[] = []): boolean {
  if (above.includes(refId(ref))) return false;
  const read = reader.get(ref, 'full');
  if (read.state !== 'present') return read.state === 'unknown';
  return inventoryOf(read.object).some(
    (entry) =>
      sameKind(entry, HELM_RELEASE) ||
      (sameKind(entry, KUSTOMIZATION) && managesReleases(entry, reader, [...above, refId(ref)])),
  );
}

function explainUnbuilt({ ref }: Kustomization): string {
  const build = `flux build kustomization ${shellWord(ref.name)} -n ${shellWord(ref.namespace ?? '')} --path FOLDER`;
  return (
    `the file has ${describeRef(ref)} and none of its objects, so its HelmReleases would not be checked. ` +
    `Build the file with "flux build kustomization flux-system --path clusters/NAME --recursive --local-sources GitRepository/flux-system/flux-system=.", or check this one alone with "${build}". ` +
    'If the change does leave it empty, Flux would prune all that it has'
  );
}

function withCommonMetadata(content: unknown, owner: Kustomization): unknown {
  const merged = (...maps: readonly unknown[]): object =>
    Object.fromEntries(maps.filter(isRecord).flatMap((map) => Object.entries(map)));
  const [metadata, common] = [field(content, 'metadata'), specOf(owner, 'commonMetadata')];
  const [labels, annotations] = ['labels', 'annotations'].map((part) =>
    merged(field(metadata, part), field(common, part)),
  );
  return merged(content, { metadata: merged(metadata, { labels, annotations }) });
}
