import type { RemoteRef } from '../../domain/reads.js';
import { kubeconfigIn, kubeconfigSecret, readKubeconfig, REMOTES_OFF } from '../../domain/remote-clusters.js';
import type { Dependency } from '../../domain/trace/finding.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Ports } from '../ports.js';

/** The way to a release's own cluster. Another kubeconfig may be another cluster or user, so a finding depends on it. */
export async function portsOf(
  remote: RemoteRef | undefined,
  hub: Ports,
  dependOnHub?: (dependency: Dependency) => void,
): Promise<Ports> {
  if (remote === undefined) return hub;
  if (hub.remote === undefined) throw new TraceFailure(REMOTES_OFF.reason, REMOTES_OFF.message, 'lasting');
  const kubeconfig = await hub.read((reader) => readKubeconfig(reader, remote));
  const seen = textOf(kubeconfig);
  dependOnHub?.({
    ...kubeconfigSecret(remote),
    version: '',
    recheck: ([secret]) => (textOf(secret && kubeconfigIn(secret, remote)) === seen ? 'current' : 'outdated'),
  });
  if (typeof kubeconfig !== 'string') throw new TraceFailure(kubeconfig.reason, kubeconfig.message);
  return hub.remote(remote, kubeconfig);
}

function textOf(kubeconfig: string | object | undefined): string | undefined {
  return typeof kubeconfig === 'string' ? kubeconfig : undefined;
}
