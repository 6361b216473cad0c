import { listFew } from '../../domain/first-few.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { describeRef } from '../../domain/refs.js';
import type { Dependency } from '../../domain/trace/finding.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { toJson } from '../../flux/go-yaml/read.js';
import type { Ports } from '../ports.js';
import type { Workspace } from '../workspace.js';
import type { ChartCache } from './chart-cache.js';
import { prepareChart, type PreparedChart } from './chart.js';
import { changedFiles, changedSettings, type ChartContent } from '../../flux/chart-content.js';
import { download } from './download.js';
import { isDeployed, readSource, type Source } from './source.js';
import type { Renderable, StoredRelease } from '../../flux/stored-release.js';
import { Vocabulary } from './vocabulary.js';

/** What it takes to fetch a chart from one of Flux's sources. */
export interface ChartSources {
  readonly hub: Ports;
  readonly inCluster: boolean;
  readonly cache?: ChartCache;
  readonly space: Workspace;
  readonly dependOn: (dependency: Dependency) => void;
}

/** A chart for one trace. Its vocabulary is the trace's own, and has the words of the stored values too. */
export interface Chart extends PreparedChart {
  /** Names the first few files in which the chart, as a render prints it, is not the one that Helm stored. */
  readonly findChanges?: (rendered: ChartContent) => string | undefined;
}

const FILES_SHOWN = 3;

/** A chart on disk, in place of the artifact. `stored` is the revision whose chart it must be. */
export async function localChart(
  path: string,
  rendered: Renderable,
  settings: HelmSettings,
  space: Workspace,
  stored?: StoredRelease,
): Promise<Chart> {
  const chart = await prepareChart(path, rendered.chart.version, space);
  if (stored && chart.name !== stored.chart.name) throw otherChart(stored);
  return withValues(chart, rendered, settings);
}

export function otherChart({ chart }: StoredRelease): TraceFailure {
  const message = `the release's chart is ${JSON.stringify(chart.name)}, and --chart is another`;
  return new TraceFailure('ChartUnavailable', message);
}

/**
 * The source's artifact. `stored` is the revision that was rendered from it, if Helm has one. Resolves to undefined if
 * the source has moved on to a chart that Flux has not tried yet.
 */
export async function deployedChart(
  rendered: Renderable,
  settings: HelmSettings,
  { hub, inCluster, cache, space, dependOn }: ChartSources,
  stored?: StoredRelease,
): Promise<Chart | undefined> {
  const { version } = rendered.chart;
  const source = await readSource(settings, hub);
  dependOn(source.dependency);
  const { artifact } = source;
  if (artifact === undefined) {
    throw new TraceFailure('ChartUnavailable', `${describeRef(source.ref)} has no artifact`, 'lasting');
  }
  const prepare = async (): Promise<PreparedChart> =>
    prepareChart(await download(artifact, inCluster, hub, space), version, space);
  const chart = await (cache?.get(`${artifact.digest} ${version}`, prepare) ?? prepare());
  if ((stored && chart.name !== stored.chart.name) || !isDeployed(version, source, chart.version))
    return undefined;
  const findChanges = stored && comparisonWith(stored, settings, chart, source, cache);
  return { ...withValues(chart, rendered, settings), findChanges };
}

function withValues(
  chart: PreparedChart,
  { values, defaults }: Renderable,
  { upgrade }: HelmSettings,
): Chart {
  const vocabulary = new Vocabulary(chart.vocabulary);
  vocabulary.add(toJson([values, upgrade.preserveValues ? defaults : null]));
  return { ...chart, vocabulary };
}

function comparisonWith(
  stored: StoredRelease,
  settings: HelmSettings,
  { subcharts }: PreparedChart,
  { builtAt }: Source,
  cache: ChartCache | undefined,
): Chart['findChanges'] {
  // An artifact that is older than the revision is what Flux rendered. Its time is cut to the second.
  const age = stored.description.startsWith('Rollback') ? -1 : stored.deployedAt - builtAt;
  const revision = `${settings.origin.namespace}/${settings.origin.name} ${stored.revision} ${stored.deployedAt}`;
  const noted = cache?.subchartDigests.get(revision);
  if (age >= 0 && noted === undefined) cache?.subchartDigests.set(revision, subcharts);
  if (age >= 1000) return (rendered) => describeFiles(changedFiles(stored.content, rendered));
  return (rendered) =>
    describeFiles([
      ...changesSince(stored, settings, rendered),
      ...(noted === undefined || noted === subcharts ? [] : ['charts/']),
    ]);
}

export function changesSince(
  { content }: StoredRelease,
  { upgrade }: HelmSettings,
  rendered: ChartContent,
): string[] {
  // With preserveValues, an upgrade neither uses nor stores the chart's own values.
  const counts = (name: string): boolean => name !== 'values.yaml' || !upgrade.preserveValues;
  return [...changedFiles(content, rendered), ...changedSettings(content, rendered).filter(counts)];
}

/** The names are a chart's own text, and go into one line of a status. */
function describeFiles(names: readonly string[]): string | undefined {
  return listFew(names, FILES_SHOWN, (name) => name.replace(/[^\w./+@-]/g, '?').slice(0, 100)) || undefined;
}
