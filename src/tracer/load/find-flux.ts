/** Finds helm-controller in the hub. */
import {
  controllerFor,
  FLUX_NAMESPACES,
  newerVersionWarning,
  PLAIN_CONTROLLER,
  shardsIn,
  type HelmController,
  type Shard,
} from '../../domain/helm-controller.js';
import type { KubeObject } from '../../domain/objects.js';
import type { LiveReader } from '../../domain/reads.js';
import { TraceFailure } from '../../domain/trace/failure.js';

/** As the value of --default-service-account, it says that helm-controller has none. */
const NO_ACCOUNT = '-';

/** What the user has said about helm-controller. It overrides what the Deployment says. */
export type FluxFlags = Pick<HelmController, 'defaultServiceAccount'> & {
  readonly fluxServiceAccount?: HelmController['serviceAccount'];
};

export interface FoundFlux {
  readonly shards: readonly Shard[];
  /** Set if none was found, and a namespace in which it may be could not be listed. */
  readonly refusal?: string;
  /** For the operator: it was not found, or is newer than we know. */
  readonly warning?: string;
}

export async function findFlux(hub: LiveReader, { fluxServiceAccount }: FluxFlags): Promise<FoundFlux> {
  const namespaces = fluxServiceAccount ? [fluxServiceAccount.namespace] : FLUX_NAMESPACES;
  const listings = await hub.read((reader) =>
    namespaces.map((namespace) => reader.list({ apiGroup: 'apps', kind: 'Deployment', namespace }, 'full')),
  );
  const faults = listings.filter((listing) => listing.state === 'unknown');
  const error = faults.find(({ reason }) => reason !== 'Forbidden');
  if (error) throw new TraceFailure(error.reason, error.message);
  const shards = listings.flatMap((each) => (each.state === 'present' ? each.items.flatMap(shardsIn) : []));
  if (shards.length > 0) return { shards, warning: newerVersionWarning(shards) };
  const refusal = faults[0]?.message;
  const warning =
    refusal === undefined
      ? `no helm-controller was found in ${namespaces.join(' or ')}, so plans assume a Flux without flags; if it runs elsewhere, set --flux-service-account`
      : `helm-controller's version and flags are not known: ${refusal}`;
  return { shards, refusal, warning };
}

/** The helm-controller of one release, with the flags applied. */
export function controllerOf(
  release: KubeObject,
  { shards, refusal }: FoundFlux,
  { defaultServiceAccount: given, fluxServiceAccount }: FluxFlags,
): HelmController {
  const found = controllerFor(release, shards) ?? PLAIN_CONTROLLER;
  return {
    ...found,
    serviceAccount: fluxServiceAccount ?? found.serviceAccount,
    defaultServiceAccount: given === NO_ACCOUNT ? undefined : (given ?? found.defaultServiceAccount),
    refusal: given === undefined ? refusal : undefined,
  };
}
