import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { CONFIG_MAP } from '../../support/api.js';
import { ALL_RIGHTS, READ_ONLY } from '../../support/cluster.js';
import { deployFlux, helmOfFlux } from '../../support/helm-controller.js';
import { configMap, INPUT, KEPT_PASSWORD } from '../../support/inline-chart.js';
import { output, tempDir } from '../../support/processes.js';
import { rendergate } from '../../support/rendergate.js';
import { summarize, TraceBed, type App } from '../../support/trace-bed.js';

/** What each Helm makes of a null in the chart's values, `a`, and of one in the release's, `b`. */
const SEEN: Record<string, string> = { '3.19': 'a,b,c', '4.1': 'a,c', '4.2': 'b,c' };
const CHART =
  INPUT +
  configMap('output', {
    value: '$input.value | default "none"',
    keys: 'keys .Values.map | sortAlpha | join ","',
  });
const NULLS = { files: { 'values.yaml': 'map: {a: null, c: 1}' } };
const CHANGED = ['Change ConfigMap/output data.value'];

let bed: TraceBed;
beforeAll(async () => {
  bed = await TraceBed.start();
  // As on Cozystack. The images have no version, so the other tests go by the Helm that stored their release.
  await bed.cluster.account('cozy-fluxcd/flux', ALL_RIGHTS);
  await deployFlux(bed.api, 'cozy-fluxcd/flux', { args: ['--watch-label-selector=!shard'] });
  await deployFlux(bed.api, 'cozy-fluxcd/helm-controller-shard0', {
    args: ['--watch-label-selector=shard=tenants', '--default-service-account=tenant'],
  });
});
afterAll(() => bed.stop());

async function install(template = CHART): Promise<App> {
  return bed.install(template, { ...NULLS, input: { value: 'one' }, values: { map: { b: null } } });
}

/** Leaves the release as another Helm would have. */
async function storeAs(helm: string, app: App): Promise<App> {
  await app.editStored((stored) => ({
    ...stored,
    apply_method: helm === '3.19' ? undefined : (stored.apply_method ?? 'csa'),
    manifest: stored.manifest
      .replace(SEEN[helmOfFlux()], SEEN[helm])
      .replace(/\n+(?=---\n|$)/g, helm === '4.2' ? '\n\n' : '\n'),
  }));
  const patch = { data: { keys: SEEN[helm] } };
  await bed.cluster.client({ manager: 'helm-controller' }).patch(app.ref(CONFIG_MAP, 'output'), patch);
  return app;
}

test.concurrent(
  "a chart with nulls is in sync when fresh, and its plan is what Flux's Helm does",
  async () => {
    const app = await install(KEPT_PASSWORD + CHART);
    expect(await app.trace()).toMatchObject({ summary: [], renders: 1 });
    await app.setInput({ value: 'two' });
    expect(await app.trace()).toMatchObject({ summary: CHANGED, holds: [] });
    await app.force();
    const { data } = await bed.api.get(app.ref(CONFIG_MAP, 'output'));
    expect(data).toEqual({ value: 'two', keys: SEEN[helmOfFlux()] });
    expect((await app.trace()).summary).toEqual([]);
  },
);

test.concurrent.each(['3.19', '4.1'])('a revision of Helm %s is traced with that Helm', async (helm) => {
  const app = await storeAs(helm, await install());
  expect(await app.trace()).toMatchObject({ summary: [], renders: 1 });
  await app.setInput({ value: 'two' });
  expect(await app.trace()).toMatchObject({ summary: CHANGED, holds: [] });
});

test.concurrent(
  'an upgrade of Flux makes no release stale, but shows in the plan of one that is',
  async () => {
    const app = await storeAs('3.19', await install());
    const fluxServiceAccount = { namespace: app.namespace, name: 'helm-controller' };
    await deployFlux(bed.api, `${app.namespace}/flux`, { image: 'ghcr.io/fluxcd/helm-controller:v1.6.2' });
    await bed.cluster.account(`${app.namespace}/helm-controller`, ALL_RIGHTS);

    expect((await app.trace({ fluxServiceAccount })).summary).toEqual([]);
    await app.setInput({ value: 'two' });
    const { summary, plan } = await app.trace({ fluxServiceAccount });
    expect(summary).toEqual(CHANGED);
    expect(summarize(plan.sideEffects)).toEqual(['Change ConfigMap/output data.keys']);
  },
);

test.concurrent.each([
  ['3.19', 'helm3'],
  ['4.1', 'helm4.1'],
])('without Helm %s, the command names %s and does not call the release stale', async (helm, program) => {
  const app = await storeAs(helm, await install());
  const PATH = tempDir('bin');
  for (const tool of process.platform === 'linux' ? ['helm', 'prlimit'] : ['helm'])
    symlinkSync((await output('sh', ['-c', `command -v ${tool}`])).trim(), join(PATH, tool));
  const env = { PATH, KUBECONFIG: bed.cluster.kubeconfig };
  expect(await rendergate(['trace', app.id], { env })).toMatchObject({
    code: 2,
    stdout: expect.stringContaining(`install it on PATH as ${program}`),
  });
});

test.concurrent('--render-timeout ends a run of helm, and the message names the flag', async () => {
  const app = await install();
  const env = { KUBECONFIG: bed.cluster.kubeconfig };
  expect(await rendergate(['trace', app.id, '--render-timeout=1ms'], { env })).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('did not finish within 0.001 s; --render-timeout'),
  });
});

describe("helm-controller's Deployment", () => {
  const traceAs = (kubeconfig: string, app: App, ...args: string[]) =>
    rendergate(['trace', app.id, '-o', 'json', `--kubeconfig=${kubeconfig}`, ...args]);

  test.concurrent("gives the default service account of the release's shard", async () => {
    const app = await install();
    expect((await app.trace()).summary).toEqual([]);
    await bed.api.patch(app.release, { metadata: { labels: { shard: 'tenants' } } });
    expect((await app.trace()).verdict).toMatchObject({
      reason: 'Forbidden',
      message: expect.stringContaining(`system:serviceaccount:${app.namespace}:tenant`),
    });
  });

  test.concurrent(
    'gives the account for the dry run, which a user who may not act as it does without',
    async () => {
      const app = await install();
      await app.setInput({ value: 'two' });
      const serviceAccounts = { apiGroups: [''], resources: ['serviceaccounts'], verbs: ['impersonate'] };
      const configMaps = { apiGroups: [''], resources: ['configmaps'], verbs: ['patch'] };
      for (const [name, rule] of Object.entries({ serviceAccounts, configMaps })) {
        const { kubeconfig } = await bed.cluster.account(`default/${name.toLowerCase()}`, [
          ...READ_ONLY,
          rule,
        ]);
        expect(JSON.parse((await traceAs(kubeconfig, app)).stdout)).toMatchObject({ dryRun: 'passed' });
      }
    },
  );

  test.concurrent(
    'must be readable, or a flag must say, before a release without an account is rendered',
    async () => {
      const app = await install();
      const apiGroups = ['', 'helm.toolkit.fluxcd.io', 'source.toolkit.fluxcd.io'];
      const { kubeconfig } = await bed.cluster.account('default/narrow', [{ ...READ_ONLY[0], apiGroups }]);
      expect(JSON.parse((await traceAs(kubeconfig, app)).stdout)).toMatchObject({ reason: 'Forbidden' });
    },
  );

  test.concurrent('is named once if it is newer than we know, and its flags apply', async () => {
    const app = await install(INPUT + configMap('output', { address: 'getHostByName "localhost"' }));
    await deployFlux(bed.api, `${app.namespace}/flux`, {
      image: 'ghcr.io/fluxcd/helm-controller:v1.99.0',
      args: ['--feature-gates=AllowDNSLookups=true'],
    });
    const flag = `--flux-service-account=${app.namespace}/flux`;
    const { stdout, stderr } = await traceAs(bed.cluster.kubeconfig, app, flag);
    expect(stderr.match(/1\.99\.0/g)).toHaveLength(1);
    expect(JSON.parse(stdout)).toMatchObject({ reason: 'RenderFailed' });
  });

  test.concurrent('may forbid a source in another namespace', async () => {
    await bed.api.ensureNamespace('charts');
    const app = await install();
    await bed.flux.charts.publish('charts/app', app.chart);
    await bed.api.patch(app.release, { spec: { chartRef: { namespace: 'charts' } } });
    await bed.flux.idle(app.release);
    await deployFlux(bed.api, `${app.namespace}/flux`, { args: ['--no-cross-namespace-refs'] });
    const fluxServiceAccount = { namespace: app.namespace, name: 'flux' };
    expect((await app.trace({ fluxServiceAccount })).verdict).toMatchObject({ reason: 'ChartUnavailable' });
    expect((await app.trace()).summary).toEqual([]);
  });
});
