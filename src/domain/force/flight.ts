import type { KubeObject } from '../objects.js';
import { refId, type Ref } from '../refs.js';
import type { Outcome } from '../status/status.js';
import { missingOf, type Verdict } from '../verdicts.js';
import type { Claim } from './claim.js';
import { digest } from './ledger.js';
import type { Ended, Flight, InFlight } from './phase.js';
import type { Progress, Protocol } from './protocol.js';
import { withOutcome, type Policy } from './throttle.js';

/** A force that is over, with the outcome it has unless it repaired. */
export interface Over {
  readonly over: true;
  readonly outcome: Outcome;
  readonly message: string;
  readonly mayRepair: boolean;
}

/** A force that is not over by its deadline is given up. */
export type FlightStatus = Over | { readonly over: false; readonly deadline: number };

/** The timeout applies to each stage separately: hooks, the upgrade and a rollback. */
const TIMEOUTS_PER_FORCE = 3;

export function flightStatusOf(
  { ledger, failure }: Flight,
  protocol: Protocol,
  target: KubeObject,
  policy: Policy,
  now: number,
): FlightStatus {
  const progress = protocol.progress(target, ledger.token, ledger.baseline);
  const over = (outcome: Outcome, message: string): Over => ({
    over: true,
    outcome,
    message,
    // Helm also stores a failed revision, so matching the stored revision does not prove a repair.
    mayRepair:
      !ledger.plan ||
      outcome === 'futile' ||
      (outcome !== 'failed' && protocol.failure(target) === undefined),
  });
  if (progress.phase === 'ended') {
    const { result, message } = progress;
    if (result === 'futile' && ledger.plan)
      return over(result, 'the upgrade succeeded, but left the release stale');
    return over(result, result === 'failed' && failure !== undefined ? `${message} (${failure})` : message);
  }
  const taken = progress.phase === 'taken';
  const deadline =
    ledger.at + policy.minIntervalMs + (taken ? TIMEOUTS_PER_FORCE * protocol.timeout(target) : 0);
  if (now < deadline) return { over: false, deadline };
  return taken
    ? over('failed', 'the controller accepted the request, but had not finished long after its timeout')
    : over('unanswered', 'no controller handled the request');
}

export function missingDigests(verdict: Verdict): string[] {
  return digestsOf(missingOf(verdict));
}

function digestsOf(refs: readonly Ref[]): string[] {
  return refs.map((ref) => digest(refId(ref)));
}

/** What is still to be seen, once a gate has given a verdict on this view of the target. */
export function unseenAfter(
  { unseen, ledger }: Flight,
  { gate, verdict }: Claim,
  protocol: Protocol | undefined,
  target: KubeObject | undefined,
): Flight['unseen'] {
  const before = unseen.get(gate.name);
  // Only these two verdicts list all that is missing.
  if (before === undefined || (verdict.state !== 'satisfied' && verdict.state !== 'unsatisfied'))
    return unseen;
  // The force's revision rendered what was asked for. What is stale now has become so since.
  const rendered =
    verdict.state === 'unsatisfied' &&
    verdict.plan?.leftover === false &&
    target !== undefined &&
    hasUpgraded(protocol?.progress(target, ledger.token, ledger.baseline));
  const missing = new Set(rendered ? digestsOf(verdict.expected ?? []) : missingDigests(verdict));
  return new Map(unseen).set(
    gate.name,
    before.filter((id) => missing.has(id)),
  );
}

function hasUpgraded(progress: Progress | undefined): boolean {
  return progress?.phase === 'ended' && progress.result === 'futile';
}

/** The gates that have yet to see something that was missing. */
export function unrepairedGates({ unseen }: Flight): string[] {
  return [...unseen].flatMap(([gate, digests]) => (digests.length > 0 ? [gate] : []));
}

export function landed(flight: InFlight, outcome: Outcome, message: string, now: number): Ended {
  const overAt = flight.name === 'judging' ? flight.overAt : now;
  const at = flight.witnessed ? overAt : flight.ledger.at;
  return { name: 'recording', ledger: withOutcome(flight.ledger, { outcome, at, message }), awaited: [] };
}
