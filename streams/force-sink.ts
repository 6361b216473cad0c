import { catchError, defer, ignoreElements, Observable, timer } from 'rxjs';
import type { SchedulerLike, Subscriber, Subscription } from 'rxjs';

export interface Keyed<Update> {
  readonly key: string;
  readonly update: Update;
}

/** What a key needs next. */
export interface Next<Job> {
  readonly job?: Job;
  /** Slots are shared by the keys of a pool. `wanted` joins the queue for one. */
  readonly slot?: 'taken' | 'wanted';
  readonly wakeAt?: number;
  /** Asks that the key's updates skip the debounce. */
  readonly urgent?: boolean;
}

export interface Step<State, Job> {
  /** Undefined forgets the key. */
  readonly state: State | undefined;
  readonly next: Next<Job>;
}

export interface SinkOptions<Update, State, Job, Output> {
  /** Of each pool. */
  readonly slots: number;
  /** Without it, all keys share one pool. */
  readonly poolOf?: (state: State | undefined, update: Update | undefined) => string;
  /** Pure. It is called without an update when a job has ended, a slot is free or `wakeAt` has come. */
  readonly step: (
    state: State | undefined,
    update: Update | undefined,
    now: number,
    slotFree: boolean,
  ) => Output;
  /** Called with every step. It names other keys whose decision has changed with it, and they are stepped in turn. */
  readonly affected?: (output: Output) => Iterable<string>;
  /** What a job emits is fed back as its key's update. `latest` gives the state as it is by then. */
  readonly run: (job: Job, latest: () => State | undefined) => Observable<Update>;
  readonly onError: (error: unknown) => void;
  readonly scheduler: SchedulerLike;
}

interface Pool {
  readonly name: string;
  readonly holders: Set<string>;
  readonly queue: Set<string>;
  admitting?: boolean;
}

interface KeyState<State> {
  /** Set while the key has a slot, or wants one. */
  pool?: string;
  state?: State;
  urgent?: boolean;
  running?: { readonly hasSlot: boolean };
  timer?: Subscription;
}

/** Node's timers overflow after 24 days. */
const LONGEST_TIMER_MS = 86_400_000;
const AFTER_ERROR_MS = 1000;

/**
 * Keeps the current state of each key, never a queue of demands, so a demand that heals while it waits is simply
 * gone. It runs one job per key at a time, and hands out slots first come, first served.
 */
export class ForceSink<Update, State, Job, Output extends Step<State, Job>> {
  readonly #options: SinkOptions<Update, State, Job, Output>;
  readonly #entries = new Map<string, KeyState<State>>();
  readonly #pools = new Map<string, Pool>();

  constructor(options: SinkOptions<Update, State, Job, Output>) {
    this.#options = options;
  }

  stateOf(key: string): State | undefined {
    return this.#entries.get(key)?.state;
  }

  isUrgent(key: string | undefined): boolean {
    return key !== undefined && this.#entries.get(key)?.urgent === true;
  }

  /** The operator. It emits every step. */
  readonly drain = (updates$: Observable<Keyed<Update>>): Observable<Output> =>
    new Observable((out) =>
      updates$.subscribe({
        next: ({ key, update }) => this.#step(out, key, update),
        error: (error: unknown) => out.error(error),
      }),
    );

  #step(out: Subscriber<Output>, key: string, update?: Update): void {
    if (out.closed) return;
    const { step, affected, poolOf, slots, scheduler, onError } = this.#options;
    const entry = this.#entries.get(key) ?? {};
    const pool = this.#pool(entry.pool ?? poolOf?.(entry.state, update) ?? '');
    const { holders, queue } = pool;
    let output: Output;
    let others: Iterable<string>;
    try {
      output = step(entry.state, update, scheduler.now(), holders.has(key) || holders.size < slots);
      others = affected?.(output) ?? [];
    } catch (error) {
      queue.delete(key);
      onError(error);
      return;
    }
    const { state, next } = output;
    entry.state = state;
    entry.urgent = next.urgent;
    if (state === undefined && entry.running === undefined) this.#entries.delete(key);
    else this.#entries.set(key, entry);

    toggle(holders, key, next.slot === 'taken' || entry.running?.hasSlot === true);
    toggle(queue, key, next.slot === 'wanted');
    entry.pool = holders.has(key) || queue.has(key) ? pool.name : undefined;
    if (pool.name !== '' && holders.size + queue.size === 0) this.#pools.delete(pool.name);

    entry.timer?.unsubscribe();
    entry.timer = undefined;
    if (next.wakeAt !== undefined) {
      const delay = Math.min(Math.max(next.wakeAt - scheduler.now(), 0), LONGEST_TIMER_MS);
      entry.timer = timer(delay, scheduler).subscribe(() => this.#step(out, key));
      out.add(entry.timer);
    }

    const job = entry.running ? undefined : next.job;
    if (job !== undefined) entry.running = { hasSlot: next.slot === 'taken' };
    out.next(output);
    if (job !== undefined) this.#start(out, key, entry, job);
    this.#admit(out, pool);
    for (const other of others) this.#step(out, other);
  }

  #start(out: Subscriber<Output>, key: string, entry: KeyState<State>, job: Job): void {
    const { run, onError, scheduler } = this.#options;
    const job$ = defer(() => run(job, () => entry.state)).pipe(
      catchError((error: unknown) => {
        onError(error);
        return timer(AFTER_ERROR_MS, scheduler).pipe(ignoreElements());
      }),
    );
    out.add(
      job$.subscribe({
        next: (update) => this.#step(out, key, update),
        complete: () => {
          entry.running = undefined;
          this.#step(out, key);
        },
      }),
    );
  }

  #pool(name: string): Pool {
    const pool = this.#pools.get(name) ?? { name, holders: new Set(), queue: new Set() };
    this.#pools.set(name, pool);
    return pool;
  }

  #admit(out: Subscriber<Output>, pool: Pool): void {
    if (pool.admitting) return;
    pool.admitting = true;
    for (const key of pool.queue) {
      if (pool.holders.size >= this.#options.slots) break;
      this.#step(out, key);
    }
    pool.admitting = false;
  }
}

function toggle(set: Set<string>, key: string, member: boolean): void {
  if (member) set.add(key);
  else set.delete(key);
}
