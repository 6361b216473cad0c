import { demandsOf, withTarget, withVerdict, type Job, type TargetState } from './state.js';
import { certain, isEnded, isInFlight, mapEnded, running, UNFORCED, type InFlight } from './phase.js';
import { CACHE_BEHIND, withLive } from './confirm.js';
import { decide, wait, type Decision } from './decide.js';
import { landed, flightStatusOf, unrepairedGates } from './flight.js';
import type { Failure, Update, Live } from './updates.js';
import type { Cause } from '../reasons.js';
import { backoffEnd, withCleanSlate, type Policy } from './throttle.js';

export interface Next {
  readonly job?: Job;
  readonly slot?: 'held' | 'wanted';
  readonly wakeAt?: number;
  readonly urgent?: boolean;
}

export interface Step {
  readonly before: TargetState | undefined;
  readonly update: Update | undefined;
  /** Undefined once no gate has the target. */
  readonly state: TargetState | undefined;
  readonly next: Next;
  /** Set while some gate asks for a force. */
  readonly decision?: Decision;
}

/** Watches are not ordered, so the end of a force can be seen before the objects that it made. */
const SETTLE_MS = 1000;
const ATTEMPT_MS = 15_000;
const FIRST_RETRY_MS = { routine: 10, fault: 250 };
const LAST_RETRY_MS = { routine: 2000, fault: 15_000 };

/** One move of a target's state machine: take in the update, let time pass, and say what to do next. */
export function step(
  policy: Policy,
  before: TargetState | undefined,
  update: Update | undefined,
  now: number,
  slotFree: boolean,
): Step {
  const start =
    before ??
    (update?.type === 'report'
      ? { ref: update.ref, protocol: update.protocol, claims: [], phase: UNFORCED }
      : undefined);
  const informed = start && update ? apply(start, update, policy, now) : start;
  if (!informed?.claims.length) return { before, update, state: undefined, next: {} };

  const [known, following] = follow(informed, policy, now);
  const decision = demandsOf(known).length > 0 ? decide(known, policy, now) : undefined;
  const recording =
    known.phase.name === 'recording' && !policy.observe ? whenDue(known, 'record', now) : undefined;
  const triggeredAt = update?.type === 'report' ? update.triggeredAt : undefined;
  const move =
    decision?.action === 'force'
      ? whenForceIsDue({ ...known, dueSince: known.dueSince ?? triggeredAt ?? now }, recording, now, slotFree)
      : {
          state: atRest(known, now),
          decision,
          next: wakingBy(following ?? recording ?? {}, decision?.until),
        };
  return { before, update, ...move, next: mindingAttempt(known, move.next, now) };
}

function whenForceIsDue(
  state: TargetState,
  recording: Next | undefined,
  now: number,
  slotFree: boolean,
): Pick<Step, 'state' | 'decision' | 'next'> {
  const { retry } = state;
  const decision = { action: 'force' } as const;
  // Recording goes first, so that a target gives up its slot between two forces. It is tried only once.
  if (recording?.job && retry === undefined) return { state, decision, next: recording };
  if (retry?.job === 'force' && now < retry.at)
    return { state, decision: { action: 'wait', ...retry.cause }, next: { wakeAt: retry.at } };
  return slotFree
    ? { state, decision, next: { job: 'force', slot: 'held' } }
    : { state, decision: wait('Queued', 'too many forces are in flight'), next: { slot: 'wanted' } };
}

function atRest(known: TargetState, now: number): TargetState {
  const { retry } = known;
  // A fault's wait runs its course, as the server may have asked for it.
  const stale = retry?.job === 'force' && (retry.routine || now >= retry.at);
  return { ...known, dueSince: undefined, retry: stale ? undefined : retry };
}

/** A patch that got no answer may have started an upgrade, so for a while it is treated as one. */
function mindingAttempt({ phase }: TargetState, next: Next, now: number): Next {
  const until = phase.name === 'sending' ? phase.ledger.at + ATTEMPT_MS : undefined;
  return until !== undefined && now < until ? wakingBy({ ...next, slot: 'held', urgent: true }, until) : next;
}

function wakingBy(next: Next, time: number | undefined): Next {
  return time === undefined ? next : { ...next, wakeAt: Math.min(next.wakeAt ?? time, time) };
}

function apply(known: TargetState, update: Update, policy: Policy, now: number): TargetState {
  const { phase } = known;
  const before = certain(phase);
  switch (update.type) {
    case 'report':
      // The target first: it may bring a ledger, whose force this verdict already speaks of.
      return withVerdict(
        update.target ? withTarget(known, update.target, policy, now) : known,
        update.gate,
        update.verdict,
      );
    case 'sending':
      return isInFlight(before) ? known : { ...known, phase: { ...update.flight, name: 'sending', before } };
    case 'sent':
      return { ...known, phase: phase.name === 'sending' ? running(phase) : phase, retry: undefined };
    case 'judged':
      return judge(known, update.live, policy, now);
    case 'recorded':
      return { ...known, phase: mapEnded(phase, (ended) => ({ ...ended, name: 'ended' })), retry: undefined };
    case 'failed':
      return withRetry(update.refused ? { ...known, phase: before } : known, update, now);
  }
}

function withRetry(
  known: TargetState,
  { job, cause, routine, retryAfterMs = 0 }: Failure & { readonly job: Job },
  now: number,
): TargetState {
  const failures = known.retry?.job === job ? known.retry.failures + 1 : 1;
  const kind = routine ? 'routine' : 'fault';
  const delay = Math.min(FIRST_RETRY_MS[kind] * 2 ** (failures - 1), LAST_RETRY_MS[kind]);
  return { ...known, retry: { job, failures, cause, routine, at: now + Math.max(delay, retryAfterMs) } };
}

function whenDue({ retry }: TargetState, job: Job, now: number, notBefore = now): Next {
  const at = Math.max(notBefore, retry?.job === job ? retry.at : now);
  return now < at ? { wakeAt: at } : { job };
}

/** Follows the force in flight, if there is one. The cache may call it repaired; only live reads call it fruitless. */
function follow(known: TargetState, policy: Policy, now: number): [TargetState, Next?] {
  const { phase: flight, protocol, target } = known;
  if (!isInFlight(flight) || !protocol || !target) return [forgiven(known, policy, now)];
  const status = flightStatusOf(flight, protocol, target, policy, now);
  if (!status.over) {
    return [
      { ...known, phase: running(flight) },
      { slot: 'held', wakeAt: status.deadline, urgent: true },
    ];
  }
  const unrepaired = unrepairedGates(flight);
  if (unrepaired.length === 0) return [repaired(known, flight, now)];

  const overAt = flight.name === 'judging' ? flight.overAt : now;
  const unsure = known.claims.some(
    ({ gate, verdict }) => verdict.state === 'unknown' && unrepaired.includes(gate.name),
  );
  // A gate that cannot tell gets time, but not for ever: the open force would block the target's other gates.
  const next = whenDue(
    known,
    'judge',
    now,
    overAt + (unsure ? Math.max(policy.minIntervalMs, SETTLE_MS) : SETTLE_MS),
  );
  return [
    { ...known, phase: { ...flight, name: 'judging', overAt } },
    { ...next, urgent: true },
  ];
}

function judge(known: TargetState, live: Live, policy: Policy, now: number): TargetState {
  const { phase: flight, protocol, target, claims } = withLive(known, live, policy, now);
  const again = (cause: Cause): TargetState => withRetry(known, { job: 'judge', cause, routine: false }, now);
  if (live.target.state === 'unknown') return again(live.target);
  if (flight.name !== 'judging' || known.phase.name !== 'judging' || flight.ledger !== known.phase.ledger)
    return again(CACHE_BEHIND);
  const status = protocol && target && flightStatusOf(flight, protocol, target, policy, now);
  if (!status?.over) return again(CACHE_BEHIND);

  // A gate that has gone can no longer say that anything is missing.
  const open = claims.filter(({ gate }) => unrepairedGates(flight).includes(gate.name));
  if (open.length === 0) return repaired(known, flight, now);
  const patient = now < flight.overAt + policy.minIntervalMs;
  for (const { verdict } of open) if (verdict.state === 'unknown' && patient) return again(verdict);
  return { ...known, phase: landed(flight, status.outcome, status.message, now), retry: undefined };
}

function repaired(known: TargetState, flight: InFlight, now: number): TargetState {
  const phase = landed(flight, 'repaired', 'all that was missing has been seen since', now);
  return { ...known, phase, retry: undefined };
}

/** Fruitless forces stop counting once their wait is over, the gates that asked are satisfied, and no other asks. */
function forgiven(known: TargetState, policy: Policy, now: number): TargetState {
  const { phase, claims } = known;
  if (!isEnded(phase) || !phase.ledger.fruitless || now < (backoffEnd(phase.ledger, policy) ?? now))
    return known;
  const { missing, partial } = phase.ledger;
  const askers = claims.filter(({ gate }) => partial || missing.has(gate.name));
  return askers.every(({ verdict }) => verdict.state === 'satisfied') && demandsOf(known).length === 0
    ? { ...known, phase: { ...phase, ledger: withCleanSlate(phase.ledger) } }
    : known;
}
