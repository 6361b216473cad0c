import type { Release } from '../../domain/helm-release.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { describeRef } from '../../domain/refs.js';
import type { Dependency } from '../../domain/trace/finding.js';
import { TraceFailure } from '../failure.js';
import type { Ports } from '../ports.js';
import type { Workspace } from '../workspace.js';
import { prepareChart, type Chart } from './chart.js';
import { download } from './download.js';
import { isDeployed, readSource } from './source.js';
import type { StoredRelease } from './stored-release.js';

export interface ChartOptions {
  readonly ports: Ports;
  readonly inCluster: boolean;
  /** A chart on disk, to use in place of the artifact. */
  readonly chart?: string;
}

/** Resolves to undefined if the source has moved on to a chart that is not deployed yet. */
export async function fetchChart(
  { release, settings, stored }: { release: Release; settings: HelmSettings; stored: StoredRelease },
  { ports, inCluster, chart: given }: ChartOptions,
  space: Workspace,
  dependOn: (dependency: Dependency) => void,
): Promise<Chart | undefined> {
  if (given !== undefined) return givenChart(given, stored, space);
  const source = await readSource(settings, ports);
  dependOn(source.dependency);
  if (source.artifact === undefined) {
    throw new TraceFailure('ChartUnavailable', `${describeRef(source.ref)} has no artifact`, 'lasting');
  }
  const chart = await prepareChart(
    await download(source.artifact, inCluster, ports, space),
    stored.chart.version,
    space,
  );
  return chart.name === stored.chart.name && isDeployed(release, source, chart.version) ? chart : undefined;
}

async function givenChart(path: string, stored: StoredRelease, space: Workspace): Promise<Chart> {
  const chart = await prepareChart(path, stored.chart.version, space);
  if (chart.name === stored.chart.name) return chart;
  throw new TraceFailure(
    'ChartUnavailable',
    `the release's chart is ${JSON.stringify(stored.chart.name)}, and --chart is another`,
  );
}
