import { isDeepStrictEqual } from 'node:util';
import type { Demand } from '../domain/force/claim.js';
import type { Ledger } from '../domain/force/ledger.js';
import type { Pause } from '../domain/force/pause.js';
import type { TargetState } from '../domain/force/state.js';
import type { Cause, Reason } from '../domain/reasons.js';
import { describeRef, describeRefs, refId } from '../domain/refs.js';
import type { News } from '../report/news.js';
import type { Notice, Topic } from '../domain/status/notice.js';
import { describeFlaws } from '../report/plan-summary.js';
import type { Outcome } from '../domain/status/status.js';
import { oneLine } from '../domain/text.js';
import { annotationErrors, describeMismatch, describePause } from '../report/facts.js';
import { pauseReportOf } from '../report/pauses.js';
import type { Log } from './log.js';
import type { RecentForce } from '../report/page/content.js';
import {
  endedMessage,
  flawsBehind,
  forcedMessage,
  heldMessage,
  planBehind,
  planFields,
} from '../report/event-text.js';

const OUTCOME_REASONS: Readonly<Record<Outcome, Reason>> = {
  repaired: 'Repaired',
  futile: 'ForceFutile',
  failed: 'ForceFailed',
  swallowed: 'ForceSwallowed',
  unanswered: 'ForceUnanswered',
  withdrawn: 'ForceWithdrawn',
};

const RECENT_FORCES = 200;

/** Puts news into words: log lines, Events, and the page's list of recent forces. */
export class Announcer {
  readonly #recent = new Map<string, RecentForce>();
  #pauses = new Map<string, Pause>();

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
      case 'recovered':
        return;
      case 'status':
        this.#status(news);
        return;
      case 'mismatch':
        this.#mismatch(news);
        return;
      case 'forced': {
        const { known, ledger, demands } = news;
        this.#force(known, ledger, { reason: 'Forced', message: forcedMessage(ledger, demands) }, demands);
        return;
      }
      case 'ended': {
        const { known, ledger } = news;
        this.#force(known, ledger, {
          reason: OUTCOME_REASONS[ledger.end.outcome],
          message: endedMessage(ledger),
        });
      }
    }
  }

  /** Logs what differs from the last call. */
  paused(pauses: readonly Pause[]): void {
    const before = this.#pauses;
    this.#pauses = new Map(pauses.map((pause) => [refId(pause.on), pause]));
    for (const [id, { on }] of before)
      if (!this.#pauses.has(id)) this.log('info', 'the pause has ended', { object: describeRef(on) });
    for (const [id, pause] of this.#pauses) {
      if (isDeepStrictEqual(pause, before.get(id))) continue;
      const fields = { object: describeRef(pause.on), scope: pause.scope, reason: 'Paused' };
      this.log(pause.understood ? 'info' : 'warn', `paused ${describePause(pauseReportOf(pause))}`, fields);
    }
  }

  #mismatch({ gate, status, known }: Extract<News, { type: 'mismatch' }>): void {
    if (status.mismatch === undefined) return;
    const message = oneLine(`The force did not go as planned: ${describeMismatch(status.mismatch)}`);
    const reason = 'PlanMismatch';
    this.log('warn', message, { gate, target: describeRef(status), reason, planId: status.mismatch.planId });
    this.#notice(known, { reason, message }, 'failure');
  }

  #status({ gate, status, known, isNewHold }: Extract<News, { type: 'status' }>): void {
    const { state, reason, message, nextAttempt, planId, plan, notReady, approval } = status;
    const annotations = annotationErrors(status).join('; ') || undefined;
    const troubled = state === 'unknown' || isNewHold || reason === 'Forbidden' || reason === 'ForceRejected';
    this.log(troubled || annotations ? 'warn' : 'info', message, {
      gate,
      target: describeRef(status),
      state,
      reason,
      ...describeFlaws(status.missing),
      nextAttempt,
      notReady,
      approval,
      annotations,
      planId,
      because: plan?.causes.join(', '),
      holds: plan?.holds.map((hold) => `${hold.reason}: ${hold.message}`).join('; ') || undefined,
      ...planFields(plan),
    });
    if (isNewHold) this.#notice(known, { reason, message: heldMessage(gate, status) }, 'hold');
  }

  #force(known: TargetState, ledger: Ledger, cause: Cause, demands?: readonly Demand[]): void {
    const { token, at, missing, end, plan } = ledger;
    const { ref } = known;
    const fruitless = end !== undefined && end.outcome !== 'repaired' && end.outcome !== 'withdrawn';
    const gates = [...missing.keys()].map((gate) => oneLine(gate, 253));
    this.log(fruitless ? 'warn' : 'info', oneLine(cause.message), {
      gate: gates.join(','),
      target: describeRef(ref),
      reason: cause.reason,
      planId: plan?.id,
    });
    this.#notice(known, cause, fruitless ? 'failure' : 'force');
    const id = `${refId(ref)} ${token}`;
    const sent = demands && { objects: describeRefs(flawsBehind(demands)), summary: planBehind(demands) };
    this.#recent.set(id, { ...this.#recent.get(id), ...sent, ref, at, gates, end, plan });
    const [oldest] = this.#recent.keys();
    if (oldest !== undefined && this.#recent.size > RECENT_FORCES) this.#recent.delete(oldest);
  }

  #notice({ ref, protocol, target }: TargetState, { reason, message }: Cause, topic: Topic): void {
    if (target === undefined) return;
    // A gate in Approve mode is meant to wait, and must not open an incident for that.
    const warning = topic !== 'force' && reason !== 'AwaitingApproval';
    const resolves = reason === 'Repaired' && protocol?.failure(target) === undefined;
    this.post({ ref, target, reason, message: oneLine(message), topic, warning, resolves, at: Date.now() });
  }
}
