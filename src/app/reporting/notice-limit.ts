import type { Reason } from '../../domain/reasons.js';
import type { Notice, Topic } from '../../domain/status/notice.js';
import { oneLine } from '../../domain/text.js';

const PERIOD_MS = 10_000;
/** Each topic has its own allowance, so that a crowd of holds hides no force, and a crowd of forces no failure. */
const PER_PERIOD: Readonly<Record<Topic, number>> = { hold: 20, force: 50, failure: 50 };

interface Period {
  readonly timer: NodeJS.Timeout;
  posted: number;
  /** The first notice beyond the allowance. It goes out at the period's end, and speaks for the rest. */
  overflow?: Notice;
  readonly leftOut: Map<Reason, number>;
}

/** Passes notices on at a limited rate, and sums up the rest. The log has every one. */
export class NoticeLimit {
  readonly #periods = new Map<Topic, Period>();

  constructor(private readonly pass: (notice: Notice) => void) {}

  post(notice: Notice): void {
    const { topic, reason } = notice;
    const period = this.#periods.get(topic) ?? this.#open(topic);
    if (period.posted++ < PER_PERIOD[topic]) this.pass(notice);
    else if (period.overflow === undefined) period.overflow = notice;
    else period.leftOut.set(reason, (period.leftOut.get(reason) ?? 0) + 1);
  }

  /** Ends every period now. */
  flush(): void {
    for (const [topic, period] of this.#periods) this.#close(topic, period);
  }

  #open(topic: Topic): Period {
    const timer = setTimeout(() => this.#close(topic, period), PERIOD_MS).unref();
    const period: Period = { timer, posted: 0, leftOut: new Map() };
    this.#periods.set(topic, period);
    return period;
  }

  #close(topic: Topic, { timer, overflow, leftOut }: Period): void {
    clearTimeout(timer);
    this.#periods.delete(topic);
    if (overflow === undefined) return;
    const counts = [...leftOut].map(([reason, count]) => `${count} ${reason}`).join(', ');
    const summary = counts && `Events left out, which the log has: ${counts}. `;
    this.pass({ ...overflow, message: oneLine(summary + overflow.message) });
  }
}
