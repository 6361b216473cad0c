import { expect, test } from '@jest/globals';
import { oldPodsOf } from '../../../../src/domain/force/old-pods.js';
import type { Json } from '../../../support/api.js';
import { release } from '../../releases.js';
import { stale } from './machine.js';

const SECRET = { apiGroup: '', kind: 'Secret', namespace: 'apps', name: 'password' };
const FORBIDDEN = { state: 'unknown', reason: 'Forbidden', message: '' };
const ownedBy = (apiVersion: string, kind: string) => ({
  ownerReferences: [{ apiVersion, kind, name: 'redis', controller: true }],
});
const volume = (fields: Json) => ({ spec: { volumes: [fields] } });
const container = (fields: Json, list = 'containers') => ({ spec: { [list]: [fields] } });
const state = (fields: Json) => ({ status: { containerStatuses: [{ state: fields }] } });

/** The release depends on `proxy`, and that on `redis`, whose operator runs one pod. The Secret changed at noon. */
function reasonWith(pod: Json = {}, { owner = 'redis', pods = undefined }: Json = {}) {
  const labels = { 'helm.toolkit.fluxcd.io/namespace': 'apps', 'helm.toolkit.fluxcd.io/name': owner };
  const objects = {
    'Secret/password': { metadata: { dataChangedAt: '2026-01-01T12:00:00Z' } },
    'HelmRelease/proxy': release({ spec: { dependsOn: [{ name: 'redis' }, { name: 'web' }] } }),
    'StatefulSet/redis': { metadata: ownedBy('example.com/v1', 'Redis') },
    'Redis/redis': { metadata: { labels } },
  };
  const running = {
    metadata: { namespace: 'apps', name: 'redis-0', ...ownedBy('apps/v1', 'StatefulSet') },
    ...volume({ secret: { secretName: 'password' } }),
    ...state({ running: { startedAt: '2026-01-01T11:00:00Z' } }),
    ...pod,
  };
  const reader = {
    get: ({ kind, name }) =>
      objects[`${kind}/${name}`]
        ? { state: 'present', object: objects[`${kind}/${name}`] }
        : { state: 'absent' },
    list: () => pods ?? { state: 'present', items: [running] },
  };
  const { plan } = stale({ causes: [{ ...SECRET, change: 'changed' }] });
  return oldPodsOf(release({ spec: { dependsOn: [{ name: 'proxy' }] } }), plan, reader)?.reason;
}

test.each([
  ['mounts it', {}],
  ['projects it', volume({ projected: { sources: [{ secret: { name: 'password' } }] } })],
  ['takes a variable from it', container({ env: [{ valueFrom: { secretKeyRef: { name: 'password' } } }] })],
  [
    'was initialized from it',
    container({ envFrom: [{ secretRef: { name: 'password' } }] }, 'initContainers'),
  ],
])("a release waits for a dependency's pod that is older than the Secret's change, and %s", (_, pod) => {
  expect(reasonWith(pod)).toBe('DependencyNotRestarted');
});

test.each([
  ['has restarted since', state({ running: { startedAt: '2026-01-01T12:00:00Z' } }), {}],
  ['has finished', state({ terminated: {} }), {}],
  ['mounts a ConfigMap of that name', volume({ configMap: { name: 'password' } }), {}],
  ['belongs to an unrelated release', {}, { owner: 'blog' }],
  ['is its own', {}, { owner: 'web' }],
])('it does not wait for a pod that %s', (_, pod, options) => {
  expect(reasonWith(pod, options)).toBeUndefined();
});

test('it waits if the pods cannot be read', () => {
  expect(reasonWith({}, { pods: FORBIDDEN })).toBe('Forbidden');
});
