import { stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import type { Read } from '../reads.js';
import type { Cause } from '../reasons.js';
import type { Ref } from '../refs.js';
import type { Claim, Evaluated } from './claim.js';
import { unseenAfter } from './flight.js';
import { LEDGER_ANNOTATION, parseLedger } from './ledger.js';
import {
  isEnded,
  isInFlight,
  ledgerOf,
  mapEnded,
  mapFlight,
  phaseOf,
  running,
  UNFORCED,
  type Phase,
} from './phase.js';
import type { Protocol } from './protocol.js';
import { mergeLedgers, type Policy } from './throttle.js';
import type { Readiness } from './workloads.js';

/** All that is known about one target, from all its gates. */
export interface TargetState {
  readonly ref: Ref;
  /** Unset for a kind that cannot be forced. */
  readonly protocol?: Protocol;
  readonly target?: KubeObject;
  readonly claims: readonly Claim[];
  readonly phase: Phase;
  /** The annotation as last seen. Each text is taken in once, or a clamped time would move on with the clock. */
  readonly ledgerText?: string;
  /** The target's pending request, and since when we have seen it. */
  readonly request?: { readonly token: string; readonly since: number };
  /** The last plan, and since when we have seen it. A trace that finds the same plan does not restart the time. */
  readonly planned?: { readonly id: string; readonly since: number };
  readonly readiness?: Readiness;
  /** When the trigger came that made a force due. */
  readonly dueSince?: number;
  readonly retry?: Retry;
}

export type Job = 'force' | 'judge' | 'withdraw' | 'record' | 'approval' | 'halt';

/** A job that did not get through. It spends no throttle. */
export interface Retry {
  readonly job: Job;
  readonly failures: number;
  readonly at: number;
  readonly cause: Cause;
  readonly routine: boolean;
}

export function withClaim(known: TargetState, evaluated: Evaluated, now: number): TargetState {
  const { gate, verdict, pausedNamespaces, oldPods } = evaluated;
  const others = known.claims.filter((claim) => claim.gate.name !== gate.name);
  if (verdict === undefined) return { ...known, claims: others };
  const awaitsInput = verdict.state === 'waiting' && verdict.reason === 'InputMissing';
  const sighted = mapFlight(known.phase, (flight) => ({
    unseen: unseenAfter(flight, { gate, verdict }, known.protocol, known.target),
  }));
  const phase = mapEnded(sighted, (ended) =>
    awaitsInput && !ended.awaited.includes(gate.name)
      ? { ...ended, awaited: [...ended.awaited, gate.name] }
      : ended,
  );
  const claim = pausedNamespaces ? { gate, verdict, pausedNamespaces, oldPods } : { gate, verdict };
  const next = { ...known, claims: [...others, claim], phase };
  if (verdict.state === 'satisfied' && gate.traces) return { ...next, planned: undefined };
  const plan = verdict.state === 'unsatisfied' ? verdict.plan : undefined;
  return plan && plan.id !== known.planned?.id ? { ...next, planned: { id: plan.id, since: now } } : next;
}

/** Takes in a read of the target, with the ledger on it. An unknown read changes nothing. */
export function withTarget(known: TargetState, read: Read, policy: Policy, now: number): TargetState {
  if (read.state === 'unknown') return known;
  const target = read.state === 'present' ? read.object : undefined;
  const { ref, protocol, claims } = known;
  // A target that was deleted takes its history with it.
  const sameObject = known.target?.metadata.uid === target?.metadata.uid;
  const next: TargetState = { ...(sameObject ? known : { ref, protocol, claims, phase: UNFORCED }), target };
  if (target === undefined || protocol === undefined) return next;

  const ledgerText = stringAt(target.metadata.annotations, LEDGER_ANNOTATION);
  const phase =
    ledgerText === next.ledgerText ? next.phase : withStoredLedger(next.phase, ledgerText, policy, now);
  const { request } = next;
  const ledger = ledgerOf(phase);
  const token = protocol.pendingRequest(target);
  const since = token === request?.token ? request?.since : token === ledger?.token ? ledger?.at : undefined;
  return {
    ...next,
    ledgerText,
    request: token === undefined ? undefined : { token, since: since ?? now },
    phase: isInFlight(phase) ? { ...phase, failure: protocol.failure(target) ?? phase.failure } : phase,
  };
}

function withStoredLedger(phase: Phase, text: string | undefined, policy: Policy, now: number): Phase {
  const stored = text === undefined ? undefined : parseLedger(text);
  // The watch can be quicker than the answer to the patch, or the answer can be lost.
  if (phase.name === 'sending' && stored?.token === phase.ledger.token) return running(phase);
  const ours = ledgerOf(phase);
  const ledger = mergeLedgers(ours, stored, policy, now);
  if (ledger === undefined || ledger === ours) return phase;
  const theirs = phaseOf(ledger);
  return phase.name === 'sending' && isEnded(theirs) ? { ...phase, before: theirs } : theirs;
}
