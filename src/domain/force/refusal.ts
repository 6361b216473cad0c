import type { Cause, Reason } from '../reasons.js';
import type { Ref } from '../refs.js';
import type { RolloutEntry } from './ledger.js';

/** A release, and its part in a rollout. */
export interface ForcedRelease extends Ref {
  readonly uid: string;
  readonly entry: RolloutEntry;
}

/** Why the rollout of an input has stopped. */
export interface Halt {
  readonly input: string;
  readonly failed: readonly ForcedRelease[];
  /** The releases whose force may yet fail. */
  readonly unanswered: readonly Ref[];
}

/** What stands in the way of a force. A wait passes by itself; a hold needs a person. */
export interface Refusal extends Cause {
  readonly action: 'wait' | 'hold';
  /** When the answer changes by itself, if that is known. */
  readonly until?: number;
  /** What a person can type to move things on. */
  readonly command?: string;
  /** The command that approves the plan, if that would help. */
  readonly approve?: string;
  /** Set with the reason `RolloutHalted`. */
  readonly halt?: Halt;
  /** Set with `AwaitingDependency` and `AwaitingWave`: a release that has to go first. */
  readonly waitsFor?: Ref;
}

export function hold(reason: Reason, message: string): Refusal {
  return { action: 'hold', reason, message };
}

export function wait(reason: Reason, message: string): Refusal {
  return { action: 'wait', reason, message };
}
