import type { Cause } from '../reasons.js';
import type { Kind, Ref } from '../refs.js';
import type { Missing, Mode, State } from '../verdicts.js';

export const OUTCOMES = ['repaired', 'futile', 'failed', 'swallowed', 'unanswered'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** What people are told about one target of one gate. `check -o json` prints it as it is, so it is public. */
export interface TargetStatus extends Ref, Cause {
  readonly state: State;
  readonly missing: readonly Missing[];
  readonly unserved: readonly Kind[];
  /** Times are RFC 3339. A force that has not ended has no outcome. */
  readonly lastForce?: { readonly time: string; readonly outcome?: Outcome };
  /** Fruitless forces in a row. */
  readonly fruitlessForces: number;
  readonly nextAttempt?: string;
  /** What a person can type to move things on. */
  readonly command?: string;
}

export interface GateStatus {
  readonly name: string;
  readonly mode: Mode;
  /** Why the gate has no targets to show, or may lack some: it is invalid, or they cannot be listed. */
  readonly problem?: Cause;
  readonly targets: readonly TargetStatus[];
}
