/** The Helm release that a proposal would upgrade. */
import { stringAt } from '../../domain/json.js';
import type { Cause } from '../../domain/reasons.js';
import { SECRET } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { helmReleaseOf } from '../../flux/attempted-release.js';
import { readStoredRelease, type StoredRelease } from '../../flux/stored-release.js';
import type { Context } from '../upgrade/open-subject.js';
import type { Proposal } from '../load/proposal.js';

export interface Start {
  /** What Helm upgrades from, with the number of the newest revision. Unset for an install. */
  readonly base?: StoredRelease;
  /** Why Flux would upgrade even with the same chart and values. */
  readonly unsettled?: 'failed' | 'unmanaged';
  /** The values of a failed revision, which live objects may still have. */
  readonly failedValues?: unknown;
}

export async function startOf(context: Context): Promise<Start | Cause> {
  if (context.release.newest === undefined) return unmanaged(context);
  const revisions = await context.storage.revisions(() => undefined);
  if (revisions.type === 'changed-by-hand') return { reason: 'ChangedByHand', message: revisions.message };
  if (revisions.type !== 'failed') return { base: revisions.deployed };
  const { failed, deployed = failed } = revisions;
  return deployed.revision > failed.revision
    ? { base: deployed }
    : { base: { ...deployed, revision: failed.revision }, unsettled: 'failed', failedValues: failed.values };
}

/** Flux takes over a release that the helm command has installed under the same name. */
async function unmanaged({ release, settings, evidence: { ports }, space }: Context): Promise<Start> {
  const { name, namespace } = helmReleaseOf(settings);
  const selection = {
    ...SECRET,
    namespace: settings.storageNamespace,
    selector: { matchLabels: { owner: 'helm', name } },
  };
  const listing = await ports.read((reader) => reader.list(selection, 'metadata'));
  if (listing.state === 'unknown') throw new TraceFailure(listing.reason, listing.message);
  const versions =
    listing.state === 'present' ? listing.items.map(({ metadata }) => Number(metadata.labels?.version)) : [];
  const version = Math.max(0, ...versions.filter(Number.isInteger));
  if (version === 0) return {};
  const base = await readStoredRelease(release, settings, ports, space.limits, { name, namespace, version });
  return base.status === 'uninstalled' ? {} : { base, unsettled: 'unmanaged' };
}

/** What the proposal changes that has Flux uninstall the release, and install another. */
export function changedIdentity(
  { ref, spec }: Proposal,
  { settings }: Context,
  base: StoredRelease,
  chart: string,
): string | undefined {
  const { name, namespace } = helmReleaseOf(settings);
  if ((stringAt(spec, 'storageNamespace') ?? ref.namespace) !== settings.storageNamespace)
    return 'storage namespace';
  if (namespace !== base.namespace) return 'target namespace';
  if (name !== base.name) return 'release name';
  return chart === base.chart.name ? undefined : "chart's name";
}
