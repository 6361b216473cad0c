import { expect } from '@jest/globals';
import { StatusStore } from '../../../../src/report/store.js';
import { formatLedger, LEDGER_ANNOTATION } from '../../../../src/domain/force/ledger.js';
import { HELM_RELEASE } from '../../../../src/domain/refs.js';
import { confirm } from '../../../../src/domain/force/confirm.js';
import { haltMarkPatch } from '../../../../src/domain/force/halt-mark.js';
import { isInFlight, ledgerOf } from '../../../../src/domain/force/phase.js';
import { Rollouts } from '../../../../src/domain/force/rollouts.js';
import { step } from '../../../../src/domain/force/step.js';
import { confirmWithdrawal } from '../../../../src/domain/force/withdraw.js';
import { helmRelease } from '../../../../src/targets/helm-release.js';
import type { Json } from '../../../support/api.js';
import { release } from '../../releases.js';

export const MINUTE = 60_000;
export const POLICY = { burst: 3, minIntervalMs: 5 * MINUTE, maxIntervalMs: 60 * MINUTE, observe: false };
export const REF = { ...HELM_RELEASE, namespace: 'apps', name: 'web' };
export const [A, B] = ['a', 'b'].map((name) => ({ name, mode: 'Force' }));

export const OBSERVER = { name: 'b', mode: 'Observe' };

export const SATISFIED = { state: 'satisfied', unserved: [] };
export const WAITING = {
  state: 'waiting',
  reason: 'InputMissing',
  message: 'no input',
  missing: [],
  unserved: [],
};
export const UNKNOWN = { state: 'unknown', reason: 'ApiError', message: 'down' };
export const TRACING = { state: 'unknown', reason: 'Tracing', message: '' };
export const lacks = (names = 'x', fields = {}) => ({
  state: 'unsatisfied',
  missing: [...names].map((name) => ({ apiGroup: '', kind: 'ConfigMap', name })),
  unserved: [],
  inputs: ['input'],
  ...fields,
});

export const TRACED = { ...A, traces: true };
export const input = (name: string, version = '1') => ({
  apiGroup: '',
  kind: 'ConfigMap',
  namespace: 'shared',
  name,
  version,
});

/** A traced verdict: the ConfigMap `x` is stale, as the ConfigMap `input` has changed. */
export function stale(fields: Json = {}, version = '1') {
  const plan = {
    id: `plan-${version}`,
    causes: [{ ...input('input', version), change: 'changed' }],
    lookups: [input('input', version), input('other')],
    changes: [{ ...lacks().missing[0], action: 'Change', fields: [] }],
    sideEffects: [],
    restarts: [],
    hooks: [],
    notes: [],
    holds: [],
    dryRun: 'passed',
    leftover: false,
    failedRelease: false,
    ...fields,
  };
  return lacks('x', { plan, hold: plan.holds[0], inputs: [version] });
}

/** One target's state machine, stepped by hand. */
export class Machine {
  now = Date.parse('2026-01-01T00:00:00Z');
  target = release();
  gate: Json = A;
  last: Json = {};
  workloads?: Json;
  readonly news: Json[] = [];
  readonly store = new StatusStore();
  private verdicts = new Map();

  readonly fleet;

  constructor(
    policy = POLICY,
    rollouts = new Rollouts(() => true),
    readonly ref = REF,
  ) {
    this.fleet = { policy, rollouts };
    for (const { name } of [A, B]) this.store.putGate(name, 'Force', undefined);
  }

  feed(update?: Json, slotFree = true) {
    this.last = step(this.fleet, this.last.state, update, this.now, slotFree);
    this.fleet.rollouts.take(this.last);
    this.news.push(...this.store.take(this.last, this.now));
    return this;
  }

  report(verdict: Json, gate = this.gate) {
    this.verdicts.set(gate, verdict);
    return this.feed({
      type: 'report',
      ref: this.ref,
      protocol: helmRelease,
      gate,
      verdict,
      target: this.live().target,
      workloads: this.workloads,
    });
  }

  change({ annotations, metadata, status }: Json) {
    const old = this.target;
    this.target = {
      ...old,
      metadata: {
        ...old.metadata,
        ...metadata,
        annotations: Object.fromEntries(
          Object.entries({ ...old.metadata.annotations, ...annotations }).filter(
            ([, value]) => value !== null,
          ),
        ),
      },
      status: { ...old.status, ...status },
    };
    for (const [gate, verdict] of this.verdicts) this.report(verdict, gate);
    return this;
  }

  pass(ms: number) {
    this.now += ms;
    return this.feed();
  }

  live() {
    const verdicts = [...this.verdicts].map(([gate, verdict]) => ({ gate, verdict }));
    return { target: { state: 'present', object: this.target }, verdicts };
  }

  confirm(live: Json = {}): Json {
    return confirm(this.last.state, { ...this.live(), ...live }, `token-${this.now++}`, this.fleet, this.now);
  }

  force() {
    expect(this.last.next.job).toBe('force');
    const { patch, flight } = this.confirm();
    return this.feed({ type: 'sending', flight }).feed({ type: 'sent' }).change(patch);
  }

  withdraw() {
    expect(this.last.next.job).toBe('withdraw');
    const { patch, ledger } = confirmWithdrawal(this.last.state, this.live(), this.fleet, this.now);
    return this.feed({ type: 'withdrawn', ledger }).change(patch).finishJobs();
  }

  /** Flux ends the force, and the jobs that follow run. */
  end(how: 'upgrade' | 'fail' | 'swallow') {
    const { failures = 0, history } = this.target.status;
    const effects = {
      upgrade: { history: [{ version: history[0].version + 1, chartName: history[0].chartName }] },
      fail: { failures: failures + 1 },
      swallow: {},
    };
    return this.change({
      status: { lastHandledReconcileAt: this.ledger.token, ...effects[how] },
    }).finishJobs();
  }

  finishJobs() {
    if (isInFlight(this.last.state.phase)) this.pass(1000);
    if (this.last.next.job === 'judge') this.feed({ type: 'judged', live: this.live() });
    if (this.last.next.job === 'halt')
      return this.change(haltMarkPatch(this.last.state, this.fleet.rollouts));
    if (this.last.next.job !== 'record') return this;
    return this.feed({ type: 'recorded' }).change({
      annotations: { [LEDGER_ANNOTATION]: formatLedger(this.ledger) },
    });
  }

  repair() {
    return this.force().report(SATISFIED).end('upgrade');
  }

  restart() {
    this.last = {};
    return this.change({});
  }

  get ledger() {
    return ledgerOf(this.last.state.phase);
  }

  get status() {
    return this.store.gate('a').targets[0];
  }

  get reason() {
    return this.last.decision?.reason ?? this.last.decision?.action;
  }

  /** Whole minutes until the decision changes by itself. */
  get wait() {
    return Math.round((this.last.decision.until - this.now) / MINUTE);
  }
}
