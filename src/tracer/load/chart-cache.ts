import { LRUCache } from 'lru-cache';
import { MIB } from '../../domain/trace/limits.js';
import type { PreparedChart } from './chart.js';
import { bytesOf } from './crds.js';

type Prepare = () => Promise<PreparedChart>;

const BYTES_PER_WORD = 64;
const MAX_REVISIONS = 10_000;

/** Prepared charts, in memory, so that nothing stays on disk between traces or after a kill. */
export class ChartCache {
  readonly #charts: LRUCache<string, PreparedChart, Prepare>;
  /** Helm does not store subcharts, so their digest is noted here while it is sure to be that of a revision. */
  readonly subchartDigests = new LRUCache<string, string>({
    maxSize: MAX_REVISIONS,
    sizeCalculation: () => 1,
  });

  constructor(maxSize = 24 * MIB) {
    this.#charts = new LRUCache({
      maxSize,
      sizeCalculation: ({ archive, crds, vocabulary }) =>
        archive.length + bytesOf(crds) + vocabulary.size * BYTES_PER_WORD,
      fetchMethod: (_key, _old, { context: prepare }) => prepare(),
      // Making room for another chart must not fail a download.
      ignoreFetchAbort: true,
    });
  }

  /** Traces that ask at the same time share one call of `prepare`. */
  get(key: string, prepare: Prepare): Promise<PreparedChart> {
    const status: LRUCache.Status<string, PreparedChart, Prepare> = {};
    return this.#charts.forceFetch(key, { context: prepare, status }).catch((error: unknown) => {
      // Another trace may have been cancelled, or have the same chart from a source that is down.
      if (status.fetch !== 'inflight') throw error;
      return this.get(key, prepare);
    });
  }
}
