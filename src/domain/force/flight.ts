import { demandsOf, missingDigests, type TargetState, type Flight } from './state.js';
import { digest } from './ledger.js';
import type { KubeObject } from '../objects.js';
import type { Outcome } from '../status/status.js';
import type { Protocol } from './protocol.js';
import { spentAt, withOutcome, type Policy } from './throttle.js';

/** Where a force stands: over, with the outcome it has unless it repaired; or to be given up at a deadline. */
export type FlightStatus =
  | { readonly over: true; readonly outcome: Outcome; readonly message: string }
  | { readonly over: false; readonly deadline: number };

/** The timeout holds for each stage alone: hooks, the upgrade and a rollback. */
const TIMEOUTS_PER_FORCE = 3;

/** The force that the case's demands call for. */
export function newFlight(
  known: TargetState,
  protocol: Protocol,
  target: KubeObject,
  token: string,
  policy: Policy,
  now: number,
): Flight {
  const demands = demandsOf(known);
  const missing = new Map(demands.map(({ gate, verdict }) => [gate.name, missingDigests(verdict)]));
  const { fruitless = 0, swallowed = 0, backoffs = 0 } = known.ledger ?? {};
  const ledger = {
    token,
    at: now,
    spent: spentAt(known.ledger, policy, now) + 1,
    generation: target.metadata.generation,
    baseline: protocol.baseline(target),
    missing,
    inputs: [...new Set(demands.flatMap(({ verdict }) => verdict.inputs.map(digest)))],
    partial: false,
    fruitless,
    swallowed,
    backoffs,
  };
  return { ledger, unseen: missing, witnessed: true };
}

export function flightStatusOf(
  { ledger, failure }: Flight,
  protocol: Protocol,
  target: KubeObject,
  policy: Policy,
  now: number,
): FlightStatus {
  const progress = protocol.progress(target, ledger.token, ledger.baseline);
  if (progress.phase === 'ended') {
    const cause = progress.result === 'failed' && failure !== undefined ? ` (${failure})` : '';
    return { over: true, outcome: progress.result, message: progress.message + cause };
  }
  const taken = progress.phase === 'taken';
  const deadline =
    ledger.at + policy.minIntervalMs + (taken ? TIMEOUTS_PER_FORCE * protocol.timeout(target) : 0);
  if (now < deadline) return { over: false, deadline };
  return taken
    ? { over: true, outcome: 'failed', message: 'it was taken, but had not ended long after its timeout' }
    : { over: true, outcome: 'unanswered', message: 'no controller took the request' };
}

/** The gates that have yet to see something that was missing. */
export function unrepairedGates({ unseen }: Flight): string[] {
  return [...unseen].flatMap(([gate, digests]) => (digests.length > 0 ? [gate] : []));
}

export function landed(
  known: TargetState,
  flight: Flight,
  outcome: Outcome,
  message: string,
  now: number,
): TargetState {
  const at = flight.witnessed ? (flight.overAt ?? now) : flight.ledger.at;
  const ledger = withOutcome(flight.ledger, { outcome, at, message });
  return { ...known, ledger, flight: undefined, unrecorded: true, retry: undefined };
}
