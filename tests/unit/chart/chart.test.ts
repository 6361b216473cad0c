import { describe, expect, test } from '@jest/globals';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { Json } from '../../support/api.js';
import { CHART, only, renderChart } from '../../support/chart.js';
import { parseManifests } from '../../support/crds.js';
import { output, ROOT, tempDir } from '../../support/processes.js';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const podOf = async (values?: Json) => only(await renderChart(values), 'Deployment').spec.template.spec;
const containerOf = async (values?: Json) => (await podOf(values)).containers[0];
const envOf = async (cozystack: Json) => {
  const { env } = await containerOf({ cozystack: { enabled: true, ...cozystack } });
  return Object.fromEntries(env.map(({ name, value }: Json) => [name, value]));
};

describe('the values', () => {
  const schema = JSON.parse(read(CHART, 'values.schema.json'));

  function pathsOf(node: Json, path = ''): string[] {
    if (node.$ref) return pathsOf(schema.definitions[node.$ref.split('/').pop()], path);
    if (node.items?.properties) return pathsOf(node.items, `${path}[]`);
    if (!node.properties) return [path];
    return Object.entries(node.properties).flatMap(([key, child]) =>
      pathsOf(child, path ? `${path}.${key}` : key),
    );
  }

  // Users' files depend on every line of chart-values.txt. Add to it; never remove from it.
  test('are exactly the published ones', () => {
    expect(pathsOf(schema).sort()).toEqual(
      read(ROOT, 'tests/unit/chart/chart-values.txt').trim().split('\n'),
    );
  });

  test("pass helm's linter", async () => {
    expect(await output('helm', ['lint', '--strict', CHART])).toContain('0 chart(s) failed');
  });

  test("name the package's version", () => {
    const { version } = JSON.parse(read(ROOT, 'package.json'));
    expect(parse(read(CHART, 'Chart.yaml'))).toMatchObject({ version, appVersion: version });
  });

  test.each<[string, Json, RegExp]>([
    ['a mistyped key', { obsreve: true }, /obsreve/],
    ['a mistyped nested key', { cozystack: { enable: true } }, /enable/],
    ['a string for a switch', { observe: 'false' }, /observe/],
    ['a duration without a unit', { force: { minInterval: '300' } }, /minInterval/],
    ['a zero interval', { force: { minInterval: '0s' } }, /minInterval/],
    ['an empty bucket', { force: { burst: 0 } }, /burst/],
    ['an empty required name', { cozystack: { backupClass: '' } }, /backupClass/],
    ['half a release', { cozystack: { enabled: true, credentialsRelease: { namespace: '' } } }, /namespace/],
    ['verbs in a rule', { rbac: { read: [{ apiGroups: [''], resources: ['pods'], verbs: [] }] } }, /verbs/],
    ['an address that is no URL', { eventsAddr: 'notification-controller' }, /eventsAddr/],
    ['an unknown alert', { monitoring: { alerts: { disabled: ['Flapping'] } } }, /Flapping is none of/],
    ['an unknown mode', { trace: { gate: { mode: 'Ask' } } }, /mode/],
    [
      'an unknown word',
      { trace: { gate: { allow: ['Delete'] } } },
      /trace.gate.allow: "Delete" is not one of Add, /,
    ],
    ['a soak without a unit', { trace: { gate: { soak: 10 } } }, /soak/],
    ['half a window', { trace: { gate: { windows: [{ schedule: '@daily' }] } } }, /duration/],
    ['no gate at all', { gates: { enabled: false } }, /no gate to run/],
    [
      'tracing without ClusterGates',
      { gates: { enabled: false }, cozystack: { enabled: true }, trace: { enabled: true } },
      /trace.enabled needs gates.enabled/,
    ],
  ])('are refused with %s', async (_, values, message) => {
    await expect(renderChart(values)).rejects.toThrow(message);
  });
});

test('the trace gate takes its mode, its words and its windows', async () => {
  const windows = [{ schedule: '* 22 * * *', duration: '2h', timeZone: 'Europe/Berlin' }];
  const gate = { mode: 'Approve', allow: ['Change', 'FallBack'], deny: ['Restart'], soak: '10m', windows };
  const manifests = await renderChart({ trace: { enabled: true, gate } });
  const [kept, removed] = manifests.filter(({ kind }) => kind === 'ClusterGate');
  expect(kept.spec).toMatchObject({
    mode: 'Approve',
    trace: { allow: gate.allow, deny: gate.deny, soak: '10m' },
    windows,
  });
  expect(removed.spec.mode).toBe('Observe');
});

describe('the workload', () => {
  test('is two spread replicas with a budget, probes and 128Mi', async () => {
    const manifests = await renderChart();
    const { replicas, selector, template } = only(manifests, 'Deployment').spec;
    expect(replicas).toBe(2);
    expect(only(manifests, 'PodDisruptionBudget').spec).toMatchObject({ maxUnavailable: 1, selector });
    expect(template.spec.topologySpreadConstraints).toMatchObject([{ labelSelector: selector }]);
    expect(template.spec.containers).toMatchObject([
      {
        resources: { limits: { memory: '128Mi' } },
        livenessProbe: { httpGet: { path: '/healthz' } },
        readinessProbe: { httpGet: { path: '/readyz' } },
      },
    ]);
  });

  test('has no budget with one replica', async () => {
    const kinds = (await renderChart({ replicaCount: 1 })).map(({ kind }) => kind);
    expect(kinds).not.toContain('PodDisruptionBudget');
  });

  test('takes scheduling values as they are, but keeps its selector labels', async () => {
    const scheduling = {
      priorityClassName: 'high',
      imagePullSecrets: [{ name: 'pull' }],
      nodeSelector: { infra: 'true' },
      tolerations: [{ operator: 'Exists' }],
      affinity: { podAntiAffinity: {} },
      topologySpreadConstraints: [{ topologyKey: 'zone', labelSelector: { matchLabels: { a: 'b' } } }],
    };
    const podLabels = { team: 'sre', 'app.kubernetes.io/name': 'other' };
    const { template } = only(await renderChart({ ...scheduling, podLabels }), 'Deployment').spec;
    expect(template.spec).toMatchObject(scheduling);
    expect(template.metadata.labels).toMatchObject({ team: 'sre', 'app.kubernetes.io/name': 'rendergate' });
  });

  const digest = `sha256:${'a'.repeat(64)}`;
  test.each<[Json, RegExp]>([
    [{}, /^rendergate:[\d.]+$/],
    [{ trace: { enabled: true } }, /^rendergate:[\d.]+-trace$/],
    [{ trace: { enabled: true }, image: { repository: 'ops/rg', tag: 'dev' } }, /^ops\/rg:dev$/],
    [{ image: { tag: 'dev', digest } }, /^rendergate@sha256:a{64}$/],
  ])('with %j runs the image %s', async (values, image) => {
    expect((await containerOf(values)).image).toMatch(image);
  });

  test('gets free text as one argument', async () => {
    const selector = '!shard, team in (a, b)';
    const { args } = await containerOf({
      gates: { watchLabelSelector: selector },
      extraArgs: ['--context=a: #b'],
    });
    expect(args.slice(-2)).toEqual([`--watch-label-selector=${selector}`, '--context=a: #b']);
  });

  test('has a writable /tmp and more memory when it traces', async () => {
    const pod = await podOf({ trace: { enabled: true, defaultServiceAccount: 'flux' } });
    expect(pod.volumes).toMatchObject([{ name: 'tmp', emptyDir: {} }]);
    expect(pod.containers[0]).toMatchObject({
      args: expect.arrayContaining(['--trace=true', '--default-service-account=flux']),
      volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }],
      resources: { limits: { memory: '1536Mi' } },
    });
  });

  test('passes through kustomize with its hooks, as it must under Flux', async () => {
    const dir = tempDir();
    const items = await renderChart({ trace: { enabled: true }, cozystack: { enabled: true } });
    writeFileSync(join(dir, 'all.yaml'), items.map((item) => JSON.stringify(item)).join('\n---\n'));
    writeFileSync(join(dir, 'kustomization.yaml'), 'resources: [all.yaml]');
    expect(parseManifests(await output('kustomize', ['build', dir]))).toHaveLength(items.length);
  });
});

describe('the backup gate', () => {
  test('awaits no input with external S3, unless one is named', async () => {
    expect(await envOf({ credentialsRelease: { name: '' }, bucketClaim: 'mine' })).toMatchObject({
      BACKUP_CREDENTIALS_HELMRELEASE_NAMESPACE: '',
      BACKUP_CREDENTIALS_HELMRELEASE_NAME: '',
      BACKUP_COSI_SECRET_NAME: '',
      BACKUP_BUCKETCLAIM_NAME: 'mine',
    });
  });

  test('keeps a setting empty that was emptied', async () => {
    expect(await envOf({ veleroNamespace: '', cosiSecret: '' })).toMatchObject({
      BACKUP_DEFAULT_OBJECTS_VELERO_NAMESPACE: '',
      BACKUP_COSI_SECRET_NAME: '',
      BACKUP_BUCKETCLAIM_NAME: 'bucket-cozy-backups',
    });
  });
});

describe('the NetworkPolicy', () => {
  const policyOf = async (values: Json, networkPolicy?: Json) =>
    (await renderChart({ ...values, networkPolicy: { enabled: true, ...networkPolicy } })).find(
      ({ kind, metadata }) => kind === 'NetworkPolicy' && metadata.namespace === 'ops',
    )?.spec;

  test.each<[Json, number[]]>([
    [{}, [53, 53, 5353, 5353, 443, 6443]],
    [{ trace: { enabled: true } }, [53, 53, 5353, 5353, 443, 6443, 9090]],
    [{ eventsAddr: 'http://notification-controller.flux-system/' }, [53, 53, 5353, 5353, 443, 6443, 9090]],
  ])('with %j lets out the ports %j', async (values, ports) => {
    const { egress } = await policyOf(values);
    expect(egress.flatMap((rule: Json) => rule.ports.map(({ port }: Json) => port))).toEqual(ports);
  });

  test('lets nobody in when it names nobody', async () => {
    const policy = await policyOf({}, { metricsFrom: [] });
    expect(policy.policyTypes).toContain('Ingress');
    expect(policy.ingress).toBeUndefined();
  });
});

describe('tracing on Cozystack', () => {
  const values = { trace: { enabled: true }, networkPolicy: { enabled: true }, watchNamespaces: ['shop'] };
  const argsOf = (manifests: Json[]) => only(manifests, 'Deployment').spec.template.spec.containers[0].args;

  test.each<[string, Json, string[]]>([
    ['the backup gate is on', { cozystack: { enabled: true } }, []],
    ["the cluster serves Cozystack's API", {}, ['--api-versions=cozystack.io/v1alpha1']],
  ])("uses Cozystack's Flux when %s", async (_, more, flags) => {
    const manifests = await renderChart({ ...values, ...more }, flags);
    expect(argsOf(manifests).join()).not.toContain('--flux-service-account');
    expect(only(manifests, 'NetworkPolicy').spec.egress.at(-1)).toEqual({
      ports: [{ protocol: 'TCP', port: 9790 }],
    });
    const namespaces = manifests.map(({ metadata }) => metadata.namespace);
    expect(namespaces).toEqual(expect.arrayContaining(['cozy-fluxcd', 'cozy-system']));
    expect(namespaces).not.toContain('flux-system');
  });

  test('keeps the values that the user has set', async () => {
    const trace = { enabled: true, fluxServiceAccount: 'flux-system/mine', artifactPort: 9000 };
    const manifests = await renderChart({ trace, cozystack: { enabled: true } });
    expect(argsOf(manifests)).toContain('--flux-service-account=flux-system/mine');
    expect(only(manifests, 'NetworkPolicy').spec.ingress[0].ports).toMatchObject([{ port: 9000 }]);
  });
});

describe('monitoring', () => {
  const on = { enabled: true };

  test('is off unless asked for', async () => {
    const kinds = (await renderChart()).map(({ kind }) => kind);
    expect(kinds.filter((kind) => /Monitor|Scrape|Rule|ConfigMap/.test(kind))).toEqual([]);
  });

  test("gives both operators the same job, and keeps the targets' namespace label", async () => {
    const manifests = await renderChart({ monitoring: { podMonitor: on, vmPodScrape: on } });
    const job = [{ targetLabel: 'job', replacement: 'ops/rendergate' }];
    expect(only(manifests, 'PodMonitor').spec.podMetricsEndpoints).toMatchObject([
      { port: 'metrics', honorLabels: true, relabelings: job },
    ]);
    expect(only(manifests, 'VMPodScrape').spec.podMetricsEndpoints).toMatchObject([
      { port: 'metrics', honorLabels: true, relabelConfigs: job },
    ]);
  });

  test("gives both operators the same rules, with the user's job, labels and runbook", async () => {
    const alerts = {
      labels: { severity: 'critical' },
      disabled: ['RendergateFlapping'],
      runbookUrl: 'https://wiki.example/runbook',
    };
    const manifests = await renderChart({
      monitoring: { prometheusRule: on, vmRule: on, job: 'rg', alerts },
    });
    const { spec } = only(manifests, 'PrometheusRule');
    expect(only(manifests, 'VMRule').spec).toEqual(spec);
    const shipped = parse(read(CHART, 'alerts/rules.yaml')).groups[0].rules;
    expect(spec.groups[0].rules).toHaveLength(shipped.length - alerts.disabled.length);
    for (const { alert, expr, labels, annotations } of spec.groups[0].rules) {
      expect(alert).not.toBe('RendergateFlapping');
      expect(expr.match(/\brendergate_\w+\{job="rg"/g)).toHaveLength(expr.match(/\brendergate_/g).length);
      expect(labels).toEqual({ severity: 'critical' });
      expect(annotations.runbook_url).toBe(`https://wiki.example/runbook#${alert.toLowerCase()}`);
    }
  });

  test('ships the dashboard unchanged, for the sidecar', async () => {
    const manifests = await renderChart({ monitoring: { dashboard: { ...on, namespace: 'grafana' } } });
    expect(only(manifests, 'ConfigMap')).toMatchObject({
      metadata: { namespace: 'grafana', labels: { grafana_dashboard: '1' } },
      data: { 'rendergate.json': expect.stringContaining(read(CHART, 'dashboards/rendergate.json').trim()) },
    });
  });
});
