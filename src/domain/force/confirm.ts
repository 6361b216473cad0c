import { demandsOf, withTarget, withVerdict, type TargetState } from './state.js';
import { decide } from './decide.js';
import { missingDigests } from './flight.js';
import { ledgerOf, type Flight } from './phase.js';
import type { Protocol } from './protocol.js';
import type { Failure, Live } from './updates.js';
import { digest, formatLedger, LEDGER_ANNOTATION } from './ledger.js';
import type { KubeObject } from '../objects.js';
import type { Cause } from '../reasons.js';
import { spentAt, type Policy } from './throttle.js';

export const CACHE_BEHIND: Cause = {
  reason: 'ForceDue',
  message: 'live reads disagree with the watches; reading again',
};

export function withLive(known: TargetState, live: Live, policy: Policy, now: number): TargetState {
  const fresh = withTarget({ ...known, claims: [] }, live.target, policy, now);
  return live.verdicts.reduce(
    // A gate that was edited or deleted during the reads has no say.
    (next, { gate, verdict }) =>
      known.claims.some((claim) => claim.gate === gate) ? withVerdict(next, gate, verdict) : next,
    fresh,
  );
}

export interface Patch {
  /** The patch applies only to this version of the target. */
  readonly target: KubeObject;
  readonly annotations: Readonly<Record<string, string>>;
}

/** Puts live reads through the rules that the cache has passed. Only this can justify a patch. */
export function confirm(
  known: TargetState,
  live: Live,
  token: string,
  policy: Policy,
  now: number,
): { readonly patch: Patch; readonly flight: Flight } | { readonly refusal: Failure } {
  const fresh = withLive(known, live, policy, now);
  const { protocol, target } = fresh;
  const fault = [live.target, ...live.verdicts.map(({ verdict }) => verdict)].find(
    (read) => read?.state === 'unknown',
  );
  const due =
    live.target.state === 'present' &&
    demandsOf(fresh).length > 0 &&
    decide(fresh, policy, now).action === 'force';
  if (!due || !protocol || !target) {
    return {
      refusal: { cause: fault ?? CACHE_BEHIND, routine: fault === undefined },
    };
  }
  const flight = newFlight(fresh, protocol, target, token, policy, now);
  const annotations = { ...protocol.annotations(token), [LEDGER_ANNOTATION]: formatLedger(flight.ledger) };
  return { patch: { target, annotations }, flight };
}

/** The force that the target's demands call for. */
function newFlight(
  known: TargetState,
  protocol: Protocol,
  target: KubeObject,
  token: string,
  policy: Policy,
  now: number,
): Flight {
  const demands = demandsOf(known);
  const missing = new Map(demands.map(({ gate, verdict }) => [gate.name, missingDigests(verdict)]));
  const last = ledgerOf(known.phase);
  const { fruitless = 0, swallowed = 0, backoffs = 0 } = last ?? {};
  const ledger = {
    token,
    at: now,
    spent: spentAt(last, policy, now) + 1,
    generation: target.metadata.generation,
    baseline: protocol.baseline(target),
    missing,
    inputs: [...new Set(demands.flatMap(({ verdict }) => verdict.inputs.map(digest)))],
    partial: false,
    fruitless,
    swallowed,
    backoffs,
  };
  return { ledger, unseen: missing, witnessed: true };
}
