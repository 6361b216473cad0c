import type { Cause, Reason } from '../reasons.js';

/** What stands in the way of a force. A wait passes by itself; a hold needs a person. */
export interface Refusal extends Cause {
  readonly action: 'wait' | 'hold';
  /** When the answer changes by itself, if that is known. */
  readonly until?: number;
  /** What a person can type to move things on. */
  readonly command?: string;
  /** The command that approves the plan, if that would help. */
  readonly approve?: string;
}

export function hold(reason: Reason, message: string): Refusal {
  return { action: 'hold', reason, message };
}

export function wait(reason: Reason, message: string): Refusal {
  return { action: 'wait', reason, message };
}
