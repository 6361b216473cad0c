import { expect, test } from '@jest/globals';
import { formatPath } from '../../../../src/domain/paths.js';
import { overwritesOf } from '../../../../src/tracer/dry-run/overwrites.js';
import type { Json } from '../../../support/api.js';

const manifest = (spec: Json, apiGroup = 'apps'): Json => ({
  ref: { apiGroup, kind: 'Thing' },
  applied: JSON.stringify({ spec }),
});
const live = (spec: Json, fields: Json, entry: Json = {}) => ({
  now: {
    spec,
    metadata: { managedFields: [{ manager: 'other', fieldsV1: { 'f:spec': fields }, ...entry }] },
  },
});
const scaled = (entry?: Json) => live({ replicas: 5 }, { 'f:replicas': {} }, entry);
const paths = (...args: Parameters<typeof overwritesOf>) =>
  overwritesOf(...args).map(({ path }) => formatPath(path));
const ONE = manifest({ replicas: 1 });

test.each([
  [{}, ['spec.replicas']],
  [{ manager: 'helm' }, []],
  [{ manager: 'helm-controller', operation: 'Update' }, []],
  [{ manager: 'clusterrole-aggregation-controller' }, []],
  [{ subresource: 'status' }, []],
])('a field of the manager %j gives %j', (entry, expected) => {
  expect(paths(scaled(entry), ONE, ONE, 'server-side')).toEqual(expected);
});

test('an item is found by its keys, wherever it stands and although the manifest leaves one to its default', () => {
  const ports = [
    { port: 1, protocol: 'TCP' },
    { port: 80, protocol: 'TCP', name: 'theirs' },
  ];
  const ours = manifest({ ports: [{ port: 80, name: 'ours' }] });
  const fields = {
    'f:ports': {
      'k:{"port":80,"protocol":"TCP"}': { '.': {}, 'f:name': {} },
      'k:{"port":1,"protocol":"TCP"}': { 'f:port': {} },
    },
  };
  expect(paths(live({ ports }, fields), ours, ours, 'server-side')).toEqual(['spec.ports[1].name']);
});

test('the dry run has the last word on a value that is only spelt otherwise', () => {
  const cpu = live({ cpu: '1' }, { 'f:cpu': {} });
  expect(
    paths({ ...cpu, after: cpu.now }, manifest({ cpu: '2' }), manifest({ cpu: '1000m' }), 'server-side'),
  ).toEqual([]);
});

test("Helm's own patch of a custom resource undoes only a field that the chart changes", () => {
  const custom = (replicas: number) => manifest({ replicas }, 'example.com');
  expect([1, 2].map((replicas) => paths(scaled(), custom(1), custom(replicas), 'client-side'))).toEqual([
    [],
    ['spec.replicas'],
  ]);
  expect(paths(scaled(), ONE, ONE, 'client-side')).toEqual(['spec.replicas']);
});

test('only a replacement takes away a field that the chart does not have', () => {
  const none = manifest({});
  expect((['server-side', 'replace'] as const).map((method) => paths(scaled(), none, none, method))).toEqual([
    [],
    ['spec.replicas'],
  ]);
});
