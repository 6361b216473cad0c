/** Where a HelmRelease stands, by its status and by what Helm has stored. */
import { LEDGER_ANNOTATION, parseLedger } from '../domain/force/ledger.js';
import { parseRelease, reasonOf, type Release, type Revision } from '../domain/helm-release.js';
import { parseHelmSettings, type HelmSettings } from '../domain/helm-settings.js';
import { numberAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import type { LiveReader } from '../domain/reads.js';
import type { Cause } from '../domain/reasons.js';
import { SECRET } from '../domain/refs.js';
import { shellWord } from '../domain/text.js';
import { failureOf, whyNotTraceable } from '../domain/trace/basis.js';
import { TraceFailure } from '../domain/trace/failure.js';
import type { Dependency } from '../domain/trace/finding.js';
import type { Limits } from '../domain/trace/limits.js';
import { helmReleaseOf } from './attempted-release.js';
import { toJson } from './go-yaml/read.js';
import { readStoredRelease, storageOf, type StoredRelease } from './stored-release.js';

export type ReleaseState =
  /** Flux has not finished with the release, so what Helm has stored may not be what it would upgrade from. */
  | { readonly type: 'busy'; readonly cause: Cause & { readonly state: 'waiting' | 'unknown' } }
  | { readonly type: 'changed-by-hand'; readonly message: string }
  | { readonly type: 'deployed'; readonly deployed: StoredRelease }
  /** The helm command has installed a release of that name, which Flux would take over. */
  | { readonly type: 'unmanaged'; readonly deployed: StoredRelease }
  | Failed
  /** Helm has nothing of Flux's last attempt: the chart did not render, or the install was removed again. */
  | { readonly type: 'unstored'; readonly deployed?: StoredRelease; readonly isUninstalled: boolean };

export interface Failed {
  readonly type: 'failed';
  readonly failed: StoredRelease;
  /** The last revision that succeeded, or the rollback to it. */
  readonly deployed?: StoredRelease;
  readonly isRolledBack: boolean;
  /** It was our force, and Flux does not retry by itself. */
  readonly mayRetry: boolean;
}

export interface Storage {
  readonly cluster: LiveReader;
  readonly limits: Limits;
  readonly dependOn: (dependency: Dependency) => void;
}

/** `isEdited`: the spec is about to change. That may fix a release that is not Ready, or resume a suspended one. */
export async function releaseStateOf(
  object: KubeObject,
  isEdited: boolean,
  { cluster, limits, dependOn }: Storage,
): Promise<ReleaseState> {
  const [release, settings] = [parseRelease(object), parseHelmSettings(object)];
  const cause = whyNotTraceable(release);
  if (cause && !(isEdited && ['TargetBusy', 'Suspended'].includes(cause.reason)))
    return { type: 'busy', cause };

  const { newest, history } = release;
  if (newest === undefined && isEdited) return unmanaged(settings, cluster, limits);
  // Only Flux's own uninstall gets into its history. Without `keepHistory`, it stays `uninstalling` there.
  if (newest === undefined || newest.status?.startsWith('uninstall'))
    return { type: 'unstored', isUninstalled: newest !== undefined };
  // The names come from the status: the spec may ask for others by now, and Flux shortens long ones.
  const read = async (version: number): Promise<StoredRelease | undefined> =>
    version < 1 ? undefined : readStoredRelease({ ...newest, version }, settings, cluster, limits);

  const stored = await read(newest.version);
  dependOn(whileItStays(stored, newest, settings));
  if (stored === undefined || stored.status !== newest.status)
    return changedByHand(release, stored, await read(newest.version + 1));
  if (stored.status === 'failed') {
    const last = history.find(({ status }) => status === 'deployed' || status === 'superseded');
    return failedAt(object, stored, last && (await read(last.version)));
  }

  const before = stored.description.startsWith('Rollback') ? await read(newest.version - 1) : undefined;
  if (before?.status === 'failed') {
    // Flux soon drops a failed revision from its history.
    const tried = history.find(({ version }) => version === before.revision);
    if (tried ? isWanted(tried, release) : isWanted(newest, release) && isSameRelease(before, stored))
      return failedAt(object, before, stored);
  }
  return failureOf(release) === 'UpgradeFailed' && !isWanted(newest, release)
    ? { type: 'unstored', deployed: stored, isUninstalled: false }
    : { type: 'deployed', deployed: stored };
}

/** Whether the revision has the chart and the values that Flux tried last. */
function isWanted({ configDigest, chartVersion }: Revision, release: Release): boolean {
  const { attemptedChart = chartVersion, attemptedValues = configDigest } = release;
  return attemptedValues === configDigest && attemptedChart === chartVersion;
}

function isSameRelease(a: StoredRelease, b: StoredRelease): boolean {
  return a.chart.version === b.chart.version && toJson(a.values) === toJson(b.values);
}

function failedAt(object: KubeObject, failed: StoredRelease, deployed: StoredRelease | undefined): Failed {
  const release = parseRelease(object);
  const ledger = parseLedger(object.metadata.annotations?.[LEDGER_ANNOTATION] ?? '');
  const isOurs =
    ledger?.generation === release.generation &&
    (ledger.end?.outcome ?? 'failed') === 'failed' &&
    (numberAt(ledger.baseline, 'revision') ?? 0) < failed.revision;
  return {
    type: 'failed',
    failed,
    deployed,
    isRolledBack: deployed !== undefined && deployed.revision > failed.revision,
    mayRetry: isOurs && reasonOf(release, 'Reconciling', 'True') === undefined,
  };
}

/** Flux notices what the helm command has done only at its next interval. */
function whileItStays(
  stored: StoredRelease | undefined,
  newest: Revision,
  settings: HelmSettings,
): Dependency {
  return {
    ...storageOf(newest, settings),
    version: stored?.storageVersion ?? '',
    detail: 'metadata',
    recheck: ([secret]) => (secret?.metadata.labels?.status === stored?.status ? 'current' : 'outdated'),
  };
}

function changedByHand(
  { ref }: Release,
  stored: StoredRelease | undefined,
  later: StoredRelease | undefined,
): ReleaseState {
  const command = later ? (later.description.startsWith('Rollback') ? 'rollback' : 'upgrade') : 'uninstall';
  const what =
    later || stored === undefined || stored.status.startsWith('uninstall')
      ? `someone ran helm ${command}`
      : `Helm no longer has revision ${stored.revision} as Flux left it`;
  const fix = `flux reconcile helmrelease ${shellWord(ref.name)} -n ${shellWord(ref.namespace ?? '')}`;
  const message = `${what}, which Flux has not noticed; to put the release back: ${fix}`;
  return { type: 'changed-by-hand', message };
}

async function unmanaged(settings: HelmSettings, cluster: LiveReader, limits: Limits): Promise<ReleaseState> {
  const { name, namespace } = helmReleaseOf(settings);
  const selector = { matchLabels: { owner: 'helm', name } };
  const selection = { ...SECRET, namespace: settings.storageNamespace, selector };
  const listing = await cluster.read((reader) => reader.list(selection, 'metadata'));
  if (listing.state === 'unknown') throw new TraceFailure(listing.reason, listing.message);
  const versions =
    listing.state === 'present' ? listing.items.map(({ metadata }) => Number(metadata.labels?.version)) : [];
  const version = Math.max(0, ...versions.filter(Number.isInteger));
  const deployed =
    version > 0
      ? await readStoredRelease({ name, namespace, version }, settings, cluster, limits)
      : undefined;
  return deployed && deployed.status !== 'uninstalled'
    ? { type: 'unmanaged', deployed }
    : { type: 'unstored', isUninstalled: false };
}
