import { describe, expect, test } from '@jest/globals';
import { parseHelmSettings } from '../../../../src/domain/helm-settings.js';
import { controllerOf, findFlux, type FluxFlags } from '../../../../src/tracer/load/find-flux.js';
import { versionInFlux } from '../../../../src/tracer/load/source.js';
import type { Json } from '../../../support/api.js';

const IMAGE = 'ghcr.io/fluxcd/helm-controller';
const FORBIDDEN = { state: 'unknown', reason: 'Forbidden', message: 'grant list' };

function flux(container: Json = {}, { name = 'helm-controller', replicas = 1 } = {}): Json {
  const containers = [{ name: 'manager', image: `${IMAGE}:v1.6.2`, ...container }];
  return {
    metadata: { name },
    spec: { replicas, template: { spec: { serviceAccountName: 'own', containers } } },
  };
}

/** `cluster` has, by namespace, the Deployments or the answer to their list. */
async function find(cluster: Json, flags: FluxFlags = {}, labels: Json = {}) {
  const list = ({ namespace }: Json) => {
    const found = cluster[namespace] ?? [];
    if (!Array.isArray(found)) return found;
    const items = found.map((each) => ({ ...each, metadata: { ...each.metadata, namespace } }));
    return { state: 'present', items };
  };
  const found = await findFlux({ read: async (view) => view({ list } as Json) }, flags);
  const release: Json = { metadata: { namespace: 'shop', labels } };
  return { ...controllerOf(release, found, flags), warning: found.warning };
}

test.each<[Json, Json]>([
  [{}, { version: [1, 6, 2], serviceAccount: { namespace: 'flux-system', name: 'own' }, warning: undefined }],
  [{ image: `${IMAGE}:v1.5.5@sha256:00` }, { version: [1, 5, 5] }],
  [
    { image: 'mirror.invalid:5000/helm-controller-fips:1.7.9-r1' },
    { version: [1, 7, 9], warning: undefined },
  ],
  [{ image: 'mirror.invalid/hc@sha256:00' }, { version: undefined, warning: undefined }],
  [{ image: `${IMAGE}:v1.8.0` }, { warning: expect.stringContaining('1.8.0') }],
  [
    { args: ['--default-service-account=a', '--default-service-account', 'b'] },
    { defaultServiceAccount: 'b' },
  ],
  [{ command: ['hc', '--default-service-account=a'] }, { defaultServiceAccount: 'a' }],
  [{ args: ['--default-service-account='] }, { defaultServiceAccount: undefined }],
  [
    { args: ['--default-service-account=$(A)'], env: [{ name: 'A', value: 'a' }] },
    { defaultServiceAccount: 'a' },
  ],
  [{ args: ['--no-cross-namespace-refs', '--log-level=info'] }, { noCrossNamespaceRefs: true }],
  [{ args: ['--no-cross-namespace-refs=false'] }, { noCrossNamespaceRefs: false }],
  [
    { args: ['--feature-gates=A=true, B=true', '--feature-gates', 'A=false,C=1'] },
    { featureGates: ['B', 'C'] },
  ],
])('the container %j is read as %j', async (container, expected) => {
  expect(await find({ 'flux-system': [flux(container)] })).toMatchObject(expected);
});

describe('of several', () => {
  const shard = (selector: string, ...args: string[]) =>
    flux({ args: [`--watch-label-selector=${selector}`, ...args] });
  const STRICT = '--default-service-account=tenant';

  test.each<[string, Json[], Json, string | undefined]>([
    [
      'the one that selects the release counts',
      [shard('!key'), shard('key=a', STRICT)],
      { key: 'a' },
      'tenant',
    ],
    ['no other counts', [shard('key=a', STRICT), shard('!key')], {}, undefined],
    [
      'the strictest counts if none selects it',
      [shard('!key'), shard('key=a', STRICT)],
      { key: 'b' },
      'tenant',
    ],
    ['the strictest counts if both do', [flux(), flux({ args: [STRICT] })], {}, 'tenant'],
    ['a running one counts first', [flux({ args: [STRICT] }, { replicas: 0 }), flux()], {}, undefined],
    [
      'one for its own namespace does not count',
      [shard('', STRICT, '--watch-all-namespaces=false'), flux()],
      {},
      undefined,
    ],
  ])('%s', async (_, deployments, labels, account) => {
    expect((await find({ 'cozy-fluxcd': deployments }, {}, labels)).defaultServiceAccount).toBe(account);
  });

  test('the version is not known if they disagree', async () => {
    const { version } = await find({ 'flux-system': [flux(), flux({ image: `${IMAGE}:v1.4.5` })] });
    expect(version).toBeUndefined();
  });
});

test("a look-alike in a tenant's namespace, and Flux's other controllers, are not taken for it", async () => {
  const other = flux({ image: 'ghcr.io/fluxcd/source-controller:v1.8.0' }, { name: 'source-controller' });
  expect(await find({ shop: [flux()], 'flux-system': [other] })).toEqual({
    featureGates: [],
    warning: expect.stringContaining('--flux-service-account'),
  });
});

test.each<[Json, FluxFlags, Json]>([
  [
    { 'cozy-fluxcd': FORBIDDEN },
    {},
    { refusal: 'grant list', warning: expect.stringContaining('grant list') },
  ],
  [{ 'flux-system': [flux()], 'cozy-fluxcd': FORBIDDEN }, {}, { refusal: undefined }],
  [
    { 'flux-system': FORBIDDEN },
    { defaultServiceAccount: 'a' },
    { refusal: undefined, defaultServiceAccount: 'a' },
  ],
  [
    { 'flux-system': FORBIDDEN },
    { defaultServiceAccount: '-' },
    { refusal: undefined, defaultServiceAccount: undefined },
  ],
  [
    { ops: [flux({ args: ['--default-service-account=a'] })] },
    { fluxServiceAccount: { namespace: 'ops', name: 'mine' } },
    { defaultServiceAccount: 'a', serviceAccount: { name: 'mine' } },
  ],
])('refusals and flags: %#', async (cluster, flags, expected) => {
  expect(await find(cluster, flags)).toMatchObject(expected);
});

test('a list that fails is not taken for an absent helm-controller', async () => {
  const found = find({ 'flux-system': { ...FORBIDDEN, reason: 'ApiError' } });
  await expect(found).rejects.toMatchObject({ reason: 'ApiError' });
});

const settingsOf = (object: Json, ...featureGates: string[]) =>
  parseHelmSettings({ metadata: { namespace: 'shop' }, ...object }, { version: [1, 6, 2], featureGates });

test.each<[Json, Json]>([
  [{}, { upgrade: { hasLegacyWait: true }, postRenderStrategy: 'nohooks' }],
  [
    { waitStrategy: { name: 'poller' }, postRenderStrategy: 'combined' },
    { upgrade: { hasLegacyWait: false }, postRenderStrategy: 'combined' },
  ],
])('UseHelm3Defaults fills in what the spec %j leaves open', (spec, expected) => {
  expect(settingsOf({ spec }, 'UseHelm3Defaults')).toMatchObject(expected);
});

test.each([
  ['charts/shop-app', 'HelmChart'],
  ['OCIRepository/charts/shop-app', 'OCIRepository'],
])('status.helmChart %s names a %s', (helmChart, kind) => {
  expect(settingsOf({ status: { helmChart } }).source).toEqual({
    kind,
    namespace: 'charts',
    name: 'shop-app',
  });
});

test.each<[string, string | undefined, string[], string]>([
  ['v1.2.3', undefined, [], 'v1.2.3'],
  ['v1.2.3', 'abc', [], '1.2.3+abc'],
  ['1.2-rc.1+own', 'abc', [], '1.2.0-rc.1+abc'],
  ['v1.2.3', 'abc', ['DisableChartDigestTracking'], 'v1.2.3'],
])('Flux deploys version %s with the digest %s and the gates %j as %s', (own, build, gates, version) => {
  expect(versionInFlux(own, build, settingsOf({}, ...gates))).toBe(version);
});
