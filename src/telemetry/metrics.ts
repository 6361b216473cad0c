import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { News } from '../report/news.js';
import type { Job } from '../domain/force/state.js';
import { groupBy } from '../domain/group-by.js';
import { isRemoteFault, isWarmUp, rowFor, STANDINGS } from '../domain/reasons.js';
import { OUTCOMES } from '../domain/status/status.js';
import type { GateStatus, PauseReport } from '../report/model.js';
import { URGENCIES, type Urgency } from '../domain/trace/finding.js';
import { STATES, type State } from '../domain/verdicts.js';
import { pausesIn } from '../report/pauses.js';
import { isInSync, isStale } from '../report/standing.js';

export const WATCH_STATES = ['syncing', 'synced', 'unserved', 'failed'] as const;
export const RESTART_REASONS = ['Closed', 'Expired', 'Forbidden', 'ApiError'] as const;
const RENDER_RESULTS = ['succeeded', 'failed'] as const;
export type WatchState = (typeof WATCH_STATES)[number];
export type RestartReason = (typeof RESTART_REASONS)[number];

/** The most series with a label for each target of a gate, or for each pause. */
const MAX_SERIES = 100;

export interface Readings {
  readonly leading: boolean;
  readonly gates: readonly GateStatus[];
  readonly watches: readonly WatchState[];
}

/** The series of docs/metrics.md. Gauges are set from the status store at each scrape, so none outlives its gate. */
export class Metrics {
  readonly registry = new Registry();

  readonly #missing = this.#gauge(
    'missing_objects',
    'Missing or stale objects of a target that is not in sync, with the reason.',
    ['gate', 'namespace', 'name', 'reason'],
  );
  readonly #unsatisfied = this.#gauge('unsatisfied_targets', 'Stale or held targets of a gate, by reason.', [
    'gate',
    'reason',
  ]);
  readonly #standings = this.#gauge('targets_by_standing', 'Targets of a gate, by state.', [
    'gate',
    'standing',
  ]);
  readonly #holds = this.#gauge('held_targets', 'Targets whose plan has a hold, once for each code.', [
    'gate',
    'code',
  ]);
  readonly #failing = this.#gauge(
    'left_failing',
    '1 for a target whose last force failed, and which has not recovered since.',
    ['gate', 'namespace', 'name'],
  );
  readonly #problems = this.#gauge(
    'gate_problems',
    '1 for a gate that is invalid or cannot list its targets.',
    ['gate', 'reason'],
  );
  readonly #remotes = this.#gauge(
    'spoke_unknown_targets',
    'Targets that are unknown because their remote cluster cannot be read.',
    ['spoke', 'reason'],
  );
  readonly #paused = this.#gauge('paused_targets', 'Targets that a pause applies to, stale or not.', [
    'object',
    'end',
  ]);
  readonly #watches = this.#gauge('watches', 'Watches, by state.', ['state']);
  readonly #leader = this.#gauge('leader', '1 on the replica that evaluates and forces.', []);
  readonly #forces = this.#counter('forces_total', 'Forces sent, under each gate that asked.', ['gate']);
  readonly #outcomes = this.#counter('force_outcomes_total', 'Forces that have ended, by outcome.', [
    'gate',
    'outcome',
  ]);
  readonly #mismatches = this.#counter(
    'plan_mismatches_total',
    'Traced forces whose upgrade differed from the plan.',
    ['gate'],
  );
  readonly #errors = this.#counter(
    'force_errors_total',
    'Attempts that failed at a live read or a patch, and will be retried.',
    ['step'],
  );
  readonly #evaluations = this.#counter('evaluations_total', 'Evaluations of a target, by verdict.', [
    'result',
  ]);
  readonly #restarts = this.#counter('watch_restarts_total', 'Watches that ended or failed to start.', [
    'reason',
  ]);
  readonly #reaction = this.#histogram(
    'reaction_seconds',
    'From the trigger that made a force due to its patch.',
    [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10, 60],
  );
  readonly #repair = this.#histogram(
    'repair_seconds',
    'From an object going missing or stale to the target being in sync.',
    [0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600],
  );
  readonly #renders = this.#counter('renders_total', "Runs of helm on a traced release's chart, by result.", [
    'result',
  ]);
  readonly #traces = this.#histogram(
    'trace_seconds',
    'How long the trace of one release took.',
    [0.25, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120],
  );
  readonly #queued = this.#gauge('trace_queue_depth', 'Traces that wait for their turn.', ['urgency']);
  readonly #waits = this.#histogram(
    'trace_wait_seconds',
    'How long a trace waited for its turn.',
    [0.01, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120, 600],
    ['urgency'],
  );
  readonly #gates = new Set<string>();

  constructor(version: string) {
    // The default of 10 ms would wake an idle process a hundred times a second.
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    this.#gauge('build_info', 'Always 1.', ['version']).set({ version }, 1);
    for (const result of STATES) this.#evaluations.inc({ result }, 0);
    for (const step of ['force', 'withdraw', 'record', 'approval', 'halt']) this.#errors.inc({ step }, 0);
    for (const result of RENDER_RESULTS) this.#renders.inc({ result }, 0);
    for (const urgency of URGENCIES) this.queued(urgency, 0);
    for (const reason of RESTART_REASONS) this.#restarts.inc({ reason }, 0);
  }

  addGate(gate: string): void {
    this.#gates.add(gate);
    this.#forces.inc({ gate }, 0);
    this.#mismatches.inc({ gate }, 0);
    for (const outcome of OUTCOMES) this.#outcomes.inc({ gate, outcome }, 0);
  }

  dropGate(gate: string): void {
    this.#gates.delete(gate);
    this.#forces.remove({ gate });
    this.#mismatches.remove({ gate });
    for (const outcome of OUTCOMES) this.#outcomes.remove({ gate, outcome });
  }

  evaluated(result: State): void {
    this.#evaluations.inc({ result });
  }

  jobFailed(step: Job): void {
    this.#errors.inc({ step });
  }

  watchRestarted(reason: RestartReason): void {
    this.#restarts.inc({ reason });
  }

  rendered(result: (typeof RENDER_RESULTS)[number]): void {
    this.#renders.inc({ result });
  }

  queued(urgency: Urgency, depth: number): void {
    this.#queued.set({ urgency }, depth);
  }

  waited(urgency: Urgency, seconds: number): void {
    this.#waits.observe({ urgency }, seconds);
  }

  traced(seconds: number): void {
    this.#traces.observe(seconds);
  }

  count(news: News): void {
    if (news.type === 'mismatch') this.#mismatches.inc({ gate: news.status.gate });
    if ('status' in news) return;
    if (news.type === 'recovered') {
      this.#repair.observe(Math.max(news.repairMs, 0) / 1000);
      return;
    }
    if (news.type === 'forced') this.#reaction.observe(Math.max(news.reactionMs, 0) / 1000);
    // The ledger may name gates that are gone, or never were.
    for (const gate of [...news.ledger.missing.keys()].filter((name) => this.#gates.has(name))) {
      if (news.type === 'forced') this.#forces.inc({ gate });
      else this.#outcomes.inc({ gate, outcome: news.ledger.end.outcome });
    }
  }

  render({ leading, gates, watches }: Readings): Promise<string> {
    this.#leader.set(leading ? 1 : 0);
    for (const state of WATCH_STATES)
      this.#watches.set({ state }, watches.filter((each) => each === state).length);
    const ofTargets = [
      this.#missing,
      this.#unsatisfied,
      this.#standings,
      this.#holds,
      this.#failing,
      this.#remotes,
    ];
    for (const gauge of [...ofTargets, this.#problems, this.#paused]) gauge.reset();
    for (const gate of gates) this.#countTargets(gate);
    // The cap keeps the pauses that raise an alert.
    const rank = ({ invalid, until }: PauseReport): number => (invalid ? 0 : until === undefined ? 1 : 2);
    for (const { on, until, invalid, targets } of pausesIn(gates)
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MAX_SERIES))
      this.#paused.set({ object: on, end: invalid ? 'invalid' : until ? 'set' : 'none' }, targets);
    return this.registry.metrics();
  }

  /** It groups and does not sort, since a scrape holds up every repair. */
  #countTargets({ name: gate, problem, targets }: GateStatus): void {
    if (problem && !isWarmUp(problem.reason)) this.#problems.set({ gate, reason: problem.reason }, 1);
    const byStanding = groupBy(targets, ({ standing }) => standing);
    for (const standing of STANDINGS)
      this.#standings.set({ gate, standing }, byStanding.get(standing)?.length ?? 0);
    const failing = byStanding.get('failed')?.filter(({ lastForce }) => lastForce?.leftFailing) ?? [];
    for (const { namespace = '', name } of failing.slice(0, MAX_SERIES))
      this.#failing.set({ gate, namespace, name }, 1);

    const troubled = targets.filter((each) => !isInSync(each));
    for (const [reason, { length }] of groupBy(troubled.filter(isStale), (each) => each.reason))
      this.#unsatisfied.set({ gate, reason }, length);
    for (const { holds, reason, cluster } of troubled) {
      for (const code of new Set(holds.map((hold) => hold.code))) this.#holds.inc({ gate, code });
      if (cluster !== undefined && isRemoteFault(reason)) this.#remotes.inc({ spoke: cluster, reason });
    }
    // The cap must never hide a target that lacks something behind those that raise no alert.
    const ranked = groupBy(troubled, ({ reason, missing }): number =>
      rowFor(reason).quiet ? 2 : missing.length > 0 ? 0 : 1,
    );
    const shown = [0, 1, 2].flatMap((rank) => ranked.get(rank)?.slice(0, MAX_SERIES) ?? []);
    for (const { namespace = '', name, reason, missing } of shown.slice(0, MAX_SERIES))
      this.#missing.set({ gate, namespace, name, reason }, missing.length);
  }

  #gauge<Label extends string>(name: string, help: string, labelNames: readonly Label[]): Gauge<Label> {
    return new Gauge({ name: `rendergate_${name}`, help, labelNames, registers: [this.registry] });
  }

  #counter<Label extends string>(name: string, help: string, labelNames: readonly Label[]): Counter<Label> {
    return new Counter({ name: `rendergate_${name}`, help, labelNames, registers: [this.registry] });
  }

  #histogram(name: string, help: string, buckets: number[], labelNames: readonly string[] = []): Histogram {
    return new Histogram({
      name: `rendergate_${name}`,
      help,
      buckets,
      labelNames,
      registers: [this.registry],
    });
  }
}
