import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { object, type Api, type Json, type Manifest, type Type } from './api.js';
import { HELM_RELEASE, parseManifests } from './crds.js';
import { eventually } from './eventually.js';
import { ROOT } from './processes.js';
import { DETACHED } from './releases.js';

export const CLUSTER_GATE: Type = { apiVersion: 'rendergate.dev/v1alpha1', kind: 'ClusterGate' };
export const RELEASE_TRACE: Type = { apiVersion: 'rendergate.dev/v1alpha1', kind: 'ReleaseTrace' };
export const EXAMPLES = join(ROOT, 'examples');

export const clusterGateCrd = (): Manifest => chartCrd('crd.yaml');
export const releaseTraceCrd = (): Manifest => chartCrd('crd-release-trace.yaml');

/** A CRD of the chart, whose only templating is the condition around it. */
function chartCrd(file: string): Manifest {
  const template = readFileSync(join(ROOT, 'charts/rendergate/templates', file), 'utf8');
  return parseManifests(template.replace(/^\{\{.*\}\}$/gm, ''))[0]!;
}

export function clusterGate(name: string, spec: Json, labels?: Record<string, string>): Manifest {
  return object(CLUSTER_GATE, name, { metadata: { labels }, spec });
}

/** The gate of `examples/NAME.yaml`. */
export function example(name: string): Manifest {
  return parseManifests(readFileSync(join(EXAMPLES, `${name}.yaml`), 'utf8'))[0]!;
}

/** Waits until the Ready condition of the gate's current generation has this reason, and gives the status. */
export function gateReaches(api: Api, gate: Manifest, reason: string): Promise<Json> {
  return eventually(async () => {
    const { metadata, status } = await api.get(gate);
    const ready = status.conditions?.find(({ type }: Json) => type === 'Ready');
    if (status.observedGeneration === metadata.generation && ready?.reason === reason) return status;
    throw new Error(`${metadata.name} is not ${reason}: ${JSON.stringify(status, null, 2)}`);
  });
}

/** A release that no Flux will look at. rendergate forces it like any other, and gets no answer. */
export function bareRelease(id: string, values: Json = {}, labels: Record<string, string> = {}): Manifest {
  return object(HELM_RELEASE, id, {
    metadata: { labels: { ...labels, [DETACHED]: 'true' } },
    spec: { interval: '1h', chartRef: { kind: 'HelmChart', name: 'none' }, values },
  });
}
