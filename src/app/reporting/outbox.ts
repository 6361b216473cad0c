import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Notice } from '../../domain/status/notice.js';
import { describeRef } from '../../domain/refs.js';
import type { Log } from '../../telemetry/log.js';

const CONCURRENCY = 2;
const MAX_WAITING = 1000;

/** Delivers notices to one place, at most once each and in the background, so that it can never delay a repair. */
export class Outbox {
  readonly #limit = pLimit(CONCURRENCY);
  #lastFailure: string | undefined;

  constructor(
    private readonly place: string,
    private readonly deliver: (notice: Notice) => Promise<void>,
    private readonly log: Log,
  ) {}

  post(notice: Notice): void {
    if (this.#limit.pendingCount >= MAX_WAITING) {
      this.#failed(notice, 'too many are waiting');
      return;
    }
    this.#limit(() => this.deliver(notice)).then(
      () => (this.#lastFailure = undefined),
      (error: unknown) => this.#failed(notice, error instanceof Error ? error.message : 'unknown error'),
    );
  }

  /** Gives what is waiting a moment to leave before the process ends. */
  async flush(): Promise<void> {
    for (let waited = 0; waited < 1000 && this.#limit.activeCount > 0; waited += 20) await sleep(20);
  }

  #failed({ ref }: Notice, cause: string): void {
    if (cause !== this.#lastFailure)
      this.log('warn', `cannot send an Event to ${this.place}: ${cause}`, { target: describeRef(ref) });
    this.#lastFailure = cause;
  }
}
