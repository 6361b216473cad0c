import { failedBecause } from '../domain/force/rollout.js';
import type { Claim } from '../domain/force/claim.js';
import type { TargetState } from '../domain/force/state.js';
import type { Step } from '../domain/force/step.js';
import { parseRelease } from '../domain/helm-release.js';
import { isWarmUp } from '../domain/reasons.js';
import { causesOf, whyStale } from '../domain/trace/causes.js';
import { describeClaim } from '../report/describe.js';
import { STANDINGS } from '../report/model.js';
import { bounded, type RecordedVerdict } from './format.js';

/** What the force policy last made of a release. */
export interface Judged extends Pick<Step, 'decision' | 'deferrals'> {
  readonly state: TargetState;
}

export function tracingClaims(state: TargetState | undefined): Claim[] {
  return state?.claims.filter(({ gate }) => gate.traces) ?? [];
}

/** A trace that is under way is not worth a write, and neither is Flux's brief reconcile at each interval. */
export function isPassing({ state, decision }: Judged, earlier: Judged | undefined): boolean {
  if (tracingClaims(state).some(({ verdict }) => verdict.state === 'unknown' && isWarmUp(verdict.reason)))
    return true;
  const isBusy = decision?.action === 'wait' && decision.reason === 'TargetBusy';
  return isBusy && earlier?.decision !== undefined && earlier.state.planned?.id === state.planned?.id;
}

/** The worst that a tracing gate says of the release and, of equals, one that can be approved. */
export function verdictToRecord({ state, decision, deferrals }: Judged): RecordedVerdict | undefined {
  const rank = ({ standing, approve }: RecordedVerdict): number =>
    2 * STANDINGS.indexOf(standing) + (approve ? 0 : 1);
  return tracingClaims(state)
    .map((claim) => verdictOf(state, claim, deferrals?.get(claim.gate.name) ?? decision))
    .sort((a, b) => rank(a) - rank(b) || (a.gate < b.gate ? -1 : 1))[0];
}

function verdictOf(known: TargetState, claim: Claim, decision: Step['decision']): RecordedVerdict {
  const status = describeClaim(known, claim, decision);
  const plan = claim.verdict.state === 'unsatisfied' ? claim.verdict.plan : undefined;
  const release = known.target && parseRelease(known.target);
  const isHeld = status.standing === 'held' || status.standing === 'failed';
  return bounded({
    ...status,
    gate: claim.gate.name,
    releaseGeneration: release?.generation,
    revision: release?.newest?.version,
    hold: isHeld
      ? (plan?.holds.find(({ reason }) => reason === status.reason)?.code ?? status.reason)
      : undefined,
    cause: plan && whyStale(plan, failedBecause(known)),
    causes: plan && causesOf(plan),
    plan,
  });
}
