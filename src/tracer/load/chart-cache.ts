import { readFile } from 'node:fs/promises';
import { toJson } from '../../flux/go-yaml/read.js';
import { MIB } from '../../domain/trace/limits.js';
import type { Workspace } from '../workspace.js';
import type { PreparedChart } from './chart.js';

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
  /** The one that was used last comes last. */
  readonly #kept = new Map<string, Kept>();
  readonly #pending = new Map<string, Promise<Kept>>();
  readonly #subcharts = new Map<string, string>();
  readonly #maxBytes: number;

  constructor(maxBytes = 24 * MIB) {
    this.#maxBytes = maxBytes;
  }

  /** `prepare` must give an archive in `space`. Passes that ask at the same time share one call of it. */
  async get(key: string, space: Workspace, prepare: () => Promise<PreparedChart>): Promise<PreparedChart> {
    let kept = this.#kept.get(key);
    for (let pending; !kept && (pending = this.#pending.get(key));) {
      // Another trace may have been cancelled, or have the same chart from a source that is down.
      kept = await pending.catch(() => undefined);
      space.signal.throwIfAborted();
    }
    if (kept) {
      this.#keep(key, kept);
      return { ...kept.chart, path: await space.write('chart.tgz', kept.archive) };
    }
    const prepared = weigh(prepare())
      .then((made) => this.#keep(key, made))
      .finally(() => this.#pending.delete(key));
    this.#pending.set(key, prepared);
    return (await prepared).chart;
  }

  /** Helm does not store subcharts, so their digest is noted while it is sure to be that of a revision. */
  noteSubcharts(revision: string, digest: string): void {
    if (!this.#subcharts.has(revision)) this.#subcharts.set(revision, digest);
    const [oldest] = this.#subcharts.keys();
    if (oldest !== undefined && this.#subcharts.size > MAX_REVISIONS) this.#subcharts.delete(oldest);
  }

  subchartsOf(revision: string): string | undefined {
    return this.#subcharts.get(revision);
  }

  #keep(key: string, kept: Kept): Kept {
    this.#kept.delete(key);
    if (kept.bytes <= this.#maxBytes) this.#kept.set(key, kept);
    let total = [...this.#kept.values()].reduce((sum, { bytes }) => sum + bytes, 0);
    for (const [oldest, { bytes }] of this.#kept) {
      if (total <= this.#maxBytes) break;
      this.#kept.delete(oldest);
      total -= bytes;
    }
    return kept;
  }
}

async function weigh(prepared: Promise<PreparedChart>): Promise<Kept> {
  const chart = await prepared;
  const archive = await readFile(chart.path);
  const { files, metadata, values } = chart.content;
  // As objects, values take about four times their text.
  const parsed = 4 * toJson([metadata, values]).length;
  const bytes =
    archive.length + parsed + chart.vocabulary.size * BYTES_PER_WORD + files.size * BYTES_PER_FILE;
  return { chart, archive, bytes };
}
