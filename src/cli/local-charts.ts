/** The charts of `--chart`, and the releases that each is for. */
import { basename } from 'node:path';
import { arrayAt, stringAt } from '../domain/json.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { LIMITS } from '../domain/trace/limits.js';
import { UsageError } from '../domain/usage-error.js';
import { prepareChart } from '../tracer/load/chart.js';

/** Each chart's path, by its name. */
export type LocalCharts = ReadonlyMap<string, string>;

export async function readLocalCharts(paths: readonly string[]): Promise<LocalCharts> {
  const charts = new Map<string, string>();
  for (const path of new Set(paths)) {
    const { name } = await prepareChart(path, '0.0.0', { limits: LIMITS }).catch((error: unknown) => {
      throw error instanceof TraceFailure ? new UsageError(`--chart: ${path}: ${error.message}`) : error;
    });
    if (charts.has(name)) throw new UsageError(`--chart: two charts are named ${JSON.stringify(name)}`);
    charts.set(name, path);
  }
  return charts;
}

/**
 * Goes by the chart that the release or its `chartRef` source asks for. That may be a path with another name than the
 * chart's, so the deployed chart's name counts too, unless `spec` asks for another chart than the live release does.
 */
export function chartFor(
  charts: LocalCharts,
  live: unknown,
  spec?: unknown,
  source?: unknown,
): string | undefined {
  const before = stringAt(live, 'spec', 'chart', 'spec', 'chart');
  const wanted = spec === undefined ? before : stringAt(spec, 'chart', 'spec', 'chart');
  const names = [
    wanted ?? stringAt(source, 'spec', 'chart') ?? stringAt(source, 'spec', 'url'),
    wanted === before || wanted === undefined
      ? stringAt(arrayAt(live, 'status', 'history')[0], 'chartName')
      : undefined,
  ].filter((name) => name !== undefined);
  if (names.length === 0 && charts.size === 1) return [...charts.values()][0];
  return names.flatMap((name) => charts.get(basename(name)) ?? [])[0];
}
