import { Subject, type Observable } from 'rxjs';
import type { Ref } from '../domain/refs.js';
import type { TraceCheck } from '../gates/cluster-gate/compile.js';
import { checkFinding } from '../gates/cluster-gate/trace-check.js';
import { Caches } from '../tracer/caches.js';
import type { PassOptions } from '../tracer/pass.js';
import type { Observer, Ports } from '../tracer/ports.js';
import { Worker } from '../tracer/worker.js';
import { removeAbandonedWorkspaces } from '../tracer/workspace.js';
import type { Arguments } from './cli/arguments.js';
import type { Cluster, Environment } from './cluster.js';
import { FLAGS } from './cli/flags.js';
import { LiveReads } from './reads/live-reader.js';

export interface Tracing {
  readonly check: TraceCheck;
  /** Releases that have a new finding. */
  readonly published$: Observable<Ref>;
  readonly worker: Pick<Worker, 'forget' | 'catchUp' | 'stop'>;
}

/** Joins the gates to the tracer. Nothing happens until a gate asks for a release. */
export async function createTracing(
  cluster: Cluster,
  args: Arguments,
  env: Environment,
  observer: Observer,
): Promise<Tracing> {
  await removeAbandonedWorkspaces();
  const published$ = new Subject<Ref>();
  const worker = new Worker(passOptionsOf(cluster, args, env, observer), (target) => published$.next(target));
  return {
    check: (target, allow, reader) => checkFinding(worker, target, allow, reader),
    published$,
    worker,
  };
}

export function passOptionsOf(
  cluster: Cluster,
  { get }: Arguments,
  env: Environment,
  observer: Observer,
): Omit<PassOptions, 'signal'> {
  return {
    ports: tracePorts(cluster),
    observer,
    caches: new Caches(),
    inCluster: Boolean(env.KUBERNETES_SERVICE_HOST),
    defaultServiceAccount: get(FLAGS.defaultServiceAccount),
  };
}

export function tracePorts(cluster: Cluster): Ports {
  return {
    get: (path, headers, signal) => cluster.api.request({ method: 'GET', path, headers, signal }),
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
