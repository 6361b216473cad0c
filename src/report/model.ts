/** What people and scripts are told. JSON output and status print these types as they are, so every field is public. */
import type { Pause } from '../domain/force/pause.js';
import type { Cause, Reason, Standing } from '../domain/reasons.js';
import type { Kind, Ref } from '../domain/refs.js';
import type { Outcome } from '../domain/status/status.js';
import type { Hold } from '../domain/trace/harms.js';
import type { Change, HookRun, Plan } from '../domain/trace/plan.js';
import type { Query } from '../domain/trace/query.js';
import type { Mismatch, Missing, Mode, State } from '../domain/verdicts.js';

export { STANDINGS, type Standing } from '../domain/reasons.js';

/** What every output says of one target. */
export interface Report {
  readonly namespace?: string;
  readonly name: string;
  /** The remote cluster that its objects are in, named by the Secret with the kubeconfig. */
  readonly cluster?: string;
  /** The gate's verdict, for scripts. People are shown `standing`. */
  readonly state: State;
  readonly standing: Standing;
  readonly reason: Reason;
  readonly message: string;
  readonly unserved: readonly Kind[];
  readonly planId?: string;
  /** The next step for a person. */
  readonly command?: string;
  /** Repeats `command` if that forces the upgrade, past every hold and pause. */
  readonly force?: string;
  /** The command that approves the plan, if that would help. */
  readonly approve?: string;
  /** Every pause that applies to it, whether or not it is stale. */
  readonly pauses?: readonly PauseReport[];
  /** Why an entry of its `rendergate.dev/allow` is ignored. */
  readonly allowanceError?: string;
}

export interface PauseReport extends Pick<Pause, 'scope'> {
  /** The object with the annotation, as in `Namespace/shop`. */
  readonly on: string;
  readonly until?: string;
  /** The annotation's value is not understood, so the pause has no end. */
  readonly invalid?: true;
  /** The command that ends the pause. */
  readonly resume: string;
}

export type HoldReport = Pick<Hold, 'reason' | 'message' | 'code' | 'object' | 'paths'>;

/** What an upgrade would do, in full. */
export interface PlanReport {
  readonly changes: readonly Change[];
  readonly sideEffects: readonly Change[];
  readonly restarts: readonly Ref[];
  readonly hooks: readonly HookRun[];
  /** The gravest comes first. */
  readonly holds: readonly HoldReport[];
  readonly notes: readonly string[];
  readonly dryRun?: Plan['dryRun'];
}

/** A release with its whole plan. One that is in sync has a plan only with `--always-plan`. */
export interface ReleaseReport extends Report, PlanReport {
  readonly version: 1;
  readonly revision?: number;
  /** `count` is how many objects the lookup found. A ReleaseTrace does not keep them. */
  readonly lookups?: readonly (Query & { readonly count: number })[];
  /** Set by `-f`. */
  readonly preview?: {
    readonly action?: 'install' | 'upgrade' | 'reinstall' | 'none';
    /** Who would carry out the plan. */
    readonly by?: 'flux' | 'rendergate';
    /** The objects that the file changes and the release reads. */
    readonly changedInputs?: readonly Ref[];
  };
  /** The object that `--without` treats as deleted. */
  readonly without?: Ref;
  readonly diff?: string;
}

export type Status = ReleaseReport;

/** A release as `trace` has just found it. */
export type TraceReport = ReleaseReport & Required<Pick<ReleaseReport, 'lookups'>>;

/** A plan cut down to fit a status. Its changes are the target's `missing`. */
export interface PlanSummary extends Pick<PlanReport, 'holds' | 'notes'> {
  readonly causes: readonly string[];
  readonly restarts: readonly string[];
  readonly hooks: readonly string[];
  readonly dryRun: Plan['dryRun'];
}

/** An object that is missing or, if it exists and a force would change or remove it, stale. */
export interface Flaw extends Missing {
  readonly stale?: true;
}

/** One gate's target, as the controller and `check` see it. */
export interface TargetStatus extends Report, Ref {
  readonly reason: Reason;
  readonly missing: readonly Flaw[];
  readonly lastForce?: LastForce;
  /** How many forces in a row have repaired nothing. */
  readonly fruitlessForces: number;
  readonly nextAttempt?: string;
  readonly plan?: PlanSummary;
  /** The reason that the target's own controller gives, if it is not ready. */
  readonly notReady?: string;
  /** Why the approval on the target does nothing. */
  readonly approval?: string;
  /** What is wrong with its `rendergate.dev/wave`. */
  readonly waveError?: string;
  /** The input whose halted rollout holds it. */
  readonly haltedBy?: string;
  /** Set while the newest revision comes from a force that did not go as planned. */
  readonly mismatch?: Omit<Mismatch, 'objects'> & { readonly objects: readonly string[] };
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
