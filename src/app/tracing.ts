import { defer, ignoreElements, merge, retry, Subject, switchMap, type Observable } from 'rxjs';
import { describeRef, type Ref } from '../domain/refs.js';
import type { TraceCheck } from '../gates/cluster-gate/compile.js';
import { checkFinding } from '../gates/cluster-gate/trace-check.js';
import { logBug, type Log } from '../telemetry/log.js';
import { Caches } from '../tracer/caches.js';
import type { PassOptions } from '../tracer/pass.js';
import { FIELD_MANAGER, type Observer, type Ports } from '../tracer/ports.js';
import type { QueueObserver } from '../tracer/queue.js';
import { Worker } from '../tracer/worker.js';
import { removeAbandonedWorkspaces } from '../tracer/workspace.js';
import type { Arguments } from './cli/arguments.js';
import { FLAGS } from './cli/flags.js';
import type { Cluster, Environment } from './cluster.js';
import { containerResources, passesAtOnce } from './concurrency.js';
import { apiChanges } from './reads/api-changes.js';
import { LiveReads } from './reads/live-reader.js';

export interface Tracing {
  readonly check: TraceCheck;
  /** Releases that have a new finding. The served APIs are followed while this is subscribed to. */
  readonly published$: Observable<Ref>;
  readonly worker: Pick<Worker, 'forget' | 'renew' | 'catchUp' | 'stop'>;
}

/** Joins the gates to the tracer. Nothing happens until a gate asks for a release. */
export async function createTracing(
  cluster: Cluster,
  args: Arguments,
  env: Environment,
  log: Log,
  observer: Observer & QueueObserver = {},
): Promise<Tracing> {
  await removeAbandonedWorkspaces();
  const published$ = new Subject<Ref>();
  const worker = new Worker({
    ...passOptionsOf(cluster, args, env),
    concurrency: args.get(FLAGS.traces) ?? passesAtOnce(containerResources()),
    observerOf: (target) => logging(observer, target, log),
    queueObserver: observer,
    published: (target) => published$.next(target),
  });
  const apis$ = apiChanges(cluster.api, log).pipe(
    switchMap(() => defer(() => worker.recheckApis()).pipe(retry({ delay: 5000 }))),
    ignoreElements(),
  );
  return {
    check: (target, policy, reader) => checkFinding(worker, target, policy, reader),
    published$: merge(published$, apis$),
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

export function passOptionsOf(
  cluster: Cluster,
  { get }: Arguments,
  env: Environment,
): Omit<PassOptions, 'signal' | 'observer'> {
  return {
    ports: tracePorts(cluster),
    caches: new Caches(),
    inCluster: Boolean(env.KUBERNETES_SERVICE_HOST),
    defaultServiceAccount: get(FLAGS.defaultServiceAccount),
    fluxServiceAccount: get(FLAGS.fluxServiceAccount),
  };
}

export function tracePorts(cluster: Cluster): Ports {
  const { api } = cluster;
  return {
    get: (path, headers, signal) => api.request({ method: 'GET', path, headers, signal }),
    dryRunApply: (path, body, headers, signal) =>
      api.request({
        method: 'PATCH',
        path: `${path}?dryRun=All&fieldManager=${FIELD_MANAGER}&force=true&fieldValidation=Strict`,
        headers: { ...headers, 'content-type': 'application/apply-patch+yaml' },
        body,
        signal,
      }),
    read: (view) => new LiveReads(cluster).evaluate(view),
  };
}

/** A pass has Helm values on disk, so an interrupted command cleans up before it dies of the signal. */
export function beforeInterrupt(cleanUp: () => Promise<unknown>): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.once(signal, () => {
      const die = (): boolean => process.kill(process.pid, signal);
      cleanUp().then(die, die);
    });
  }
}
