import type { GateStatus } from '../../report/model.js';
import { CLUSTER_GATE } from '../../domain/refs.js';
import { clusterGateStatus, isObserved } from '../../report/cluster-gate-status.js';
import { explain } from '../../kube/explain.js';
import { replaceStatus } from '../../kube/resources.js';
import type { Log } from '../../telemetry/log.js';
import type { Catalog } from '../engine/catalog.js';
import type { Cluster } from '../cluster.js';
import { WriteQueue } from './write-queue.js';

const LONGEST_RETRY_MS = 10_000;

/** Keeps the status of each ClusterGate current. `statusOf` gives nothing for a gate that must not be written yet. */
export function gateStatusWriter(
  { cluster: { api, discovery }, catalog, log }: { cluster: Cluster; catalog: Catalog; log: Log },
  statusOf: (gate: string) => GateStatus | undefined,
): WriteQueue {
  /** By name, the object and generation whose status has been written. */
  const written = new Map<string, string>();
  const write = async (name: string): Promise<void> => {
    const object = catalog.resource(name);
    const gate = object && statusOf(name);
    const resource = discovery.known(CLUSTER_GATE);
    if (!object || !gate || !resource) return;
    // A restart or a reconnect should not show as a gate that is briefly not Ready.
    if ([gate.problem, ...gate.targets].some((cause) => cause?.reason === 'Syncing')) return;
    // If a controller that forces has replaced our status since, one that observes leaves the gate to it.
    const version = `${object.metadata.uid} ${object.metadata.generation ?? 0}`;
    if (gate.mode === 'Observe' && written.get(name) === version && !isObserved(object)) return;
    const status = clusterGateStatus(object, gate, Date.now());
    if (status) await replaceStatus(api, resource, object, status);
    written.set(name, version);
  };
  const failed = (gate: string, error: unknown): void => {
    const resource = discovery.known(CLUSTER_GATE);
    const subresource = resource && { ...resource, plural: `${resource.plural}/status` };
    const { reason, message } = explain(error, { ...CLUSTER_GATE, verb: 'patch' }, subresource);
    log('warn', message, { gate, reason });
  };
  return new WriteQueue(write, failed, LONGEST_RETRY_MS);
}
