import type { Kind } from '../domain/refs.js';

/** The API groups under `k8s.io` that Kubernetes serves by itself. Others, such as the Gateway API's, come from CRDs. */
const GROUPS = [
  ...[
    'admissionregistration',
    'apiextensions',
    'apiregistration',
    'certificates',
    'coordination',
    'discovery',
  ],
  ...[
    'events',
    'flowcontrol.apiserver',
    'networking',
    'node',
    'rbac.authorization',
    'resource',
    'scheduling',
  ],
  ...['storage', 'storagemigration'],
].map((group) => `${group}.k8s.io`);

export function isBuiltIn({ apiGroup }: Kind): boolean {
  return ['', 'apps', 'autoscaling', 'batch', 'policy'].includes(apiGroup) || GROUPS.includes(apiGroup);
}

/** Helm's patch of a kind whose Go type it lacks ignores the live object. It has only what changed between two manifests. */
export function hasTwoWayPatch(kind: Kind): boolean {
  return !isBuiltIn(kind) || kind.apiGroup === 'apiregistration.k8s.io';
}
