import { stringAt } from '../json.js';
import { digest, LEDGER_ANNOTATION, parseLedger, type Ledger } from './ledger.js';
import type { KubeObject } from '../objects.js';
import type { Read } from '../reads.js';
import type { Cause } from '../reasons.js';
import { refId, type Ref } from '../refs.js';
import type { Protocol } from './protocol.js';
import { mergeLedgers, type Policy } from './throttle.js';
import { missingOf, type Gate, type Unsatisfied, type Verdict } from '../verdicts.js';

export interface Claim {
  readonly gate: Gate;
  readonly verdict: Verdict;
}

/** A claim that asks for a force. */
export interface Demand extends Claim {
  readonly verdict: Unsatisfied;
}

/** A force, and what has been seen since it was sent. */
export interface Flight {
  readonly ledger: Ledger;
  /** Per gate, the digests of what was missing and has not been seen since. */
  readonly unseen: ReadonlyMap<string, readonly string[]>;
  /** The last failure that the target showed. */
  readonly failure?: string;
  /** When it was first seen to be over. */
  readonly overAt?: number;
  /** Whether we saw it before it was over. If not, it may have ended long ago. */
  readonly witnessed?: boolean;
}

/** All that is known about one target, from all its gates. */
export interface TargetState {
  readonly ref: Ref;
  /** Unset for a kind that cannot be forced. */
  readonly protocol?: Protocol;
  readonly target?: KubeObject;
  readonly claims: readonly Claim[];
  readonly ledger?: Ledger;
  /** The annotation as last seen. Each text is taken in once, or a clamped time would move on with the clock. */
  readonly ledgerText?: string;
  /** The ledger's force, until it has an outcome. */
  readonly flight?: Flight;
  /** A patch that was sent, and may or may not have been applied. */
  readonly attempt?: Flight;
  /** The outcome is still to be written to the target. */
  readonly unrecorded?: boolean;
  /** The target's pending request, and since when we have seen it. */
  readonly request?: { readonly token: string; readonly since: number };
  /** A gate has waited for an input since the last outcome. */
  readonly awaitedInput?: boolean;
  /** When the trigger came that made a force due. */
  readonly dueSince?: number;
  readonly retry?: Retry;
}

export type Job = 'force' | 'judge' | 'record';

/** A job that did not get through. It spends no throttle. */
export interface Retry {
  readonly job: Job;
  readonly failures: number;
  readonly at: number;
  readonly cause: Cause;
  readonly routine: boolean;
}

export function demandsOf({ claims }: TargetState): Demand[] {
  return claims.filter(
    (claim): claim is Demand =>
      claim.gate.mode === 'Force' &&
      claim.verdict.state === 'unsatisfied' &&
      claim.verdict.hold === undefined,
  );
}

export function missingDigests(verdict: Verdict): string[] {
  return missingOf(verdict).map((ref) => digest(refId(ref)));
}

/** Takes in a gate's verdict. Without one, the gate no longer has this target. */
export function withVerdict(known: TargetState, gate: Gate, verdict: Verdict | undefined): TargetState {
  const others = known.claims.filter((claim) => claim.gate.name !== gate.name);
  const awaitsInput =
    verdict?.state === 'waiting' && verdict.reason === 'InputMissing' && known.flight === undefined;
  return {
    ...known,
    claims: verdict ? [...others, { gate, verdict }] : others,
    flight: known.flight && withSightings(known.flight, gate, verdict),
    attempt: known.attempt && withSightings(known.attempt, gate, verdict),
    awaitedInput: awaitsInput || known.awaitedInput,
  };
}

function withSightings(flight: Flight, gate: Gate, verdict: Verdict | undefined): Flight {
  const before = flight.unseen.get(gate.name);
  // Only these two verdicts list all that is missing.
  if (before === undefined || (verdict?.state !== 'satisfied' && verdict?.state !== 'unsatisfied'))
    return flight;
  const missing = new Set(missingDigests(verdict));
  const after = before.filter((id) => missing.has(id));
  return { ...flight, unseen: new Map(flight.unseen).set(gate.name, after) };
}

/** Takes in a read of the target, with the ledger on it. An unknown read changes nothing. */
export function withTarget(known: TargetState, read: Read, policy: Policy, now: number): TargetState {
  if (read.state === 'unknown') return known;
  const target = read.state === 'present' ? read.object : undefined;
  const { ref, protocol, claims } = known;
  // A target that was deleted takes its history with it.
  const sameObject = known.target?.metadata.uid === target?.metadata.uid;
  const next: TargetState = { ...(sameObject ? known : { ref, protocol, claims }), target };
  if (target === undefined || protocol === undefined) return next;

  const current = withStoredLedger(
    next,
    stringAt(target.metadata.annotations, LEDGER_ANNOTATION),
    policy,
    now,
  );
  const { ledger, flight, request } = current;
  const token = protocol.pendingRequest(target);
  const since = token === request?.token ? request?.since : token === ledger?.token ? ledger?.at : undefined;
  return {
    ...current,
    request: token === undefined ? undefined : { token, since: since ?? now },
    flight: flight && { ...flight, failure: protocol.failure(target) ?? flight.failure },
  };
}

function withStoredLedger(
  known: TargetState,
  ledgerText: string | undefined,
  policy: Policy,
  now: number,
): TargetState {
  if (ledgerText === known.ledgerText) return known;
  const stored = ledgerText === undefined ? undefined : parseLedger(ledgerText);
  // The watch can be quicker than the answer to the patch, or the answer can be lost.
  if (stored !== undefined && stored.token === known.attempt?.ledger.token)
    return { ...withAttemptApplied(known), ledgerText };
  const ledger = mergeLedgers(known.ledger, stored, policy, now);
  if (ledger === undefined || ledger === known.ledger) return { ...known, ledgerText };
  const flight = ledger.end ? undefined : { ledger, unseen: ledger.missing };
  return { ...known, ledgerText, ledger, flight, unrecorded: false, awaitedInput: false };
}

export function withAttemptApplied(known: TargetState): TargetState {
  const { attempt } = known;
  if (attempt === undefined) return known;
  return {
    ...known,
    ledger: attempt.ledger,
    flight: attempt,
    attempt: undefined,
    unrecorded: false,
    awaitedInput: false,
  };
}
