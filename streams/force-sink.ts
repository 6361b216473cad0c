import { catchError, defer, ignoreElements, Observable, timer } from 'rxjs';
import type { SchedulerLike, Subscriber, Subscription } from 'rxjs';

export interface Keyed<Input> {
  readonly key: string;
  readonly input: Input;
}

/** What a key needs next. */
export interface Plan<Job> {
  readonly job?: Job;
  /** Slots are shared by all keys. `wanted` joins the queue for one. */
  readonly slot?: 'held' | 'wanted';
  readonly wakeAt?: number;
  /** Asks that the key's inputs skip the debounce. */
  readonly urgent?: boolean;
}

export interface Step<State, Job> {
  /** Undefined forgets the key. */
  readonly state: State | undefined;
  readonly plan: Plan<Job>;
}

export interface SinkOptions<Input, State, Job, Output> {
  readonly slots: number;
  /** Pure. It is called without an input when a job has ended, a slot is free or the plan's time has come. */
  readonly step: (
    state: State | undefined,
    input: Input | undefined,
    now: number,
    slotFree: boolean,
  ) => Output;
  /** What a job emits is fed back as its key's input. `latest` gives the state as it is by then. */
  readonly run: (job: Job, latest: () => State | undefined) => Observable<Input>;
  readonly onError: (error: unknown) => void;
  readonly scheduler: SchedulerLike;
}

interface Entry<State> {
  state?: State;
  urgent?: boolean;
  running?: { readonly holdsSlot: boolean };
  timer?: Subscription;
}

/** Node's timers overflow after 24 days. */
const LONGEST_TIMER_MS = 86_400_000;
const AFTER_ERROR_MS = 1000;

/**
 * Holds the current state of each key, never a queue of demands, so a demand that heals while it waits is simply
 * gone. It runs one job per key at a time, and hands out slots first come, first served.
 */
export class ForceSink<Input, State, Job, Output extends Step<State, Job>> {
  readonly #options: SinkOptions<Input, State, Job, Output>;
  readonly #entries = new Map<string, Entry<State>>();
  readonly #holders = new Set<string>();
  readonly #queue = new Set<string>();
  #admitting = false;

  constructor(options: SinkOptions<Input, State, Job, Output>) {
    this.#options = options;
  }

  stateOf(key: string): State | undefined {
    return this.#entries.get(key)?.state;
  }

  isUrgent(key: string | undefined): boolean {
    return key !== undefined && this.#entries.get(key)?.urgent === true;
  }

  /** The operator. It emits every step. */
  readonly drain = (inputs$: Observable<Keyed<Input>>): Observable<Output> =>
    new Observable((out) =>
      inputs$.subscribe({
        next: ({ key, input }) => this.#step(out, key, input),
        error: (error: unknown) => out.error(error),
      }),
    );

  #step(out: Subscriber<Output>, key: string, input?: Input): void {
    if (out.closed) return;
    const { step, slots, scheduler, onError } = this.#options;
    const entry = this.#entries.get(key) ?? {};
    let output: Output;
    try {
      output = step(
        entry.state,
        input,
        scheduler.now(),
        this.#holders.has(key) || this.#holders.size < slots,
      );
    } catch (error) {
      this.#queue.delete(key);
      onError(error);
      return;
    }
    const { state, plan } = output;
    entry.state = state;
    entry.urgent = plan.urgent;
    if (state === undefined && entry.running === undefined) this.#entries.delete(key);
    else this.#entries.set(key, entry);

    toggle(this.#holders, key, plan.slot === 'held' || entry.running?.holdsSlot === true);
    toggle(this.#queue, key, plan.slot === 'wanted');

    entry.timer?.unsubscribe();
    entry.timer = undefined;
    if (plan.wakeAt !== undefined) {
      const delay = Math.min(Math.max(plan.wakeAt - scheduler.now(), 0), LONGEST_TIMER_MS);
      entry.timer = timer(delay, scheduler).subscribe(() => this.#step(out, key));
      out.add(entry.timer);
    }

    const job = entry.running ? undefined : plan.job;
    if (job !== undefined) entry.running = { holdsSlot: plan.slot === 'held' };
    out.next(output);
    if (job !== undefined) this.#start(out, key, entry, job);
    this.#admit(out);
  }

  #start(out: Subscriber<Output>, key: string, entry: Entry<State>, job: Job): void {
    const { run, onError, scheduler } = this.#options;
    const job$ = defer(() => run(job, () => entry.state)).pipe(
      catchError((error: unknown) => {
        onError(error);
        return timer(AFTER_ERROR_MS, scheduler).pipe(ignoreElements());
      }),
    );
    out.add(
      job$.subscribe({
        next: (input) => this.#step(out, key, input),
        complete: () => {
          entry.running = undefined;
          this.#step(out, key);
        },
      }),
    );
  }

  #admit(out: Subscriber<Output>): void {
    if (this.#admitting) return;
    this.#admitting = true;
    for (const key of this.#queue) {
      if (this.#holders.size >= this.#options.slots) break;
      this.#step(out, key);
    }
    this.#admitting = false;
  }
}

function toggle(set: Set<string>, key: string, member: boolean): void {
  if (member) set.add(key);
  else set.delete(key);
}
