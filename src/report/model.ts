/** The one status from which every view is written. JSON output prints these types as they are, so every field is public. */
import type * as z from 'zod/mini';
import type { Pause } from '../domain/force/pause.js';
import type { Cause } from '../domain/reasons.js';
import type { Ref } from '../domain/refs.js';
import type { Signature } from '../domain/signature.js';
import type { Query } from '../domain/trace/query.js';
import type { Mode } from '../domain/verdicts.js';
import type { FORCE, HOLD, PAUSE, PLAN, VERDICT } from './schema.js';

type Of<Schema> = Readonly<z.infer<Schema>>;
export type HoldReport = Of<typeof HOLD>;
export type PastForce = Of<typeof FORCE>;
export type PastPause = Of<typeof PAUSE>;

/** What is known of one target under one gate. Times are RFC 3339. */
export interface Status extends Ref, Of<typeof VERDICT>, Of<typeof PLAN> {
  readonly version: 1;
  /** Every pause that applies to it, whether or not it is stale. */
  readonly pauses?: readonly PauseReport[];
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
  /** Whether a gate traces the release. Unset if the gates may not be read. */
  readonly traced?: boolean;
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

export interface GateStatus {
  readonly name: string;
  readonly mode: Mode;
  /** Why the gate has no targets to show, or may lack some: it is invalid, or they cannot be listed. */
  readonly problem?: Cause;
  readonly targets: readonly Status[];
  /** The releases whose ReleaseTrace the controller cannot write, as `NAMESPACE/NAME`. */
  readonly unrecorded?: readonly string[];
}
