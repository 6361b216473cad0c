import type { SpokeRef } from '../../domain/reads.js';
import { kubeconfigIn, kubeconfigSecret, readKubeconfig, SPOKES_OFF } from '../../domain/spokes.js';
import type { Dependency } from '../../domain/trace/finding.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Ports } from '../ports.js';

/** The way to a release's own cluster. Another kubeconfig may be another cluster or user, so a finding depends on it. */
export async function portsOf(
  spoke: SpokeRef | undefined,
  hub: Ports,
  dependOnHub?: (dependency: Dependency) => void,
): Promise<Ports> {
  if (spoke === undefined) return hub;
  if (hub.spoke === undefined) throw new TraceFailure(SPOKES_OFF.reason, SPOKES_OFF.message, 'lasting');
  const kubeconfig = await hub.read((reader) => readKubeconfig(reader, spoke));
  const seen = textOf(kubeconfig);
  dependOnHub?.({
    ...kubeconfigSecret(spoke),
    version: '',
    recheck: ([secret]) => (textOf(secret && kubeconfigIn(secret, spoke)) === seen ? 'current' : 'outdated'),
  });
  if (typeof kubeconfig !== 'string') throw new TraceFailure(kubeconfig.reason, kubeconfig.message);
  return hub.spoke(spoke, kubeconfig);
}

function textOf(kubeconfig: string | object | undefined): string | undefined {
  return typeof kubeconfig === 'string' ? kubeconfig : undefined;
}
