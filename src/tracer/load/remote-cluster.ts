import { finished } from 'node:stream/promises';
import type { RemoteRef } from '../../domain/reads.js';
import { kubeconfigIn, kubeconfigSecret, readKubeconfig, REMOTES_OFF } from '../../domain/remote-clusters.js';
import type { Dependency } from '../../domain/trace/finding.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { readQuery, versionOf } from '../../domain/trace/freshness.js';
import type { Ports, Reply, Turn } from '../ports.js';

/** The way to a release's own cluster. Another kubeconfig may be another cluster or user, so a finding depends on it. */
export async function portsOf(
  remote: RemoteRef | undefined,
  hub: Ports,
  dependOnHub?: (dependency: Dependency) => void,
  turn?: Turn,
): Promise<Ports> {
  if (remote === undefined) return hub;
  if (hub.remote === undefined) throw new TraceFailure(REMOTES_OFF.reason, REMOTES_OFF.message, 'lasting');
  const [kubeconfig, version] = await hub.read(
    (reader) =>
      [
        readKubeconfig(reader, remote),
        versionOf(readQuery(reader, kubeconfigSecret(remote), 'full')),
      ] as const,
  );
  const seen = textOf(kubeconfig);
  dependOnHub?.({
    ...kubeconfigSecret(remote),
    version,
    recheck: ([secret]) => (textOf(secret && kubeconfigIn(secret, remote)) === seen ? 'current' : 'outdated'),
  });
  if (typeof kubeconfig !== 'string') throw new TraceFailure(kubeconfig.reason, kubeconfig.message);
  const ports = hub.remote(remote, kubeconfig);
  return turn ? timed(ports, turn) : ports;
}

/** Tells the scheduler whenever the trace waits for the remote cluster. */
function timed(ports: Ports, turn: Turn): Ports {
  const whole = (reply: Promise<Reply>): Promise<Reply> => {
    turn.awaitRemote(reply.then(({ body }) => finished(body))).catch(() => undefined);
    return reply;
  };
  return {
    get: (...request) => whole(ports.get(...request)),
    dryRunApply: (...request) => whole(ports.dryRunApply(...request)),
    read: (view) => turn.awaitRemote(ports.read(view)),
  };
}

function textOf(kubeconfig: string | object | undefined): string | undefined {
  return typeof kubeconfig === 'string' ? kubeconfig : undefined;
}
