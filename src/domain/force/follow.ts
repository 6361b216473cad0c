/** Brings a force to its outcome, and keeps its ledger true afterwards. */
import type { Cause } from '../reasons.js';
import { approvalOn } from './approval.js';
import { CACHE_BEHIND, withLive } from './confirm.js';
import { demandsOf } from './demands.js';
import { flightStatusOf, landed, unrepairedGates, type Over } from './flight.js';
import type { Ledger, RolloutEntry } from './ledger.js';
import { isEnded, isInFlight, running, type Ended, type InFlight } from './phase.js';
import { wakingBy, whenDue, withRetry, type Next } from './retry.js';
import { lateProgressOf, ownEntry, withResult } from './rollout.js';
import type { TargetState } from './state.js';
import { backoffEnd, withoutFailures, type Policy } from './throttle.js';
import type { Live } from './updates.js';
import { runningAfterAll } from './withdraw.js';
import { haveStayedReady, withWorkloadsJudged } from './workloads.js';

/** Watches are not ordered, so the end of a force can be seen before the objects that it made. */
export const WATCH_LAG_MS = 1000;
/** How long a rollout waits for the trace that checks an upgrade. That trace may be queued behind hundreds. */
const CHECK_MS = 30_000;

/** Follows the force in flight, if there is one. The cache may call it repaired; only live reads call it futile. */
export function follow(known: TargetState, policy: Policy, now: number): [TargetState, Next?] {
  const { phase, protocol, target } = known;
  if (isEnded(phase)) {
    const resumed = runningAfterAll(known, phase);
    if (resumed) return follow({ ...known, phase: resumed }, policy, now);
    return [withUpdatedLedger(known, phase, policy, now)];
  }
  if (!isInFlight(phase) || !protocol || !target) return [known];
  const status = flightStatusOf(phase, protocol, target, policy, now);
  if (!status.over)
    return [
      { ...known, phase: running(phase) },
      { slot: 'taken', wakeAt: status.deadline, urgent: true },
    ];

  const flight = { ...phase, ledger: withResult(phase.ledger, status.outcome) };
  if (!status.mayRepair) return follow(land(known, flight, status, now), policy, now);
  const unrepaired = unrepairedGates(flight);
  if (unrepaired.length === 0) return follow(land(known, flight, repair(flight.ledger), now), policy, now);

  const overAt = flight.name === 'judging' ? flight.overAt : now;
  const unsure = known.claims.some(
    ({ gate, verdict }) => verdict.state === 'unknown' && unrepaired.includes(gate.name),
  );
  // A gate that cannot tell gets time, but not for ever: the open force would block the target's other gates.
  const waitMs = unsure ? Math.max(policy.minIntervalMs, WATCH_LAG_MS) : WATCH_LAG_MS;
  const awaitsCheck =
    status.outcome === 'futile' && ownEntry(phase.ledger) !== undefined && now < overAt + CHECK_MS;
  const next = { ...whenDue(known, 'judge', now, overAt + waitMs), urgent: true };
  return [
    { ...known, phase: { ...(awaitsCheck ? phase : flight), name: 'judging', overAt, awaitsCheck } },
    wakingBy(next, awaitsCheck ? overAt + CHECK_MS : undefined),
  ];
}

export function judge(known: TargetState, live: Live, policy: Policy, now: number): TargetState {
  const { phase: flight, protocol, target, claims } = withLive(known, live, policy, now);
  const again = (cause: Cause): TargetState => withRetry(known, { job: 'judge', cause, routine: false }, now);
  if (live.target.state === 'unknown') return again(live.target);
  if (flight.name !== 'judging') return again(CACHE_BEHIND);
  const status = protocol && target && flightStatusOf(flight, protocol, target, policy, now);
  if (!status?.over) return again(CACHE_BEHIND);

  // A gate that has gone can no longer say that anything is missing.
  const open = claims.filter(({ gate }) => unrepairedGates(flight).includes(gate.name));
  const ended = { ...flight, ledger: withResult(flight.ledger, status.outcome) };
  if (open.length === 0 && status.mayRepair) return land(known, ended, repair(flight.ledger), now);
  const canWait = now < flight.overAt + policy.minIntervalMs;
  for (const { verdict } of open) if (verdict.state === 'unknown' && canWait) return again(verdict);
  return land(known, ended, status, now);
}

type Ending = Pick<Over, 'outcome' | 'message'>;

function repair({ plan }: Ledger): Ending {
  const message = plan ? 'the release is in sync again' : 'everything that was missing has been created';
  return { outcome: 'repaired', message };
}

function land(known: TargetState, flight: InFlight, { outcome, message }: Ending, now: number): TargetState {
  return { ...known, phase: landed(flight, outcome, message, now), retry: undefined };
}

/** Drops from the ledger what is no longer true, and adds a result that came late. */
function withUpdatedLedger(known: TargetState, phase: Ended, policy: Policy, now: number): TargetState {
  let { name, ledger } = phase;
  if (shouldResetBackoff(known, ledger, policy, now)) ledger = withoutFailures(ledger);
  // The changes below are written to the target, since the next leader needs them.
  const late = lateProgressOf(known);
  if (late?.phase === 'ended' && late.result !== 'swallowed') {
    // A late failure is still this force's outcome: it needs the alert and the retry.
    const end =
      late.result === 'failed' ? { outcome: late.result, message: late.message, at: now } : ledger.end;
    [name, ledger] = ['recording', { ...withResult(ledger, late.result), end }];
  }
  const judged = withWorkloadsJudged(known, ledger, now);
  if (judged !== ledger) [name, ledger] = ['recording', judged];
  const rollout = revisedEntry(known, ledger, now);
  if (rollout !== ledger.rollout) [name, ledger] = ['recording', { ...ledger, rollout }];
  if (isApprovalWithdrawn(known, ledger))
    [name, ledger] = ['recording', { ...ledger, usedApproval: undefined }];
  return ledger === phase.ledger ? known : { ...known, phase: { ...phase, name, ledger } };
}

/** Fruitless forces stop counting once their wait is over, the gates that asked are satisfied, and no other asks. */
function shouldResetBackoff(known: TargetState, ledger: Ledger, policy: Policy, now: number): boolean {
  if (!ledger.fruitless || now < (backoffEnd(ledger, policy) ?? now)) return false;
  const askers = known.claims.filter(({ gate }) => ledger.partial || ledger.missing.has(gate.name));
  return askers.every(({ verdict }) => verdict.state === 'satisfied') && demandsOf(known).length === 0;
}

/** A success that did unplanned harm becomes a failure. A failure is forgotten only if the same spec has recovered. */
function revisedEntry(known: TargetState, ledger: Ledger, now: number): RolloutEntry | undefined {
  const { rollout: entry, plan, baseline } = ledger;
  const { claims, protocol, target } = known;
  if (entry === undefined || entry.final) return entry;
  const isOpen = entry.result === 'failed' && !entry.watching;
  if (isOpen && !isFixed(known)) return entry;
  const didHarm =
    entry === ownEntry(ledger) &&
    claims.some(({ verdict: { mismatch } }) => mismatch?.wouldBeHeld && mismatch.planId === plan?.id);
  if (didHarm) return { ...entry, result: 'failed', final: true, watching: undefined };
  if (!isOpen) return entry;
  if (target && protocol?.isEditedSince?.(target, baseline)) return { ...entry, final: true };
  return haveStayedReady(known, entry, now) ? undefined : entry;
}

/** Ready is not enough: a release that was rolled back is Ready, and would fail again. */
function isFixed({ claims, protocol, target }: TargetState): boolean {
  const traced = claims.filter(({ gate }) => gate.traces);
  return (
    traced.length > 0 &&
    traced.every(({ verdict }) => verdict.state === 'satisfied') &&
    target !== undefined &&
    protocol?.failure(target) === undefined
  );
}

function isApprovalWithdrawn({ target, ledgerText }: TargetState, { usedApproval, token }: Ledger): boolean {
  // A view from before the force may be from before the approval too.
  return usedApproval !== undefined && usedApproval !== approvalOn(target) && !!ledgerText?.includes(token);
}
