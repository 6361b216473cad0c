import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { CONFIG_MAP, object, SECRET, type Api, type Json, type Manifest } from '../../support/api.js';
import { BackupStory, BUCKET_INFO, SECRETS } from '../../support/backup-story.js';
import { clusterGateCrd, example, EXAMPLES, gateReaches } from '../../support/cluster-gates.js';
import { Cluster, type Rule } from '../../support/cluster.js';
import { BACKUP_KINDS, customKind, HELM_RELEASE, installCrds, STORAGE_LOCATION } from '../../support/crds.js';
import { consistently, eventually } from '../../support/eventually.js';
import { Flux } from '../../support/flux.js';
import { ROOT } from '../../support/processes.js';
import { Controller, rendergate } from '../../support/rendergate.js';

const BACKUP_BUCKET = customKind('extensions.gardener.cloud/v1alpha1', 'BackupBucket', { scope: 'Cluster' });
const HUB_RESTORE = customKind('cluster.open-cluster-management.io/v1beta1', 'Restore');
const VELERO_RESTORE = customKind('velero.io/v1', 'Restore', { status: false });
const addon = (kind: string, plural: string) =>
  customKind('addons.cluster.x-k8s.io/v1alpha1', kind, { plural });
const CHART_PROXY = addon('HelmChartProxy', 'helmchartproxies');
const RELEASE_PROXY = addon('HelmReleaseProxy', 'helmreleaseproxies');

let cluster: Cluster;
let api: Api;
let flux: Flux;
let controller: Controller;

/** What the chart grants for gates by default, and what the examples' headers ask for. */
function documentedRights(): Rule[] {
  const read = ['get', 'list', 'watch'];
  const asked = readdirSync(EXAMPLES)
    .filter((file) => file.endsWith('.yaml'))
    .flatMap((file) => {
      const header = readFileSync(join(EXAMPLES, file), 'utf8').match(/^# {3}.*$/gm) ?? [];
      const { rbac } = parse(header.map((line) => line.slice(1)).join('\n')) ?? {};
      const withVerbs = (rules: Json[] = [], verbs: string[]) => rules.map((rule) => ({ ...rule, verbs }));
      return [...withVerbs(rbac?.read, read), ...withVerbs(rbac?.force, [...read, 'patch'])];
    });
  return [
    { apiGroups: ['rendergate.dev'], resources: ['clustergates'], verbs: read },
    { apiGroups: ['rendergate.dev'], resources: ['clustergates/status'], verbs: ['patch'] },
    { apiGroups: ['helm.toolkit.fluxcd.io'], resources: ['helmreleases'], verbs: [...read, 'patch'] },
    { apiGroups: [''], resources: ['configmaps', 'secrets', 'namespaces'], verbs: read },
    { apiGroups: [''], resources: ['events'], verbs: ['create'] },
    ...asked,
  ];
}

beforeAll(async () => {
  cluster = await Cluster.start();
  api = cluster.api;
  const kinds = [BACKUP_BUCKET, HUB_RESTORE, VELERO_RESTORE, CHART_PROXY, RELEASE_PROXY];
  await installCrds(api, [clusterGateCrd(), ...BACKUP_KINDS, ...kinds]);
  flux = await Flux.start(cluster);
  controller = await Controller.start(await cluster.account('system/rendergate', documentedRights()));
});

afterAll(async () => {
  await controller?.stop();
  await flux?.stop();
  await cluster?.stop();
});

const chart = (name: string) => join(ROOT, 'tests/support/charts', name);
const appears = (ref: Manifest) => eventually(() => api.exists(ref));

/** Waits until the gate lists exactly these targets as not satisfied. */
function shows(gate: Manifest, targets: Json[]): Promise<void> {
  return eventually(async () => expect((await api.get(gate)).status.targets).toMatchObject(targets));
}

describe('cozystack-backup', () => {
  const gate = example('cozystack-backup');

  /** What the YAML gate and the built-in one say of the release that both cover. */
  async function expectAgreement(standing: string, missing: number): Promise<void> {
    const { stdout } = await rendergate([
      'check',
      `--kubeconfig=${cluster.kubeconfig}`,
      '--cozystack',
      '-o',
      'json',
    ]);
    const [declared, builtIn] = [gate.metadata.name, 'cozystack:backup'].map((name) => {
      const { targets } = JSON.parse(stdout).gates.find((it: Json) => it.name === name);
      const { standing, reason, missing } = targets.find((it: Json) => it.name === gate.spec.target.name);
      return { standing, reason, missing };
    });
    expect(declared).toEqual(builtIn);
    expect([declared?.standing, declared?.missing.length]).toEqual([standing, missing]);
  }

  test('waits for the bucket, brings every object with one force, and agrees with the built-in gate throughout', async () => {
    const story = new BackupStory(flux);
    await story.installObjects();
    await api.applyAll([story.claim, story.sourceSecret, story.cosiSecret, gate]);
    await gateReaches(api, gate, 'InputMissing');
    await expectAgreement('waiting', 8);
    expect(flux.forces(story.objectsRelease)).toEqual([]);

    await story.nameBucket();
    await gateReaches(api, gate, 'Satisfied');
    await eventually(async () => expect(await story.missing()).toEqual([]));
    await flux.idle(story.objectsRelease);
    expect(flux.forces(story.objectsRelease)).toHaveLength(1);

    await expectAgreement('in sync', 0);
    await api.patch(story.objectsRelease, { spec: { suspend: true } });
    for (const [index, lost] of [
      story.strategies[0],
      story.storageLocation,
      story.strategies.at(-1)!,
    ].entries()) {
      await api.delete(lost);
      await expectAgreement('held', index + 1);
    }
    await api.delete(story.claim);
    await expectAgreement('waiting', 3);
  });
});

describe('cozystack-buckets', () => {
  const gate = example('cozystack-buckets');
  const cosi = (id: string) => object(SECRET, id, { stringData: { BucketInfo: BUCKET_INFO } });
  const install = (tenant: string, users: Json) =>
    flux.install({
      id: `${tenant}/photos-bucket-system`,
      chart: chart('bucket-users'),
      values: { bucketName: 'photos', users, password: SECRETS.helmValue },
    });

  // The gate selects releases in every namespace.
  afterEach(async () => {
    await api.delete(gate);
    const releases = async () =>
      (await api.list(HELM_RELEASE)).filter(({ metadata }) => metadata.namespace!.startsWith('tenant-'));
    for (const release of await releases()) await api.delete(release);
    await eventually(async () => expect(await releases()).toEqual([]));
  });

  test("a COSI Secret that comes late forces that bucket's release alone, once", async () => {
    await api.ensureNamespace('tenant-early');
    await api.apply(cosi('tenant-early/photos-ann'));
    const [early, late] = await Promise.all([
      install('tenant-early', { ann: {} }),
      install('tenant-late', { ann: {}, never: {} }),
    ]);
    await api.apply(gate);
    await eventually(async () =>
      expect((await api.get(gate)).status.counts).toMatchObject({ targets: 2, satisfied: 2 }),
    );

    await api.apply(cosi('tenant-late/photos-ann'));
    await appears(object(SECRET, 'tenant-late/photos-ann-credentials'));
    await flux.idle(late);
    await gateReaches(api, gate, 'Satisfied');
    expect([flux.forces(early).length, flux.forces(late).length]).toEqual([0, 1]);
  });

  test('a COSI Secret that is created empty forces nothing until it is filled', async () => {
    const release = await install('tenant-slow', { bob: {} });
    await api.applyAll([object(SECRET, 'tenant-slow/photos-bob'), gate]);
    await shows(gate, [
      { standing: 'waiting', message: expect.stringContaining('has no data under BucketInfo') },
    ]);
    await consistently(() => flux.forces(release).length === 0);

    await api.apply(cosi('tenant-slow/photos-bob'));
    await appears(object(SECRET, 'tenant-slow/photos-bob-credentials'));
    await gateReaches(api, gate, 'Satisfied');
    expect(flux.forces(release)).toHaveLength(1);
  });

  test("one tenant's bad values show as that target's fault, without the values", async () => {
    await install('tenant-mixed', { ann: {} });
    const values = { bucketName: `${SECRETS.helmValue}/..`, users: { eve: {} } };
    const spec = {
      suspend: true,
      interval: '1h',
      chartRef: { kind: 'HelmChart', name: 'x-bucket-system' },
      values,
    };
    await api.applyAll([object(HELM_RELEASE, 'tenant-mixed/bad', { spec }), gate]);
    await eventually(async () =>
      expect((await api.get(gate)).status.counts).toMatchObject({ satisfied: 1, unknown: 1 }),
    );
    const status = await gateReaches(api, gate, 'ExpressionFailed');
    expect(JSON.stringify(status) + controller.stderr).not.toContain('canary');
  });
});

test('velero-restore forces only when the restore is over', async () => {
  const gate = example('velero-restore');
  const release = await flux.install({ id: 'shop/shop', chart: chart('shop') });
  const restore = object(VELERO_RESTORE, 'default/all', { spec: {}, status: { phase: 'InProgress' } });
  await api.applyAll([
    restore,
    object(SECRET, 'shop/database', { stringData: { password: SECRETS.secretKey } }),
    gate,
  ]);
  await gateReaches(api, gate, 'WhenFalse');
  await consistently(() => flux.forces(release).length === 0);

  await api.patch(restore, { status: { phase: 'Completed' } });
  await appears(object(SECRET, 'shop/shop-config'));
  await gateReaches(api, gate, 'Satisfied');
  expect(flux.forces(release)).toHaveLength(1);
});

test("gardener-backup-bucket asks for a reconcile, and never over another operation's annotation", async () => {
  const OPERATION = 'gardener.cloud/operation';
  const gate = example('gardener-backup-bucket');
  const generated = { namespace: 'default', name: 'generated' };
  const bucket = await api.apply(
    object(BACKUP_BUCKET, 'seed', {
      metadata: { annotations: { [OPERATION]: 'wait-for-state' } },
      spec: { type: 'test', region: 'here', secretRef: { name: 'provider' } },
    }),
  );
  const operation = async () => (await api.get(bucket)).metadata.annotations?.[OPERATION];
  const report = (state: string, lastUpdateTime: string) =>
    api.patchStatus(bucket, {
      observedGeneration: 1,
      generatedSecretRef: generated,
      lastOperation: { type: 'Reconcile', state, lastUpdateTime, progress: 100, description: state },
    });
  const reconcileWhenAsked = async (time: string) => {
    await eventually(async () => (await operation()) === 'reconcile');
    await api.annotate(bucket, { [OPERATION]: null });
    await report('Processing', time);
    await gateReaches(api, gate, 'WhenFalse');
  };
  await report('Succeeded', '2026-01-01T00:00:00Z');
  await api.apply(gate);
  await shows(gate, [{ name: 'seed', reason: 'TargetBusy', missing: [{ kind: 'Secret', ...generated }] }]);
  expect(await operation()).toBe('wait-for-state');

  await api.annotate(bucket, { [OPERATION]: null });
  await reconcileWhenAsked('2026-01-01T00:01:00Z');
  await api.apply(object(SECRET, 'default/generated'));
  await report('Succeeded', '2026-01-01T00:01:01Z');

  await gateReaches(api, gate, 'Satisfied');
  const labels = { gate: gate.metadata.name };
  await eventually(
    async () =>
      (await controller.metric('rendergate_force_outcomes_total', { ...labels, outcome: 'repaired' })) === 1,
  );
  expect(await controller.metric('rendergate_forces_total', labels)).toBe(1);

  // A provider that does not recreate the Secret is not asked over and over.
  await api.delete(object(SECRET, 'default/generated'));
  await reconcileWhenAsked('2026-01-01T00:02:00Z');
  await report('Succeeded', '2026-01-01T00:02:01Z');
  await shows(gate, [{ reason: 'BackingOff', lastForce: { outcome: 'futile' } }]);
  expect(await operation()).toBeUndefined();
});

test('ocm-restore reports the storage location, then each claim, and writes nothing to the Restore', async () => {
  const gate = example('ocm-restore');
  await api.ensureNamespace('hub', 'mongo');
  const names = {
    veleroCredentialsBackupName: 'latest',
    veleroManagedClustersBackupName: 'skip',
    veleroResourcesBackupName: 'latest',
  };
  const restore = await api.apply(
    object(HUB_RESTORE, 'hub/restore', { spec: { cleanupBeforeRestore: 'None', ...names } }),
  );
  const location = object(STORAGE_LOCATION, 'hub/default', {
    spec: { provider: 'aws', objectStorage: { bucket: 'b' } },
  });
  const labels = { 'cluster.open-cluster-management.io/backup-pvc': 'storage' };
  await api.applyAll([location, object(CONFIG_MAP, 'mongo/marker', { metadata: { labels } }), gate]);
  await gateReaches(api, gate, 'WhenFalse');

  await api.patch(location, { status: { phase: 'Available' } });
  await shows(gate, [
    {
      reason: 'Observing',
      missing: [{ kind: 'PersistentVolumeClaim', namespace: 'mongo', name: 'storage' }],
    },
  ]);

  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await api.apply(object({ apiVersion: 'v1', kind: 'PersistentVolumeClaim' }, 'mongo/storage', { spec }));
  await gateReaches(api, gate, 'Satisfied');
  expect(await api.get(restore)).toEqual(restore);
});

test('cluster-api-addons reports each release proxy that is not Ready under its own chart proxy', async () => {
  const gate = example('cluster-api-addons');
  const source = { chartName: 'cni', repoURL: 'https://charts.invalid' };
  const proxy = object(RELEASE_PROXY, 'default/cni-edge-x7k2p', {
    metadata: { labels: { 'helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name': 'cni' } },
    spec: { ...source, clusterRef: { name: 'edge' } },
  });
  const charts = ['cni', 'csi'].map((name) =>
    object(CHART_PROXY, `default/${name}`, { spec: { ...source, clusterSelector: {} } }),
  );
  await api.applyAll([...charts, proxy, gate]);
  await shows(gate, [{ name: 'cni', reason: 'Observing', missing: [{ name: proxy.metadata.name }] }]);

  const ready = {
    type: 'Ready',
    status: 'True',
    reason: 'Ready',
    message: '',
    lastTransitionTime: '2026-01-01T00:00:00Z',
  };
  await api.patchStatus(proxy, { conditions: [ready] });
  expect((await gateReaches(api, gate, 'Satisfied')).counts).toMatchObject({ targets: 2, satisfied: 2 });
});
