/** Objects whose future the file does not tell. A release that is or reads one of them cannot be judged. */
import { isDeepStrictEqual } from 'node:util';
import { targetNamespaceOf } from '../domain/helm-release.js';
import { field, parseJson } from '../domain/json.js';
import { variableSources } from '../domain/kustomization.js';
import { describeRef, describeRefs, HELM_RELEASE, kindId, refId, type Ref } from '../domain/refs.js';
import type { Status } from '../report/model.js';
import { lookupOf } from '../tracer/inputs/inputs.js';
import { sourceRefOf } from '../tracer/load/proposal.js';
import type { FileObjects } from './file-objects.js';
import { isFromFluxBuild, specOf, type Kustomization } from './kustomizations.js';
import type { Candidate, Outcome } from './preview-release.js';
import type { Sync } from './sync.js';

export interface Doubt {
  readonly ref: Ref;
  readonly why: string;
  /** The file is known to change something here. Otherwise, it may well leave it as it is. */
  readonly isChanged: boolean;
  /** The id of the release that writes the object, and so has no doubt about it. */
  readonly writer?: string;
}

/** The fields of a Kustomization that change its objects. */
const BUILD = ['patches', 'images', 'components', 'targetNamespace', 'namePrefix', 'nameSuffix', 'postBuild'];

/** `reads` are the release's values, source and lookups. What is known to change comes first. */
export function doubtAbout(
  { ref, live, reads }: Candidate & Pick<Outcome, 'reads'>,
  doubts: readonly Doubt[],
): Doubt | undefined {
  const queries = [ref, ...reads];
  const namespaces = [live && targetNamespaceOf(live), ...queries.map(({ namespace }) => namespace)];
  const asked = queries.map((query) => ({ query }));
  const found = doubts.filter(
    (doubt) =>
      doubt.writer !== refId(ref) &&
      (kindId(doubt.ref) === 'Namespace' && doubt.isChanged
        ? namespaces.includes(doubt.ref.name)
        : lookupOf(doubt.ref, asked)),
  );
  return found.find(({ isChanged }) => isChanged) ?? found[0];
}

/** `plans` are those of the releases that stay. */
export async function findDoubts(
  sync: Sync,
  { changedAmong }: FileObjects,
  plans: readonly Status[],
): Promise<Doubt[]> {
  const encrypted = new Set(sync.encrypted.map(({ ref }) => refId(ref)));
  // Even with --recursive, `flux build` takes a Kustomization and its variables from the cluster.
  const doubtBuild = async (owner: Kustomization): Promise<Omit<Doubt, 'ref'> | undefined> => {
    const name = describeRef(owner.ref);
    const sources = variableSources(owner.ref, owner.applied);
    const edited = [...BUILD, 'commonMetadata'].find(
      (key) =>
        owner.live &&
        !isDeepStrictEqual(withoutDefaults(field(owner.live.spec, key)), withoutDefaults(specOf(owner, key))),
    );
    if (edited !== undefined && isFromFluxBuild(owner)) {
      const why = `the file changes spec.${edited} of ${name}, and flux build used the cluster's; build it alone, with --kustomization-file`;
      return { why, isChanged: true };
    }
    const changed = await changedAmong(sources);
    if (changed.length > 0) {
      const why = `the file changes ${describeRefs(changed)}, and the variables of ${name} were taken from the cluster's`;
      return { why, isChanged: true };
    }
    const unread = sources.filter((source) => encrypted.has(refId(source)));
    const why = `${name} takes variables from ${describeRefs(unread)}, which SOPS has encrypted, so the cluster's were used`;
    return unread.length > 0 ? { why, isChanged: false } : undefined;
  };
  const builds = sync.kustomizations.map(async (owner) => {
    const doubt = await doubtBuild(owner);
    // A doubt about a Namespace stands for all that is in it.
    return owner.objects.flatMap(({ ref }) =>
      doubt && kindId(ref) !== 'Namespace' ? { ...doubt, ref } : [],
    );
  });
  return [
    ...sync.moved.map(({ ref, by }) => ({
      ...{ ref, isChanged: true },
      why: `${describeRef(ref)} moves to another Kustomization, and ${describeRef(by)} deletes it if it is the first to reconcile; disable pruning for the move`,
    })),
    ...sync.pruned
      .filter(({ ref }) => kindId(ref) === 'Namespace' || ref.apiGroup === 'source.toolkit.fluxcd.io')
      .map(({ ref, by }) => ({
        ref,
        isChanged: true,
        why: `${describeRef(by)} would delete ${describeRef(ref)}`,
      })),
    ...(await Promise.all(builds)).flat(),
    ...sync.encrypted.map(({ ref }) => ({
      ...{ ref, isChanged: false },
      why: `${describeRef(ref)} is encrypted with SOPS, so the cluster's was used`,
    })),
    ...sync.kustomizations.map((owner) => {
      const ref = sourceRefOf(field(owner.applied, 'spec'), owner.ref.namespace);
      return {
        ref,
        isChanged: false,
        why: `its chart is in ${describeRef(ref)}, which the file was built from; pass it as --chart`,
      };
    }),
    ...plans.flatMap(({ namespace, name, changes, sideEffects, cluster }) => {
      const release = { ...HELM_RELEASE, namespace, name };
      return (cluster === undefined ? [...changes, ...sideEffects] : []).map((ref) => ({
        ...{ ref, isChanged: false, writer: refId(release) },
        why: `it reads ${describeRef(ref)}, which ${describeRef(release)} would write`,
      }));
    }),
  ];
}

/** The API server adds `optional: false` to each entry of `substituteFrom`. */
function withoutDefaults(value: unknown): unknown {
  return parseJson(
    JSON.stringify({ value }, (key, item: unknown) =>
      key === 'optional' && item === false ? undefined : item,
    ),
  );
}
