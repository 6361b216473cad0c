import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { EVENT, LEASE, NAMESPACE, object, type Json, type Manifest } from '../../support/api.js';
import { BackupStory } from '../../support/backup-story.js';
import { ChartRelease } from '../../support/chart.js';
import { Cluster, READ_ONLY, type Rule } from '../../support/cluster.js';
import { BACKUP_KINDS, CRD, installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { Flux } from '../../support/flux.js';
import { deployFlux } from '../../support/helm-controller.js';
import type { Controller } from '../../support/rendergate.js';

const GATE = { apiVersion: 'rendergate.dev/v1alpha1', kind: 'ClusterGate' };
const NETWORK_POLICY = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' };
const GATE_CRD = object(CRD, 'clustergates.rendergate.dev');
const RELEASES = 'helmreleases.helm.toolkit.fluxcd.io';

let cluster: Cluster;
let flux: Flux;
let release: ChartRelease;
const pods: Controller[] = [];
/** What the running test has made that another could trip over. */
const leftovers: Manifest[] = [];

beforeAll(async () => {
  cluster = await Cluster.start({ audit: true });
  await installCrds(cluster.api, BACKUP_KINDS);
  flux = await Flux.start(cluster);
  release = new ChartRelease(cluster);
  // As Flux installs itself. The tracer's dry run acts as this account.
  await cluster.api.apply({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: 'cluster-reconciler' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'flux-system', name: 'helm-controller' }],
  });
});

// The release stays: each test upgrades it to the values that it needs.
afterEach(async () => {
  await Promise.all(pods.splice(0).map((pod) => pod.stop()));
  for (const ref of leftovers.splice(0)) await cluster.api.delete(ref);
});

afterAll(async () => {
  await flux?.stop();
  await cluster?.stop();
});

async function startPod(of = release): Promise<Controller> {
  const pod = await of.startPod();
  pods.push(pod);
  return pod;
}

async function applyForTest(manifest: Manifest): Promise<Manifest> {
  leftovers.push(manifest);
  return cluster.api.apply(manifest);
}

async function refusedRequests(): Promise<string[]> {
  const account = await cluster.account('ops/rendergate');
  const refused = account.requests().filter(({ responseStatus }) => responseStatus.code === 403);
  return refused.map(({ verb, requestURI }) => `${verb} ${requestURI}`);
}

/** A release that renders a Secret once its input exists, and a gate that says so. */
async function credentialsGate(name: string, labels?: Json) {
  const story = new BackupStory(flux, name);
  await story.installCredentials();
  const secret = ({ metadata }: Json) => ({ kind: 'Secret', name: metadata.name });
  const spec = {
    target: story.credentialsRelease.metadata,
    given: { cosi: secret(story.cosiSecret) },
    expect: [secret(story.sourceSecret)],
  };
  await applyForTest(object(GATE, name, { metadata: { labels }, spec }));
  return story;
}

describe('tracing', () => {
  const gate = object(GATE, 'rendergate-traced');
  const policy = object(NETWORK_POLICY, 'flux-system/rendergate-artifacts');
  const tracing = { trace: { enabled: true } };
  const fluxSystem = object(NAMESPACE, 'flux-system');

  // Nothing finalizes a namespace on a bare API server.
  afterEach(async () => {
    if (!(await cluster.api.exists(fluxSystem))) return;
    await cluster.api.delete(policy);
    await cluster.api.delete(fluxSystem);
    await cluster.api.request('PUT', `${await cluster.api.path(fluxSystem)}/finalize`, fluxSystem);
  });

  test('installs with its gate where there is neither the CRD nor a namespace for Flux', async () => {
    await release.helm(['uninstall', release.name, '--ignore-not-found']);
    await cluster.api.delete(GATE_CRD);
    await eventually(async () => !(await cluster.api.exists(GATE_CRD)));
    expect(await cluster.api.exists(fluxSystem)).toBe(false);

    await release.install(tracing);
    expect((await cluster.api.get(gate)).spec.mode).toBe('Force');
    await eventually(() => release.can('impersonate', 'serviceaccounts', 'apps/deployer'));
    expect(await release.can('impersonate', 'users', 'admin')).toBe(false);
  });

  test('repairs a labelled release', async () => {
    await cluster.api.apply(fluxSystem);
    await deployFlux(cluster.api, 'flux-system/helm-controller');
    await release.install(tracing);
    const story = new BackupStory(flux, 'traced');
    leftovers.push(story.credentialsRelease);
    await story.installCredentials({ metadata: { labels: { 'rendergate.dev/trace': 'enabled' } } });
    await startPod();
    await cluster.api.apply(story.cosiSecret);
    await eventually(() => cluster.api.exists(story.sourceSecret));
    const { namespace, name } = story.credentialsRelease.metadata;
    const record = object({ apiVersion: GATE.apiVersion, kind: 'ReleaseTrace' }, `${namespace}/${name}`);
    await eventually(() => cluster.api.exists(record));
    expect(await refusedRequests()).toEqual([]);
  });

  test('opens the artifact port only where a policy has closed it, and takes its gate, policy and rights along when it is switched off', async () => {
    await cluster.api.apply(fluxSystem);
    await release.install(tracing);
    expect(await cluster.api.exists(policy)).toBe(false);

    await applyForTest(object(NETWORK_POLICY, 'flux-system/closed', { spec: { podSelector: {} } }));
    await release.install(tracing);
    expect((await cluster.api.get(policy)).spec.ingress).toMatchObject([{ ports: [{ port: 9090 }] }]);
    expect(await cluster.api.exists(gate)).toBe(true);

    await release.install();
    expect(await cluster.api.exists(gate)).toBe(false);
    expect(await cluster.api.exists(policy)).toBe(false);
    await eventually(async () => !(await release.can('list', 'pods')));
  });

  test('comes back with a rollback', async () => {
    await release.install(tracing);
    await release.install();
    expect(await cluster.api.exists(gate)).toBe(false);
    await release.helm(['rollback', release.name]);
    expect(await cluster.api.exists(gate)).toBe(true);
  });

  test("leaves the CRD and the user's gates after an uninstall, and can be installed over them", async () => {
    await release.install(tracing);
    await applyForTest(object(GATE, 'own', { spec: (await cluster.api.get(gate)).spec }));
    await release.uninstall();
    expect((await cluster.api.list(GATE)).map(({ metadata }) => metadata.name)).toEqual(['own']);
    await release.install();
  });
});

describe('the default values', () => {
  beforeAll(() => release.install());

  test('run a ClusterGate through a repair, with a standby', async () => {
    const story = await credentialsGate('defaults');
    const replicas = [await startPod(), await startPod()];
    expect(await Promise.all(replicas.map((pod) => pod.metric('rendergate_leader')))).toEqual([1, 0]);

    await cluster.api.apply(story.cosiSecret);
    await eventually(async () => {
      const { status } = await cluster.api.get(object(GATE, 'defaults'));
      expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
    });
    expect(await cluster.api.exists(story.sourceSecret)).toBe(true);
    expect(await refusedRequests()).toEqual([]);
  });
});

describe('further kinds', () => {
  const buckets = { apiGroups: ['extensions.gardener.cloud'], resources: ['backupbuckets'] };
  const patchReleases = { apiGroups: ['helm.toolkit.fluxcd.io'], resources: ['helmreleases'] };
  const patch = (...rules: Omit<Rule, 'verbs'>[]) => rules.map((rule) => ({ ...rule, verbs: ['patch'] }));
  const writeGates = { apiGroups: ['rendergate.dev'], resources: ['clustergates'], verbs: ['*'] };

  const spec = { target: { namespace: 'a', name: 'b' }, expect: [{ kind: 'Secret', name: 'c' }] };
  const existing = object(GATE, 'existing', { spec });

  beforeAll(async () => {
    await release.install({
      gates: { readSecrets: false },
      rbac: { read: [{ apiGroups: ['velero.io'], resources: ['restores'] }], force: [buckets] },
    });
    await eventually(() => cluster.api.apply(existing));
    // The API server loads a changed policy within a second or so.
    const { write, close } = await author([...READ_ONLY, ...patch(patchReleases)]);
    await eventually(() => expect(write('new')).rejects.toThrow(/patch backupbuckets/));
    close();
  });

  afterAll(() => cluster.api.delete(existing));

  test('get the rights that their list stands for', async () => {
    await eventually(() => release.can('watch', 'restores.velero.io'));
    expect(await release.can('patch', 'restores.velero.io')).toBe(false);
    expect(await release.can('patch', 'backupbuckets.extensions.gardener.cloud')).toBe(true);
    expect(await release.can('get', 'secrets')).toBe(false);
  });

  async function author(rules: Rule[]) {
    const { token, username } = await cluster.account('authors/author', [writeGates, ...rules]);
    const api = cluster.client({ token, manager: username });
    const write = async (name: string) =>
      api.request(
        'PATCH',
        `${await api.path(object(GATE, name))}?dryRun=All&force=true&fieldManager=author`,
        object(GATE, name, { spec: { ...spec, mode: 'Observe' } }),
        'application/apply-patch+yaml',
      );
    return { write, close: () => api.close() };
  }

  const readSome = { apiGroups: [''], resources: ['secrets', 'configmaps'] };
  test.each<[string, Rule[], RegExp]>([
    [
      'read everything',
      [{ ...readSome, verbs: ['get', 'list'] }, ...patch(patchReleases, buckets)],
      /get every resource/,
    ],
    ['patch HelmReleases', [...READ_ONLY, ...patch(buckets)], /patch helmreleases/],
    ['patch a further kind', [...READ_ONLY, ...patch(patchReleases)], /patch backupbuckets/],
  ])('an author who may not %s can neither create nor edit a gate', async (_, rules, message) => {
    const { write, close } = await author(rules);
    await eventually(() => expect(write('new')).rejects.toThrow(message));
    await expect(write('existing')).rejects.toThrow(message);
    close();
  });

  test("an author with the controller's rights can", async () => {
    const { write, close } = await author([...READ_ONLY, ...patch(patchReleases, buckets)]);
    expect(await write('new')).toMatchObject({ metadata: { name: 'new' } });
    close();
  });
});

describe('two releases', () => {
  test('each lead their own shard', async () => {
    const shard = new ChartRelease(cluster, 'rendergate-b');
    await release.install({ gates: { watchLabelSelector: '!shard' } });
    await shard.install({
      gates: { watchLabelSelector: 'shard=b', installCRD: false },
      leaderElectionId: 'b',
    });
    const [story] = await Promise.all([
      credentialsGate('sharded', { shard: 'b' }),
      credentialsGate('unsharded'),
    ]);
    const [first, second] = [await startPod(), await startPod(shard)];

    await cluster.api.apply(story.cosiSecret);
    await second.logged({ gate: 'sharded', reason: 'Forced' });
    await first.logged({ gate: 'unsharded' });
    expect(first.logs({ gate: 'sharded' })).toEqual([]);
    expect(second.logs({ gate: 'unsharded' })).toEqual([]);
    expect(await cluster.api.exists(object(LEASE, 'ops/b'))).toBe(true);

    await shard.uninstall();
    expect(await cluster.api.exists(GATE_CRD)).toBe(true);
  });
});

describe('the backup gate alone', () => {
  const alone = { cozystack: { enabled: true }, gates: { enabled: false } };
  let story: BackupStory;

  beforeAll(async () => {
    story = await new BackupStory(flux).install();
    await story.provisionBucket();
  });

  async function installAlone(): Promise<void> {
    await release.install(alone);
    await eventually(async () => !(await release.can('list', RELEASES)));
    await eventually(() =>
      release.can('patch', RELEASES, 'cozy-backup-controller/backupstrategy-controller'),
    );
  }

  test('observes without the right to patch', async () => {
    await release.install({ ...alone, observe: true });
    await eventually(
      async () => !(await release.can('patch', RELEASES, 'tenant-root/bucket-cozy-backups-system')),
    );
    await cluster.api.delete(story.sourceSecret);
    const forces = flux.forces(story.credentialsRelease);
    const pod = await startPod();
    await pod.logged({ gate: 'cozystack:backup', reason: 'Observing' });
    expect(flux.forces(story.credentialsRelease)).toEqual(forces);
    expect(await refusedRequests()).toEqual([]);
  });

  test('repairs both releases after the cut-over, and records Events', async () => {
    await installAlone();
    await startPod();
    await eventually(async () => expect(await story.missing()).toEqual([]));
    for (const { metadata } of [story.credentialsRelease, story.objectsRelease]) {
      const query = { namespace: metadata.namespace, fieldSelector: 'reason=Repaired' };
      await eventually(async () => expect(await cluster.api.list(EVENT, query)).toHaveLength(1));
    }
    expect(await refusedRequests()).toEqual([]);
  });

  describe('may not', () => {
    beforeAll(installAlone);

    test.each([
      ['get', 'secrets', 'tenant-root/another'],
      ['list', 'secrets', 'tenant-root/'],
      ['get', 'secrets', 'tenant-other/bucket-cozy-backups-system-credentials'],
      ['patch', RELEASES, 'tenant-root/another'],
      ['patch', RELEASES, 'tenant-other/backupstrategy-controller'],
      ['update', RELEASES, 'cozy-backup-controller/backupstrategy-controller'],
      ['create', 'cnpgs.strategy.backups.cozystack.io', ''],
      ['list', 'clustergates.rendergate.dev', ''],
      ['update', 'leases.coordination.k8s.io', 'ops/another'],
    ])('%s %s %s', async (verb, resource, id) => {
      expect(await release.can(verb, resource, id)).toBe(false);
    });
  });

  test('follows other names, in its settings and its rights', async () => {
    const own = await new BackupStory(flux, 'renamed').installHealthy();
    const cozystack = {
      enabled: true,
      backupClass: own.backupClass.metadata.name,
      sourceSecret: own.sourceSecret.metadata,
      objectsRelease: own.objectsRelease.metadata,
      credentialsRelease: own.credentialsRelease.metadata,
      veleroNamespace: own.storageLocation.metadata.namespace,
    };
    await release.install({ ...alone, cozystack, networkPolicy: { enabled: true } });
    await eventually(() => release.can('patch', RELEASES, 'renamed/backupstrategy-controller'));
    await startPod();
    await cluster.api.delete(own.storageLocation);
    await eventually(() => cluster.api.exists(own.storageLocation));
    expect(await refusedRequests()).toEqual([]);
  });
});
