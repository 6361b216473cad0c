import {
  APPROVE_ANNOTATION,
  approvalOn,
  holdBeyondApproval,
  isApprovalSpent,
  isApprovalUsed,
} from '../domain/force/approval.js';
import type { Decision } from '../domain/force/decide.js';
import { isUnsatisfied, type Claim, type Demand } from '../domain/force/claim.js';
import { gateHold } from '../domain/force/demands.js';
import { isInFlight, ledgerOf } from '../domain/force/phase.js';
import { waveErrorOf } from '../domain/force/placement.js';
import type { Refusal } from '../domain/force/refusal.js';
import { failedBecause } from '../domain/force/rollout.js';
import type { TargetState } from '../domain/force/state.js';
import type { Cause } from '../domain/reasons.js';
import { firstFew } from '../domain/first-few.js';
import { describeRef, describeRefs, kindId } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { formatTime } from '../domain/time.js';
import { whyStale } from '../domain/trace/causes.js';
import type { Plan } from '../domain/trace/plan.js';
import { flawsOf, summarize } from './plan-summary.js';
import type { Report, TargetStatus } from './model.js';
import { standingOf } from './standing.js';

type Explanation = Cause & Partial<Refusal>;

/** What every output says of a claim. `because` is why the release is stale, which only the controller can know. */
export function reportOn(
  known: TargetState,
  claim: Claim,
  decision: Decision | undefined,
  because?: string,
): Report & Cause & Pick<TargetStatus, 'nextAttempt' | 'haltedBy'> {
  const { ref, protocol } = known;
  const { state, cluster, allowanceError } = claim.verdict;
  const { reason, message, until, command, approve, halt } = explain(known, claim, decision, because);
  const plan = planIn(claim);
  return {
    namespace: ref.namespace,
    name: ref.name,
    state,
    standing: standingOf({ state, reason }, isLeftFailing(known) || plan?.failedRelease),
    reason,
    message,
    unserved: claim.verdict.state === 'unknown' ? [] : claim.verdict.unserved,
    nextAttempt: until === undefined ? undefined : formatTime(until),
    command,
    // Most targets have none of these, and there may be tens of thousands.
    ...(cluster !== undefined && { cluster }),
    ...(plan && { planId: plan.id }),
    ...(command !== undefined && command === protocol?.forceCommand(ref) && { force: command }),
    ...(approve !== undefined && { approve }),
    ...(halt && { haltedBy: halt.input }),
    ...(allowanceError !== undefined && { allowanceError: oneLine(allowanceError) }),
  };
}

/** The report on one gate's target, with what the controller remembers of it. */
export function describeClaim(
  known: TargetState,
  claim: Claim,
  decision: Decision | undefined,
): TargetStatus {
  const { ref, protocol, target } = known;
  const ledger = ledgerOf(known.phase);
  const plan = planIn(claim);
  const report = reportOn(known, claim, decision, plan && whyStale(plan, failedBecause(known)));
  const notReady = target && protocol?.notReady(target);
  const approval = describeApproval(known, claim);
  const { mismatch } = claim.verdict;
  const waveError = claim.gate.traces ? waveErrorOf(target) : undefined;
  return {
    apiGroup: ref.apiGroup,
    kind: ref.kind,
    ...report,
    message: oneLine(report.message),
    missing: flawsOf(claim.verdict),
    lastForce: ledger && {
      time: formatTime(ledger.at),
      outcome: ledger.end?.outcome,
      ...(ledger.plan && {
        planId: ledger.plan.id,
        because: ledger.plan.because,
        approved: ledger.plan.approved,
      }),
      ...(isLeftFailing(known) && { leftFailing: true }),
    },
    fruitlessForces: ledger?.fruitless ?? 0,
    ...(plan && { plan: summarize(plan, failedBecause(known)) }),
    ...(notReady !== undefined && { notReady }),
    ...(approval !== undefined && { approval }),
    ...(waveError !== undefined && { waveError }),
    ...(mismatch && { mismatch: { ...mismatch, objects: firstFew(mismatch.objects, 10, describeRef) } }),
  };
}

function planIn({ verdict }: Claim): Plan | undefined {
  return verdict.state === 'unsatisfied' ? verdict.plan : undefined;
}

function isLeftFailing({ protocol, target, phase }: TargetState): boolean {
  const ledger = ledgerOf(phase);
  return Boolean(
    target && ledger?.end?.outcome === 'failed' && protocol?.hasFailedSince(target, ledger.baseline),
  );
}

function explain(known: TargetState, claim: Claim, decision?: Decision, because?: string): Explanation {
  const { gate, verdict } = claim;
  if (verdict.state === 'unsatisfied') return explainStale(known, { gate, verdict }, decision, because);
  if (verdict.state !== 'satisfied') return verdict;
  const message = gate.traces ? 'the release matches what its chart renders now' : 'nothing is missing';
  const unserved = verdict.unserved.map(kindId).join(', ');
  return { reason: 'Satisfied', message: unserved ? `${message}; not served: ${unserved}` : message };
}

function explainStale(known: TargetState, claim: Demand, decision?: Decision, because?: string): Explanation {
  const { ref, protocol, target, phase } = known;
  const { plan, cluster } = claim.verdict;
  const held = gateHold(known, claim);
  if (held === undefined) {
    if (decision !== undefined && decision.action !== 'force') return decision;
    return { reason: 'ForceDue', message: whyDue(claim, because), command: protocol?.forceCommand(ref) };
  }
  // The approval is used up from the moment of the patch, while the plan stands until the upgrade.
  if (isInFlight(phase) && phase.ledger.plan?.approved && phase.ledger.plan.id === plan?.id)
    return {
      reason: 'Forcing',
      message: `the force sent at ${formatTime(phase.ledger.at)} is still running`,
    };

  const message = because === undefined ? held.message : `${held.message} (${because})`;
  const obstacle =
    target &&
    protocol?.obstacle(target, {
      requestOverdue: false,
      fixesFailure: false,
      readRemote: cluster !== undefined,
      verdicts: [claim.verdict],
    });
  return obstacle?.action === 'hold'
    ? {
        reason: held.reason,
        message: `${message}; and ${obstacle.reason}: ${obstacle.message}`,
        command: held.command && obstacle.command,
      }
    : { ...held, message };
}

function whyDue({ verdict: { plan, missing } }: Demand, because?: string): string {
  if (plan === undefined) return `a force is due for ${describeRefs(missing)}`;
  if (because !== undefined) return `a force is due because ${because}`;
  return plan.failedRelease
    ? 'a force has a better chance than the attempt that failed'
    : 'a force would bring the release in sync';
}

/** Says why an approval does nothing. Its value is anyone's text, and is not repeated. */
function describeApproval(known: TargetState, { gate, verdict }: Claim): string | undefined {
  const approval = approvalOn(known.target);
  if (approval === undefined || verdict.state === 'unknown') return undefined;
  if (!gate.traces && known.claims.some((other) => other.gate.traces)) return undefined;
  const matches = known.claims.filter(isUnsatisfied).find((each) => each.verdict.plan?.id === approval);
  if (isApprovalUsed(known)) {
    return verdict.state === 'unsatisfied' && matches && !isInFlight(known.phase)
      ? `${APPROVE_ANNOTATION} has already been used for a force; remove it and set it again to force once more`
      : undefined;
  }
  if (isApprovalSpent(known))
    return `${APPROVE_ANNOTATION} matches no plan that the release had when it was traced, so it has expired; approve the plan again`;
  if (matches === undefined) return `${APPROVE_ANNOTATION} matches no plan, and does nothing`;
  if (gate.mode === 'Observe') return `${APPROVE_ANNOTATION} does nothing for a gate that only observes`;
  const final = holdBeyondApproval(matches.verdict);
  return final && `${APPROVE_ANNOTATION} does not lift ${final.reason}`;
}
