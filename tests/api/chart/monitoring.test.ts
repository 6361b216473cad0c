import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LEASE, object, type Json } from '../../support/api.js';
import { BackupStory } from '../../support/backup-story.js';
import { ChartRelease, only, renderChart } from '../../support/chart.js';
import { Cluster } from '../../support/cluster.js';
import { BACKUP_KINDS, installCrds } from '../../support/crds.js';
import { eventually, found } from '../../support/eventually.js';
import { Flux } from '../../support/flux.js';
import { ROOT } from '../../support/processes.js';
import { Prometheus } from '../../support/prometheus.js';
import type { Controller } from '../../support/rendergate.js';

const GATE = { apiVersion: 'rendergate.dev/v1alpha1', kind: 'ClusterGate' };
const JOB = 'ops/rendergate';
const on = { enabled: true };

let cluster: Cluster;
let flux: Flux;
let story: BackupStory;
let controller: Controller;
let prometheus: Prometheus;
let dashboard: Json;
const raised = new Set<string>();

/** What the operator makes of a PodMonitor: the pod's own labels first, and then the monitor's settings. */
function scrapeConfig({ honorLabels, relabelings }: Json, address: string): Json {
  return {
    job_name: 'pods',
    honor_labels: honorLabels,
    static_configs: [{ targets: [address], labels: { namespace: 'ops', pod: 'rendergate-0' } }],
    relabel_configs: relabelings.map(({ targetLabel, ...rest }: Json) => ({
      target_label: targetLabel,
      ...rest,
    })),
  };
}

// The tests are the acts of one story, and the dashboard's test looks back over all that came before it.
beforeAll(async () => {
  cluster = await Cluster.start();
  await installCrds(cluster.api, BACKUP_KINDS);
  flux = await Flux.start(cluster);
  story = await new BackupStory(flux).installHealthy();
  const release = new ChartRelease(cluster);
  await release.install({ cozystack: on, trace: on, force: { burst: 2 } });
  // Someone else leads at first.
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  const spec = { holderIdentity: 'another', leaseDurationSeconds: 3600, renewTime };
  await cluster.api.apply(object(LEASE, 'ops/rendergate', { spec }));
  controller = await release.startPod();

  const manifests = await renderChart({ monitoring: { podMonitor: on, prometheusRule: on, dashboard: on } });
  dashboard = JSON.parse(only(manifests, 'ConfigMap').data['rendergate.json']);
  const [endpoint] = only(manifests, 'PodMonitor').spec.podMetricsEndpoints;
  const { host } = new URL(await controller.url('metrics'));
  prometheus = await Prometheus.start(scrapeConfig(endpoint, host), only(manifests, 'PrometheusRule').spec);
});

afterAll(async () => {
  await Promise.all([prometheus?.stop(), controller?.stop(), flux?.stop()]);
  await cluster?.stop();
});

/** Waits until the alert is pending or firing, and gives its text. tests/unit/chart/alerts.test.ts covers the timing. */
async function alert(alertname: string, labels: Record<string, string> = {}): Promise<string> {
  const wanted = Object.entries({ alertname, job: JOB, ...labels });
  const { annotations } = await found(async () =>
    (await prometheus.alerts()).find((active) =>
      wanted.every(([key, value]) => active.labels[key] === value),
    ),
  );
  raised.add(alertname);
  return `${annotations.summary} ${annotations.description}`;
}

const quiet = () => eventually(async () => expect(await prometheus.alerts()).toEqual([]));

test('a standby alone raises NoLeader, and a healthy leader raises nothing', async () => {
  expect(await alert('RendergateNoLeader')).toContain(JOB);
  await cluster.api.patch(object(LEASE, 'ops/rendergate'), { spec: { holderIdentity: '' } });
  await controller.logged({ gate: 'cozystack:backup', state: 'satisfied' });
  await quiet();
});

test("a suspended release raises ObjectsMissing in its own namespace, not the pod's", async () => {
  await cluster.api.patch(story.credentialsRelease, { spec: { suspend: true } });
  await cluster.api.delete(story.sourceSecret);
  const text = await alert('RendergateObjectsMissing', {
    gate: 'cozystack:backup',
    namespace: 'tenant-root',
  });
  expect(text).toContain('tenant-root/bucket-cozy-backups-system');
  await cluster.api.patch(story.credentialsRelease, { spec: { suspend: false } });
  await quiet();
});

test('a garbled Secret raises CannotEvaluate', async () => {
  await cluster.api.patch(story.sourceSecret, { data: { accessKey: null } });
  expect(await alert('RendergateCannotEvaluate', { gate: 'cozystack:backup' })).toMatch(
    /whether \S+\/\S+ is/,
  );
  await cluster.api.apply(story.sourceSecret);
  await quiet();
});

test('a bad expression raises GateBroken, until the gate is deleted', async () => {
  const spec = { target: { namespace: 'a', name: 'b' }, expect: [{ from: '1 +' }] };
  const gate = await cluster.api.apply(object(GATE, 'broken', { spec }));
  expect(await alert('RendergateGateBroken', { gate: 'broken' })).toContain('describe clustergate broken');
  await cluster.api.delete(gate);
  await quiet();
});

test('repeated deletions from a traced release raise Flapping', async () => {
  const traced = new BackupStory(flux, 'traced');
  await traced.provisionBucket();
  await traced.installCredentials({ metadata: { labels: { 'rendergate.dev/trace': 'enabled' } } });
  for (const repairs of [1, 2]) {
    await cluster.api.delete(traced.sourceSecret);
    await eventually(async () => {
      const labels = { gate: 'rendergate-traced', outcome: 'repaired' };
      expect(await controller.metric('rendergate_force_outcomes_total', labels)).toBe(repairs);
    });
  }
  await cluster.api.delete(traced.sourceSecret);
  const text = await alert('RendergateFlapping', { gate: 'rendergate-traced' });
  expect(text).toContain('traced/bucket-cozy-backups-system');
});

test('a force that fails raises ForcesFruitless', async () => {
  await story.breakUpgrades('render');
  await cluster.api.delete(story.strategies[0]);
  const text = await alert('RendergateForcesFruitless', { gate: 'cozystack:backup' });
  expect(text).toContain('cozy-backup-controller/backupstrategy-controller');
});

test('every query of the dashboard has had data, with the labels that its panel shows', async () => {
  const variables: Record<string, string> = { job: JOB, gate: '.+', __rate_interval: '1m', __interval: '1m' };
  const expand = (query: string) => query.replace(/\$(\w+)/g, (text, name) => variables[name] ?? text);
  const queries = [
    ...dashboard.panels.flatMap(({ targets = [], transformations }: Json) =>
      targets.map(({ expr, legendFormat = '' }: Json) => ({
        expr,
        labels: [
          ...(legendFormat.match(/(?<=\{\{)\w+/g) ?? []),
          ...Object.keys(transformations?.[0].options.renameByName ?? {}).filter((key) => key !== 'Value'),
        ],
      })),
    ),
    ...dashboard.templating.list
      .filter(({ type }: Json) => type === 'query')
      .map(({ query }: Json) => /^label_values\((.*), (\w+)\)$/.exec(query))
      .map(([, expr, label]: string[]) => ({ expr, labels: [label] })),
  ];
  expect(queries.length).toBeGreaterThan(20);
  for (const { expr, labels } of queries) {
    const series = await prometheus.history(expand(expr));
    const withData = series.find(({ values }) => values.some(([, value]) => Number.isFinite(Number(value))));
    expect({ expr, labels: withData && Object.keys(withData.metric) }).toEqual({
      expr,
      labels: expect.arrayContaining(labels),
    });
  }
});

test('docs/metrics.md lists every metric, with its type', async () => {
  const rows = readFileSync(join(ROOT, 'docs/metrics.md'), 'utf8').matchAll(/^\| `(\w+_\w+)` +\| (\w+) /gm);
  const types = (await controller.metrics()).text.matchAll(/^# TYPE ((?:rendergate|cozystack)_\w+) (\w+)$/gm);
  const listed = (matches: Iterable<string[]>) =>
    [...matches].map(([, name, type]) => `${name} ${type}`).sort();
  expect(listed(rows)).toEqual(listed(types));
});

test('a controller that has gone raises NoMetrics', async () => {
  await controller.stop();
  expect(await alert('RendergateNoMetrics')).toContain(JOB);
});

test('every rule is healthy, and was raised above', async () => {
  const rules = await prometheus.rules();
  expect(rules.filter(({ health }) => health !== 'ok')).toEqual([]);
  expect(new Set(rules.map(({ name }) => name))).toEqual(raised);
});
