import { isDeepStrictEqual } from 'node:util';
import { distinct } from '../domain/distinct.js';
import { listFew } from '../domain/first-few.js';
import type { Ledger } from '../domain/force/ledger.js';
import type { Pause } from '../domain/force/pause.js';
import type { TargetState } from '../domain/force/state.js';
import type { Cause, Reason } from '../domain/reasons.js';
import { describeRef, describeRefs, refId } from '../domain/refs.js';
import type { Notice, Topic } from '../domain/status/notice.js';
import type { Outcome } from '../domain/status/status.js';
import { oneLine } from '../domain/text.js';
import type { Status } from '../report/model.js';
import type { News } from '../report/news.js';
import { pauseReportOf } from '../report/pauses.js';
import { isUnknown } from '../report/standing.js';
import { fewHolds } from '../report/summary.js';
import {
  describeHold,
  describeHook,
  describeMismatch,
  describePause,
  nextSteps,
  remarksOn,
  verdictLine,
  type Line,
} from '../report/status-text.js';
import type { Log } from './log.js';

const OUTCOME_REASONS: Readonly<Record<Outcome, Reason>> = {
  repaired: 'Repaired',
  futile: 'ForceFutile',
  failed: 'ForceFailed',
  swallowed: 'ForceSwallowed',
  unanswered: 'ForceUnanswered',
  withdrawn: 'ForceWithdrawn',
};

/** Puts news into log lines and Events. What matters most comes first, as a long Event is cut. */
export class Announcer {
  #pauses = new Map<string, Pause>();

  constructor(
    private readonly log: Log,
    private readonly post: (notice: Notice) => void,
  ) {}

  tell(news: News): void {
    switch (news.type) {
      case 'recovered':
        return;
      case 'status':
      case 'hold':
        this.#status(news.known, news.status, news.type === 'hold');
        return;
      case 'mismatch':
        this.#mismatch(news.known, news.status);
        return;
      case 'forced': {
        const { known, ledger, statuses } = news;
        const { plan } = ledger;
        const opening = plan
          ? ` because ${plan.because} (${plan.approved ? 'approved ' : ''}plan ${plan.id})`
          : '';
        const message = sentence([`Forced a reconcile${opening}`], partsOf(statuses));
        this.#force(known, ledger, { reason: 'Forced', message });
        return;
      }
      case 'ended': {
        const { end, plan } = news.ledger;
        const message = `The force ended as ${end.outcome}: ${end.message}${plan ? `. It was sent because ${plan.because}` : ''}`;
        this.#force(news.known, news.ledger, { reason: OUTCOME_REASONS[end.outcome], message });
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

  #mismatch(known: TargetState, { gate, mismatch }: Status): void {
    if (mismatch === undefined) return;
    const message = oneLine(`The force did not go as planned: ${describeMismatch(mismatch)}`);
    const reason = 'PlanMismatch';
    this.log('warn', message, { gate, target: describeRef(known.ref), reason, planId: mismatch.planId });
    this.#notice(known, { reason, message }, 'failure');
  }

  #status(known: TargetState, status: Status, isNewHold: boolean): void {
    const { gate, standing, reason, message, command, nextAttempt, planId, cause, holds } = status;
    const isTroubled = isNewHold || isUnknown(status) || reason === 'Forbidden' || reason === 'ForceRejected';
    const parts = { ...partsOf([status]), holds: fewHolds(holds).map(describeHold).join('; ') || undefined };
    this.log(isTroubled || (status.allowanceError ?? status.waveError) ? 'warn' : 'info', message, {
      ...{ gate, target: describeRef(status), standing, reason, command, nextAttempt, planId, cause },
      ...parts,
      remarks: remarksOn(status).join('; ') || undefined,
    });
    if (!isNewHold) return;
    const opening = [`Not forced by gate ${gate ?? ''}, ${verdictLine(status)}`, ...nextSteps(status)];
    const others = { ...parts, holds: holds.length > 1 ? parts.holds : undefined };
    this.#notice(known, { reason, message: sentence(opening, others) }, 'hold');
  }

  #force(known: TargetState, { missing, end, plan }: Ledger, cause: Cause): void {
    const fruitless = end !== undefined && end.outcome !== 'repaired' && end.outcome !== 'withdrawn';
    this.log(fruitless ? 'warn' : 'info', oneLine(cause.message), {
      gate: [...missing.keys()].map((gate) => oneLine(gate, 253)).join(','),
      target: describeRef(known.ref),
      reason: cause.reason,
      planId: plan?.id,
    });
    this.#notice(known, cause, fruitless ? 'failure' : 'force');
  }

  #notice({ ref, protocol, target }: TargetState, { reason, message }: Cause, topic: Topic): void {
    if (target === undefined) return;
    // A gate in Approve mode is meant to wait, and must not open an incident for that.
    const warning = topic !== 'force' && reason !== 'AwaitingApproval';
    const resolves = reason === 'Repaired' && protocol?.failure(target) === undefined;
    this.post({ ref, target, reason, message: oneLine(message), topic, warning, resolves, at: Date.now() });
  }
}

type Parts = Readonly<Record<string, string | undefined>>;

/** What the gates find wrong with one target, and what its plan would do. An empty part is unset. */
function partsOf(statuses: readonly Status[]): Parts {
  const objects = distinct(
    statuses.flatMap(({ missing }) => missing),
    refId,
  );
  const { restarts = [], hooks = [], notes = [] } = statuses.find(({ planId }) => planId) ?? {};
  return {
    stale: describeRefs(objects.filter(({ stale }) => stale)) || undefined,
    missing: describeRefs(objects.filter(({ stale }) => !stale)) || undefined,
    restarts: describeRefs(restarts) || undefined,
    hooks: listFew(hooks, 10, describeHook) || undefined,
    notes: listFew(notes, 10, String) || undefined,
  };
}

function sentence(opening: readonly Line[], parts: Parts): string {
  const said = Object.entries(parts).map(([label, text]) => text && `${label}: ${text}`);
  return [...opening, ...said].filter(Boolean).join('; ');
}
