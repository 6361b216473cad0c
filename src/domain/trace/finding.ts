import type { Release } from '../helm-release.js';
import type { KubeObject } from '../objects.js';
import type { Detail } from '../reads.js';
import type { Cause } from '../reasons.js';
import type { Kind, Ref } from '../refs.js';
import type { Harm } from './harms.js';
import type { Forecast } from './plan.js';
import type { Query } from './query.js';
import { maskRef, type SecretWords } from './secret-words.js';

export type Conclusion =
  /** `ifForced` is what a force would do all the same, if the request asked for that. */
  | { readonly state: 'fresh'; readonly unserved: readonly Kind[]; readonly ifForced?: Forecast }
  | Forecast
  | (Cause & { readonly state: 'waiting' | 'unknown' });

/** `noisy`: only fields that have been seen not to matter have changed. The finding holds for now. */
export type Freshness = 'current' | 'noisy' | 'outdated';

/** Something that a finding was drawn from. */
export interface Dependency extends Query {
  readonly version: string;
  /** Only a lookup of the chart has it: how many objects that found. */
  readonly found?: number;
  /** Judges a later version by its content. Without it, any later version outdates the finding. */
  readonly recheck?: (objects: readonly KubeObject[]) => Freshness;
  /** How much `recheck` needs to see. By default, whole objects. */
  readonly detail?: Detail;
  /** It is in the hub even if the release's objects are not. */
  readonly inHub?: boolean;
}

/** Where the upgrade of a force did something else than its plan said. */
export interface Deviation {
  readonly revision: number;
  readonly planId: string;
  readonly objects: readonly Ref[];
  /** What it did beyond the plan. */
  readonly harms: readonly Harm[];
}

/** What one trace found out about a release. It holds only while what it was drawn from does. */
export interface Finding {
  readonly basis: string;
  readonly dependencies: readonly Dependency[];
  /** The objects of the stored manifest, and whether each was there. */
  readonly objects: readonly { readonly ref: Ref; readonly state: 'present' | 'absent' | 'unserved' }[];
  readonly conclusion: Conclusion;
  /** As in `Unsatisfied`. An id changes when its lookup does, unless only ignored fields have. */
  readonly inputs: readonly string[];
  /** The trace failed, or met an obstacle, in a way that may end with nothing to watch for. */
  readonly provisional: boolean;
  /** Set while the newest revision is that of such an upgrade. */
  readonly deviation?: Deviation;
  /** `conclusion` and `deviation` are masked already. `dependencies` and `objects` are not, as they are watched. */
  readonly secretWords?: SecretWords;
  /** It comes from a ReleaseTrace, and no trace of this process has confirmed it. */
  readonly isRecalled?: true;
}

export interface LookupCount extends Query {
  readonly found: number;
}

export function lookupsOf({ dependencies, secretWords }: Finding): LookupCount[] {
  return dependencies.flatMap(({ found, ...query }) =>
    found === undefined ? [] : maskRef({ ...query, found }, secretWords),
  );
}

/** `now` is for a lost object or a changed input, `soon` for a release that is new or was upgraded. */
export const URGENCIES = ['now', 'soon', 'eventually'] as const;
export type Urgency = (typeof URGENCIES)[number];

/** The tracer as a gate sees it. Like a read, asking only records a need: the work is done elsewhere. */
export interface Findings {
  latest(target: Ref): Finding | undefined;
  ask(release: Release, urgency: Urgency): void;
}
