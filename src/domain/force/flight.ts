import type { KubeObject } from '../objects.js';
import { refId } from '../refs.js';
import type { Outcome } from '../status/status.js';
import { missingOf, type Verdict } from '../verdicts.js';
import { digest } from './ledger.js';
import type { Ended, Flight, InFlight } from './phase.js';
import type { Protocol } from './protocol.js';
import { withOutcome, type Policy } from './throttle.js';

/** Where a force stands: over, with the outcome it has unless it repaired; or to be given up at a deadline. */
export type FlightStatus =
  | { readonly over: true; readonly outcome: Outcome; readonly message: string }
  | { readonly over: false; readonly deadline: number };

/** The timeout holds for each stage alone: hooks, the upgrade and a rollback. */
const TIMEOUTS_PER_FORCE = 3;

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

export function missingDigests(verdict: Verdict): string[] {
  return missingOf(verdict).map((ref) => digest(refId(ref)));
}

/** What is still to be seen, once a gate has given this verdict. */
export function unseenAfter({ unseen }: Flight, gate: string, verdict: Verdict): Flight['unseen'] {
  const before = unseen.get(gate);
  // Only these two verdicts list all that is missing.
  if (before === undefined || (verdict.state !== 'satisfied' && verdict.state !== 'unsatisfied'))
    return unseen;
  const missing = new Set(missingDigests(verdict));
  return new Map(unseen).set(
    gate,
    before.filter((id) => missing.has(id)),
  );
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
