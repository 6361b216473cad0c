import type { Cause, Reason } from '../reasons.js';
import type { Ref } from '../refs.js';

/** What stands in the way of a force. A wait passes by itself; a hold needs a person. */
export interface Refusal extends Cause {
  readonly action: 'wait' | 'hold';
  /** When the answer changes by itself, if that is known. */
  readonly until?: number;
  /** What a person can type to move things on, if `approve` is unset. */
  readonly command?: string;
  /** The command that approves the plan, if that would help. */
  readonly approve?: string;
  /** Set with the reason `RolloutHalted`: the input whose rollout has stopped. */
  readonly haltedBy?: string;
  /** Set with `AwaitingDependency` and `AwaitingWave`: a release that has to go first. */
  readonly waitsFor?: Ref;
}

export function hold(reason: Reason, message: string, command?: string): Refusal {
  return { action: 'hold', reason, message, command };
}

export function wait(reason: Reason, message: string, command?: string): Refusal {
  return { action: 'wait', reason, message, command };
}
