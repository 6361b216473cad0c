import type { Pause } from '../domain/force/pause.js';
import type { Step } from '../domain/force/step.js';
import type { Cause } from '../domain/reasons.js';
import { refId, type Ref } from '../domain/refs.js';
import type { Mode } from '../domain/verdicts.js';
import { describeClaim } from './describe.js';
import { claimNews, forceNews, type News, type Told } from './news.js';
import type { GateStatus, Status } from './model.js';
import { pausing } from './pauses.js';

interface Row {
  readonly status: Status;
  readonly told: Told;
}

interface GateRows {
  readonly mode: Mode;
  readonly problem?: Cause;
  readonly rows: Map<string, Row>;
}

/** The current status of every gate and target: what metrics, the page, `check` and ClusterGate status show. */
export class StatusStore {
  readonly #gates = new Map<string, GateRows>();
  /** By target, the last mismatch that was reported. Several gates may find the same one. */
  readonly #mismatches = new Map<string, string>();
  #withPauses = pausing([]);
  pauses: readonly Pause[] = [];

  putPauses(pauses: readonly Pause[]): void {
    this.pauses = pauses;
    this.#withPauses = pausing(pauses);
  }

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
        targets: [...entry.rows.values()].map(({ status }) => this.#withPauses(status)),
      }
    );
  }

  status(gate: string, target: Ref): Status | undefined {
    const row = this.#gates.get(gate)?.rows.get(refId(target));
    return row && this.#withPauses(row.status);
  }

  gateNames(): string[] {
    return [...this.#gates.keys()].sort();
  }

  gates(): GateStatus[] {
    return this.gateNames().flatMap((name) => this.gate(name) ?? []);
  }

  take(step: Step, now: number): News[] {
    const { update, state, deferrals } = step;
    if (update?.type === 'report' && update.verdict === undefined)
      this.#gates.get(update.gate.name)?.rows.delete(refId(update.ref));
    if (state === undefined) {
      if (step.before) this.#mismatches.delete(refId(step.before.ref));
      return [];
    }
    const id = refId(state.ref);
    const ofClaims = state.claims.flatMap((claim): News[] => {
      const { rows, mode } = this.#gates.get(claim.gate.name) ?? {};
      if (rows === undefined) return [];
      const decision = deferrals?.get(claim.gate.name) ?? step.decision;
      const found = describeClaim(state, claim, decision);
      // A controller with --observe acts on no approval.
      const status =
        mode === 'Observe' && found.approve ? { ...found, approve: undefined, command: undefined } : found;
      const { told, news } = claimNews(rows.get(id)?.told, status, state, update, now);
      rows.set(id, { status, told });
      return this.#isNewMismatch(id, status) ? [...news, { type: 'mismatch', status, known: state }] : news;
    });
    return [...forceNews(step, now), ...ofClaims];
  }

  #isNewMismatch(id: string, { mismatch }: Status): boolean {
    const key = mismatch && `${mismatch.revision} ${mismatch.planId}`;
    if (key === undefined || key === this.#mismatches.get(id)) return false;
    this.#mismatches.set(id, key);
    return true;
  }
}
