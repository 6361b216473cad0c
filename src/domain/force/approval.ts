import { stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import type { Ref } from '../refs.js';
import { shellWord } from '../text.js';
import { isApprovable, type Hold } from '../trace/harms.js';
import type { Unsatisfied } from '../verdicts.js';
import { ledgerOf } from './phase.js';
import type { TargetState } from './state.js';

export const APPROVE_ANNOTATION = 'rendergate.dev/approve';
/** The controller copies an approval here that matched no plan. The ledger cannot keep it: a release may have none. */
export const SPENT_ANNOTATION = 'rendergate.dev/spent-approval';

/** An approval is anyone's text, and may be of any length. */
const MAX_MARK_LENGTH = 64;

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

/** A spent approval lifts nothing, even if a later plan has its id. */
export function isApprovalSpent({ target }: TargetState): boolean {
  const mark = stringAt(target?.metadata.annotations, SPENT_ANNOTATION);
  return mark !== undefined && mark === approvalOn(target)?.slice(0, MAX_MARK_LENGTH);
}

/** What the annotation for a spent approval should be. An approval is spent once every trace has ended without its plan. */
export function spentMarkOf(known: TargetState): string | undefined {
  const approval = approvalOn(known.target);
  if (approval === undefined || isApprovalUsed(known)) return undefined;
  const verdicts = known.claims.flatMap(({ gate, verdict }) =>
    gate.traces && gate.mode !== 'Observe' ? verdict : [],
  );
  const matchesNothing =
    verdicts.length > 0 &&
    verdicts.every(
      (each) => each.state === 'satisfied' || (each.state === 'unsatisfied' && each.plan?.id !== approval),
    );
  return matchesNothing || isApprovalSpent(known) ? approval.slice(0, MAX_MARK_LENGTH) : undefined;
}

export function isSpentMarkDue(known: TargetState): boolean {
  return spentMarkOf(known) !== stringAt(known.target?.metadata.annotations, SPENT_ANNOTATION);
}

export function holdBeyondApproval({ hold, plan }: Unsatisfied): Hold | undefined {
  return [hold, ...(plan?.holds ?? [])].find((each) => each && !isApprovable(each.code));
}

export function isApproved(known: TargetState, verdict: Unsatisfied): boolean {
  return (
    verdict.plan !== undefined &&
    verdict.plan.id === approvalOn(known.target) &&
    !isApprovalUsed(known) &&
    !isApprovalSpent(known) &&
    holdBeyondApproval(verdict) === undefined
  );
}

export function approveCommand({ namespace = 'default', name }: Ref, planId: string): string {
  return `rendergate approve ${shellWord(`${namespace}/${name}`)} --plan=${planId}`;
}
