import { expect, test } from '@jest/globals';
import { appliedOver } from '../../../../src/tracer/load/applied.js';
import type { Json } from '../../../support/api.js';

const FLUX = 'kustomize-controller';
const keys = (...names: string[]) => Object.fromEntries(names.map((name) => [`f:${name}`, {}]));
const by = (manager: string, fieldsV1: Json, more: Json = {}) => ({
  manager,
  operation: 'Apply',
  fieldsV1,
  ...more,
});
const ref = { apiGroup: '', kind: 'ConfigMap', namespace: 'shop', name: 'it' };
const objectOf = ({ metadata, ...body }: Json, managedFields?: Json[]) => ({
  ...{ apiVersion: 'v1', kind: 'ConfigMap', ...body },
  metadata: { namespace: 'shop', name: 'it', ...metadata, ...(managedFields && { uid: 'u', managedFields }) },
});
const flux = (annotation: string, value: string) => ({
  annotations: { [`kustomize.toolkit.fluxcd.io/${annotation}`]: value },
});

test.each<[string, Json[], Json, Json]>([
  ['drops what Flux applied before', [by(FLUX, { 'f:data': keys('a', 'b') })], {}, { a: 'new' }],
  [
    "keeps another writer's key",
    [by(FLUX, { 'f:data': keys('a') }), by('operator', { 'f:data': keys('b') })],
    {},
    { a: 'new', b: 'old' },
  ],
  [
    'keeps a key that is shared',
    [by(FLUX, { 'f:data': keys('a', 'b') }), by('operator', { 'f:data': keys('b') })],
    {},
    { a: 'new', b: 'old' },
  ],
  [
    'drops what kubectl added',
    [by(FLUX, { 'f:data': keys('a') }), by('kubectl-edit', { 'f:data': keys('b') })],
    {},
    { a: 'new' },
  ],
  [
    'keeps that if told to merge',
    [by(FLUX, { 'f:data': keys('a') }), by('kubectl-edit', { 'f:data': keys('b') })],
    flux('ssa', 'Merge'),
    { a: 'new', b: 'old' },
  ],
  [
    'takes the owner of its keys for its author',
    [by('ci', { 'f:data': keys('a') }), by('operator', { 'f:data': keys('b') })],
    {},
    { a: 'new', b: 'old' },
  ],
  ['drops what that author applied before', [by('ci', { 'f:data': keys('a', 'b') })], {}, { a: 'new' }],
  [
    'changes nothing with IfNotPresent',
    [by(FLUX, { 'f:data': keys('a', 'b') })],
    flux('ssa', 'IfNotPresent'),
    { a: 'old', b: 'old' },
  ],
  [
    'changes nothing while reconciling is off',
    [by(FLUX, { 'f:data': keys('a', 'b') })],
    flux('reconcile', 'disabled'),
    { a: 'old', b: 'old' },
  ],
])('an apply %s', (_, managers, metadata, expected) => {
  const live = objectOf({ data: { a: 'old', b: 'old' } }, managers);
  expect((appliedOver(live, objectOf({ metadata, data: { a: 'new' } }), ref) as Json).data).toEqual(expected);
});

test('an apply merges if only the live object says so', () => {
  const managers = [by(FLUX, { 'f:data': keys('a') }), by('kubectl-edit', { 'f:data': keys('b') })];
  const live = objectOf({ metadata: flux('ssa', 'merge'), data: { a: 'old', b: 'old' } }, managers);
  expect((appliedOver(live, objectOf({ data: { a: 'new' } }), ref) as Json).data).toEqual({
    a: 'new',
    b: 'old',
  });
});

test('an apply keeps a null among Helm values, and drops any other', () => {
  const owned = by(FLUX, { 'f:spec': { 'f:values': { 'f:a': keys('b') }, ...keys('timeout') } });
  const live = objectOf({ spec: { values: { a: { b: 1 } }, timeout: '1m' } }, [owned]);
  const manifest = objectOf({ spec: { values: { a: { b: null } }, timeout: null } });
  expect((appliedOver(live, manifest, ref) as Json).spec).toEqual({ values: { a: { b: null } } });
});

const PORT = 'k:{"port":80,"protocol":"TCP"}';
const SERVICE = { kind: 'Service', spec: { ports: [{ port: 80 }], selector: { app: 'web' } } };
const LIVE_SERVICE = {
  kind: 'Service',
  metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } },
  spec: {
    ...SERVICE.spec,
    type: 'ClusterIP',
    clusterIP: '10.0.0.1',
    ports: [{ port: 80, protocol: 'TCP', targetPort: 80 }],
  },
  status: { loadBalancer: {} },
};
const APPLIED = by(FLUX, {
  'f:metadata': { 'f:labels': keys('kustomize.toolkit.fluxcd.io/name') },
  'f:spec': { 'f:ports': { [PORT]: { '.': {}, ...keys('port') } }, 'f:selector': {} },
});

test.each<[string, Json, Json[], Json]>([
  ["defaults, the status and Flux's labels", LIVE_SERVICE, [APPLIED], SERVICE],
  [
    'the defaults that an update owns',
    LIVE_SERVICE,
    [
      by(
        'kubectl-create',
        { 'f:spec': { 'f:ports': { [PORT]: keys('port', 'protocol') }, ...keys('selector', 'type') } },
        { operation: 'Update' },
      ),
    ],
    SERVICE,
  ],
  [
    'a Secret given as stringData',
    { kind: 'Secret', type: 'Opaque', data: { a: btoa('same') } },
    [by('ci', { 'f:stringData': keys('a') })],
    { kind: 'Secret', metadata: { creationTimestamp: null }, stringData: { a: 'same' } },
  ],
])('an unchanged manifest changes nothing: %s', (_, body, managers, manifest) => {
  const live = objectOf(body, managers);
  expect(appliedOver(live, objectOf(manifest), ref)).toStrictEqual(live);
});

test('an apply replaces the items of a list, and a map that is owned as a whole', () => {
  const manifest = objectOf({
    kind: 'Service',
    spec: { ports: [{ port: 443 }], selector: { tier: 'front' } },
  });
  expect((appliedOver(objectOf(LIVE_SERVICE, [APPLIED]), manifest, ref) as Json).spec).toEqual({
    ...{ type: 'ClusterIP', clusterIP: '10.0.0.1', ports: [{ port: 443 }], selector: { tier: 'front' } },
  });
});

test("the items of a list come in the manifest's order, and keep their defaults", () => {
  const manifest = objectOf({ kind: 'Service', spec: { ports: [{ port: 443 }, { port: 80 }] } });
  const { spec } = appliedOver(objectOf(LIVE_SERVICE, [APPLIED]), manifest, ref) as Json;
  expect(spec.ports).toEqual([{ port: 443 }, ...LIVE_SERVICE.spec.ports]);
});

test('a new object gets its namespace, and no status', () => {
  const manifest = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'it' },
    data: { a: 'new' },
    status: {},
  };
  expect(appliedOver(undefined, manifest, ref)).toEqual(objectOf({ data: { a: 'new' } }));
});
