import type { Listing, Reader, Unknown } from './reads.js';
import type { Cause } from './reasons.js';
import { refId, type Kind, type Ref } from './refs.js';
import type { Hold } from './trace/harms.js';
import type { Plan } from './trace/plan.js';
import type { Query } from './trace/query.js';

/** An object that is not as it should be. */
export interface Missing extends Ref {
  /** Why an object that exists does not count, or what a force would do to it. Never a value. */
  readonly detail?: string;
  /** Set for an object of the hub, if the target's cluster is a remote cluster. */
  readonly cluster?: 'Hub';
}

interface InCluster {
  /** The remote cluster that the gate read for the target. Unset if it read the hub. */
  readonly cluster?: string;
}

export interface Satisfied {
  readonly state: 'satisfied';
  /** Expected kinds that the cluster does not serve. They are shown, and never forced for. */
  readonly unserved: readonly Kind[];
}

export interface Unsatisfied extends InCluster {
  readonly state: 'unsatisfied';
  /** Everything that is missing: sorted, without duplicates, and never empty. */
  readonly missing: readonly Missing[];
  readonly unserved: readonly Kind[];
  /** One id per input, such as its UID. A new id means that an input arrived, which ends a backoff. */
  readonly inputs: readonly string[];
  /** Why this gate must not ask for a force, although objects are missing. */
  readonly hold?: Hold;
  /** Set if tracing found the release stale. `missing` then has its changes, and `hold` its first hold. */
  readonly plan?: Plan;
  /** Beside a plan: those of `missing` that `expect` asks for, if there are any. */
  readonly expected?: readonly Missing[];
}

/** An input is not there, so a force would be useless or destructive. */
export interface Waiting extends Cause {
  readonly state: 'waiting';
  /** What is known to be missing meanwhile. */
  readonly missing: readonly Missing[];
  readonly unserved: readonly Kind[];
}

/** A traced force whose upgrade did something else than its plan said. */
export interface Mismatch {
  readonly revision: number;
  readonly planId: string;
  readonly objects: readonly Ref[];
  /** The gate would have held a plan that showed it. */
  readonly wouldBeHeld: boolean;
}

/** What tracing has to add to a verdict in any state. */
interface Remarks {
  /** Set while the newest revision is that of such a force. */
  readonly mismatch?: Mismatch;
  /** What is wrong with the release's `rendergate.dev/allow`. */
  readonly allowanceError?: string;
  /** What the chart looks up. Unset unless a render has just shown all of it. */
  readonly lookups?: readonly Query[];
  /** The releases whose objects those lookups found. */
  readonly looksUpFrom?: readonly Ref[];
}

export type Verdict = (Satisfied | Unsatisfied | Waiting | Unknown) & InCluster & Remarks;

export const STATES = ['satisfied', 'unsatisfied', 'waiting', 'unknown'] as const;
export type State = (typeof STATES)[number];

export const MODES = ['Force', 'Approve', 'Observe'] as const;
export type Mode = (typeof MODES)[number];

/** Its methods are pure and synchronous: the same code runs on the watch cache and on live reads. */
export interface Gate {
  readonly name: string;
  readonly mode: Mode;
  /** One watch per object in place of one per kind, so that RBAC can name the objects. */
  readonly watchByName: boolean;
  /** Its verdicts come from tracing, at least in part. */
  readonly traces?: boolean;
  /** How long an earlier wave must stay Ready before this gate forces a later one. */
  readonly soakMs?: number;
  /** How long the workloads that a force restarts must stay ready. Without it, they are not watched. */
  readonly minReadyMs?: number;
  /** When the next of its windows opens. Undefined while one is open, and for a gate that has none. */
  readonly nextWindow?: (now: number) => number | undefined;
  /** The objects that may be targets. */
  candidates(reader: Reader): Listing<Ref>;
  /** Returns undefined if the candidate is no target of this gate. */
  check(candidate: Ref, reader: Reader): Verdict | undefined;
}

export function missingId(missing: Missing): string {
  return missing.cluster ? `${refId(missing)} in the hub` : refId(missing);
}

export function missingOf(verdict: Verdict): readonly Missing[] {
  return verdict.state === 'unsatisfied' || verdict.state === 'waiting' ? verdict.missing : [];
}
