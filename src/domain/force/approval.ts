import { stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import type { Cause, Reason } from '../reasons.js';
import type { Ref } from '../refs.js';
import { kubectl, shellWord } from '../text.js';
import type { Unsatisfied } from '../verdicts.js';
import { ledgerOf } from './phase.js';
import type { TargetState } from './state.js';

export const APPROVE_ANNOTATION = 'rendergate.dev/approve';

/** A force would come to nothing, so there is no risk for a person to accept. */
const BEYOND_APPROVAL: readonly Reason[] = ['WouldFail', 'RenderFailed', 'ObjectTerminating'];

/** The id of the plan that the target's annotation approves. */
export function approvalOn(target: KubeObject | undefined): string | undefined {
  return stringAt(target?.metadata.annotations, APPROVE_ANNOTATION)?.trim();
}

/**
 * The annotation is left in place, as whatever applied it might apply it again. So the ledger remembers that it has
 * had its force, for as long as it stays.
 */
export function isApprovalUsed({ target, phase }: TargetState): boolean {
  const used = ledgerOf(phase)?.usedApproval;
  return used !== undefined && used === approvalOn(target);
}

export function holdBeyondApproval({ hold, plan }: Unsatisfied): Cause | undefined {
  return [hold, ...(plan?.holds ?? [])].find((each) => each && BEYOND_APPROVAL.includes(each.reason));
}

export function isApproved(known: TargetState, verdict: Unsatisfied): boolean {
  return (
    verdict.plan !== undefined &&
    verdict.plan.id === approvalOn(known.target) &&
    !isApprovalUsed(known) &&
    holdBeyondApproval(verdict) === undefined
  );
}

export function approveCommand(ref: Ref, planId: string): string {
  return kubectl('annotate', ref, '--overwrite', shellWord(`${APPROVE_ANNOTATION}=${planId}`));
}
