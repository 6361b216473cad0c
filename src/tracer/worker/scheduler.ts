import { URGENCIES, type Urgency } from '../../domain/trace/finding.js';
import type { Turn } from '../ports.js';

export interface QueueObserver {
  queued?(urgency: Urgency, depth: number): void;
  waited?(urgency: Urgency, seconds: number): void;
}

/** How many traces, and how many runs of helm or kustomize, there may be at once. */
export interface Slots {
  readonly traces: number;
  readonly programs: number;
}

export interface Demand {
  /** Names the trace to `hasten`. */
  readonly key: unknown;
  readonly cluster: string;
  readonly urgency: Urgency;
  /** Its last trace timed out. */
  readonly isSlow?: boolean;
}

interface QueuedTrace extends Demand {
  queuedAt: number;
  /** A trace also turns slow with its first long run of helm. */
  isSlow: boolean;
  /** It is waiting for a remote cluster that has already kept it too long, and takes up no slot meanwhile. */
  isAside: boolean;
  readonly start: () => void;
}

interface Program {
  readonly job: QueuedTrace;
  readonly eviction: AbortController;
  readonly start: () => void;
}

/** How long a trace may wait for its remote cluster in all, before it makes way whenever it waits. */
const REMOTE_WAIT_MS = 200;
/** With this many traces waiting for it, a cluster gets no more. That bounds the memory that a slow one ties up. */
const ASIDE_PER_CLUSTER = 2;
const SLOW_RUN_MS = 10_000;

/** Runs a few traces at once: the most urgent first, and otherwise in turn. A slow cluster delays no other, and slow charts share half of the slots. */
export class Scheduler {
  readonly #queues = new Map(URGENCIES.map((urgency) => [urgency, new Map<unknown, QueuedTrace>()]));
  readonly #jobs = new Set<QueuedTrace>();
  readonly #queuedPrograms = new Set<Program>();
  readonly #programs = new Set<Program>();

  constructor(
    private readonly slots: Slots,
    private readonly observer: QueueObserver = {},
  ) {}

  async run<T>(demand: Demand, work: (turn: Turn) => Promise<T>): Promise<T> {
    const job = await new Promise<QueuedTrace>((resolve) => {
      const queued: QueuedTrace = {
        ...demand,
        queuedAt: performance.now(),
        isSlow: demand.isSlow ?? false,
        isAside: false,
        start: () => resolve(queued),
      };
      this.#queues.get(demand.urgency)?.set(demand.key, queued);
      this.#dispatch();
    });
    try {
      return await work({
        run: (program) => this.#runProgram(job, program),
        awaitRemote: this.#timerOf(job),
      });
    } finally {
      this.#jobs.delete(job);
      this.#dispatch();
    }
  }

  /** Moves a trace that is still waiting to a more urgent queue. */
  hasten(key: unknown, urgency: Urgency): void {
    for (const slower of URGENCIES.slice(URGENCIES.indexOf(urgency) + 1)) {
      const job = this.#queues.get(slower)?.get(key);
      if (job === undefined) continue;
      job.queuedAt = performance.now();
      this.#queues.get(slower)?.delete(key);
      this.#queues.get(urgency)?.set(key, job);
      this.#dispatch();
    }
  }

  async #runProgram<T>(job: QueuedTrace, work: (evicted: AbortSignal) => Promise<T>): Promise<T> {
    const program = await new Promise<Program>((resolve) => {
      const queued: Program = { job, eviction: new AbortController(), start: () => resolve(queued) };
      this.#queuedPrograms.add(queued);
      this.#dispatch();
    });
    const slow = setTimeout(() => {
      job.isSlow ||= !job.isAside;
      this.#dispatch();
    }, SLOW_RUN_MS);
    try {
      return await work(program.eviction.signal);
    } catch (error) {
      if (!program.eviction.signal.aborted) throw error;
    } finally {
      clearTimeout(slow);
      this.#programs.delete(program);
      this.#dispatch();
    }
    // The trace keeps the answers that it has had, so the next run gets further.
    return this.#runProgram(job, work);
  }

  /** Waits side by side count once. */
  #timerOf(job: QueuedTrace): Turn['awaitRemote'] {
    let [leftMs, waits, since] = [REMOTE_WAIT_MS, 0, 0];
    let timer: NodeJS.Timeout | undefined;
    const setAside = (isAside: boolean): void => {
      job.isAside = isAside;
      this.#dispatch();
    };
    return (answer) => {
      if (waits++ === 0)
        [since, timer] = [performance.now(), setTimeout(setAside, Math.max(leftMs, 0), true)];
      return answer.finally(() => {
        if (--waits > 0) return;
        clearTimeout(timer);
        leftMs -= performance.now() - since;
        if (job.isAside) setAside(false);
      });
    };
  }

  #dispatch(): void {
    for (const [urgency, queue] of this.#queues) {
      for (const [key, job] of queue) {
        const aside = [...this.#jobs].filter(({ isAside }) => isAside);
        const slow = [...this.#jobs].filter(({ isAside, isSlow }) => isSlow && !isAside).length;
        // Traces that have turned slow beyond their share count no longer.
        const share = halfOf(this.slots.traces);
        if (this.#jobs.size - aside.length - Math.max(slow - share, 0) >= this.slots.traces) break;
        if (job.isSlow && slow >= share) continue;
        if (aside.filter(({ cluster }) => cluster === job.cluster).length >= ASIDE_PER_CLUSTER) continue;
        queue.delete(key);
        this.#jobs.add(job);
        this.observer.waited?.(urgency, (performance.now() - job.queuedAt) / 1000);
        job.start();
      }
      this.observer.queued?.(urgency, queue.size);
    }
    for (const program of [...this.#queuedPrograms]) if (!program.job.isAside) this.#offerSlot(program);
  }

  #offerSlot(program: Program): void {
    const slow = [...this.#programs].filter(({ job }) => job.isSlow);
    const share = halfOf(this.slots.programs);
    if (program.job.isSlow && slow.length >= share) return;
    if (this.#programs.size < this.slots.programs) {
      this.#queuedPrograms.delete(program);
      this.#programs.add(program);
      program.start();
      return;
    }
    // A helm that waits, or is slow, still has its memory, so it cannot lend its slot. It is ended.
    const waiting = [...this.#programs].filter(
      ({ job }) => job.isAside && job.cluster !== program.job.cluster,
    );
    for (const { eviction } of [...waiting, ...slow.slice(share)]) eviction.abort();
  }
}

function halfOf(slots: number): number {
  return Math.max(Math.floor(slots / 2), 1);
}
