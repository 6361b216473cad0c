import type { KubeObject } from '../objects.js';
import type { Cause } from '../reasons.js';
import type { Kind, Ref } from '../refs.js';

/** What stands in the way of a force. A wait passes by itself; a hold needs a person. */
export interface Obstacle extends Cause {
  readonly action: 'wait' | 'hold';
  readonly command?: string;
}

/** What a target looked like before a force, to tell later what the force did. The ledger stores it. */
export type Baseline = Readonly<Record<string, string | number>>;

export type Progress =
  | { readonly phase: 'sent' | 'taken' }
  | { readonly phase: 'ended'; readonly result: 'futile' | 'failed' | 'swallowed'; readonly message: string };

/** How one family of kinds is forced. Every method is pure, and copes with a malformed object. */
export interface Protocol {
  handles(kind: Kind): boolean;
  /** The request to reconcile that the target's controller has not handled yet, whoever made it. */
  pendingRequest(target: KubeObject): string | undefined;
  /** `requestOverdue` says that the pending request has gone unhandled for too long to wait for. */
  obstacle(target: KubeObject, requestOverdue: boolean): Obstacle | undefined;
  annotations(token: string): Readonly<Record<string, string>>;
  baseline(target: KubeObject): Baseline;
  progress(target: KubeObject, token: string, baseline: Baseline): Progress;
  /** The reason of a failure that the target shows now, and may no longer show when the force ends. */
  failure(target: KubeObject): string | undefined;
  /** How long the target's controller may take, in milliseconds. */
  timeout(target: KubeObject): number;
  /** The command with which a person forces the target. */
  forceCommand(target: Ref): string;
}
