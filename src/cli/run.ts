import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import type { Notice } from '../domain/status/notice.js';
import { UsageError } from '../domain/usage-error.js';
import { backupGate } from '../gates/cozystack/backup-gate.js';
import { readBackupSettings } from '../gates/cozystack/settings.js';
import { Election } from '../kube/election.js';
import { codeOf } from '../kube/errors.js';
import { createEvent } from '../kube/events.js';
import { notifyFlux } from '../kube/notifications.js';
import { Announcer } from '../telemetry/announcer.js';
import { createLog, logBug, type Log } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import { serve, type Address, type Routes } from '../telemetry/server.js';
import type { Arguments, Flag } from './arguments.js';
import { Catalog } from '../app/engine/catalog.js';
import { clusterOf, type Cluster, type Environment } from '../app/cluster.js';
import { createController } from '../app/controller.js';
import { FLAGS, policyOf, reachOf } from './flags.js';
import { EventSender } from '../app/reporting/event-sender.js';
import { canForce } from '../app/engine/protocols.js';
import { metricsRoutes, probeRoutes, type Replica } from '../app/reporting/routes.js';
import { VERSION } from '../app/version.js';

/** `rendergate run`. Resolves to the exit code: 0 once `stop` has ended it, and 1 if it lost the Lease. */
export async function run(args: Arguments, env: Environment, stop: AbortSignal): Promise<number> {
  const { get } = args;
  const policy = policyOf(args);
  const backup = readBackupSettings(env, get(FLAGS.cozystack));
  if (!backup && !get(FLAGS.gates))
    throw new UsageError('--gates=false leaves no gate to run; add --cozystack');
  const cluster = clusterOf(args, env);
  const log = createLog(get(FLAGS.logLevel), get(FLAGS.logEncoding));
  const metrics = new Metrics(VERSION);
  // Loaded only when asked for, so that a controller without it does not pay for it in memory.
  const tracing = get(FLAGS.trace)
    ? await (
        await import('../app/records/recorded-tracing.js')
      ).recordedTracing(cluster, args, env, log, metrics)
    : undefined;
  const catalog = new Catalog(
    backup ? [backupGate(backup)] : [],
    get(FLAGS.gates) ? get(FLAGS.selector) : undefined,
    { canForce, trace: tracing?.check, ...reachOf(args) },
  );
  const events = eventSenderOf(cluster, get(FLAGS.eventsAddress), log);
  const announcer = new Announcer(log, (notice) => events.post(notice));
  const replica: Replica = {};

  const listen = async (
    server: string,
    flag: Flag<Address | undefined>,
    routes: Routes,
  ): Promise<() => void> => {
    const wanted = get(flag);
    if (wanted === undefined) return () => undefined;
    const address = await serve(wanted, routes, (error) => logBug(log, error)).catch((error: unknown) => {
      throw new UsageError(
        `--${flag.name}: cannot listen on ${wanted.host ?? ''}:${wanted.port} (${codeOf(error) ?? 'failed'})`,
      );
    });
    return () => log('info', 'listening', { server, address });
  };
  // Nothing is logged until both have their address, so that a bad one gives just its one line.
  const announcements = [
    await listen(
      'metrics',
      FLAGS.metricsAddress,
      metricsRoutes(replica, metrics, policy.observe, get(FLAGS.publicPage)),
    ),
    await listen('probes', FLAGS.probesAddress, probeRoutes(replica)),
  ];
  log('info', 'starting', { version: VERSION, mode: policy.observe ? 'observe' : 'force' });
  for (const announce of announcements) announce();

  const election = get(FLAGS.leaderElect)
    ? electionOf(cluster, get(FLAGS.leaseName), replica, log)
    : undefined;
  await election?.acquire(stop);
  const stopped = (): boolean => stop.aborted;
  if (!stopped()) {
    if (election) log('info', 'leading');
    replica.controller = createController({
      cluster,
      catalog,
      policy,
      backup,
      tracing,
      log,
      metrics,
      announcer,
      slots: get(FLAGS.concurrency),
      tickMs: get(FLAGS.tick),
      debounceMs: get(FLAGS.debounce),
      isLeading: () => election?.isLeading() ?? true,
    });
    const running = replica.controller.running$.subscribe();
    await (election?.keepRenewing(stop) ?? once(stop, 'abort'));
    running.unsubscribe();
    await replica.controller.flush();
    await tracing?.worker.stop();
  }
  if (!stopped()) {
    log('error', 'lost the Lease; exiting');
    return 1;
  }
  log('info', 'stopping');
  await Promise.all([election?.release(), events.flush()]);
  return 0;
}

function eventSenderOf({ api }: Cluster, fluxAddress: URL | undefined, log: Log): EventSender {
  const receivers = new Map([['the API server', (notice: Notice) => createEvent(api, notice, hostname())]]);
  if (fluxAddress) receivers.set('--events-addr', (notice) => notifyFlux(fluxAddress, notice, hostname()));
  return new EventSender(receivers, log);
}

function electionOf({ api, namespace }: Cluster, name: string, replica: Replica, log: Log): Election {
  const lease = `${namespace}/${name}`;
  let lastError: string | undefined;
  return new Election({
    api,
    namespace,
    name,
    identity: `${hostname()}_${randomUUID()}`,
    onStandby: (holder) => {
      if (holder !== replica.leader) log('info', 'standing by', { lease, leader: holder });
      replica.leader = holder;
      replica.ready = true;
    },
    onError: (error) => {
      const cause = error instanceof Error ? error.message : 'unknown error';
      if (cause !== lastError) log('warn', `cannot get, create or update the Lease: ${cause}`, { lease });
      lastError = cause;
    },
  });
}
