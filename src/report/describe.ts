/** Turns what the force policy knows of a target into its status. */
import { firstFew } from '../domain/first-few.js';
import {
  APPROVE_ANNOTATION,
  approvalOn,
  holdBeyondApproval,
  isApprovalSpent,
  isApprovalUsed,
  isApproved,
} from '../domain/force/approval.js';
import { isUnsatisfied, type Claim, type Demand } from '../domain/force/claim.js';
import type { Decision } from '../domain/force/decide.js';
import { gateHold } from '../domain/force/demands.js';
import { isLeftFailing } from '../domain/force/left-failing.js';
import { namespacesOf } from '../domain/force/pause.js';
import { isInFlight, ledgerOf } from '../domain/force/phase.js';
import { waveErrorOf } from '../domain/force/placement.js';
import type { Refusal } from '../domain/force/refusal.js';
import { failedBecause } from '../domain/force/rollout.js';
import type { TargetState } from '../domain/force/state.js';
import { parseRelease } from '../domain/helm-release.js';
import type { Cause } from '../domain/reasons.js';
import { describeRef, describeRefs, kindId, kindOf, refId } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { formatTime } from '../domain/time.js';
import { causesOf, whyStale } from '../domain/trace/causes.js';
import type { Plan } from '../domain/trace/plan.js';
import { missingOf, type Verdict } from '../domain/verdicts.js';
import { BLANK, type HoldReport, type Status } from './model.js';
import { standingOf } from './standing.js';

type Explanation = Cause & Partial<Refusal>;

export function describeClaim(known: TargetState, claim: Claim, decision?: Decision): Status {
  const { ref, protocol, target } = known;
  const { gate, verdict } = claim;
  const { state, cluster, allowanceError, mismatch } = verdict;
  const plan = verdict.state === 'unsatisfied' ? verdict.plan : undefined;
  const cause = plan && whyStale(plan, failedBecause(known));
  const isCauseKnown = plan && Boolean(causesOf(plan)?.length || failedBecause(known) || plan.leftover);
  const { reason, message, until, command, approve, haltedBy } = explain(
    known,
    claim,
    decision,
    isCauseKnown ? cause : undefined,
  );
  const standing = standingOf({ state, reason }, isLeftFailing(known) || plan?.failedRelease);
  const ledger = ledgerOf(known.phase);
  const release = gate.traces && target ? parseRelease(target) : undefined;
  const targetNamespace = namespacesOf(ref, target).find((name) => name !== ref.namespace);
  const notReady = target && protocol?.notReady(target);
  const approval = describeApproval(known, claim);
  const waveError = gate.traces ? waveErrorOf(target) : undefined;
  return {
    ...BLANK,
    ...ref,
    gate: gate.name,
    standing,
    reason,
    message: oneLine(message),
    // Most targets have none of the rest, and there may be tens of thousands.
    ...(state !== 'satisfied' && { missing: markStale(verdict), command: approve ?? command, approve }),
    ...(verdict.state !== 'unknown' && { unserved: verdict.unserved }),
    ...((standing === 'held' || standing === 'failed') && { hold: reason }),
    ...(until !== undefined && { nextAttempt: formatTime(until) }),
    ...(cluster !== undefined && { cluster }),
    ...(targetNamespace !== undefined && { targetNamespace }),
    ...(release && { releaseGeneration: release.generation, revision: release.newest?.version }),
    ...(plan && { planId: plan.id, cause, ...describePlan(plan) }),
    ...(verdict.state === 'unsatisfied' &&
      gate.mode !== 'Observe' &&
      isApproved(known, verdict) && { approved: true }),
    ...(haltedBy !== undefined && { haltedBy }),
    ...(notReady !== undefined && { notReady }),
    ...(approval !== undefined && { approval }),
    ...(allowanceError !== undefined && { allowanceError: oneLine(allowanceError) }),
    ...(waveError !== undefined && { waveError }),
    ...(mismatch && { mismatch: { ...mismatch, objects: firstFew(mismatch.objects, 10, describeRef) } }),
    ...(ledger && {
      fruitlessForces: ledger.fruitless,
      lastForce: {
        time: formatTime(ledger.at),
        outcome: ledger.end?.outcome,
        ...(ledger.plan && {
          planId: ledger.plan.id,
          cause: ledger.plan.because,
          approved: ledger.plan.approved,
        }),
        ...(isLeftFailing(known) && { leftFailing: true }),
      },
    }),
  };
}

/** The public part of a plan. The versions of its inputs are not. */
export function describePlan(plan: Plan): Partial<Status> {
  const { changes, sideEffects, restarts, hooks, holds, notes, dryRun } = plan;
  const causes = causesOf(plan)?.map(({ apiGroup, kind, namespace, name, change }) => ({
    apiGroup,
    kind,
    namespace,
    name,
    change,
  }));
  return { causes, changes, sideEffects, restarts, hooks, holds: holds.map(holdReportOf), notes, dryRun };
}

export function holdReportOf({ code, message, object: ref, paths }: HoldReport): HoldReport {
  return {
    code,
    message,
    object: ref && { ...kindOf(ref), namespace: ref.namespace, name: ref.name },
    paths,
  };
}

function markStale(verdict: Verdict): Status['missing'] {
  if (verdict.state !== 'unsatisfied' || verdict.plan === undefined) return missingOf(verdict);
  const { missing, plan, expected } = verdict;
  const existing = plan.changes.filter(({ action }) => action === 'Change' || action === 'Remove');
  // A plan that only retries a failed upgrade lists the release itself.
  const stale = new Set((plan.changes.length === 0 && !expected ? missing : existing).map(refId));
  return missing.map((each) => (stale.has(refId(each)) ? { ...each, stale: true } : each));
}

function explain(known: TargetState, claim: Claim, decision?: Decision, cause?: string): Explanation {
  const { gate, verdict } = claim;
  if (verdict.state === 'unsatisfied') return explainStale(known, { gate, verdict }, decision, cause);
  if (verdict.state !== 'satisfied') return verdict;
  const message = gate.traces ? 'the release matches what its chart renders now' : 'nothing is missing';
  const unserved = verdict.unserved.map(kindId).join(', ');
  return { reason: 'Satisfied', message: unserved ? `${message}; not served: ${unserved}` : message };
}

function explainStale(known: TargetState, claim: Demand, decision?: Decision, cause?: string): Explanation {
  const { ref, protocol, target, phase } = known;
  const { plan } = claim.verdict;
  const held = gateHold(known, claim);
  if (held === undefined) {
    if (decision !== undefined && decision.action !== 'force') return decision;
    return { reason: 'ForceDue', message: whyDue(claim, cause), command: protocol?.forceCommand(ref) };
  }
  // The approval is used up from the moment of the patch, while the plan stands until the upgrade.
  if (isInFlight(phase) && phase.ledger.plan?.approved && phase.ledger.plan.id === plan?.id)
    return {
      reason: 'Forcing',
      message: `the force sent at ${formatTime(phase.ledger.at)} is still running`,
    };

  const message = cause === undefined ? held.message : `${held.message} (${cause})`;
  const obstacle = target && protocol?.obstacle(target, [claim.verdict]);
  return obstacle?.action === 'hold'
    ? {
        reason: held.reason,
        message: `${message}; and ${obstacle.reason}: ${obstacle.message}`,
        command: held.command && obstacle.command,
      }
    : { ...held, message };
}

function whyDue({ verdict: { plan, missing } }: Demand, cause?: string): string {
  if (plan === undefined) return `a force is due for ${describeRefs(missing)}`;
  if (cause !== undefined) return `a force is due because ${cause}`;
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
  return final && `${APPROVE_ANNOTATION} does not lift ${final.code}`;
}
