import type { EndedLedger, Ledger } from '../domain/force/ledger.js';
import { isInFlight, ledgerOf } from '../domain/force/phase.js';
import type { TargetState } from '../domain/force/state.js';
import type { Step } from '../domain/force/step.js';
import { isWarmUp, type Reason } from '../domain/reasons.js';
import { refId } from '../domain/refs.js';
import { describeClaim } from './describe.js';
import type { Status } from './model.js';
import { isHeld, isInSync } from './standing.js';

/** A change that is worth a log line, an Event or a count. A `hold` is a status that has newly stopped a force. */
export type News =
  | { readonly type: 'status' | 'hold' | 'mismatch'; readonly status: Status; readonly known: TargetState }
  | {
      readonly type: 'forced';
      readonly known: TargetState;
      readonly ledger: Ledger;
      /** The target as each gate that asked saw it just before. */
      readonly statuses: readonly Status[];
      readonly reactionMs: number;
    }
  | { readonly type: 'ended'; readonly known: TargetState; readonly ledger: EndedLedger }
  | { readonly type: 'recovered'; readonly repairMs: number };

/** What has been reported for one gate's target, so that nothing is reported twice. */
export interface Told {
  readonly status?: Status;
  /** The last hold's reason, and the plan that it held. */
  readonly hold?: string;
  readonly missingSince?: number;
}

/** Like a hold, these stop a force for long enough to be worth an Event. */
const STOPS: readonly Reason[] = ['Paused', 'Observing', 'Throttled'];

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
      statuses: before.phase.demands.map((demand) => describeClaim(before, demand)),
      reactionMs: now - (before.dueSince ?? ledger.at),
    });
  // An outcome that another replica reached comes already recorded.
  if (phase.name === 'recording' && phase.ledger.end !== (before && ledgerOf(before.phase)?.end))
    news.push({ type: 'ended', known, ledger: phase.ledger });
  return news;
}

export function claimNews(
  old: Told | undefined,
  status: Status,
  known: TargetState,
  update: Step['update'],
  now: number,
): { readonly told: Told; readonly news: News[] } {
  const isSatisfied = isInSync(status);
  const isStopped = isHeld(status) || STOPS.includes(status.reason);
  const hold = isStopped ? `${status.reason} ${status.planId ?? ''}` : undefined;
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
  if (!warmingUp && (old?.status === undefined || gistOf(old.status) !== gistOf(status))) {
    const isNewHold = hold !== undefined && old?.hold !== hold;
    news.push({ type: isNewHold ? 'hold' : 'status', status, known });
  }
  if (isSatisfied && old?.missingSince !== undefined)
    news.push({ type: 'recovered', repairMs: seenAt - old.missingSince });
  return { told, news };
}

function gistOf(status: Status): string {
  const { standing, reason, message, missing, planId, approval, allowanceError, waveError } = status;
  // While a force runs, its objects come back one by one, and that is no news.
  const plan = reason === 'Forcing' ? [] : [planId, ...missing.map(refId)];
  return [standing, reason, message, approval, allowanceError, waveError, ...plan].join('\n');
}
