import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LEASE, object, type Json } from '../../support/api.js';
import { BackupStory } from '../../support/backup-story.js';
import { ChartRelease, only, renderChart } from '../../support/chart.js';
import { bareRelease, gateReaches } from '../../support/cluster-gates.js';
import { Cluster } from '../../support/cluster.js';
import { BACKUP_KINDS, installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { Flux } from '../../support/flux.js';
import { configMap } from '../../support/inline-chart.js';
import { ROOT } from '../../support/processes.js';
import { Prometheus } from '../../support/prometheus.js';
import type { Controller } from '../../support/rendergate.js';
import { refuseBadCopies, TracedGroup } from '../../support/traced-group.js';

const GATE = { apiVersion: 'rendergate.dev/v1alpha1', kind: 'ClusterGate' };
const JOB = 'ops/rendergate';
const on = { enabled: true };

let cluster: Cluster;
let flux: Flux;
let story: BackupStory;
let controller: Controller;
let prometheus: Prometheus;
let dashboard: Json;
let lastScrape: string;
let mismatchEvent: string;
const raised = new Map<string, string>();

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

beforeAll(async () => {
  cluster = await Cluster.start();
  await installCrds(cluster.api, BACKUP_KINDS);
  flux = await Flux.start(cluster);
  story = await new BackupStory(flux).installHealthy();
  const release = new ChartRelease(cluster);
  await release.install({ cozystack: on, trace: on, remoteClusters: on, force: { burst: 2 } });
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

/** Waits until the alert is pending or firing, and keeps its text. tests/unit/chart/alerts.test.ts covers the timing. */
async function raises(alertname: string, labels: Record<string, string> = {}): Promise<void> {
  const wanted = expect.objectContaining({ alertname, job: JOB, ...labels });
  const { annotations } = await eventually(async () => {
    const alerts = await prometheus.alerts();
    expect(alerts.map((active) => active.labels)).toContainEqual(wanted);
    return alerts.find((active) => wanted.asymmetricMatch(active.labels));
  });
  raised.set(alertname, `${annotations.summary} ${annotations.description}`);
}

const quiet = () => eventually(async () => expect(await prometheus.alerts()).toEqual([]));

async function standBy(): Promise<void> {
  await raises('RendergateNoLeader');
  await cluster.api.patch(object(LEASE, 'ops/rendergate'), { spec: { holderIdentity: '' } });
  await controller.logged({ gate: 'cozystack:backup', standing: 'in sync' });
  await quiet();
}

async function suspendRelease(): Promise<void> {
  await cluster.api.patch(story.credentialsRelease, { spec: { suspend: true } });
  await cluster.api.delete(story.sourceSecret);
  // The release's own namespace, not the pod's.
  await raises('RendergateObjectsMissing', { gate: 'cozystack:backup', namespace: 'tenant-root' });
  await cluster.api.patch(story.credentialsRelease, { spec: { suspend: false } });
  await quiet();
}

async function garbleSecret(): Promise<void> {
  await cluster.api.patch(story.sourceSecret, { data: { accessKey: null } });
  await raises('RendergateCannotEvaluate', { gate: 'cozystack:backup' });
  await cluster.api.apply(story.sourceSecret);
  await quiet();
}

async function breakGate(): Promise<void> {
  const spec = { target: { namespace: 'a', name: 'b' }, expect: [{ from: '1 +' }] };
  const gate = await cluster.api.apply(object(GATE, 'broken', { spec }));
  await raises('RendergateGateBroken', { gate: 'broken' });
  await cluster.api.delete(gate);
  await quiet();
}

async function loseKubeconfig(): Promise<void> {
  await cluster.api.ensureNamespace('tenant');
  const release = bareRelease('tenant/app');
  await cluster.api.apply({
    ...release,
    spec: { ...release.spec, kubeConfig: { secretRef: { name: 'gone' } } },
  });
  const spec = { target: { namespace: 'tenant', name: 'app' }, expect: [{ kind: 'ConfigMap', name: 'a' }] };
  await cluster.api.apply(object(GATE, 'remote', { spec }));
  await raises('RendergateSpokeUnavailable', { spoke: 'tenant/gone' });
}

async function deleteRepeatedly(): Promise<void> {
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
  await raises('RendergateFlapping', { gate: 'rendergate-traced' });
}

async function failForce(): Promise<void> {
  await story.breakUpgrades('render');
  await cluster.api.delete(story.strategies[0]);
  await raises('RendergateForcesFruitless', { gate: 'cozystack:backup' });
}

async function haltRollout(): Promise<void> {
  await refuseBadCopies(cluster.api);
  const group = await new TracedGroup({ api: cluster.api, cluster, flux }, 'typo').install({ size: 3 });
  await gateReaches(cluster.api, group.gate, 'Satisfied');
  await group.setInput({ value: 'bad' });
  await raises('RendergateRolloutHalted', { gate: 'typo' });
  await raises('RendergateLeftFailing', { gate: 'typo' });
  await cluster.api.patch(group.gate, { spec: { mode: 'Approve' } });
  await raises('RendergateAwaitingApproval', { gate: 'typo' });
  await cluster.api.patch(group.gate, { spec: { trace: { allow: ['Add'] } } });
  await eventually(async () =>
    expect(
      await controller.metric('rendergate_held_targets', { gate: 'typo', code: 'Change' }),
    ).toBeGreaterThan(0),
  );
}

async function raceUpgrade(): Promise<void> {
  const template = `{{ if $shared.extra }}${configMap('extra', { value: '$shared.extra' })}{{ end }}`;
  const group = await new TracedGroup({ api: cluster.api, cluster, flux }, 'race').install({ template });
  await gateReaches(cluster.api, group.gate, 'Satisfied');
  // An increase needs a scrape from before it.
  await eventually(async () =>
    expect(await prometheus.labelsOnceGiven('rendergate_plan_mismatches_total{gate="race"}')).toContain(
      'gate',
    ),
  );
  const upgrade = await flux.pauseBeforeUpgrade(group.releases[0]);
  await group.setInput({ value: 'second' });
  await upgrade.forced();
  await group.setInput({ value: 'second', extra: 'unplanned' });
  await upgrade.resume();
  await raises('RendergatePlanMismatch', { gate: 'race' });
  mismatchEvent = await group.event(group.releases[0], 'PlanMismatch');
}

async function pause(): Promise<void> {
  await cluster.api.annotate(story.credentialsRelease, { 'rendergate.dev/pause': 'tomorrow' });
  await raises('RendergatePauseInvalid');
  await cluster.api.annotate(story.credentialsRelease, { 'rendergate.dev/pause': 'true' });
  await raises('RendergatePausedForDays');
}

// The dashboard needs the data of every fault, so they are all staged first. The tests only look back.
beforeAll(async () => {
  for (const fault of [
    standBy,
    suspendRelease,
    garbleSecret,
    breakGate,
    loseKubeconfig,
    deleteRepeatedly,
    failForce,
    haltRollout,
    raceUpgrade,
    pause,
  ]) {
    await fault();
  }
  lastScrape = (await controller.metrics()).text;
  await controller.stop();
  await raises('RendergateNoMetrics');
}, 300_000);

test.each<[string, string, string | RegExp]>([
  ['a standby alone', 'NoLeader', JOB],
  [
    'a suspended release',
    'ObjectsMissing',
    /tenant-root\/bucket-cozy-backups-system.*`rendergate check --cozystack`/,
  ],
  ['a garbled Secret', 'CannotEvaluate', /whether \S+\/\S+ is/],
  ['a bad expression', 'GateBroken', 'describe clustergate broken'],
  ['deleting from a traced release again and again', 'Flapping', 'traced/bucket-cozy-backups-system'],
  ['a kubeconfig that is absent', 'SpokeUnavailable', 'tenant/gone'],
  ['a force that fails', 'ForcesFruitless', 'cozy-backup-controller/backupstrategy-controller'],
  ['a bad shared input', 'RolloutHalted', 'gate typo'],
  ['a failed upgrade', 'LeftFailing', /`rendergate status typo-\d\/app`/],
  ['a gate in Approve mode', 'AwaitingApproval', 'Gate typo'],
  ['an input that changes between a force and its upgrade', 'PlanMismatch', 'gate race'],
  ['a mistyped pause', 'PauseInvalid', 'HelmRelease/tenant-root/bucket-cozy-backups-system'],
  ['a pause with no end', 'PausedForDays', 'HelmRelease/tenant-root/bucket-cozy-backups-system'],
  ['a controller that has gone', 'NoMetrics', JOB],
])('%s raises %s, which names its subject', (_, alert, subject) => {
  expect(raised.get(`Rendergate${alert}`)).toMatch(subject);
});

test('the Event of a plan mismatch names the object that was not planned', () => {
  expect(mismatchEvent).toMatch(/: ConfigMap\/race-0\/extra$/);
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
    expect({ expr, labels: await prometheus.labelsOnceGiven(expand(expr)) }).toEqual({
      expr,
      labels: expect.arrayContaining(labels),
    });
  }
});

test('docs/metrics.md lists every metric, with its type', () => {
  const rows = readFileSync(join(ROOT, 'docs/metrics.md'), 'utf8').matchAll(/^\| `(\w+_\w+)` +\| (\w+) /gm);
  const types = lastScrape.matchAll(/^# TYPE ((?:rendergate|cozystack)_\w+) (\w+)$/gm);
  const listed = (matches: Iterable<string[]>) =>
    [...matches].map(([, name, type]) => `${name} ${type}`).sort();
  expect(listed(rows)).toEqual(listed(types));
});

test('every rule is healthy, and has been raised', async () => {
  const rules = await prometheus.rules();
  expect(rules.filter(({ health }) => health !== 'ok')).toEqual([]);
  expect(new Set(rules.map(({ name }) => name))).toEqual(new Set(raised.keys()));
});
