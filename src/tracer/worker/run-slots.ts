import pLimit, { type LimitFunction } from 'p-limit';
import type { Patience } from './patience.js';

/** Starts a run of helm or kustomize in its turn. If the signal aborts, the run must end, and is started again later. */
export type InSlot = <T>(run: (evicted?: AbortSignal) => Promise<T>) => Promise<T>;

interface Run {
  readonly cluster: string;
  readonly patience: Pick<Patience, 'aside'> | undefined;
  readonly eviction: AbortController;
  hasStarted: boolean;
}

/**
 * Bounds the programs that run at once, over all traces. A helm that waits for a remote cluster still has its memory, so it
 * cannot lend its slot: it is ended if another cluster needs that. The trace keeps the answers, so the next run gets further.
 */
export class RunSlots {
  readonly #limit: LimitFunction;
  readonly #runs = new Set<Run>();

  constructor(private readonly slots: number) {
    this.#limit = pLimit(slots);
  }

  /** For one trace. */
  of(cluster: string, patience?: Run['patience']): InSlot {
    return async (work) => {
      for (;;) {
        await patience?.aside;
        const run = { cluster, patience, eviction: new AbortController(), hasStarted: false };
        this.#runs.add(run);
        this.makeRoom();
        try {
          return await this.#limit(() => {
            run.hasStarted = true;
            this.makeRoom();
            return work(run.eviction.signal);
          });
        } catch (error) {
          if (!run.eviction.signal.aborted) throw error;
        } finally {
          this.#runs.delete(run);
        }
      }
    };
  }

  /** Ends the runs of traces that stand aside, if they keep another cluster waiting. */
  makeRoom(): void {
    if (this.#runs.size <= this.slots) return;
    const waiting = [...this.#runs].filter(({ hasStarted }) => !hasStarted);
    for (const { cluster, patience, eviction, hasStarted } of this.#runs) {
      if (hasStarted && patience?.aside && waiting.some((other) => other.cluster !== cluster))
        eviction.abort();
    }
  }
}
