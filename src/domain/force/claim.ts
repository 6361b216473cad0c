import type { KubeObject } from '../objects.js';
import type { Unknown } from '../reads.js';
import type { Cause } from '../reasons.js';
import type { Gate, Unsatisfied, Verdict } from '../verdicts.js';

/** The Namespaces with a pause annotation that bears on a target, or why they cannot be read. */
export type PausedNamespaces = readonly KubeObject[] | Unknown;

/** What one gate says of a target. */
export interface Claim {
  readonly gate: Gate;
  readonly verdict: Verdict;
  /** They are read only while the target is unsatisfied. */
  readonly pausedNamespaces?: PausedNamespaces;
  /** Set if pods of a dependency still run with the old input, or if that cannot be ruled out. */
  readonly oldPods?: Cause;
}

/** Without a verdict, the gate no longer has the target. */
export type Evaluated = Omit<Claim, 'verdict'> & { readonly verdict?: Verdict };

/** A claim that may ask for a force. */
export interface Demand extends Claim {
  readonly verdict: Unsatisfied;
}

export function isUnsatisfied(claim: Claim): claim is Demand {
  return claim.verdict.state === 'unsatisfied';
}

/** The remote cluster that a target's gates read, if they read one. */
export function clusterOf(claims: readonly Claim[]): string | undefined {
  return claims.find(({ verdict }) => verdict.cluster !== undefined)?.verdict.cluster;
}
