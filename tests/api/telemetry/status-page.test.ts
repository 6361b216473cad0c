import { get } from 'node:http';
import { expect, test } from '@jest/globals';
import { CONFIG_MAP, object } from '../../support/api.js';
import { routeTo } from '../../support/backup-story.js';
import { clusterGate, clusterGateCrd, gateReaches } from '../../support/cluster-gates.js';
import { installCrds, STRATEGIES } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { inlineChart, INPUT } from '../../support/inline-chart.js';
import { LEDGER } from '../../support/releases.js';
import { Controller } from '../../support/rendergate.js';
import { useStage, type Scene } from '../../support/scenes.js';
import { OUTPUT } from '../../support/workloads.js';

const stage = useStage();

async function page(scene: Scene, query = ''): Promise<string> {
  return (await fetch(`${await scene.controller.url('metrics')}/${query}`)).text();
}

const idOf = ({ objectsRelease: { metadata } }: Scene) => `${metadata.namespace}/${metadata.name}`;

test('shows what is missing, why, what to type, and the last force', async () => {
  const scene = await stage.scene().installHealthy();
  await scene.run();
  await scene.deleteAndAwaitRepair();
  await stage.api.patch(scene.objectsRelease, { spec: { suspend: true } });
  await stage.api.delete(scene.strategies[1]);
  await scene.reports('Suspended', 1);

  const html = await page(scene);
  const missing = scene.strategies[1].metadata.name;
  for (const text of ['cozystack:backup', 'Suspended', 'flux resume helmrelease']) {
    expect(html).toContain(text);
  }

  const own = await page(scene, `?target=HelmRelease.helm.toolkit.fluxcd.io/${idOf(scene)}`);
  expect(own).toContain(missing);
  expect(own).toMatch(/Suspended[^]*flux resume helmrelease[^]*Forces[^]*repaired/);
  expect(await page(scene, '?q=suspended')).toContain(idOf(scene));
  expect(await page(scene, '?q=no+such+thing')).toContain('No target matches');
});

test("a traced release's page has its lookups while it is in sync, and its plan once it is stale", async () => {
  const { api, flux, cluster } = stage;
  const input = (value: string) => api.apply(object(CONFIG_MAP, 'traced/input', { data: { value } }));
  await Promise.all([installCrds(api, [clusterGateCrd()]), api.ensureNamespace('traced')]);
  await input('one');
  await flux.idle(await flux.create({ id: 'traced/app', chart: inlineChart(INPUT + OUTPUT) }));
  const spec = { mode: 'Observe', target: { namespace: 'traced', name: 'app' }, trace: {} };
  const gate = await api.apply(clusterGate('traced', spec));
  const controller = await Controller.start({ kubeconfig: cluster.kubeconfig, args: ['--trace'] });
  try {
    const url = `${await controller.url('metrics')}/?target=HelmRelease.helm.toolkit.fluxcd.io/traced/app`;
    const text = async () => (await (await fetch(url)).text()).replace(/(<[^>]*>|\s)+/g, ' ');
    await gateReaches(api, gate, 'Satisfied');
    expect(await text()).toContain('Lookups: found ConfigMap/traced/input in sync');

    await input('hunter2');
    await eventually(async () =>
      expect(await text()).toMatch(/A force would: change ConfigMap.traced.output data.value/),
    );
    expect(await text()).not.toContain('hunter2');
  } finally {
    await controller.stop();
    await api.delete(gate);
  }
});

test('shows a pause while nothing is stale, as do a metric and the log, until it expires', async () => {
  const scene = await stage.scene().installHealthy();
  const controller = await scene.run();
  const on = `HelmRelease/${idOf(scene)}`;
  const pause = (value: string) =>
    stage.api.annotate(scene.objectsRelease, { 'rendergate.dev/pause': value });
  await pause('2099-01-31');
  await controller.logged({ level: 'warn', object: on, reason: 'Paused' });
  expect(await controller.metric('rendergate_paused_targets', { object: on, end: 'invalid' })).toBe(1);
  expect(await page(scene)).toMatch(/Paused by.*RFC 3339.*rendergate resume/);
  expect((await scene.check()).stdout).toMatch(/2 in sync; 1 paused[^]*Paused by rendergate.dev.pause/);

  await pause(new Date(Date.now() + 500).toISOString());
  await controller.logged({ msg: 'the pause has ended', object: on });
  expect(await page(scene)).not.toContain('Paused by');
});

test('is read-only HTML that may run only its own script', async () => {
  const scene = await stage.scene().byHand();
  const url = await (await scene.run()).url('metrics');
  const response = await fetch(url);
  expect(response.headers.get('content-type')).toMatch(/^text\/html; charset=utf-8/);
  const html = await response.text();
  expect(html).not.toContain('method=');
  expect((await fetch(url, { method: 'POST' })).status).toBe(405);
  expect((await fetch(`${url}/other`)).status).toBe(404);
  expect((await fetch(`${url}/?target=%ff%00%`)).status).toBe(404);
  expect(response.headers.get('content-security-policy')).toMatch(
    /^default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; script-src 'sha256-[^' ]+'$/,
  );
});

test('only localhost may read the page, unless a flag opens it; anyone may read the metrics', async () => {
  const scene = await stage.scene().byHand();
  const codes = async (args: string[]) => {
    const url = await (await scene.run(args)).url('metrics');
    const code = (path: string, localAddress: string) =>
      new Promise((resolve, reject) =>
        get(url + path, { localAddress, agent: false }, (response) =>
          resolve(response.resume().statusCode),
        ).on('error', reject),
      );
    const all = await Promise.all([
      code('/', '127.0.0.1'),
      code('/', '127.77.0.9'),
      code('/metrics', '127.77.0.9'),
    ]);
    await scene.controller.stop();
    return all;
  };
  expect(await codes([])).toEqual([200, 403, 200]);
  expect(await codes(['--public-status-page'])).toEqual([200, 200, 200]);
});

test("users' text stays text", async () => {
  const scene = await stage.scene().byHand();
  const strategies = [routeTo(object(STRATEGIES.CNPG, '<u title="name">&'))];
  await stage.api.patch(scene.backupClass, { spec: { strategies } });
  const at = new Date().toISOString();
  const ledger = { version: 1, at, outcome: 'futile', backoffs: 1, message: '<u title="ledger">' };
  await stage.api.annotate(scene.objectsRelease, { [LEDGER]: JSON.stringify(ledger) });
  await scene.run();
  await scene.reports('BackingOff', 1);

  await eventually(async () =>
    expect(
      (await page(scene, `?target=HelmRelease.helm.toolkit.fluxcd.io/${idOf(scene)}`)).match(
        /&(lt|#60);u title=/g,
      )?.length,
    ).toBeGreaterThanOrEqual(2),
  );
  expect(await page(scene)).not.toContain('<u ');
});
