import { merge, NEVER, tap, type Observable } from 'rxjs';
import { StatusStore } from '../report/store.js';
import { lookupsOf } from '../domain/trace/finding.js';
import type { GateStatus, PauseReport, Status } from '../report/model.js';
import { pauseReportOf } from '../report/pauses.js';
import { logBug } from '../telemetry/log.js';
import type { WatchState } from '../telemetry/metrics.js';
import { ALL_CLUSTER_GATES } from './engine/catalog.js';
import { createEngine, type EngineOptions } from './engine/engine.js';
import { Freeze } from './engine/freeze.js';
import { ApiChanges } from './reads/api-changes.js';
import type { RecordedTracing } from './records/recorded-tracing.js';
import { GateStatusWriter } from './reporting/gate-status-writer.js';
import { Reporter, type ReporterOptions } from './reporting/reporter.js';
import { withoutSecretNames } from './reads/watch-log.js';

export interface ControllerOptions
  extends
    Omit<
      EngineOptions,
      'apiChanges' | 'observer' | 'freeze' | 'onWatchRestart' | 'onBug' | 'wake$' | 'planned$' | 'renewPlan'
    >,
    Omit<ReporterOptions, 'policy'> {
  readonly tracing: RecordedTracing | undefined;
}

export interface Controller {
  /** It runs for as long as this is subscribed to. */
  readonly running$: Observable<unknown>;
  isWarm(): boolean;
  gates(): GateStatus[];
  pauses(): PauseReport[];
  /** Adds the lookups and the history of a traced release. */
  withDetails(status: Status): Status;
  watchStates(): WatchState[];
}

/** What the leader runs: the engine, and all that reports on it. */
export function createController(options: ControllerOptions): Controller {
  const { cluster, catalog, tracing, log, metrics, isLeading } = options;
  const store = new StatusStore();
  const statusWriter = new GateStatusWriter(cluster, catalog, store, log, (gate) =>
    tracing?.recorder.unrecorded(gate),
  );
  const touchGate = (gate: string): void => statusWriter.touch(gate);
  const reporter = new Reporter(options, store, touchGate, () => tracing?.recorder.paused(store));
  const onBug = (error: unknown): void => logBug(log, error);
  const engine = createEngine({
    ...options,
    apiChanges: tracing?.apiChanges ?? new ApiChanges(cluster.api, log, { aggregated: false }),
    log: tracing ? withoutSecretNames(log) : log,
    observer: reporter,
    freeze: new Freeze(cluster.namespace, (message) => log('warn', message, { reason: 'Forbidden' })),
    onBug,
    wake$: tracing?.published$ ?? NEVER,
    planned$: tracing?.planned$ ?? NEVER,
    renewPlan: async (ref) => tracing?.worker.renew(ref),
    onWatchRestart: (reason) => metrics.watchRestarted(reason),
  });

  // A gate that is invalid, or whose targets cannot be listed, may still want its releases. So may one that cannot be read.
  const isUnwanted = (gate: string): boolean =>
    engine.isWarm() && [gate, ALL_CLUSTER_GATES].every((name) => store.gate(name)?.problem === undefined);

  return {
    running$: merge(
      tracing?.recorder.run({
        ...tracing,
        tickMs: options.tickMs,
        isLeading,
        isUnwanted,
        touchGate,
      }) ?? NEVER,
      statusWriter.run((gate) => isLeading() && engine.isEvaluated(gate)),
      engine.steps$.pipe(
        tap((step) => {
          try {
            reporter.stepped(step, Date.now());
            tracing?.recorder.stepped(step, store);
          } catch (error) {
            onBug(error);
          }
        }),
      ),
    ),
    isWarm: () =>
      engine.isWarm() &&
      store
        .gates()
        .every(({ problem, targets }) =>
          [problem, ...targets.filter(({ cluster }) => cluster === undefined)].every(
            (cause) => cause?.reason !== 'Syncing',
          ),
        ),
    gates: () => store.gates(),
    pauses: () => store.pauses.map(pauseReportOf),
    withDetails: (status) => {
      const finding = tracing?.worker.latest(status);
      const lookups = finding && lookupsOf(finding).map((lookup) => ({ ...lookup, count: lookup.found }));
      return { ...status, lookups, ...tracing?.recorder.historyOf(status) };
    },
    watchStates: () => engine.watchStates(),
  };
}
