import type { Release } from '../../domain/helm-release.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { describeRef } from '../../domain/refs.js';
import type { Dependency } from '../../domain/trace/finding.js';
import type { Caches } from '../caches.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { toJson } from '../../flux/go-yaml/read.js';
import type { Ports } from '../ports.js';
import type { Workspace } from '../workspace.js';
import { prepareChart, type PreparedChart } from './chart.js';
import { changedFiles, changedMetadata, changedValues } from '../../flux/chart-content.js';
import { download } from './download.js';
import { isDeployed, readSource, type Source } from './source.js';
import type { StoredRelease } from '../../flux/stored-release.js';
import { Vocabulary } from './vocabulary.js';

export interface ChartOptions {
  readonly ports: Ports;
  readonly inCluster: boolean;
  /** A chart on disk, to use in place of the artifact. */
  readonly chart?: string;
  readonly caches?: Caches;
}

/** A chart for one trace. Its vocabulary is the trace's own, and has the words of the stored values too. */
export interface Chart extends Pick<PreparedChart, 'path' | 'name' | 'version' | 'vocabulary' | 'crdGroups'> {
  /** The first few files that differ, if the artifact has the stored version but is not the chart that was stored. */
  readonly changed?: string;
  /** The artifact was built after the revision, and there is nothing to compare its subcharts with. */
  readonly subchartsUnchecked?: boolean;
}

interface Subject {
  readonly release: Release;
  readonly settings: HelmSettings;
  /** Unset if the release was never installed. Its chart is then the one that Flux tried last. */
  readonly stored?: StoredRelease;
}

const FILES_SHOWN = 3;

/** Resolves to undefined if the source has moved on to a chart that Flux has not tried or deployed yet. */
export async function fetchChart(
  subject: Subject,
  { ports, inCluster, chart: given, caches }: ChartOptions,
  space: Workspace,
  dependOn: (dependency: Dependency) => void,
): Promise<Chart | undefined> {
  const { release, settings, stored } = subject;
  const version = stored?.chart.version ?? release.attemptedChart;
  if (version === undefined) return undefined;
  const isNamed = ({ name }: PreparedChart): boolean => stored === undefined || name === stored.chart.name;
  if (given !== undefined) {
    const chart = await prepareChart(given, version, space);
    if (isNamed(chart)) return forPass(chart, subject);
    const name = JSON.stringify(stored?.chart.name);
    throw new TraceFailure('ChartUnavailable', `the release's chart is ${name}, and --chart is another`);
  }

  const source = await readSource(settings, ports);
  dependOn(source.dependency);
  const { artifact } = source;
  if (artifact === undefined) {
    throw new TraceFailure('ChartUnavailable', `${describeRef(source.ref)} has no artifact`, 'lasting');
  }
  const prepare = async (): Promise<PreparedChart> =>
    prepareChart(await download(artifact, inCluster, ports, space), version, space);
  const chart = await (caches?.charts.get(`${artifact.digest} ${version}`, space, prepare) ?? prepare());
  if (!isNamed(chart) || !isDeployed(version, source, chart.version)) return undefined;
  return {
    ...forPass(chart, subject),
    ...(stored && changesOf({ ...subject, stored }, chart, source, caches)),
  };
}

function forPass(
  { path, name, version, crdGroups, vocabulary: shared }: PreparedChart,
  { settings, stored }: Subject,
): Chart {
  const vocabulary = new Vocabulary(shared);
  if (stored) vocabulary.add(toJson([stored.values, settings.upgrade.preserveValues && stored.defaults]));
  return { path, name, version, crdGroups, vocabulary };
}

function changesOf(
  { release, settings, stored }: Required<Subject>,
  { content, subcharts }: PreparedChart,
  { builtAt }: Source,
  caches: Caches | undefined,
): Pick<Chart, 'changed' | 'subchartsUnchecked'> {
  const files = changedFiles(stored.content, content);
  // An artifact that is older than the revision is what Flux rendered. Its time is cut to the second.
  const rendered = !stored.description.startsWith('Rollback');
  const revision = `${release.uid} ${stored.revision} ${stored.deployedAt}`;
  if (rendered && builtAt <= stored.deployedAt && subcharts.names.length > 0) {
    caches?.charts.noteSubcharts(revision, subcharts.digest);
  }
  if (rendered && builtAt + 1000 <= stored.deployedAt) return { changed: describeFiles(files) };

  // With preserveValues, an upgrade neither uses nor stores the chart's own values.
  const values = !settings.upgrade.preserveValues && changedValues(stored.content, content, subcharts.names);
  const noted = caches?.charts.subchartsOf(revision);
  const changed = describeFiles([
    ...files,
    ...(values ? ['values.yaml'] : []),
    ...(content.metadata !== undefined && changedMetadata(stored.content, content) ? ['Chart.yaml'] : []),
    ...(stored.content.lock === content.lock ? [] : ['Chart.lock']),
    ...(noted === undefined || noted === subcharts.digest ? [] : ['charts/']),
  ]);
  return { changed, subchartsUnchecked: noted === undefined && subcharts.names.length > 0 };
}

/** The names are a chart's own text, and go into one line of a status. */
function describeFiles(names: readonly string[]): string | undefined {
  if (names.length === 0) return undefined;
  const shown = names.slice(0, FILES_SHOWN).map((name) => name.replace(/[^\w./+@-]/g, '?').slice(0, 100));
  return shown.join(', ') + (names.length > FILES_SHOWN ? ` and ${names.length - FILES_SHOWN} more` : '');
}
