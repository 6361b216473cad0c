import type { Cause, Reason } from '../domain/reasons.js';
import type { Kind, Ref } from '../domain/refs.js';
import type { Outcome } from '../domain/status/status.js';
import type { Change, HookRun, Plan } from '../domain/trace/plan.js';
import type { Query } from '../domain/trace/query.js';
import type { Missing, Mode, State } from '../domain/verdicts.js';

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

/** A plan as people see it. Its changes are the target's `missing`. It is public, and small enough for a status. */
export interface PlanSummary {
  readonly causes: readonly string[];
  readonly holds: readonly Cause[];
  readonly restarts: readonly string[];
  readonly hooks: readonly string[];
  readonly notes: readonly string[];
  readonly dryRun: Plan['dryRun'];
}

/** An object that a force would change or remove is there, and so is stale rather than missing. */
export interface Flaw extends Missing {
  readonly stale?: true;
}

/** `trace -o json` prints it as it is, so it is public. */
export interface TraceReport {
  readonly version: 1;
  readonly namespace?: string;
  readonly name: string;
  readonly revision?: number;
  /** The remote cluster that the release is in, by the Secret with its kubeconfig. */
  readonly cluster?: string;
  readonly state: State;
  readonly reason: Reason | PreviewReason;
  readonly message: string;
  /** `count` is how many objects the lookup found. */
  readonly lookups: readonly (Query & { readonly count: number })[];
  readonly changes: readonly Change[];
  readonly sideEffects: readonly Change[];
  readonly unserved: readonly Kind[];
  readonly planId?: string;
  readonly restarts: readonly Ref[];
  readonly hooks: readonly HookRun[];
  readonly holds: readonly Cause[];
  readonly notes: readonly string[];
  readonly dryRun?: Plan['dryRun'];
  readonly command?: string;
  readonly approve?: string;
  /** Set by `-f`. */
  readonly preview?: { readonly action?: 'install' | 'upgrade' | 'reinstall' | 'none' };
  /** The object that `--without` has taken for gone. */
  readonly without?: Ref;
  readonly diff?: string;
}

/** These never reach a metric or a status, and so are not among the `REASONS`. */
type PreviewReason = 'WouldInstall' | 'WouldUpgrade' | 'WouldNotUpgrade';
