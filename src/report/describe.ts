import {
  APPROVE_ANNOTATION,
  approvalOn,
  holdBeyondApproval,
  isApprovalUsed,
} from '../domain/force/approval.js';
import type { Decision } from '../domain/force/decide.js';
import { isUnsatisfied, type Claim, type Demand } from '../domain/force/claim.js';
import { gateHold } from '../domain/force/demands.js';
import { isInFlight, ledgerOf } from '../domain/force/phase.js';
import type { Refusal } from '../domain/force/refusal.js';
import { failedBecause } from '../domain/force/rollout.js';
import type { TargetState } from '../domain/force/state.js';
import type { Cause } from '../domain/reasons.js';
import { describeRefs, kindId } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { formatTime } from '../domain/time.js';
import { whyStale } from '../domain/trace/causes.js';
import { flawsOf, summarize } from './plan-summary.js';
import type { TargetStatus } from './model.js';

type Explanation = Cause & Partial<Refusal>;

/** What to tell people about one gate's target. */
export function describeClaim(
  known: TargetState,
  claim: Claim,
  decision: Decision | undefined,
): TargetStatus {
  const { ref, protocol, target } = known;
  const ledger = ledgerOf(known.phase);
  const { verdict } = claim;
  const { reason, message, until, command, approve } = explain(known, claim, decision);
  const plan = verdict.state === 'unsatisfied' ? verdict.plan : undefined;
  const notReady = target && protocol?.notReady(target);
  const approval = describeApproval(known, claim);
  const leftFailing =
    target && ledger?.end?.outcome === 'failed' && protocol?.hasFailedSince(target, ledger.baseline);
  return {
    apiGroup: ref.apiGroup,
    kind: ref.kind,
    namespace: ref.namespace,
    name: ref.name,
    state: verdict.state,
    reason,
    message: oneLine(message),
    missing: flawsOf(verdict),
    unserved: verdict.state === 'unknown' ? [] : verdict.unserved,
    lastForce: ledger && {
      time: formatTime(ledger.at),
      outcome: ledger.end?.outcome,
      ...(ledger.plan && {
        planId: ledger.plan.id,
        because: ledger.plan.because,
        approved: ledger.plan.approved,
      }),
      ...(leftFailing && { leftFailing }),
    },
    fruitlessForces: ledger?.fruitless ?? 0,
    nextAttempt: until === undefined ? undefined : formatTime(until),
    command,
    // Most targets have none of these, and there may be tens of thousands.
    ...(verdict.cluster !== undefined && { cluster: verdict.cluster }),
    ...(plan && { planId: plan.id, plan: summarize(plan, failedBecause(known)) }),
    ...(approve !== undefined && { approve }),
    ...(notReady !== undefined && { notReady }),
    ...(approval !== undefined && { approval }),
  };
}

function explain(known: TargetState, { gate, verdict }: Claim, decision: Decision | undefined): Explanation {
  switch (verdict.state) {
    case 'satisfied': {
      const unserved =
        verdict.unserved.length > 0 ? `; not served: ${verdict.unserved.map(kindId).join(', ')}` : '';
      return { reason: 'Satisfied', message: `nothing is missing${unserved}` };
    }
    case 'unknown':
    case 'waiting':
      return verdict;
    case 'unsatisfied':
      return explainUnsatisfied(known, { gate, verdict }, decision);
  }
}

function explainUnsatisfied(known: TargetState, claim: Demand, decision: Decision | undefined): Explanation {
  const { ref, protocol, target, phase } = known;
  const { plan, missing } = claim.verdict;
  const held = gateHold(known, claim);
  if (held === undefined) {
    if (decision !== undefined && decision.action !== 'force') return decision;
    const why = plan ? `because ${whyStale(plan, failedBecause(known))}` : `for ${describeRefs(missing)}`;
    return { reason: 'ForceDue', message: `a force is due ${why}`, command: protocol?.forceCommand(ref) };
  }
  // The approval is used up from the moment of the patch, while the plan stands until the upgrade.
  if (isInFlight(phase) && phase.ledger.plan?.approved && phase.ledger.plan.id === plan?.id)
    return { reason: 'Forcing', message: `the force of ${formatTime(phase.ledger.at)} has not ended` };

  const message = plan ? `${held.message} (${whyStale(plan, failedBecause(known))})` : held.message;
  const obstacle =
    target &&
    protocol?.obstacle(target, {
      requestOverdue: false,
      fixesFailure: false,
      readRemote: claim.verdict.cluster !== undefined,
    });
  return obstacle?.action === 'hold'
    ? {
        reason: held.reason,
        message: `${message}; and ${obstacle.reason}: ${obstacle.message}`,
        command: held.command && obstacle.command,
      }
    : { ...held, message };
}

/** Says why an approval does nothing. Its value is anyone's text, and is not repeated. */
function describeApproval(known: TargetState, { gate, verdict }: Claim): string | undefined {
  const approval = approvalOn(known.target);
  if (approval === undefined || verdict.state === 'unknown') return undefined;
  if (!gate.traces && known.claims.some((other) => other.gate.traces)) return undefined;
  const matches = known.claims.filter(isUnsatisfied).find((each) => each.verdict.plan?.id === approval);
  if (isApprovalUsed(known)) {
    return verdict.state === 'unsatisfied' && matches && !isInFlight(known.phase)
      ? `${APPROVE_ANNOTATION} has had its one force; remove it and set it again for another`
      : undefined;
  }
  if (matches === undefined) return `${APPROVE_ANNOTATION} matches no plan, and does nothing`;
  if (gate.mode === 'Observe') return `${APPROVE_ANNOTATION} does nothing for a gate that only observes`;
  const final = holdBeyondApproval(matches.verdict);
  return final && `${APPROVE_ANNOTATION} does not lift ${final.reason}`;
}
