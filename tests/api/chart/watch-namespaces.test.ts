import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { CONFIG_MAP, EVENT, object, type Json, type Manifest } from '../../support/api.js';
import { ChartRelease } from '../../support/chart.js';
import { bareRelease, clusterGate, gateReaches } from '../../support/cluster-gates.js';
import { Cluster, type Account } from '../../support/cluster.js';
import { eventually, found } from '../../support/eventually.js';
import { Flux } from '../../support/flux.js';
import { deployFlux } from '../../support/helm-controller.js';
import { configMap, inlineChart, INPUT } from '../../support/inline-chart.js';
import { rendergate, type Controller } from '../../support/rendergate.js';

const RBAC = 'rbac.authorization.k8s.io';
const WATCHED = ['changed', 'outside', 'everywhere', 'impersonated', 'left', 'right', 'paused'];
const OUTPUT = configMap('output', { value: '$input.value | default "none"' });
const FLAGS = [
  '--trace',
  `--watch-namespaces=${WATCHED}`,
  '--flux-service-account=flux-system/helm-controller',
];

let cluster: Cluster;
let flux: Flux;
let chart: ChartRelease;
let pod: Controller;
let account: Account;

beforeAll(async () => {
  cluster = await Cluster.start({ audit: true });
  flux = await Flux.start(cluster);
  await cluster.api.ensureNamespace(...WATCHED, 'flux-system', 'elsewhere');
  await deployFlux(cluster.api, 'flux-system/helm-controller');
  chart = new ChartRelease(cluster);
  await chart.install({ watchNamespaces: WATCHED, trace: { enabled: true } });
  pod = await chart.startPod();
  account = await cluster.account('ops/rendergate');
});
afterAll(async () => {
  await pod?.stop();
  await flux?.stop();
  await cluster?.stop();
});

const put = (id: string, value: string, metadata?: Json) =>
  cluster.api.apply(object(CONFIG_MAP, id, { metadata, data: { value } }));
const outputIs = (namespace: string, value: string) =>
  eventually(async () =>
    expect((await cluster.api.get(object(CONFIG_MAP, `${namespace}/output`))).data.value).toBe(value),
  );
const row = (gate: Manifest, reason: string): Promise<Json> =>
  found(async () => (await cluster.api.get(gate)).status.targets?.find((it: Json) => it.reason === reason));

/** A release whose source is in Flux's namespace, and a gate of its own. */
async function traced(namespace: string, template: string, spec?: Json, mode = 'Force') {
  const folder = inlineChart(template);
  await flux.charts.publish(`flux-system/${namespace}`, folder);
  const chartRef = { kind: 'HelmChart', namespace: 'flux-system', name: namespace };
  const release = await flux.install({ id: `${namespace}/app`, chart: folder, spec: { chartRef, ...spec } });
  const gate = await cluster.api.apply(
    clusterGate(namespace, { target: { namespace, name: 'app' }, trace: {}, mode }),
  );
  return { release, gate };
}

function grantIn(namespace: string, user: string, rule: Json): Promise<void> {
  const id = `${namespace}/${user}`;
  return cluster.api.applyAll([
    object({ apiVersion: `${RBAC}/v1`, kind: 'Role' }, id, { rules: [rule] }),
    object({ apiVersion: `${RBAC}/v1`, kind: 'RoleBinding' }, id, {
      roleRef: { apiGroup: RBAC, kind: 'Role', name: user },
      subjects: [{ apiGroup: RBAC, kind: 'User', name: user }],
    }),
  ]);
}

async function check(gate: Manifest): Promise<Json> {
  const { apiVersion, kind, metadata, spec } = gate;
  const input = JSON.stringify({ apiVersion, kind, metadata: { name: metadata.name }, spec });
  const args = ['check', '-f', '-', '-o', 'json', `--kubeconfig=${account.kubeconfig}`, ...FLAGS];
  return JSON.parse((await rendergate(args, { input })).stdout).gates[0];
}

test('the account has rights in the watched namespaces, and to sources in that of Flux', async () => {
  const rights = {
    'list secrets changed/': true,
    'patch helmreleases.helm.toolkit.fluxcd.io changed/app': true,
    'impersonate serviceaccounts changed/deployer': true,
    'watch helmcharts.source.toolkit.fluxcd.io flux-system/': true,
    'get secrets flux-system/git': false,
    'impersonate serviceaccounts flux-system/helm-controller': false,
    'impersonate serviceaccounts elsewhere/deployer': false,
    'patch helmreleases.helm.toolkit.fluxcd.io elsewhere/app': false,
    'create events elsewhere/': false,
    'list configmaps': false,
    'list helmreleases.helm.toolkit.fluxcd.io': false,
  };
  for (const [right, expected] of Object.entries(rights)) {
    const [verb, resource, id] = right.split(' ');
    expect([right, await chart.can(verb!, resource!, id)]).toEqual([right, expected]);
  }
});

test('a changed input and a deleted object are repaired, and nothing namespaced is asked for cluster-wide', async () => {
  const before = account.requests().length;
  await put('changed/input', 'one');
  const { gate } = await traced('changed', INPUT + OUTPUT);
  await gateReaches(cluster.api, gate, 'Satisfied');
  await put('changed/input', 'two');
  await outputIs('changed', 'two');
  await pod.logged({ reason: 'Repaired', gate: 'changed' });
  await cluster.api.delete(object(CONFIG_MAP, 'changed/output'));
  await outputIs('changed', 'two');
  await gateReaches(cluster.api, gate, 'Satisfied');
  expect((await check(gate)).targets).toMatchObject([{ standing: 'in sync' }]);
  expect(await cluster.api.list(EVENT, { namespace: 'changed' })).toContainEqual(
    expect.objectContaining({ reason: 'Forced' }),
  );
  const record = object({ apiVersion: 'rendergate.dev/v1alpha1', kind: 'ReleaseTrace' }, 'changed/app');
  await eventually(() => cluster.api.exists(record));
  expect(await chart.can('list', 'deployments.apps', 'flux-system/')).toBe(true);
  expect(await chart.can('get', 'customresourcedefinitions.apiextensions.k8s.io')).toBe(true);
  expect(await chart.can('list', 'secrets', 'flux-system/')).toBe(false);

  const wide = account
    .requests()
    .slice(before)
    .filter(({ objectRef }) => objectRef && !objectRef.namespace);
  const clusterScoped = ['apiservices', 'clustergates', 'customresourcedefinitions', 'namespaces'];
  expect(wide.filter(({ objectRef }) => !clusterScoped.includes(objectRef.resource))).toEqual([]);
});

test('a lookup outside is Forbidden and not absent, until the rule that it names is added', async () => {
  await put('elsewhere/input', 'one');
  const { gate, release } = await traced(
    'outside',
    INPUT.replace('.Release.Namespace', '"elsewhere"') + OUTPUT,
  );
  const rule =
    'grant {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]} in namespace elsewhere';
  expect(await row(gate, 'Forbidden')).toMatchObject({
    standing: 'unknown',
    message: expect.stringContaining(rule),
  });
  expect((await check(gate)).targets).toMatchObject([
    { reason: 'Forbidden', message: expect.stringContaining(rule) },
  ]);
  expect(flux.forces(release)).toEqual([]);

  await grantIn('elsewhere', account.username, {
    apiGroups: [''],
    resources: ['configmaps'],
    verbs: ['get', 'list', 'watch'],
  });
  await put('elsewhere/input', 'two');
  await outputIs('outside', 'two');
});

test('a lookup in all namespaces is Forbidden, and never answered from the watched ones', async () => {
  const count = configMap('output', { value: 'len (lookup "v1" "Service" "" "").items' });
  const { gate, release } = await traced('everywhere', count);
  expect((await row(gate, 'Forbidden')).message).toContain(
    'resources: [services], verbs: [get, list, watch]} cluster-wide',
  );
  await cluster.api.delete(gate);
  expect(flux.forces(release)).toEqual([]);
});

test("the dry run is made as the release's account, and as Flux's it is skipped and says so", async () => {
  const { username } = await cluster.account('impersonated/deployer');
  await grantIn('impersonated', username, { apiGroups: [''], resources: ['*'], verbs: ['*'] });
  await put('impersonated/input', 'one');
  const { gate, release } = await traced('impersonated', INPUT + OUTPUT, {}, 'Observe');
  await put('impersonated/input', 'two');
  expect((await row(gate, 'Observing')).plan).toMatchObject({
    dryRun: 'skipped',
    notes: [expect.stringContaining('may not impersonate system:serviceaccount:flux-system:helm-controller')],
  });

  await cluster.api.patch(release, { spec: { serviceAccountName: 'deployer' } });
  await eventually(async () => expect((await row(gate, 'Observing')).plan.dryRun).toBe('passed'));
});

test('gates select targets and inputs only in the watched namespaces', async () => {
  const labels = { team: 'a' };
  for (const namespace of ['left', 'right', 'elsewhere']) {
    await cluster.api.apply(bareRelease(`${namespace}/bare`, {}, labels));
    await put(`${namespace}/peer`, 'x', { labels });
  }
  const spec = {
    target: { selector: { matchLabels: labels } },
    given: { peers: { kind: 'ConfigMap', namespace: '*', selector: { matchLabels: labels } } },
    when: 'size(given.peers) == 2',
    expect: [{ kind: 'ConfigMap', name: 'peer' }],
  };
  const gate = await cluster.api.apply(clusterGate('selected', spec));
  expect((await gateReaches(cluster.api, gate, 'Satisfied')).counts).toMatchObject({ targets: 2 });
  expect((await check(gate)).targets).toMatchObject([{ namespace: 'left' }, { namespace: 'right' }]);

  const named = clusterGate('named', { ...spec, target: { namespace: 'elsewhere', name: 'bare' } });
  await gateReaches(cluster.api, await cluster.api.apply(named), 'NoTargets');
});

test('a pause on a Namespace is still seen', async () => {
  await cluster.api.annotate(object({ apiVersion: 'v1', kind: 'Namespace' }, 'paused'), {
    'rendergate.dev/pause': 'true',
  });
  await cluster.api.apply(bareRelease('paused/bare'));
  const spec = {
    target: { namespace: 'paused', name: 'bare' },
    expect: [{ kind: 'ConfigMap', name: 'lost' }],
  };
  expect(await row(await cluster.api.apply(clusterGate('paused', spec)), 'Paused')).toMatchObject({
    standing: 'stale',
  });
});
