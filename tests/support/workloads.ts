/** Templates of the kinds that harm is done to. Arguments are YAML, which may hold template actions. */
import type { Type } from './api.js';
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
