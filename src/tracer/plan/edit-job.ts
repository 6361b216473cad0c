/** What Flux would render if a proposal were applied. */
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Release } from '../../domain/helm-release.js';
import { parseHelmSettings, type HelmSettings } from '../../domain/helm-settings.js';
import { field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import { composeValues, helmReleaseOf, readReferences } from '../../flux/attempted-release.js';
import { toJson } from '../../flux/go-yaml/read.js';
import type { ReleaseState } from '../../flux/release-state.js';
import type { Renderable, StoredRelease } from '../../flux/stored-release.js';
import { mergeValues } from '../../flux/values.js';
import { secretValues } from '../diff/secrets.js';
import { localChart, otherChart } from '../load/deployed-chart.js';
import { readApplied } from '../load/overrides.js';
import { valuesRefs, type Proposal } from '../load/proposal.js';
import { proposedChart, type ReadApplied } from '../load/proposed-chart.js';
import type { Context } from '../request.js';
import type { Setup } from '../upgrade/subject.js';
import { waiting, type Assessment } from './assessment.js';

/** What is known of an edit before anything is rendered. */
export type Edit = {
  readonly type: 'edit';
  /** The values that come from Secrets. */
  readonly secrets: readonly string[];
  readonly notes: readonly string[];
  /** Why Helm would refuse the values. */
  readonly mismatch?: string;
} & (
  | { readonly action: 'install' }
  /** `identity` is what changes, so that Flux uninstalls the release and installs another. */
  | { readonly action: 'reinstall'; readonly identity: string }
  | EditedUpgrade
);

export interface EditedUpgrade {
  /** `none`: nothing that Flux looks at has changed. */
  readonly action: 'upgrade' | 'none';
  /** What Helm upgrades from, with the number of the newest revision. */
  readonly base: StoredRelease;
  /** A later revision that failed, whose values live objects may still have. */
  readonly failed?: StoredRelease;
  /** The settings before the edit. */
  readonly before: HelmSettings;
  /** Set if the proposed chart has the name and the version of the deployed one. */
  readonly deployedChartPath?: string;
}

type Start = Exclude<ReleaseState, { type: 'busy' | 'changed-by-hand' }>;

/** Neither cluster alone can tell what an edit does that moves the release to another. */
export function refuseMove(live: Release, edited: Release): Assessment | undefined {
  const isMoved =
    live.hasKubeConfig !== edited.hasKubeConfig || !isDeepStrictEqual(live.remote, edited.remote);
  return isMoved ? waiting('RemoteCluster', 'an edit of spec.kubeConfig is not previewed') : undefined;
}

export async function editJobOf(
  proposal: Proposal,
  state: Start,
  context: Context,
): Promise<(Setup & { readonly goal: Edit }) | Assessment> {
  const { request, options, settings, sources, space } = context;
  const failed = state.type === 'failed' && !state.isRolledBack ? state.failed : undefined;
  const base = failed ? { ...(state.deployed ?? failed), revision: failed.revision } : state.deployed;
  const applied: ReadApplied = async (ref) => {
    const [override] = request.overrides?.matching(ref) ?? [];
    return override?.manifest === undefined ? undefined : readApplied(override, options.ports, space.signal);
  };
  const current = await readReferences(settings, sources.hub);
  const references = await Promise.all(
    valuesRefs(settings).map(async (ref, index) => (await applied(ref))?.after ?? current[index]),
  );
  const values = composeValues(settings, references);
  const proposed = await proposedChart(
    proposal,
    settings,
    sources,
    applied,
    request.chart,
    base?.chart.version,
  );
  const kept = settings.upgrade.preserveValues && isRecord(base?.values) ? base.values : {};
  const upgradeValues = mergeValues(kept, values);
  const isValidated = field(proposal.spec, base ? 'upgrade' : 'install', 'disableSchemaValidation') !== true;
  const { mismatch, unchecked } =
    (isValidated ? await proposal.checkValues?.(proposed.path, upgradeValues, space) : undefined) ?? {};
  const notes = [
    ...(state.type === 'unmanaged'
      ? [`Flux would take over the Helm release ${state.deployed.name}, which it has not installed`]
      : []),
    ...proposed.notes,
    ...(unchecked === undefined ? [] : [unchecked]),
  ];
  const edit = {
    type: 'edit',
    secrets: secretValues(values, settings, references),
    notes,
    mismatch,
  } as const;
  const setupOf = async (start: Omit<Renderable, 'chart'>): Promise<Setup> => {
    const { name, version, path } = proposed;
    const rendered = { ...start, chart: { name, version } };
    const chart = await localChart(path, rendered, settings, space);
    return { action: 'upgrade', settings, chart, rendered, newest: base };
  };

  if (base === undefined) {
    const first = {
      ...helmReleaseOf(settings),
      revision: 0,
      mode: 'install',
      values,
      manifest: '',
      hooks: [],
    } as const;
    return {
      ...(await setupOf(first)),
      action: 'install',
      settings: { ...settings, upgrade: settings.install },
      comingNamespaces: await comingNamespaces(proposal, context),
      goal: { ...edit, action: 'install' },
    };
  }
  const named = basename(stringAt(proposal.spec, 'chart', 'spec', 'chart') ?? '');
  if (request.chart !== undefined && proposed.name !== base.chart.name && named !== proposed.name)
    throw otherChart(base);
  const identity =
    state.type === 'unmanaged' ? undefined : changedIdentity(proposal, settings, base, proposed.name);
  if (identity !== undefined)
    return { ...(await setupOf(base)), goal: { ...edit, action: 'reinstall', identity } };

  const before = request.release ? parseHelmSettings(request.release, settings.controller) : settings;
  const isTriggered =
    failed !== undefined ||
    state.type === 'unmanaged' ||
    proposed.name !== base.chart.name ||
    !isDeepStrictEqual(
      triggersOf(proposed.version, values, settings),
      triggersOf(base.chart.version, base.values, before),
    );
  const mayBeDeployed = proposed.name === base.chart.name && proposed.version === base.chart.version;
  return {
    ...(await setupOf({ ...base, values: upgradeValues })),
    goal: {
      ...{ ...edit, base, failed, before },
      action: isTriggered ? 'upgrade' : 'none',
      deployedChartPath: mayBeDeployed ? proposed.path : undefined,
    },
  };
}

/** Flux upgrades when one of these changes. */
function triggersOf(
  version: string,
  values: unknown,
  { postRenderers, commonMetadata }: HelmSettings,
): unknown {
  return parseJson(toJson([version, values, postRenderers, commonMetadata ?? null]));
}

function changedIdentity(
  { ref, spec, isRemoved }: Proposal,
  settings: HelmSettings,
  base: StoredRelease,
  chart: string,
): string | undefined {
  if (isRemoved) return 'HelmRelease';
  const { name, namespace } = helmReleaseOf(settings);
  if ((stringAt(spec, 'storageNamespace') ?? ref.namespace) !== settings.storageNamespace)
    return 'storage namespace';
  if (namespace !== base.namespace) return 'target namespace';
  if (name !== base.name) return 'release name';
  const isInPlace = stringAt(spec, 'upgrade', 'chartNameChangeStrategy') === 'InPlaceUpdate';
  return chart === base.chart.name || isInPlace ? undefined : "chart's name";
}

/** The namespaces that are absent now, and will be there by the time of the install. */
function comingNamespaces({ spec }: Proposal, { request, settings, cluster }: Context): Promise<string[]> {
  const target = helmReleaseOf(settings).namespace;
  const isCreated =
    field(spec, 'install', 'createNamespace') === true ||
    request.overrides?.matching({ apiGroup: '', kind: 'Namespace', name: target })[0]?.manifest !== undefined;
  // The HelmRelease cannot be applied before its own namespace is there.
  const coming = new Set([settings.origin.namespace, ...(isCreated ? [target] : [])]);
  return cluster.read((reader) =>
    [...coming].filter(
      (name) => reader.get({ apiGroup: '', kind: 'Namespace', name }, 'metadata').state === 'absent',
    ),
  );
}
