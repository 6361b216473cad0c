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
import { changedFiles, changedMetadata, changedValues } from '../../flux/chart-content.js';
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
export interface Chart extends Pick<
  PreparedChart,
  'archive' | 'name' | 'version' | 'vocabulary' | 'crds' | 'content'
> {
  /** The first few files that differ, if the artifact has the stored version but is not the chart that was stored. */
  readonly changed?: string;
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
  return {
    ...withValues(chart, rendered, settings),
    ...(stored && changesOf(stored, settings, chart, source, cache)),
  };
}

function withValues(
  { archive, name, version, crds, content, vocabulary: shared }: PreparedChart,
  { values, defaults }: Renderable,
  { upgrade }: HelmSettings,
): Chart {
  const vocabulary = new Vocabulary(shared);
  vocabulary.add(toJson([values, upgrade.preserveValues ? defaults : null]));
  return { archive, name, version, crds, content, vocabulary };
}

function changesOf(
  stored: StoredRelease,
  settings: HelmSettings,
  { content, subcharts }: PreparedChart,
  { builtAt }: Source,
  cache: ChartCache | undefined,
): Pick<Chart, 'changed'> {
  const files = changedFiles(stored.content, content);
  // An artifact that is older than the revision is what Flux rendered. Its time is cut to the second.
  const rendered = !stored.description.startsWith('Rollback');
  const revision = `${settings.origin.namespace}/${settings.origin.name} ${stored.revision} ${stored.deployedAt}`;
  if (
    rendered &&
    builtAt <= stored.deployedAt &&
    subcharts.names.length > 0 &&
    !cache?.subchartDigests.has(revision)
  )
    cache?.subchartDigests.set(revision, subcharts.digest);
  if (rendered && builtAt + 1000 <= stored.deployedAt) return { changed: describeFiles(files) };

  // With preserveValues, an upgrade neither uses nor stores the chart's own values.
  const values = !settings.upgrade.preserveValues && changedValues(stored.content, content, subcharts.names);
  const noted = cache?.subchartDigests.get(revision);
  const changed = describeFiles([
    ...files,
    ...(values ? ['values.yaml'] : []),
    ...(content.metadata !== undefined && changedMetadata(stored.content, content) ? ['Chart.yaml'] : []),
    ...(stored.content.lock === content.lock ? [] : ['Chart.lock']),
    ...(noted === undefined || noted === subcharts.digest ? [] : ['charts/']),
  ]);
  return { changed };
}

/** The names are a chart's own text, and go into one line of a status. */
function describeFiles(names: readonly string[]): string | undefined {
  return listFew(names, FILES_SHOWN, (name) => name.replace(/[^\w./+@-]/g, '?').slice(0, 100)) || undefined;
}
