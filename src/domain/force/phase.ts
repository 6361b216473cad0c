/**
 * The life of a target's last force:
 *
 * ```
 * unforced ─ sending ─ running ─ judging ─ recording ─ ended
 *               └─────────────── the next force ─────────┘
 * ```
 */
import type { Demand } from './claim.js';
import type { EndedLedger, Ledger } from './ledger.js';

/** A force, and what has been seen since it was sent. */
export interface Flight {
  readonly ledger: Ledger;
  /** Per gate, the digests of what was missing and has not been seen since. */
  readonly unseen: ReadonlyMap<string, readonly string[]>;
  /** The last failure that the target showed. */
  readonly failure?: string;
  /** Whether we saw it before it was over. If not, it may have ended long ago. */
  readonly witnessed: boolean;
}

/** A force as it leaves, with the demands that live reads have confirmed. */
export interface Attempt extends Flight {
  readonly demands: readonly Demand[];
}

interface Unforced {
  readonly name: 'unforced';
}

/** The patch is out, and may or may not have been applied. Until that is known, `before` still counts. */
interface Sending extends Attempt {
  readonly name: 'sending';
  readonly before: Unforced | Ended;
}

/** The target's controller has yet to finish. */
interface Running extends Flight {
  readonly name: 'running';
}

/** The target's controller has finished, and the gates have yet to say what came of it. */
interface Judging extends Flight {
  readonly name: 'judging';
  readonly overAt: number;
  /** The upgrade has succeeded, but its rollout is not told so before it has been compared with its plan. */
  readonly awaitsCheck: boolean;
}

/** The force has its outcome. While `recording`, the ledger on the target lacks something that this one has. */
export interface Ended {
  readonly name: 'recording' | 'ended';
  readonly ledger: EndedLedger;
  /** The gates that have waited for an input since. */
  readonly awaited: readonly string[];
}

export type InFlight = Running | Judging;
export type Phase = Unforced | Sending | InFlight | Ended;

export const UNFORCED: Unforced = { name: 'unforced' };

export function isInFlight(phase: Phase): phase is InFlight {
  return phase.name === 'running' || phase.name === 'judging';
}

export function isEnded(phase: Phase): phase is Ended {
  return phase.name === 'recording' || phase.name === 'ended';
}

/** The phase of the last force that is known to have reached the target. */
export function certain(phase: Phase): Exclude<Phase, Sending> {
  return phase.name === 'sending' ? phase.before : phase;
}

export function ledgerOf(phase: Phase): Ledger | undefined {
  const last = certain(phase);
  return last.name === 'unforced' ? undefined : last.ledger;
}

/** The phase of a force that is known only from its ledger. */
export function phaseOf(ledger: Ledger): Running | Ended {
  const { end } = ledger;
  return end
    ? { name: 'ended', ledger: { ...ledger, end }, awaited: [] }
    : { name: 'running', ledger, unseen: ledger.missing, witnessed: false };
}

export function running({ ledger, unseen, failure }: Flight): Running {
  return { name: 'running', ledger, unseen, failure, witnessed: true };
}

/** Changes the force that is being sent or followed, if there is one. */
export function mapFlight(phase: Phase, change: (flight: Flight) => Partial<Flight>): Phase {
  return phase.name === 'sending' || isInFlight(phase) ? { ...phase, ...change(phase) } : phase;
}

/** Changes the force that has ended, if there is one. */
export function mapEnded(phase: Phase, change: (ended: Ended) => Ended): Phase {
  if (isEnded(phase)) return change(phase);
  return phase.name === 'sending' && isEnded(phase.before)
    ? { ...phase, before: change(phase.before) }
    : phase;
}
