import { merge, NEVER, tap, type Observable } from 'rxjs';
import { StatusStore } from '../report/store.js';
import { lookupsOf } from '../domain/trace/finding.js';
import type { Status } from '../report/model.js';
import { logBug } from '../telemetry/log.js';
import type { WatchState } from '../telemetry/metrics.js';
import { ALL_CLUSTER_GATES } from './engine/catalog.js';
import { createEngine, type EngineOptions } from './engine/engine.js';
import { Freeze } from './engine/freeze.js';
import { ApiChanges } from './reads/api-changes.js';
import type { RecordedTracing } from './records/recorded-tracing.js';
import { Recorder } from './records/recorder.js';
import { gateStatusWriter } from './reporting/gate-status-writer.js';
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
  readonly store: StatusStore;
  /** Writes the records that are pending. */
  flush(): Promise<void>;
  /** Adds the lookups and the history of a traced release. */
  withDetails(status: Status): Status;
  watchStates(): WatchState[];
}

/** What the leader runs: the engine, and all that reports on it. */
export function createController(options: ControllerOptions): Controller {
  const { cluster, tracing, log, metrics, isLeading } = options;
  const store = new StatusStore();
  const gateWrites = gateStatusWriter(options, (name) => {
    const gate = isLeading() && engine.isEvaluated(name) ? store.gate(name) : undefined;
    return gate && { ...gate, unrecorded: recorder?.unrecorded(name) };
  });
  const touchGate = (gate: string): void => gateWrites.touch(gate);
  // A gate that is invalid, or whose targets cannot be listed, may still want its releases. So may one that cannot be read.
  const isUnwanted = (gate: string): boolean =>
    engine.isWarm() && [gate, ALL_CLUSTER_GATES].every((name) => store.gate(name)?.problem === undefined);
  const recorder = tracing && new Recorder({ ...options, ...tracing, store, isUnwanted, touchGate });
  const reporter = new Reporter(options, store, touchGate, () => recorder?.touchAll());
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

  return {
    store,
    running$: merge(
      recorder?.run() ?? NEVER,
      gateWrites.running$,
      engine.steps$.pipe(
        tap((step) => {
          try {
            reporter.stepped(step, Date.now());
            recorder?.stepped(step);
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
    flush: async () => recorder?.writes.flush(),
    withDetails: (status) => {
      const finding = tracing?.worker.latest(status);
      const lookups = finding && lookupsOf(finding).map((lookup) => ({ ...lookup, count: lookup.found }));
      return { ...status, lookups, ...recorder?.historyOf(status) };
    },
    watchStates: () => engine.watchStates(),
  };
}
