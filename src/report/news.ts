import type { Decision } from '../domain/force/decide.js';
import type { EndedLedger, Ledger } from '../domain/force/ledger.js';
import { isInFlight, ledgerOf } from '../domain/force/phase.js';
import { isUnsatisfied, type Claim, type Demand } from '../domain/force/claim.js';
import { gateHold } from '../domain/force/demands.js';
import type { TargetState } from '../domain/force/state.js';
import type { Step } from '../domain/force/step.js';
import { isWarmUp } from '../domain/reasons.js';
import { refId } from '../domain/refs.js';
import type { TargetStatus } from './model.js';

/** A change that is worth a log line, an Event or a count. */
export type News =
  | {
      readonly type: 'status';
      readonly gate: string;
      readonly status: TargetStatus;
      readonly known: TargetState;
      readonly isNewHold: boolean;
    }
  | {
      readonly type: 'forced';
      readonly known: TargetState;
      readonly ledger: Ledger;
      readonly demands: readonly Demand[];
      readonly reactionMs: number;
    }
  | {
      readonly type: 'mismatch';
      readonly gate: string;
      readonly status: TargetStatus;
      readonly known: TargetState;
    }
  | { readonly type: 'ended'; readonly known: TargetState; readonly ledger: EndedLedger }
  | { readonly type: 'recovered'; readonly repairMs: number };

/** What has been reported for one gate's target, so that nothing is reported twice. */
export interface Told {
  readonly status?: TargetStatus;
  /** The last hold's reason, and the plan that it held. */
  readonly hold?: string;
  readonly missingSince?: number;
}

export function forceNews({ before, state: known }: Step, now: number): News[] {
  const ledger = known && ledgerOf(known.phase);
  if (known === undefined || ledger === undefined) return [];
  const { phase } = known;
  const news: News[] = [];
  if (before?.phase.name === 'sending' && before.phase.ledger.token === ledger.token)
    news.push({
      type: 'forced',
      known,
      ledger,
      demands: before.phase.demands,
      reactionMs: now - (before.dueSince ?? ledger.at),
    });
  // An outcome that another replica reached comes already recorded.
  if (phase.name === 'recording' && phase.ledger.end !== (before && ledgerOf(before.phase)?.end))
    news.push({ type: 'ended', known, ledger: phase.ledger });
  return news;
}

export function claimNews(
  old: Told | undefined,
  status: TargetStatus,
  known: TargetState,
  claim: Claim,
  { update, decision }: Pick<Step, 'update' | 'decision'>,
  now: number,
): { readonly told: Told; readonly news: News[] } {
  const isSatisfied = status.state === 'satisfied';
  const hold = isBlocked(known, claim, status, decision)
    ? `${status.reason} ${status.planId ?? ''}`
    : undefined;
  const warmingUp = isWarmUp(status.reason);
  const seenAt = (update?.type === 'report' ? update.triggeredAt : undefined) ?? now;
  const told = {
    status: warmingUp ? old?.status : status,
    hold: hold ?? (isSatisfied || isInFlight(known.phase) ? undefined : old?.hold),
    missingSince: isSatisfied
      ? undefined
      : (old?.missingSince ?? (status.missing.length > 0 ? seenAt : undefined)),
  };

  const news: News[] = [];
  if (!warmingUp && (old?.status === undefined || signatureOf(old.status) !== signatureOf(status))) {
    const isNewHold = hold !== undefined && old?.hold !== hold;
    news.push({ type: 'status', gate: claim.gate.name, status, known, isNewHold });
  }
  if (isSatisfied && old?.missingSince !== undefined)
    news.push({ type: 'recovered', repairMs: seenAt - old.missingSince });
  return { told, news };
}

function isBlocked(
  known: TargetState,
  claim: Claim,
  { reason }: TargetStatus,
  decision: Decision | undefined,
): boolean {
  if (!isUnsatisfied(claim) || reason === 'Forcing') return false;
  return gateHold(known, claim) !== undefined || decision?.action === 'hold' || reason === 'Throttled';
}

function signatureOf({
  state,
  reason,
  message,
  missing,
  planId,
  approval,
  allowanceError,
  waveError,
}: TargetStatus): string {
  // While a force runs, its objects come back one by one, and that is no news.
  return [
    state,
    reason,
    message,
    approval,
    allowanceError,
    waveError,
    ...(reason === 'Forcing' ? [] : [planId, ...missing.map(refId)]),
  ].join('\n');
}
