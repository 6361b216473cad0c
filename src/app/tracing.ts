import {
  defer,
  ignoreElements,
  merge,
  mergeMap,
  NEVER,
  partition,
  retry,
  Subject,
  switchMap,
  takeUntil,
  type Observable,
} from 'rxjs';
import { describeRef, type Ref } from '../domain/refs.js';
import { LIMITS } from '../domain/trace/limits.js';
import type { TraceCheck } from '../gates/cluster-gate/compile.js';
import { checkFinding } from '../gates/cluster-gate/trace-check.js';
import { logBug, type Log } from '../telemetry/log.js';
import { Caches } from '../tracer/caches.js';
import type { FoundFlux } from '../tracer/load/find-flux.js';
import type { Observer } from '../tracer/ports.js';
import type { Tracer } from '../tracer/request.js';
import type { QueueObserver } from '../tracer/worker/scheduler.js';
import { Worker, type WorkerOptions } from '../tracer/worker/worker.js';
import { removeAbandonedWorkspaces } from '../tracer/workspace.js';
import type { Arguments } from '../cli/arguments.js';
import { FLAGS } from '../cli/flags.js';
import type { Cluster, Environment } from './cluster.js';
import { containerResources, tracesAtOnce } from './concurrency.js';
import { ApiChanges } from './reads/api-changes.js';
import type { Remote } from './reads/remote-clusters.js';
import { tracePorts } from './trace-ports.js';
import { VERSION } from './version.js';

export interface Tracing {
  readonly check: TraceCheck;
  /** Releases that have a new plan. */
  readonly planned$: Observable<Ref>;
  /** Releases that have any other new finding. The served APIs are followed while this is subscribed to. */
  readonly published$: Observable<Ref>;
  /** Set if helm-controller was not found, or is newer than we know. */
  readonly fluxWarning: () => string | undefined;
  readonly apiChanges: ApiChanges;
  readonly worker: Pick<Worker, 'latest' | 'memoryOf' | 'forget' | 'renew' | 'catchUp' | 'stop'>;
}

/** Joins the gates to the tracer. Nothing happens until a gate asks for a release. */
export async function createTracing(
  cluster: Cluster,
  args: Arguments,
  env: Environment,
  log: Log,
  observer: Observer & QueueObserver = {},
  recall?: WorkerOptions['recall'],
): Promise<Tracing> {
  await removeAbandonedWorkspaces();
  const published$ = new Subject<Ref>();
  let fluxWarning: string | undefined;
  const tracer = tracerOf(cluster, args, env, ({ warning }) => {
    if (warning !== undefined && warning !== fluxWarning) log('warn', warning);
    fluxWarning = warning;
  });
  const worker = new Worker({
    ...tracer,
    concurrency: args.get(FLAGS.traces) ?? tracesAtOnce(containerResources()),
    identity: [VERSION, args.get(FLAGS.defaultServiceAccount)].join(' ').trim(),
    recall,
    observerOf: (target) => logging(observer, target, log),
    queueObserver: observer,
    published: (target) => published$.next(target),
  });
  const apiChanges = new ApiChanges(cluster.api, log, { aggregated: true });
  const followApis = (remote?: Remote): Observable<never> =>
    apiChanges.of(remote).pipe(
      switchMap(() => defer(() => worker.recheckApis(remote?.names)).pipe(retry({ delay: 5000 }))),
      takeUntil(remote?.closed$ ?? NEVER),
      ignoreElements(),
    );
  const apis$ = merge(
    // After a restart, no release may need a trace for a long time.
    defer(() => tracer.caches.flux(tracer.ports, tracer)).pipe(retry({ delay: 5000 }), ignoreElements()),
    followApis(),
    cluster.remotes?.opened$.pipe(mergeMap((remote) => followApis(remote))) ?? NEVER,
  );
  const [planned$, others$] = partition(
    published$,
    (target) => worker.latest(target)?.conclusion.state === 'stale',
  );
  return {
    check: (target, policy, reader) => checkFinding(worker, target, policy, reader),
    planned$,
    published$: merge(others$, apis$),
    fluxWarning: () => fluxWarning,
    apiChanges,
    worker,
  };
}

function logging(observer: Observer, ref: Ref, log: Log): Observer {
  const target = describeRef(ref);
  return {
    step: (description) => log('debug', description, { target }),
    rendered: (result) => {
      observer.rendered?.(result);
      log('debug', 'rendered', { target, result });
    },
    traced: (seconds, state) => {
      observer.traced?.(seconds, state);
      log('debug', 'traced', { target, state, seconds: Number(seconds.toFixed(3)) });
    },
    crashed: (error) => logBug(log, error),
  };
}

export function tracerOf(
  cluster: Cluster,
  { get }: Arguments,
  env: Environment,
  onFlux: (found: FoundFlux) => void,
): Tracer & { readonly caches: Caches } {
  return {
    ports: tracePorts(cluster),
    caches: new Caches(onFlux),
    limits: { ...LIMITS, renderSeconds: get(FLAGS.renderTimeout) / 1000 },
    inCluster: Boolean(env.KUBERNETES_SERVICE_HOST),
    defaultServiceAccount: get(FLAGS.defaultServiceAccount),
    fluxServiceAccount: get(FLAGS.fluxServiceAccount),
  };
}

/** A trace has Helm values on disk, so an interrupted command cleans up before it dies of the signal. */
export function beforeInterrupt(cleanUp: () => Promise<unknown>): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.once(signal, () => {
      const die = (): boolean => process.kill(process.pid, signal);
      cleanUp().then(die, die);
    });
  }
}
