import { readFile } from 'node:fs/promises';
import { LRUCache } from 'lru-cache';
import { toJson } from '../../flux/go-yaml/read.js';
import { MIB } from '../../domain/trace/limits.js';
import type { Workspace } from '../workspace.js';
import type { PreparedChart } from './chart.js';
import { bytesOf } from './crds.js';

interface Kept {
  readonly chart: PreparedChart;
  readonly archive: Buffer;
  readonly bytes: number;
}

const BYTES_PER_WORD = 64;
const BYTES_PER_FILE = 256;
const MAX_REVISIONS = 10_000;

/** Prepared charts, in memory, so that nothing stays on disk between traces or after a kill. */
export class ChartCache {
  readonly #charts: LRUCache<string, Kept, () => Promise<PreparedChart>>;
  /** Helm does not store subcharts, so their digest is noted here while it is sure to be that of a revision. */
  readonly subchartDigests = new LRUCache<string, string>({
    maxSize: MAX_REVISIONS,
    sizeCalculation: () => 1,
  });

  constructor(maxSize = 24 * MIB) {
    this.#charts = new LRUCache({
      maxSize,
      sizeCalculation: ({ bytes }) => bytes,
      fetchMethod: (_key, _old, { context: prepare }) => weigh(prepare()),
      // Making room for another chart must not fail a download.
      ignoreFetchAbort: true,
    });
  }

  /** `prepare` must give an archive in `space`. Traces that ask at the same time share one call of it. */
  async get(key: string, space: Workspace, prepare: () => Promise<PreparedChart>): Promise<PreparedChart> {
    const status: LRUCache.Status<string, Kept, typeof prepare> = {};
    let kept: Kept;
    try {
      kept = await this.#charts.forceFetch(key, { context: prepare, status });
    } catch (error) {
      // Another trace may have been cancelled, or have the same chart from a source that is down.
      if (status.fetch !== 'inflight' || space.signal.aborted) throw error;
      return this.get(key, space, prepare);
    }
    if (status.fetch === 'miss') return kept.chart;
    return { ...kept.chart, path: await space.write('chart.tgz', kept.archive) };
  }
}

async function weigh(prepared: Promise<PreparedChart>): Promise<Kept> {
  const chart = await prepared;
  const archive = await readFile(chart.path);
  const { files, metadata, values } = chart.content;
  // As objects, values take about four times their text.
  const parsed = 4 * toJson([metadata, values]).length + bytesOf(chart.crds);
  const bytes =
    archive.length + parsed + chart.vocabulary.size * BYTES_PER_WORD + files.size * BYTES_PER_FILE;
  return { chart, archive, bytes };
}
