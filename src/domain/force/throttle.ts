import type { End, EndedLedger, Ledger } from './ledger.js';
import type { Outcome } from '../status/status.js';

export interface Policy {
  readonly burst: number;
  readonly minIntervalMs: number;
  readonly maxIntervalMs: number;
  /** Write nothing to any target. */
  readonly observe: boolean;
}

/** A swallowed force costs no upgrade, and its cause is often gone by the time we hear of it. */
const FREE_SWALLOWS = 2;
/** The clocks of two replicas may differ by this much. */
const SKEW_MS = 60_000;

/** How many tokens the bucket lacks. */
export function spentAt(ledger: Ledger | undefined, policy: Policy, now: number): number {
  return ledger ? Math.max(spentBy(ledger) - Math.max(now - ledger.at, 0) / policy.minIntervalMs, 0) : 0;
}

/** A force that was taken back gives its token back. */
function spentBy({ spent, end }: Ledger): number {
  return spent - Number(end?.outcome === 'withdrawn');
}

/** When the bucket next has a whole token. */
export function tokenDue(ledger: Ledger, policy: Policy): number {
  return Math.ceil(ledger.at + (spentBy(ledger) - (policy.burst - 1)) * policy.minIntervalMs);
}

/** When the wait after a fruitless force ends, if there is one. */
export function backoffEnd({ end, swallowed, backoffs }: Ledger, policy: Policy): number | undefined {
  if (end === undefined || !causesBackoff(end.outcome, swallowed)) return undefined;
  return end.at + Math.min(policy.minIntervalMs * 2 ** Math.max(backoffs - 1, 0), policy.maxIntervalMs);
}

export function withOutcome(ledger: Ledger, end: End): EndedLedger {
  if (end.outcome === 'repaired') return { ...withoutFailures(ledger), end };
  const swallowed = end.outcome === 'swallowed' ? ledger.swallowed + 1 : 0;
  const backoffs = ledger.backoffs + (causesBackoff(end.outcome, swallowed) ? 1 : 0);
  return { ...ledger, end, fruitless: ledger.fruitless + 1, swallowed, backoffs };
}

export function withoutFailures<Kept extends Ledger>(ledger: Kept): Kept {
  return { ...ledger, fruitless: 0, swallowed: 0, backoffs: 0 };
}

function causesBackoff(outcome: Outcome, swallowed: number): boolean {
  return outcome === 'swallowed'
    ? swallowed > FREE_SWALLOWS
    : outcome !== 'repaired' && outcome !== 'withdrawn';
}

/** Chooses between the ledger in memory and the one on the target. An edit can never refill the bucket. */
export function mergeLedgers(
  ours: Ledger | undefined,
  stored: Ledger | undefined,
  policy: Policy,
  now: number,
): Ledger | undefined {
  if (stored === undefined) return ours;
  if (ours !== undefined) {
    const news =
      stored.token === ours.token
        ? ours.end === undefined && stored.end !== undefined
        : stored.at > ours.at && stored.at <= now + SKEW_MS;
    if (!news) return ours;
  }
  const at = Math.min(stored.at, now);
  // A traced force that reverts may have gone one beyond the burst.
  const most = policy.burst + (stored.plan ? 1 : 0);
  const spent = Math.min(Math.max(stored.spent, spentAt(ours, policy, at)), most);
  const { end, rollout } = stored;
  return {
    ...stored,
    at,
    spent,
    end: end && { ...end, at: Math.min(end.at, now) },
    // A success from the future would count for every later plan.
    rollout: rollout && { ...rollout, at: Math.min(rollout.at, now), since: Math.min(rollout.since, now) },
  };
}
