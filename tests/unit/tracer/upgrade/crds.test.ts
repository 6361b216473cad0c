import { describe, expect, test } from '@jest/globals';
import { parseHelmSettings } from '../../../../src/domain/helm-settings.js';
import { refId } from '../../../../src/domain/refs.js';
import { LIMITS } from '../../../../src/domain/trace/limits.js';
import { crdTreeOf } from '../../../../src/tracer/load/crds.js';
import { chartCrdsOf } from '../../../../src/tracer/upgrade/crds.js';
import type { Json } from '../../../support/api.js';
import { changed, thing, World } from '../world.js';

const crd = (name: string, properties: Json = {}, metadata: Json = {}) =>
  thing('apiextensions.k8s.io/v1/CustomResourceDefinition', name, {
    metadata,
    spec: {
      group: 'example.com',
      names: { kind: 'Gizmo' },
      versions: [{ name: 'v1', schema: { properties } }],
    },
  });

function crdsOf(files: Json, values: Json = {}, spec: Json = {}) {
  const texts = Object.entries(files).map(([name, content]) => [name, JSON.stringify(content)] as const);
  const settings = parseHelmSettings({ metadata: { namespace: 'shop', name: 'app' }, spec } as Json);
  const rendered = { chart: { version: '1' }, values };
  const setup = { chart: { crds: crdTreeOf(new Map(texts)) }, rendered, newest: rendered, settings };
  return chartCrdsOf(setup as Json, { limits: LIMITS } as Json);
}

describe("a subchart's CRDs count", () => {
  test.each<[string, Json[], Json, Json, boolean]>([
    ['if it is not listed', [], {}, {}, true],
    ['if its condition is unset', [{ condition: 'sub.on' }], {}, {}, true],
    ['not if its own default turns it off', [{ condition: 'sub.on' }], { on: false }, {}, false],
    ['if the values turn it on', [{ condition: 'sub.on' }], { on: false }, { sub: { on: true } }, true],
    [
      'by the first condition that is a boolean',
      [{ condition: 'a,b,c' }],
      {},
      { a: 'x', b: false, c: true },
      false,
    ],
    [
      'by its alias',
      [{ alias: 'other', condition: 'other.on' }],
      { on: false },
      { sub: { on: true } },
      false,
    ],
    [
      'if one of its aliases is on',
      [{ alias: 'a', condition: 'a.on' }, { alias: 'b' }],
      { on: false },
      {},
      true,
    ],
    ['not if its only tag is off', [{ tags: ['a', 'b'] }], {}, { tags: { a: false } }, false],
    ['if any tag is on', [{ tags: ['a', 'b'] }], {}, { tags: { a: false, b: true } }, true],
    [
      'by its condition before its tags',
      [{ tags: ['a'], condition: 'on' }],
      {},
      { tags: { a: false }, on: true },
      true,
    ],
  ])('%s', async (_, listed, defaults, values, isEnabled) => {
    const files = {
      'Chart.yaml': { name: 'app', dependencies: listed.map((each) => ({ name: 'sub', ...each })) },
      'crds/own.yaml': crd('own'),
      'crds/other.yaml': thing('v1/ConfigMap', 'ignored'),
      'charts/sub-1.0.0.tgz/Chart.yaml': { name: 'sub' },
      'charts/sub-1.0.0.tgz/values.yaml': defaults,
      'charts/sub-1.0.0.tgz/crds/deep/sub.json': crd('sub'),
    };
    expect((await crdsOf(files, values)).map(({ ref }) => ref.name)).toEqual(
      isEnabled ? ['own', 'sub'] : ['own'],
    );
  });

  test('by a global value, two levels down', async () => {
    const files = {
      'charts/a/Chart.yaml': { name: 'a', dependencies: [{ name: 'b', condition: 'global.crds' }] },
      'charts/a/charts/b/Chart.yaml': { name: 'b' },
      'charts/a/charts/b/crds/b.yaml': crd('b'),
    };
    for (const crds of [true, false])
      expect(await crdsOf(files, { global: { crds } })).toHaveLength(Number(crds));
  });
});

test('an invalid CRD is named as the cause', async () => {
  const files = { 'crds/a.yaml': crd('no/name') };
  await expect(crdsOf(files)).rejects.toThrow(/crds\/ is invalid/);
});

describe('without a dry run', () => {
  const OWN = {
    labels: { 'helm.toolkit.fluxcd.io/name': 'app', 'helm.toolkit.fluxcd.io/namespace': 'shop' },
  };
  const [A, B] = [{ a: { type: 'string' } }, { b: { type: 'string' } }];

  async function traced(world: World, spec: Json, live: Json, version?: number[]) {
    const crds = await crdsOf(
      { 'crds/a.yaml': crd('gizmos', { ...A, b: { ...B.b, nullable: false } }) },
      {},
      spec,
    );
    const ids = crds.map(({ ref }) => refId(ref));
    for (const id of live ? ids : []) world.cluster.set(id, live);
    const objects = crds.map(({ ref }) => ({ ref, state: live ? 'present' : 'absent' }));
    const settings = { ...world.subject().settings, controller: { version, featureGates: [] } };
    return world.trace({ settings, crds, objects, absent: new Set(live ? [] : ids) });
  }

  test.each<[string, Json, number, boolean]>([
    ['is the same but for what the server drops', crd('gizmos', { ...A, ...B }), 0, false],
    ["is older, and the release's own", crd('gizmos', A, OWN), 1, false],
    ["is older, and another's", crd('gizmos', A), 1, true],
    ["is newer, although it is the release's own", crd('gizmos', { ...A, ...B, c: {} }, OWN), 1, true],
  ])('a live CRD that %s', async (_, live, changes, isHeld) => {
    const { plan } = await traced(await changed(() => []), {}, live);
    expect([plan!.sideEffects.length, plan!.holds.map(({ code }) => code)]).toEqual([
      changes,
      isHeld ? ['OverwriteCRD'] : [],
    ]);
  });

  test.each([
    [[1, 6, 4], 1],
    [[1, 6, 5], 0],
    [[1, 7, 0], 0],
  ])('with the policy Create, helm-controller %j overwrites %d CRD', async (version, count) => {
    const { plan } = await traced(await changed(() => []), {}, crd('gizmos', A), version);
    expect(plan!.sideEffects).toHaveLength(count);
  });

  test.each([
    ['disabled', [{ code: 'OverwriteCRD', paths: ['metadata.annotations.inject'] }]],
    ['enabled', []],
  ])(
    "CreateReplace drops another writer's annotation or not, with server-side apply %s",
    async (serverSideApply, holds) => {
      const managedFields = [
        { manager: 'kubectl', fieldsV1: { 'f:metadata': { 'f:annotations': { 'f:inject': {} } } } },
      ];
      const live = crd('gizmos', { ...A, ...B }, { ...OWN, annotations: { inject: 'ca' }, managedFields });
      const spec = { upgrade: { crds: 'CreateReplace', serverSideApply } };
      expect((await traced(await changed(() => [], spec), spec, live)).plan!.holds).toMatchObject(holds);
    },
  );

  test.each<[Json, Json]>([
    [{}, { state: 'stale', changes: [{ action: 'Restore' }], harms: [{ ifDataKind: true }] }],
    [{ upgrade: { crds: 'Skip' } }, { state: 'fresh', unserved: [{ kind: 'Gizmo' }] }],
    [{ install: { crds: 'Skip' } }, { state: 'fresh', unserved: [] }],
    [{ install: { skipCRDs: true } }, { state: 'stale', changes: [{ action: 'Restore' }] }],
  ])('an absent CRD is a loss or not, with %j', async (spec, expected) => {
    expect((await traced(await World.install(() => [], [], spec), spec, undefined)).conclusion).toMatchObject(
      expected,
    );
  });
});
