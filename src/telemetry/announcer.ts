import type { News } from '../domain/status/news.js';
import { demandsOf, type TargetState } from '../domain/force/state.js';
import { distinct } from '../domain/distinct.js';
import type { Ledger } from '../domain/force/ledger.js';
import type { Notice, Topic } from '../domain/status/notice.js';
import type { Cause, Reason } from '../domain/reasons.js';
import { describeRef, describeRefs, refId } from '../domain/refs.js';
import type { Outcome } from '../domain/status/status.js';
import { oneLine } from '../domain/text.js';
import type { Log } from './log.js';
import type { RecentForce } from './status-page.js';

const OUTCOME_REASONS: Readonly<Record<Outcome, Reason>> = {
  repaired: 'Repaired',
  futile: 'ForceFutile',
  failed: 'ForceFailed',
  swallowed: 'ForceSwallowed',
  unanswered: 'ForceUnanswered',
};

const RECENT_FORCES = 25;

/** Puts news into words: log lines, Events, and the page's list of recent forces. */
export class Announcer {
  readonly #recent = new Map<string, RecentForce>();

  constructor(
    private readonly log: Log,
    private readonly post: (notice: Notice) => void,
  ) {}

  /** The newest comes first. */
  recentForces(): RecentForce[] {
    return [...this.#recent.values()].reverse();
  }

  tell(news: News): void {
    switch (news.type) {
      case 'whole':
        return;
      case 'status': {
        const { gate, status, known, isNewHold } = news;
        const { state, reason, message, nextAttempt } = status;
        const missing = describeRefs(status.missing) || undefined;
        const troubled =
          state === 'unknown' || isNewHold || reason === 'Forbidden' || reason === 'ForceRejected';
        this.log(troubled ? 'warn' : 'info', message, {
          gate,
          target: describeRef(status),
          state,
          reason,
          missing,
          nextAttempt,
        });
        if (isNewHold)
          this.#notice(
            known,
            { reason, message: `Not forced, although gate ${gate} misses ${missing ?? ''}: ${message}` },
            'hold',
          );
        return;
      }
      case 'forced': {
        const missing = demandsOf(news.known).flatMap(({ verdict }) => verdict.missing);
        const objects = describeRefs(distinct(missing, refId)) || undefined;
        const message = `Forced a reconcile${objects === undefined ? '' : ` for ${objects}`}`;
        this.#force(news.known, news.ledger, { reason: 'Forced', message }, objects);
        return;
      }
      case 'ended': {
        const { outcome, message } = news.ledger.end;
        const cause = {
          reason: OUTCOME_REASONS[outcome],
          message: `The force ended as ${outcome}: ${message}`,
        };
        this.#force(news.known, news.ledger, cause);
      }
    }
  }

  #force(known: TargetState, { token, at, missing, end }: Ledger, cause: Cause, objects?: string): void {
    const { ref } = known;
    const warning = end !== undefined && end.outcome !== 'repaired';
    const gates = [...missing.keys()].map((gate) => oneLine(gate, 253));
    this.log(warning ? 'warn' : 'info', oneLine(cause.message), {
      gate: gates.join(','),
      target: describeRef(ref),
      reason: cause.reason,
    });
    this.#notice(known, cause, warning ? 'failure' : 'force');
    const id = `${refId(ref)} ${token}`;
    this.#recent.set(id, { ref, at, gates, end, objects: objects ?? this.#recent.get(id)?.objects });
    const [oldest] = this.#recent.keys();
    if (oldest !== undefined && this.#recent.size > RECENT_FORCES) this.#recent.delete(oldest);
  }

  #notice({ ref, target }: TargetState, { reason, message }: Cause, topic: Topic): void {
    const warning = topic !== 'force';
    if (target) this.post({ ref, target, reason, message: oneLine(message), topic, warning, at: Date.now() });
  }
}
