import { listFew } from '../first-few.js';
import type { Cause } from '../reasons.js';
import type { Kind, Ref } from '../refs.js';
import type { Harm, Hold } from './harms.js';
import type { Action } from './policy.js';
import { describeQuery, type Query } from './query.js';

/** What a force would do to one object. `trace -o json` prints it as it is, so it is public. */
export interface Change extends Ref {
  readonly action: Action;
  /** The paths of the fields that a `Change` alters. Never their values. */
  readonly fields: readonly string[];
}

/** A hook that the force would run. Public, as `Change` is. */
export interface HookRun extends Ref {
  /** Those of its events that the force brings about, such as `pre-upgrade` or `test`. */
  readonly events: readonly string[];
}

/** What a lookup found. */
export interface Input extends Query {
  /**
   * The same in every release and process that sees the same content. It ignores what every write changes, and for a
   * Secret it is not derived from the data.
   */
  readonly version: string;
}

/** Why a release is stale: a lookup's answer has changed, or an object of its own was deleted. */
export interface InputChange extends Input {
  readonly change: 'created' | 'changed' | 'deleted';
}

/** What is the same in a plan for every gate. */
interface Upgrade {
  /** The same in every process, and different exactly when the force would do something else. */
  readonly id: string;
  /** The revision that the render was compared with, or 0 for a release that was never installed. */
  readonly revision: number;
  /** Unset if the release was stale already when this process first looked. */
  readonly causes?: readonly InputChange[];
  /** Every lookup but those of the release's own objects. */
  readonly lookups: readonly Input[];
  /** The reasons to force. Only a failed release can have none. */
  readonly changes: readonly Change[];
  /** What else the force would do, as any upgrade would: a new random value, a new revision number. */
  readonly sideEffects: readonly Change[];
  /** The workloads whose pods would be replaced. */
  readonly restarts: readonly Ref[];
  readonly hooks: readonly HookRun[];
  /** One line each, on what the release's settings add to the force, and on checks that could not be made. */
  readonly notes: readonly string[];
  readonly dryRun: 'passed' | 'refused' | 'skipped';
  /** The deleted objects that drift detection, where it is on, would find. It is not published. */
  readonly deletedDrift?: readonly Ref[];
  /** Likewise, the objects in which it would find a changed field. */
  readonly changedDrift?: readonly Ref[];
  /** Flux would only correct drift from the stored manifest, and would not upgrade. */
  readonly isDriftCorrection?: boolean;
  /** Why a force would probably fail. An approval lets it go ahead all the same. */
  readonly blocker?: Cause;
  /** Every change puts back what the revision before the stored one had. */
  readonly isRevert?: boolean;
  /** helm-controller has DefaultToRetryOnFailure, so it remediates only a release that has an `upgrade.strategy`. */
  readonly retriesByDefault?: boolean;
  /** The last upgrade itself left the release stale: nothing outside it has changed since. */
  readonly leftover: boolean;
  /** Flux's last install or upgrade failed, and a force has a better chance than that had. */
  readonly failedRelease: boolean;
}

/** What a trace predicts that a force would do, before any gate's `trace` is applied to it. */
export interface Forecast extends Upgrade {
  readonly state: 'stale';
  readonly unserved: readonly Kind[];
  readonly harms: readonly Harm[];
  /** Of the objects that it removes, the Jobs and Pods that have finished. */
  readonly finished?: readonly Ref[];
  /** When a looked-up list got shorter, if it has not been as long since. */
  readonly shrunkAt?: number;
}

/** What a force would do, as one gate sees it. `trace`, `check`, status, Events and the page all show this. */
export interface Plan extends Upgrade {
  /** All of them, the gravest first. Each says what would have happened, and how to allow it. */
  readonly holds: readonly Hold[];
  /** The force waits until then, as a looked-up list has shrunk. */
  readonly settlesAt?: number;
}

const CAUSES_SHOWN = 3;

/** As in `Secret/team-a/db changed`. */
export function describeCauses(causes: Plan['causes']): string {
  if (!causes?.length) return 'an input changed before rendergate looked';
  return listFew(causes, CAUSES_SHOWN, describeCause);
}

function describeCause({ change, ...query }: InputChange): string {
  if (query.name === undefined) return `the list of ${describeQuery(query)} changed`;
  return `${describeQuery(query)} ${change === 'changed' ? change : `was ${change}`}`;
}
