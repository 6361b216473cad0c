import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy } from '../../domain/group-by.js';
import { describeRef } from '../../domain/refs.js';
import type { Notice, Topic } from '../../domain/status/notice.js';
import { oneLine } from '../../domain/text.js';
import type { Log } from '../../telemetry/log.js';

const PERIOD_MS = 10_000;
/** Each topic has its own allowance, so that a crowd of holds hides no force, and a crowd of forces no failure. */
const PER_PERIOD: Readonly<Record<Topic, number>> = { hold: 20, force: 50, failure: 50 };
const FLUSH_MS = 1000;

/** Sends Events in the background, at a limited rate and with no retry. The log has every one. */
export class EventSender {
  readonly #sent = new Map<Topic, number>();
  readonly #leftOut: Notice[] = [];
  #timer: NodeJS.Timeout | undefined;
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #lastFailures = new Map<string, string>();

  /** `receivers` are keyed by their name in the log. */
  constructor(
    private readonly receivers: ReadonlyMap<string, (notice: Notice) => Promise<void>>,
    private readonly log: Log,
  ) {}

  post(notice: Notice): void {
    this.#timer ??= setTimeout(() => this.#endPeriod(), PERIOD_MS).unref();
    const sent = this.#sent.get(notice.topic) ?? 0;
    this.#sent.set(notice.topic, sent + 1);
    if (sent < PER_PERIOD[notice.topic]) this.#send(notice);
    else this.#leftOut.push(notice);
  }

  /** Gives the last Events a moment to leave before the process ends. */
  async flush(): Promise<void> {
    this.#endPeriod();
    await Promise.race([Promise.all(this.#inFlight), sleep(FLUSH_MS)]);
  }

  /** The first notice that was left out is sent now, and counts the others. */
  #endPeriod(): void {
    const [first, ...others] = this.#leftOut.splice(0);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#sent.clear();
    const counts = [...groupBy(others, ({ reason }) => reason)].map(
      ([word, { length }]) => `${length} ${word}`,
    );
    const summary = counts.length > 0 ? `Events left out, which the log has: ${counts.join(', ')}. ` : '';
    if (first) this.#send({ ...first, message: oneLine(summary + first.message) });
  }

  #send(notice: Notice): void {
    for (const [name, receive] of this.receivers) {
      const failed = (error: unknown): void => {
        const cause = error instanceof Error ? error.message : 'unknown error';
        if (cause !== this.#lastFailures.get(name))
          this.log('warn', `cannot send an Event to ${name}: ${cause}`, { target: describeRef(notice.ref) });
        this.#lastFailures.set(name, cause);
      };
      const sending = receive(notice)
        .then(() => this.#lastFailures.delete(name), failed)
        .finally(() => this.#inFlight.delete(sending));
      this.#inFlight.add(sending);
    }
  }
}
