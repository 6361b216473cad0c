/** Takes a force back while the target's controller has not started on it, as that would render whatever is there by then. */
import { approvalOn, holdBeyondApproval } from './approval.js';
import type { Claim } from './claim.js';
import { withLive, type Patch } from './confirm.js';
import type { Fleet } from './decide.js';
import { gateHold } from './demands.js';
import { formatLedger, LEDGER_ANNOTATION, type EndedLedger, type Ledger } from './ledger.js';
import { pauseOf } from './pause.js';
import { running, type Ended, type InFlight } from './phase.js';
import type { TargetState } from './state.js';
import type { Live } from './updates.js';

/** Why the last force should be taken back, if it should and still can be. */
export function whyWithdraw(
  known: TargetState,
  { policy, rollouts }: Fleet,
  now: number,
): string | undefined {
  const { ref, protocol, target, phase, claims } = known;
  if (policy.observe || phase.name === 'unforced' || phase.name === 'sending' || !target) return undefined;
  const { ledger } = phase;
  if (!protocol?.withdrawal?.isPossible(target, ledger.token)) return undefined;
  const pause = pauseOf(ref, target, claims, now);
  if (pause?.reason === 'Paused') return `the target was ${pause.message}`;
  const askers = claims.filter(({ gate }) => ledger.partial || ledger.missing.has(gate.name));
  if (askers.some((claim) => stillAsks(known, claim, ledger))) return undefined;
  // A gate that has not reported yet may still ask.
  if (askers.length < ledger.missing.size && !rollouts.isComplete()) return undefined;
  return ledger.plan ? 'its plan or its approval no longer holds' : 'no gate asks for it any more';
}

function stillAsks(known: TargetState, { gate, verdict }: Claim, { plan }: Ledger): boolean {
  // Neither a broken watch nor the first trace after a restart shows that anything has changed. A later trace does.
  if (verdict.state === 'unknown')
    return (
      ['Syncing', 'ApiError'].includes(verdict.reason) || (verdict.reason === 'Tracing' && !known.planned)
    );
  if (verdict.state !== 'unsatisfied' || (verdict.plan && verdict.plan.id !== plan?.id)) return false;
  return plan?.approved && verdict.plan && gate.mode !== 'Observe'
    ? approvalOn(known.target) === plan.id && holdBeyondApproval(verdict) === undefined
    : gateHold(known, { gate, verdict }) === undefined;
}

/** The patch that takes the force back, if live reads call for it too. The cache may only be behind the plan. */
export function confirmWithdrawal(
  known: TargetState,
  live: Live,
  fleet: Fleet,
  now: number,
): { readonly patch: Patch; readonly ledger: EndedLedger } | undefined {
  const fresh = withLive(known, live, fleet.policy, now);
  const { phase, protocol } = fresh;
  const why = whyWithdraw(fresh, fleet, now);
  if (why === undefined || live.target.state !== 'present' || phase.name === 'unforced') return undefined;
  const ledger: EndedLedger = {
    ...phase.ledger,
    end: {
      outcome: 'withdrawn',
      at: now,
      message: `the request was taken back before Flux handled it, as ${why}`,
    },
    // The approval has not had its upgrade.
    usedApproval: phase.ledger.plan?.approved ? undefined : phase.ledger.usedApproval,
  };
  const annotations = { ...protocol?.withdrawal?.annotations, [LEDGER_ANNOTATION]: formatLedger(ledger) };
  return { patch: { target: live.target.object, annotations }, ledger };
}

/** A withdrawn force runs after all if the target's controller had just read the request. */
export function runningAfterAll({ protocol, target }: TargetState, { ledger }: Ended): InFlight | undefined {
  const { end, token, plan, missing } = ledger;
  if (end.outcome !== 'withdrawn' || !target || !protocol?.withdrawal?.wasTooLate(target, token))
    return undefined;
  const usedApproval = plan?.approved ? plan.id : ledger.usedApproval;
  return running({ ledger: { ...ledger, end: undefined, usedApproval }, unseen: missing, witnessed: true });
}
