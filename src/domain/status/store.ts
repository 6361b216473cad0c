import type { TargetState, Claim } from '../force/state.js';
import { describeClaim } from './describe.js';
import type { Ledger } from '../force/ledger.js';
import { isWarmUp, type Cause, type Reason } from '../reasons.js';
import { refId } from '../refs.js';
import type { GateStatus, TargetStatus } from './status.js';
import type { Step } from '../force/step.js';
import type { Mode } from '../verdicts.js';

/** What a step changed that people should hear of. */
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
      readonly reactionMs: number;
    }
  | {
      readonly type: 'ended';
      readonly known: TargetState;
      readonly ledger: Ledger;
      readonly end: NonNullable<Ledger['end']>;
    }
  | { readonly type: 'whole'; readonly repairMs: number };

interface Row {
  readonly status: TargetStatus;
  /** The last status that was news. */
  readonly told?: TargetStatus;
  readonly hold?: Reason;
  readonly missingSince?: number;
}

interface GateRows {
  readonly mode: Mode;
  readonly problem?: Cause;
  readonly rows: Map<string, Row>;
}

/** The current status of every gate and target: what metrics, the page, `check` and ClusterGate status show. */
export class StatusStore {
  readonly #gates = new Map<string, GateRows>();

  /** Returns whether the gate is new, or its problem has changed. */
  putGate(name: string, mode: Mode, problem: Cause | undefined): boolean {
    const old = this.#gates.get(name);
    this.#gates.set(name, { mode, problem, rows: old?.rows ?? new Map<string, Row>() });
    return old === undefined || old.problem?.message !== problem?.message;
  }

  dropGate(name: string): void {
    this.#gates.delete(name);
  }

  gate(name: string): GateStatus | undefined {
    const entry = this.#gates.get(name);
    return (
      entry && {
        name,
        mode: entry.mode,
        problem: entry.problem,
        targets: [...entry.rows.values()].map(({ status }) => status),
      }
    );
  }

  gates(): GateStatus[] {
    return [...this.#gates.keys()].sort().flatMap((name) => this.gate(name) ?? []);
  }

  take(step: Step, now: number): News[] {
    const { before, update, state } = step;
    if (update?.type === 'report' && update.verdict === undefined)
      this.#gates.get(update.gate.name)?.rows.delete(refId(update.ref));
    if (state === undefined) return [];
    return [
      ...forceNews(before, state, now),
      ...state.claims.flatMap((claim) => this.#put(state, claim, step, now)),
    ];
  }

  #put(known: TargetState, claim: Claim, { update, decision }: Step, now: number): News[] {
    const rows = this.#gates.get(claim.gate.name)?.rows;
    if (rows === undefined) return [];
    const id = refId(known.ref);
    const old = rows.get(id);
    const status = describeClaim(known, claim, decision);
    const { verdict, gate } = claim;
    const whole = verdict.state === 'satisfied';
    const held =
      verdict.state === 'unsatisfied' &&
      (verdict.hold !== undefined ||
        gate.mode === 'Observe' ||
        decision?.action === 'hold' ||
        status.reason === 'Throttled');
    const isNews = !isWarmUp(status.reason) && (old?.told === undefined || gist(old.told) !== gist(status));
    const seenAt = (update?.type === 'report' ? update.triggeredAt : undefined) ?? now;
    rows.set(id, {
      status,
      told: isWarmUp(status.reason) ? old?.told : status,
      hold: held ? status.reason : whole || known.flight ? undefined : old?.hold,
      missingSince: whole
        ? undefined
        : (old?.missingSince ?? (status.missing.length > 0 ? seenAt : undefined)),
    });

    const news: News[] = [];
    if (isNews)
      news.push({
        type: 'status',
        gate: gate.name,
        status,
        known,
        isNewHold: held && old?.hold !== status.reason,
      });
    if (whole && old?.missingSince !== undefined)
      news.push({ type: 'whole', repairMs: seenAt - old.missingSince });
    return news;
  }
}

function gist({ state, reason, message, missing }: TargetStatus): string {
  // While a force runs, its objects come back one by one, and that is no news.
  return [state, reason, message, ...(reason === 'Forcing' ? [] : missing.map(refId))].join('\n');
}

function forceNews(before: TargetState | undefined, known: TargetState, now: number): News[] {
  const { ledger } = known;
  if (ledger === undefined) return [];
  const news: News[] = [];
  if (before?.attempt?.ledger.token === ledger.token) {
    news.push({ type: 'forced', known, ledger, reactionMs: now - (before.dueSince ?? ledger.at) });
  }
  // An outcome that another replica reached comes already recorded.
  if (ledger.end && known.unrecorded && ledger.end !== before?.ledger?.end)
    news.push({ type: 'ended', known, ledger, end: ledger.end });
  return news;
}
