import type { Cause } from '../reasons.js';
import type { Kind, Ref } from '../refs.js';
import type { Mode, State } from '../verdicts.js';
import type { Flaw, PlanSummary } from './plan-summary.js';

export const OUTCOMES = ['repaired', 'futile', 'failed', 'swallowed', 'unanswered'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** What people are told about one target of one gate. `check -o json` prints it as it is, so it is public. */
export interface TargetStatus extends Ref, Cause {
  /** The remote cluster that its objects are in, by the Secret with the kubeconfig. Unset for the hub. */
  readonly cluster?: string;
  readonly state: State;
  readonly missing: readonly Flaw[];
  readonly unserved: readonly Kind[];
  readonly lastForce?: LastForce;
  /** Fruitless forces in a row. */
  readonly fruitlessForces: number;
  readonly nextAttempt?: string;
  /** What a person can type to move things on. */
  readonly command?: string;
  /** The command that approves the plan, if that would help. */
  readonly approve?: string;
  readonly planId?: string;
  readonly plan?: PlanSummary;
  /** The reason that the target's own controller gives, if it is not ready. */
  readonly notReady?: string;
  /** Why the approval on the target does nothing. */
  readonly approval?: string;
}

export interface LastForce {
  /** Times are RFC 3339. */
  readonly time: string;
  /** A force that has not ended has none. */
  readonly outcome?: Outcome;
  /** These three are for a traced force. */
  readonly planId?: string;
  readonly because?: string;
  readonly approved?: boolean;
  /** It failed, and the target has not recovered since. */
  readonly leftFailing?: true;
}

export interface GateStatus {
  readonly name: string;
  readonly mode: Mode;
  /** Why the gate has no targets to show, or may lack some: it is invalid, or they cannot be listed. */
  readonly problem?: Cause;
  readonly targets: readonly TargetStatus[];
}
