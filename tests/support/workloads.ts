/** Templates of the kinds that harm is done to. Arguments are YAML, which may hold template actions. */
import { object, type Api, type Manifest, type Type } from './api.js';
import { fluxHasHelm4 } from './helm-controller.js';
import { configMap, document } from './inline-chart.js';

export const DEPLOYMENT: Type = { apiVersion: 'apps/v1', kind: 'Deployment' };
export const STATEFUL_SET: Type = { apiVersion: 'apps/v1', kind: 'StatefulSet' };
export const SERVICE: Type = { apiVersion: 'v1', kind: 'Service' };

/** Copies the value of the ConfigMap `input`. It needs `INPUT` before it. */
export const OUTPUT = configMap('output', { value: '$input.value | default "none"' });

export function pods({ image = 'none', env = '[]', annotations = '{}' } = {}): string {
  return `
  selector: {matchLabels: {app: web} }
  template:
    metadata:
      labels: {app: web}
      annotations: ${annotations}
    spec:
      containers:
        - name: main
          image: ${image}
          env: ${env}`;
}

export function deployment({ replicas = '1', metadata = '', ...rest } = {}): string {
  return document('apps/v1/Deployment', 'web', `spec:\n  replicas: ${replicas}${pods(rest)}`, metadata);
}

export function statefulSet(storageClass: string): string {
  const claim = `{metadata: {name: data}, spec: {storageClassName: ${storageClass}, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }`;
  return document(
    'apps/v1/StatefulSet',
    'db',
    `spec:\n  serviceName: db\n  volumeClaimTemplates: [${claim}]${pods()}`,
  );
}

/** A ConfigMap as a hook, since Helm would wait for a Job, and no Pod runs here. */
export function hook(name: string, events = 'pre-upgrade', data: Record<string, string> = {}): string {
  return configMap(name, data, `annotations: {helm.sh/hook: "${events}"}`);
}

/** Binds `$db` to the Secret `db`, or to an empty map. */
export const DB = '{{- $db := lookup "v1" "Secret" .Release.Namespace "db" }}';

export function password(fallback = ''): string {
  return `dig "data" "password" ("${fallback}" | b64enc) $db | b64dec`;
}

/** As `kubectl set image` does. */
export async function setImage(api: Api, deployment: Manifest, image: string): Promise<void> {
  const patch = [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: image }];
  await api.request('PATCH', await api.path(deployment), patch, 'application/json-patch+json');
}

/** Reports every Deployment as rolled out, unless its image is `broken`, until the returned function is called. */
export function rollOutDeployments(api: Api): Promise<() => void> {
  return api.watch(DEPLOYMENT, {}, (event, deployment) => {
    const { metadata, spec, status } = deployment;
    if (event === 'DELETED' || status.observedGeneration === metadata.generation) return;
    void reportReady(api, deployment, spec.template.spec.containers[0].image !== 'broken').catch(() => {});
  });
}

/** Helm 3 waits for the Deployment's ReplicaSet. */
async function reportReplicaSet(api: Api, deployment: Manifest, readyReplicas: number): Promise<void> {
  const {
    metadata: { namespace, name, uid },
    spec: { selector, template },
  } = await api.get(deployment);
  const set = await api.apply(
    object({ ...DEPLOYMENT, kind: 'ReplicaSet' }, `${namespace}/${name}`, {
      metadata: {
        labels: template.metadata.labels,
        ownerReferences: [{ ...DEPLOYMENT, name, uid, controller: true }],
      },
      spec: { selector, template },
    }),
  );
  await api.patchStatus(set, { observedGeneration: set.metadata.generation, replicas: 1, readyReplicas });
}

export async function reportReady(api: Api, deployment: Manifest, isReady = true): Promise<Manifest> {
  const ready = Number(isReady);
  if (!fluxHasHelm4()) await reportReplicaSet(api, deployment, ready);
  return api.patchStatus(deployment, {
    observedGeneration: deployment.metadata.generation,
    ...{ replicas: 1, updatedReplicas: 1, readyReplicas: ready, availableReplicas: ready },
    conditions: [
      { type: 'Available', status: isReady ? 'True' : 'False' },
      {
        type: 'Progressing',
        status: 'True',
        reason: isReady ? 'NewReplicaSetAvailable' : 'ReplicaSetUpdated',
      },
    ],
  });
}
