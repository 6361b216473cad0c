import { asyncScheduler, ignoreElements, interval, merge, mergeMap, share, tap, type Observable } from 'rxjs';
import { pipeline } from '../../../streams/pipeline.js';
import { TaskTree } from '../../../streams/task-tree.js';
import { refId, type Ref } from '../../domain/refs.js';
import type { Step } from '../../domain/force/step.js';
import type { Policy } from '../../domain/force/throttle.js';
import type { Log } from '../../telemetry/log.js';
import type { RestartReason, WatchState } from '../../telemetry/metrics.js';
import type { ApiChanges } from '../reads/api-changes.js';
import type { Catalog } from './catalog.js';
import type { Cluster } from '../cluster.js';
import type { OnBug } from './evaluate.js';
import { jobPorts } from './job-ports.js';
import type { Freeze } from './freeze.js';
import { currentPauses } from './pauses.js';
import { createSink } from './sink.js';
import { rootTask, targetKey, type GateObserver } from './tasks.js';
import { Watches } from '../reads/watches.js';

export interface EngineOptions {
  readonly cluster: Cluster;
  readonly apiChanges: ApiChanges;
  readonly catalog: Catalog;
  readonly freeze: Freeze;
  readonly policy: Policy;
  readonly slots: number;
  readonly tickMs: number;
  readonly debounceMs: number;
  /** Targets whose gates read something outside the cluster, which has changed. */
  readonly wake$: Observable<Ref>;
  /** Targets for which a trace has just made a plan. */
  readonly planned$: Observable<Ref>;
  readonly renewPlan: (ref: Ref) => Promise<void>;
  readonly observer: GateObserver;
  readonly isLeading: () => boolean;
  readonly onWatchRestart: (reason: RestartReason) => void;
  readonly onBug: OnBug;
  readonly log: Log;
}

export interface Engine {
  /** Subscribing starts the engine, and unsubscribing stops it. */
  readonly steps$: Observable<Step>;
  /** Whether every candidate of a gate has been evaluated by its current spec. */
  isEvaluated(gate: string): boolean;
  /** Whether the first evaluation of everything is over. */
  isWarm(): boolean;
  watchStates(): WatchState[];
}

/** Plugs the cluster, the gates and the force policy into the generic pipeline. */
export function createEngine(options: EngineOptions): Engine {
  const { cluster, apiChanges, catalog, freeze, policy, slots, debounceMs, observer, onBug, log } = options;
  const scheduler = asyncScheduler;
  const tick$ = interval(options.tickMs).pipe(share());
  const watches = new Watches({ cluster, tick$, apiChanges, onRestart: options.onWatchRestart, log });
  const context = { watches, catalog, freeze, observer, onBug };
  const tasks = new TaskTree(rootTask(context), (key, interests, keep) =>
    watches.shared.follow(key, interests, keep),
  );
  const ports = jobPorts(cluster, context, options);
  const isEvaluated = (): boolean => tasks.isEvaluated();
  const sink = createSink({ policy, slots, ports, isEvaluated, onBug, scheduler });
  const taskKeys = mergeMap(
    (ref: Ref) => sink.stateOf(refId(ref))?.claims.map(({ gate }) => targetKey(gate.name, ref)) ?? [],
  );

  const steps$ = pipeline({
    watches: watches.shared,
    tick$,
    wake$: merge(options.wake$.pipe(taskKeys), watches.secretBudget.room$),
    ready$: options.planned$.pipe(taskKeys),
    debounceMs,
    tasks,
    sink,
    onError: onBug,
    scheduler,
  }).pipe(share());
  const pauses$ = currentPauses({
    steps$,
    namespacesChanged$: watches.hubNamespacesChanged$,
    namespaces: () => watches.hubNamespaces(),
    controllerNamespace: cluster.namespace,
    scheduler,
  }).pipe(tap((pauses) => observer.paused(pauses)));

  return {
    steps$: merge(steps$, pauses$.pipe(ignoreElements())),
    isEvaluated: (gate) => tasks.get(gate) !== undefined && tasks.isEvaluated(gate),
    isWarm: () => tasks.isEvaluated() && watches.isWarm(),
    watchStates: () => watches.states(),
  };
}
