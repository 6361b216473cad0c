/** The one status from which every view is written. JSON output prints these types as they are, so every field is public. */
import type { Pause } from '../domain/force/pause.js';
import type { Cause, Standing } from '../domain/reasons.js';
import type { Kind, Ref } from '../domain/refs.js';
import type { Signature } from '../domain/signature.js';
import type { Hold } from '../domain/trace/harms.js';
import type { Change, HookRun, InputChange, Plan } from '../domain/trace/plan.js';
import type { Query } from '../domain/trace/query.js';
import type { Mismatch, Missing, Mode } from '../domain/verdicts.js';

/** What is known of one target under one gate. Times are RFC 3339. */
export interface Status extends Ref, Cause {
  readonly version: 1;
  readonly gate?: string;
  /** Whether a gate traces the release. Only `trace` sets it, and only if it may read the gates. */
  readonly traced?: boolean;
  /** The remote cluster that its objects are in, named by the Secret with the kubeconfig. */
  readonly cluster?: string;
  /** Set if a release deploys to another namespace than its own. */
  readonly targetNamespace?: string;
  readonly releaseGeneration?: number;
  readonly revision?: number;

  readonly standing: Standing;
  /** The reason again, if the target is held or failed. */
  readonly hold?: string;
  /** The next step for a person. */
  readonly command?: string;
  /** The command that approves the plan, if that would help. It is then `command` too. */
  readonly approve?: string;
  readonly nextAttempt?: string;
  /** `stale` marks an object that exists, and that a force would change or remove. */
  readonly missing: readonly (Missing & { readonly stale?: boolean })[];
  readonly unserved: readonly Kind[];

  /** The plan. A release that is in sync has one only with `--always-plan`, and then no id. */
  readonly planId?: string;
  readonly cause?: string;
  readonly causes?: readonly Omit<InputChange, 'version'>[];
  readonly changes: readonly Change[];
  readonly sideEffects: readonly Change[];
  readonly restarts: readonly Ref[];
  readonly hooks: readonly HookRun[];
  /** The gravest comes first. */
  readonly holds: readonly HoldReport[];
  readonly notes: readonly string[];
  readonly dryRun?: Plan['dryRun'];
  /** Someone has approved this plan, and it has not been forced yet. */
  readonly approved?: boolean;

  /** Every pause that applies to it, whether or not it is stale. */
  readonly pauses?: readonly PauseReport[];
  /** The input whose halted rollout holds it. */
  readonly haltedBy?: string;
  /** The reason that the target's own controller gives, if it is not ready. */
  readonly notReady?: string;
  /** Why `rendergate.dev/approve` does nothing, and what is wrong with `rendergate.dev/allow` and `/wave`. */
  readonly approval?: string;
  readonly allowanceError?: string;
  readonly waveError?: string;
  /** Set while the newest revision comes from a force that did not go as planned. */
  readonly mismatch?: Omit<Mismatch, 'objects'> & { readonly objects: readonly string[] };

  /** `leftFailing`: it failed, and the target has not recovered since. */
  readonly lastForce?: PastForce & { readonly leftFailing?: true };
  /** How many forces in a row have repaired nothing. */
  readonly fruitlessForces?: number;
  /** These three come from the ReleaseTrace. The newest entry comes first. */
  readonly forces?: readonly PastForce[];
  readonly pauseHistory?: readonly PastPause[];
  readonly outdated?: string;

  /** The rest comes only from a trace. `count` is how many objects the lookup found. */
  readonly lookups?: readonly (Query & { readonly count: number })[];
  readonly diff?: string;
  /** The object that `--without` treats as deleted. */
  readonly without?: Ref;
  /** Set by `-f`. */
  readonly preview?: {
    readonly action?: 'install' | 'upgrade' | 'reinstall' | 'uninstall' | 'none';
    /** Who would carry out the plan. */
    readonly by?: 'flux' | 'rendergate';
    /** The objects that the file changes and the release reads. */
    readonly changedInputs?: readonly Ref[];
    /** Flux does nothing until the release, or its Kustomization, is resumed. */
    readonly suspended?: true;
    /** Harms that every upgrade of the release has. They hold a force, but do not fail a check of Flux's own upgrade. */
    readonly warnings?: readonly HoldReport[];
  };
}

/** What a status starts from. Tens of thousands of targets share these lists. */
export const BLANK = {
  version: 1,
  missing: [],
  unserved: [],
  changes: [],
  sideEffects: [],
  restarts: [],
  hooks: [],
  holds: [],
  notes: [],
} as const;

export type HoldReport = Pick<Hold, 'code' | 'message' | 'object' | 'paths'>;

export interface PauseReport extends Pick<Pause, 'scope'> {
  /** The object with the annotation, as in `Namespace/shop`. */
  readonly on: string;
  readonly until?: string;
  /** The annotation's value is not understood, so the pause has no end. */
  readonly invalid?: true;
  readonly signature?: Signature;
  /** The command that ends the pause. */
  readonly resume: string;
}

export type PastPause = Signature & Pick<PauseReport, 'on'>;

export interface PastForce {
  readonly time: string;
  /** A force that has not ended has none. */
  readonly outcome?: string;
  readonly cause?: string;
  readonly planId?: string;
  readonly approved?: boolean;
  /** Only a ReleaseTrace keeps the rest. `approvedBy` is self-reported. */
  readonly approvedBy?: string;
  readonly changes?: readonly string[];
  readonly revision?: number;
  readonly message?: string;
}

export interface GateStatus {
  readonly name: string;
  readonly mode: Mode;
  /** Why the gate has no targets to show, or may lack some: it is invalid, or they cannot be listed. */
  readonly problem?: Cause;
  readonly targets: readonly Status[];
  /** The releases whose ReleaseTrace the controller cannot write, as `NAMESPACE/NAME`. */
  readonly unrecorded?: readonly string[];
}

export type ReleaseReport = Status;
export type TraceReport = Status;
