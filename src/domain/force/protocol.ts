import type { KubeObject } from '../objects.js';
import type { Kind, Ref } from '../refs.js';
import type { Unsatisfied } from '../verdicts.js';
import type { Refusal } from './refusal.js';

/** What a target looked like before a force, to tell later what the force did. The ledger stores it. */
export type Baseline = Readonly<Record<string, string | number>>;

export type Progress =
  | { readonly phase: 'sent' | 'taken' }
  | { readonly phase: 'ended'; readonly result: 'futile' | 'failed' | 'swallowed'; readonly message: string };

/** How a request is taken back. */
export interface Withdrawal {
  readonly annotations: Readonly<Record<string, null>>;
  /** Whether this request is on the target, whose controller has not started on it. */
  isPossible(target: KubeObject, token: string): boolean;
  wasTooLate(target: KubeObject, token: string): boolean;
}

/** How one family of kinds is forced. Every method is pure, and copes with a malformed object. */
export interface Protocol {
  handles(kind: Kind): boolean;
  /** The request to reconcile that the target's controller has not handled yet, whoever made it. */
  pendingRequest(target: KubeObject): string | undefined;
  /** `verdicts` are those of the gates that ask. With `requestOverdue`, a pending request is no longer waited for. */
  obstacle(
    target: KubeObject,
    verdicts: readonly Unsatisfied[],
    requestOverdue?: boolean,
  ): Refusal | undefined;
  annotations(token: string, verdicts?: readonly Unsatisfied[]): Readonly<Record<string, string>>;
  /** Unset if our request cannot be told from someone else's. */
  readonly withdrawal?: Withdrawal;
  baseline(target: KubeObject): Baseline;
  progress(target: KubeObject, token: string, baseline: Baseline): Progress;
  /** The reason of a failure that the target shows now, and may no longer show when the force ends. */
  failure(target: KubeObject): string | undefined;
  /** Its controller's reason, if the target is not ready. Asked at every step, so it must be cheap. */
  notReady(target: KubeObject): string | undefined;
  /** Whether the target is failing, and no attempt has succeeded since the baseline. */
  hasFailedSince(target: KubeObject, baseline: Baseline): boolean;
  /** Whether someone has changed what the target should deploy since the baseline. */
  isEditedSince?(target: KubeObject, baseline: Baseline): boolean;
  /** How long the target's controller may take, in milliseconds. */
  timeout(target: KubeObject): number;
  /** The command with which a person forces the target. */
  forceCommand(target: Ref): string;
}
