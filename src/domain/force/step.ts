import { isSpentMarkDue } from './approval.js';
import { decide, deferralOf, RECHECK_MS, type Decision, type Fleet } from './decide.js';
import { demandsOf } from './demands.js';
import { follow, judge, WATCH_LAG_MS } from './follow.js';
import { haltMarkPatch } from './halt-mark.js';
import { certain, isEnded, isInFlight, ledgerOf, mapEnded, running, UNFORCED } from './phase.js';
import { wait, type Refusal } from './refusal.js';
import { wakingBy, whenDue, withRetry, type Next } from './retry.js';
import { withClaim, withTarget, type TargetState } from './state.js';
import type { Policy } from './throttle.js';
import type { Update } from './updates.js';
import { whyWithdraw } from './withdraw.js';
import { nextJudgement, withReadiness } from './workloads.js';

export interface Step {
  readonly before: TargetState | undefined;
  readonly update: Update | undefined;
  /** Undefined once no gate has the target. */
  readonly state: TargetState | undefined;
  readonly next: Next;
  /** Set while some gate asks for a force. */
  readonly decision?: Decision;
  /** Where several gates ask, those whose own demand is put off, whatever the decision. */
  readonly deferrals?: ReadonlyMap<string, Refusal>;
}

const ATTEMPT_MS = 15_000;

/** One move of a target's state machine: take in the update, let time pass, and say what to do next. */
export function step(
  fleet: Fleet,
  before: TargetState | undefined,
  update: Update | undefined,
  now: number,
  slotFree: boolean,
): Step {
  const { policy } = fleet;
  const start =
    before ??
    (update?.type === 'report'
      ? { ref: update.ref, protocol: update.protocol, claims: [], phase: UNFORCED }
      : undefined);
  const informed = start && update ? apply(start, update, policy, now) : start;
  if (!informed?.claims.length) return { before, update, state: undefined, next: {} };

  const [known, following] = follow(informed, policy, now);
  const decision = demandsOf(known).length > 0 ? decide(known, fleet, now) : undefined;
  const deferrals = deferralsOf(known, fleet, now);
  const recording =
    known.phase.name === 'recording' && !policy.observe ? whenDue(known, 'record', now) : undefined;
  const triggeredAt = update?.type === 'report' ? update.triggeredAt : undefined;
  const move =
    decision?.action === 'force'
      ? whenForceIsDue(
          { ...known, dueSince: known.dueSince ?? triggeredAt ?? now },
          decision,
          recording,
          now,
          slotFree,
        )
      : {
          state: atRest(known, now),
          decision,
          next: wakingBy(following ?? recording ?? markUpkeep(known, fleet, now), decision?.until),
        };
  const openings = [...(deferrals?.values() ?? [])].map(({ until }) => until);
  const own = withWorkloadWatch(known, withWithdrawal(known, move.next, fleet, now), now);
  const next = openings.reduce(wakingBy, withUnansweredPatch(known, own, now));
  return { before, update, ...move, deferrals, next };
}

function deferralsOf(known: TargetState, { rollouts }: Fleet, now: number): Step['deferrals'] {
  if (known.claims.length < 2 || isInFlight(known.phase)) return undefined;
  return new Map(
    demandsOf(known).flatMap((demand): [string, Refusal][] => {
      const deferral = deferralOf(known, demand, rollouts, now);
      return deferral ? [[demand.gate.name, deferral]] : [];
    }),
  );
}

function markUpkeep(known: TargetState, { policy, rollouts }: Fleet, now: number): Next {
  if (policy.observe) return {};
  const job = isSpentMarkDue(known) ? 'approval' : haltMarkPatch(known, rollouts) && 'halt';
  if (job === undefined) return {};
  // A gate that has not reported yet may have the approved plan, and a ledger that has not been read may end the halt.
  return rollouts.isComplete() ? whenDue(known, job, now) : { wakeAt: now + RECHECK_MS };
}

/** While workloads are watched, even a short dip must be seen, so the debounce is skipped. */
function withWorkloadWatch(known: TargetState, next: Next, now: number): Next {
  if (!isEnded(known.phase) || known.readiness === undefined) return next;
  const at = nextJudgement(known, known.phase.ledger);
  return wakingBy({ ...next, urgent: true }, at !== undefined && at > now ? at : undefined);
}

/** It goes before any other job but a new force, which replaces the request anyway. */
function withWithdrawal(known: TargetState, next: Next, fleet: Fleet, now: number): Next {
  if (next.job === 'force' || whyWithdraw(known, fleet, now) === undefined) return next;
  // Just after a force, objects that have come back are its own work, seen before the target's status.
  const isRepaired = known.claims.every(({ verdict }) => verdict.state === 'satisfied');
  const notBefore = isRepaired ? (ledgerOf(known.phase)?.at ?? 0) + WATCH_LAG_MS : now;
  const { job, wakeAt } = whenDue(known, 'withdraw', now, notBefore);
  return wakingBy({ ...next, job }, wakeAt);
}

function whenForceIsDue(
  state: TargetState,
  decision: Decision,
  recording: Next | undefined,
  now: number,
  slotFree: boolean,
): Pick<Step, 'state' | 'decision' | 'next'> {
  const { retry } = state;
  // Recording goes first, so that a target gives up its slot between two forces. It is tried only once.
  if (recording?.job && retry === undefined) return { state, decision, next: recording };
  if (retry?.job === 'force' && now < retry.at)
    return { state, decision: { ...retry.cause, action: 'wait' }, next: { wakeAt: retry.at } };
  return slotFree
    ? { state, decision, next: { job: 'force', slot: 'taken' } }
    : {
        state,
        decision: wait('Queued', 'waiting for a free slot (--max-concurrent-forces)'),
        next: { slot: 'wanted' },
      };
}

function atRest(known: TargetState, now: number): TargetState {
  const { retry } = known;
  // A fault's wait runs its course, as the server may have asked for it.
  const isOver =
    (retry?.job === 'force' && (retry.routine || now >= retry.at)) ||
    (retry?.job === 'approval' && !isSpentMarkDue(known));
  return { ...known, dueSince: undefined, retry: isOver ? undefined : retry };
}

/** A patch that got no answer may have started an upgrade, so for a while it is treated as one. */
function withUnansweredPatch({ phase }: TargetState, next: Next, now: number): Next {
  const until = phase.name === 'sending' ? phase.ledger.at + ATTEMPT_MS : undefined;
  return until !== undefined && now < until
    ? wakingBy({ ...next, slot: 'taken', urgent: true }, until)
    : next;
}

function apply(known: TargetState, update: Update, policy: Policy, now: number): TargetState {
  const { phase } = known;
  const before = certain(phase);
  switch (update.type) {
    case 'report': {
      // The target first: it may bring a ledger, whose force this verdict already speaks of.
      const next = withClaim(
        update.target ? withTarget(known, update.target, policy, now) : known,
        update,
        now,
      );
      return update.gate.traces ? withReadiness(next, update.workloads, now) : next;
    }
    case 'sending':
      return isInFlight(before) ? known : { ...known, phase: { ...update.flight, name: 'sending', before } };
    case 'sent':
      return { ...known, phase: phase.name === 'sending' ? running(phase) : phase, retry: undefined };
    case 'judged':
      return judge(known, update.live, policy, now);
    case 'withdrawn':
      return { ...known, phase: { name: 'recording', ledger: update.ledger, awaited: [] }, retry: undefined };
    case 'recorded':
      return { ...known, phase: mapEnded(phase, (ended) => ({ ...ended, name: 'ended' })), retry: undefined };
    case 'failed':
      return withRetry(update.refused ? { ...known, phase: before } : known, update, now);
  }
}
