import type { KubeObject } from '../objects.js';
import { isWarmUp } from '../reasons.js';
import { describeRef } from '../refs.js';
import { formatTime } from '../time.js';
import { approveCommand, isApproved } from './approval.js';
import type { Demand } from './claim.js';
import { demandsOf } from './demands.js';
import { missingDigests } from './flight.js';
import { digest } from './ledger.js';
import { pauseOf } from './pause.js';
import { certain, isEnded, isInFlight, type Ended } from './phase.js';
import type { Protocol } from './protocol.js';
import { hold, wait, type Refusal } from './refusal.js';
import { candidateOf, haltedPlanOn } from './rollout.js';
import type { Rollouts } from './rollouts.js';
import type { TargetState } from './state.js';
import { backoffEnd, tokenDue, type Policy } from './throttle.js';

export type Decision = { readonly action: 'force'; readonly demands: readonly Demand[] } | Refusal;

/** What a decision depends on, beside the target itself and the time. */
export interface Fleet {
  readonly policy: Policy;
  readonly rollouts: Rollouts;
}

export const RECHECK_MS = 250;

/** Whether to force a target for which some gate asks. The first rule that matches wins. */
export function decide(known: TargetState, { policy, rollouts }: Fleet, now: number): Decision {
  const { ref, protocol, target } = known;
  const phase = certain(known.phase);
  if (protocol === undefined) return hold('Observing', `${ref.kind} cannot be forced`);
  if (target === undefined) return hold('TargetMissing', `${describeRef(ref)} does not exist`);

  const asking = demandsOf(known);
  const paused = pauseOf(ref, target, asking, now);
  if (paused) return paused;

  const obstacle = obstacleOf(known, protocol, target, asking, policy, now);
  if (obstacle?.action === 'hold') return obstacle;

  // Our own waits are reported first, since those for the target's controller end too quickly to alert on.
  if (isInFlight(phase))
    return wait('Forcing', `the force sent at ${formatTime(phase.ledger.at)} is still running`);

  const deferrals = asking.map((demand) => deferralOf(known, demand, rollouts, now));
  const demands = asking.filter((_, index) => deferrals[index] === undefined);
  if (demands.length === 0 && deferrals[0]) return deferrals[0];

  const throttled = isEnded(phase) && throttleOf(known, phase, demands, policy, now);
  if (throttled) return { ...throttled, command: protocol.forceCommand(ref) };
  if (obstacle) return obstacle;
  if (policy.observe)
    return hold(
      'Observing',
      'a force is due, but the controller runs with --observe',
      protocol.forceCommand(ref),
    );
  return turnOf(known, rollouts, now) ?? { action: 'force', demands };
}

/** Why one gate's demand is put off. That stops no other gate's, and an approval overrides it. */
export function deferralOf(
  known: TargetState,
  demand: Demand,
  rollouts: Rollouts,
  now: number,
): Refusal | undefined {
  const { verdict } = demand;
  const refusal = isApproved(known, verdict) ? undefined : whyNotYet(known, demand, rollouts, now);
  return refusal && { ...refusal, approve: verdict.plan && approveCommand(known.ref, verdict.plan.id) };
}

function whyNotYet(
  known: TargetState,
  { gate, verdict: { plan }, oldPods }: Demand,
  rollouts: Rollouts,
  now: number,
): Refusal | undefined {
  if (plan?.blocker) {
    const { reason, message } = plan.blocker;
    return (reason === 'ReleaseFailed' ? hold : wait)(reason, message);
  }
  const candidate = candidateOf(known);
  const halt = candidate && rollouts.halt(candidate);
  if (halt) return { ...hold('RolloutHalted', halt.message), haltedBy: halt.input };
  const outOfOrder = plan && candidate && rollouts.order.refusalOf(known, gate.soakMs ?? 0, now);
  if (outOfOrder) return outOfOrder;
  if (oldPods) return wait(oldPods.reason, oldPods.message);
  if (plan?.settlesAt !== undefined && now < plan.settlesAt) {
    const message =
      'a list that the chart looks up has lost members; waiting for trace.settle in case they come back';
    return { ...wait('InputSettling', message), until: plan.settlesAt };
  }
  const until = gate.nextWindow?.(now);
  if (until === undefined) return undefined;
  return { ...wait('OutsideWindow', "waiting for one of the gate's windows to open"), until };
}

function obstacleOf(
  { request }: TargetState,
  protocol: Protocol,
  target: KubeObject,
  demands: readonly Demand[],
  policy: Policy,
  now: number,
): Refusal | undefined {
  const overdueAt = request && request.since + policy.minIntervalMs;
  const verdicts = demands.map(({ verdict }) => verdict);
  const obstacle = protocol.obstacle(target, verdicts, overdueAt !== undefined && now >= overdueAt);
  return obstacle?.reason === 'RequestPending' ? { ...obstacle, until: overdueAt } : obstacle;
}

function throttleOf(
  known: TargetState,
  last: Ended,
  demands: readonly Demand[],
  policy: Policy,
  now: number,
): Refusal | undefined {
  const { ledger } = last;
  const backoff = backoffEnd(ledger, policy);
  // Whoever has made a mistake with the last token must be able to take it back.
  const spare = Number(demands.some(({ verdict }) => verdict.plan?.isRevert));
  const token = tokenDue(ledger, { ...policy, burst: policy.burst + spare });
  if (backoff !== undefined && now < backoff && !hasBetterChance(known, last, demands)) {
    const message = `backing off after the last force (${ledger.end.outcome}): ${ledger.end.message}`;
    const plan = demands.find(({ verdict }) => verdict.plan)?.verdict.plan;
    const approve = plan && approveCommand(known.ref, plan.id);
    return { ...wait('BackingOff', message), until: Math.max(backoff, token), approve };
  }
  const message = `rate limit reached; next attempt at ${formatTime(token)}; check whether something keeps deleting or changing its objects`;
  return now < token ? { ...wait('Throttled', message), until: token } : undefined;
}

/** Since the last force there is a new spec, a new input, another missing object, or an approval. */
function hasBetterChance(
  known: TargetState,
  { ledger, awaited }: Ended,
  demands: readonly Demand[],
): boolean {
  // An input counts only for the gate that waited for it.
  if (demands.some(({ gate, verdict }) => awaited.includes(gate.name) || isApproved(known, verdict)))
    return true;
  if (ledger.generation !== undefined && ledger.generation !== known.target?.metadata.generation) return true;
  if (ledger.partial) return false;
  const missing = new Set([...ledger.missing.values()].flat());
  const inputs = new Set(ledger.inputs);
  return demands.some(
    ({ verdict }) =>
      // What a failed release lacks is counted from the revision that failed, and so only seems new.
      (!verdict.plan?.failedRelease && missingDigests(verdict).some((id) => !missing.has(id))) ||
      verdict.inputs.some((id) => !inputs.has(digest(id))),
  );
}

function turnOf(known: TargetState, rollouts: Rollouts, now: number): Refusal | undefined {
  const candidate = candidateOf(known);
  const wasHalted = haltedPlanOn(known.target) !== undefined;
  // A halt may be in a ledger that has not been read yet.
  if ((candidate || wasHalted) && !rollouts.isComplete())
    return { ...wait('Queued', 'waiting until all other targets have been read'), until: now + RECHECK_MS };
  // The loss of an expected object voids the plan for a moment, and must not slip past the halt meanwhile.
  if (
    wasHalted &&
    known.claims.some(({ verdict }) => verdict.state === 'unknown' && isWarmUp(verdict.reason))
  )
    return wait('Queued', 'waiting for a trace to show whether its rollout is still halted');
  if (candidate === undefined) return undefined;
  const input = rollouts.crowdedInput(candidate);
  if (input === undefined) return undefined;
  const pace =
    candidate.workloads.length > 0 ? ', which goes on as restarted pods stay ready (trace.minReady)' : '';
  return wait('Queued', `waiting for its turn in the rollout of ${input}${pace}`);
}
