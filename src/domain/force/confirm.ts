import type { KubeObject } from '../objects.js';
import type { Unknown } from '../reads.js';
import type { Cause } from '../reasons.js';
import { oneLine } from '../text.js';
import { whyStale } from '../trace/causes.js';
import { isApproved, isSpentMarkDue, SPENT_ANNOTATION, spentMarkOf } from './approval.js';
import { decide, type Fleet } from './decide.js';
import type { Demand } from './claim.js';
import { demandsOf } from './demands.js';
import { missingDigests } from './flight.js';
import { digest, formatLedger, LEDGER_ANNOTATION, MAX_TEXT, type Ledger } from './ledger.js';
import { ledgerOf, type Attempt } from './phase.js';
import { failedBecause, nextEntry } from './rollout.js';
import { withClaim, withTarget, type TargetState } from './state.js';
import { spentAt, type Policy } from './throttle.js';
import type { Failure, Live } from './updates.js';

export const CACHE_BEHIND: Cause = {
  reason: 'ForceDue',
  message: "the API server's answers differ from the watch cache; checking again",
};

export function withLive(known: TargetState, live: Live, policy: Policy, now: number): TargetState {
  const fresh = withTarget({ ...known, claims: [] }, live.target, policy, now);
  return live.verdicts.reduce(
    // Ignore a gate that was edited or deleted during the reads.
    (next, said) => (known.claims.some(({ gate }) => gate === said.gate) ? withClaim(next, said, now) : next),
    fresh,
  );
}

export interface Patch {
  /** The patch applies only to this version of the target. */
  readonly target: KubeObject;
  /** Null removes one. */
  readonly annotations: Readonly<Record<string, string | null>>;
}

/** Puts live reads through the rules that the cache has passed. Only this can justify a patch. */
export function confirm(
  known: TargetState,
  live: Live,
  token: string,
  fleet: Fleet,
  now: number,
): { readonly patch: Patch; readonly flight: Attempt } | { readonly refusal: Failure } {
  const fresh = withLive(known, live, fleet.policy, now);
  const { protocol, target } = fresh;
  const asked = live.target.state === 'present' && demandsOf(fresh).length > 0;
  const decision = asked ? decide(fresh, fleet, now) : undefined;
  if (decision?.action !== 'force' || !protocol || !target) {
    const fault = [
      live.target,
      ...live.verdicts.flatMap((each) => [each.verdict, each.pausedNamespaces]),
    ].find((read): read is Unknown => read !== undefined && 'state' in read && read.state === 'unknown');
    // A broken watch of Namespaces does not show a pause.
    const paused = decision?.action === 'hold' && decision.reason === 'Paused' ? decision : undefined;
    return { refusal: { cause: fault ?? paused ?? CACHE_BEHIND, routine: fault === undefined } };
  }
  const { demands } = decision;
  const ledger = {
    token,
    at: now,
    generation: target.metadata.generation,
    baseline: protocol.baseline(target),
    ...throttling(fresh, demands, fleet.policy, now),
    ...tracing(fresh, demands, now),
  };
  const verdicts = demands.map(({ verdict }) => verdict);
  const annotations = { ...protocol.annotations(token, verdicts), [LEDGER_ANNOTATION]: formatLedger(ledger) };
  return {
    patch: { target, annotations },
    flight: { ledger, unseen: ledger.missing, witnessed: true, demands },
  };
}

/** The patch that marks an approval as spent, or removes an old mark, if live reads call for one. */
export function confirmSpentMark(
  known: TargetState,
  live: Live,
  policy: Policy,
  now: number,
): Patch | undefined {
  const fresh = withLive(known, live, policy, now);
  if (live.target.state !== 'present' || fresh.claims.length < known.claims.length || !isSpentMarkDue(fresh))
    return undefined;
  return { target: live.target.object, annotations: { [SPENT_ANNOTATION]: spentMarkOf(fresh) ?? null } };
}

function throttling(
  { phase }: TargetState,
  demands: readonly Demand[],
  policy: Policy,
  now: number,
): Pick<Ledger, 'spent' | 'missing' | 'inputs' | 'partial' | 'fruitless' | 'swallowed' | 'backoffs'> {
  const last = ledgerOf(phase);
  const { fruitless = 0, swallowed = 0, backoffs = 0 } = last ?? {};
  return {
    spent: spentAt(last, policy, now) + 1,
    missing: new Map(demands.map(({ gate, verdict }) => [gate.name, missingDigests(verdict)])),
    inputs: [...new Set(demands.flatMap(({ verdict }) => verdict.inputs.map(digest)))],
    partial: false,
    fruitless,
    swallowed,
    backoffs,
  };
}

function tracing(
  known: TargetState,
  demands: readonly Demand[],
  now: number,
): Pick<Ledger, 'plan' | 'usedApproval' | 'rollout'> {
  const verdicts = demands.map(({ verdict }) => verdict);
  const approved = verdicts.find((verdict) => isApproved(known, verdict))?.plan;
  const plan = approved ?? verdicts.find((verdict) => verdict.plan)?.plan;
  return {
    plan: plan && {
      id: plan.id,
      because: oneLine(whyStale(plan, failedBecause(known)), MAX_TEXT),
      approved: approved !== undefined,
    },
    usedApproval: approved?.id ?? ledgerOf(known.phase)?.usedApproval,
    rollout: nextEntry(known, plan, now),
  };
}
