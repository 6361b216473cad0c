import type { KubeObject } from '../objects.js';
import type { Gate, Unsatisfied, Verdict } from '../verdicts.js';

/** What one gate says of a target. */
export interface Claim {
  readonly gate: Gate;
  readonly verdict: Verdict;
  /** The Namespaces with a pause annotation that bears on the target. They are read only while it is unsatisfied. */
  readonly pausedNamespaces?: readonly KubeObject[];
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
