import { describe, expect, test } from '@jest/globals';
import { object, type Json } from '../../support/api.js';
import { BUCKET_INFO, routeTo, SECRETS } from '../../support/backup-story.js';
import { ALL_RIGHTS, type Rule } from '../../support/cluster.js';
import { customKind, installCrds, minimalCrd, STRATEGIES } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { fluxHasHelm4 } from '../../support/helm-controller.js';
import { ERRORS, FORCES, GAUGE, useStage, type Scene } from '../../support/scenes.js';

const stage = useStage({ audit: true });

const EXTERNAL_S3 = {
  BACKUP_CREDENTIALS_HELMRELEASE_NAMESPACE: '',
  BACKUP_CREDENTIALS_HELMRELEASE_NAME: '',
  BACKUP_COSI_SECRET_NAME: '',
  BACKUP_BUCKETCLAIM_NAME: '',
};

function setSourceSecret(scene: Scene, keys: Record<string, string>) {
  const encoded = Object.entries(keys).map(([key, value]) => [key, btoa(value)]);
  const data = {
    accessKey: null,
    secretKey: null,
    bucketName: null,
    BucketInfo: null,
    ...Object.fromEntries(encoded),
  };
  return stage.api.patch(scene.sourceSecret, { data });
}

function setRoutes(scene: Scene, strategies: Json[]) {
  return stage.api.patch(scene.backupClass, { spec: { strategies } });
}

async function missingByCheck(scene: Scene, env = scene.env): Promise<string[]> {
  const { gates } = JSON.parse((await scene.check(['-o', 'json'], { env })).stdout);
  return gates[0].targets.flatMap(({ missing }: Json) =>
    missing.map(({ kind, name }: Json) => `${kind}/${name}`),
  );
}

test('--cozystack repairs a stock cluster, with rights to the named Secrets and releases alone', async () => {
  const scene = await stage.stockScene().install();
  const read = ['get', 'list', 'watch'];
  const names = (...refs: Json[]) => refs.map(({ metadata }) => metadata.name);
  const groups = [
    'backups.cozystack.io',
    'strategy.backups.cozystack.io',
    'velero.io',
    'objectstorage.k8s.io',
  ];
  const account = await stage.cluster.account('default/least', [
    {
      apiGroups: [''],
      resources: ['secrets'],
      verbs: read,
      resourceNames: names(scene.sourceSecret, scene.cosiSecret),
    },
    {
      apiGroups: ['helm.toolkit.fluxcd.io'],
      resources: ['helmreleases'],
      verbs: [...read, 'patch'],
      resourceNames: names(scene.credentialsRelease, scene.objectsRelease),
    },
    { apiGroups: groups, resources: ['*'], verbs: read },
    { apiGroups: [''], resources: ['namespaces'], verbs: read },
    { apiGroups: [''], resources: ['events'], verbs: ['create'] },
  ]);
  const env = Object.fromEntries(Object.keys(scene.env).map((name) => [name, undefined]));
  await scene.run(['--cozystack'], { kubeconfig: account.kubeconfig, env });
  await scene.reaches(GAUGE, 1, { backupclass: 'cozy-default' });

  await scene.provisionBucket();

  await scene.outcomes('repaired', 2);
  expect(await scene.missing()).toEqual([]);
  await scene.reaches(GAUGE, 0, { backupclass: 'cozy-default' });
  await scene.reaches(FORCES, 1, { namespace: 'tenant-root', name: 'bucket-cozy-backups-system' });
  await scene.reaches(FORCES, 1, { namespace: 'cozy-backup-controller', name: 'backupstrategy-controller' });
  await scene.reaches(ERRORS, 0, { backupclass: 'cozy-default' });
  const watches = account
    .requests()
    .filter(({ verb, responseStatus }) => verb === 'watch' && responseStatus.code === 200);
  expect(watches.length).toBeGreaterThan(10);
  expect(watches.filter(({ objectRef }) => objectRef.name === undefined)).toEqual([]);
});

describe('the source Secret', () => {
  const { accessKey, secretKey } = SECRETS;

  test.each<[string, Record<string, string>]>([
    ['only BucketInfo', { BucketInfo: BUCKET_INFO }],
    [
      'empty flat keys beside BucketInfo',
      { accessKey: '', secretKey, bucketName: '', BucketInfo: BUCKET_INFO },
    ],
    [
      'garbled BucketInfo beside the flat keys',
      { accessKey, secretKey, bucketName: 'b', BucketInfo: `{${secretKey}` },
    ],
  ])('is whole with %s', async (_, keys) => {
    const scene = await stage.scene().byHand();
    await setSourceSecret(scene, keys);
    expect((await scene.check()).code).toBe(0);
  });

  test.each<[string, Record<string, string>]>([
    ['no access key', { secretKey, bucketName: 'b' }],
    ['no secret key and garbled BucketInfo', { accessKey, bucketName: 'b', BucketInfo: `{"${secretKey}` }],
  ])('is a check error with %s', async (_, keys) => {
    const scene = await stage.scene().byHand();
    await setSourceSecret(scene, keys);
    await stage.api.delete(scene.strategies[0]);
    await scene.run();
    await scene.reports('InvalidInput', 0);
    expect(await scene.controller.metric(ERRORS)).toBeGreaterThan(0);
    await scene.forcedOnly(0);
    expect(scene.forces(scene.credentialsRelease)).toEqual([]);
  });

  test.each<[string, (scene: Scene) => Promise<unknown>]>([
    ['absent', (scene) => stage.api.delete(scene.sourceSecret)],
    ['without a bucket name', (scene) => setSourceSecret(scene, { accessKey, secretKey })],
  ])('is the one missing object when %s, and forces the credentials release alone', async (_, spoil) => {
    const scene = await stage.scene().byHand();
    await spoil(scene);
    await stage.api.delete(scene.strategies[0]);
    await scene.run();
    await scene.forcedOnly(1, scene.credentialsRelease);
    await scene.reaches(GAUGE, 1);
    expect(scene.forces()).toEqual([]);
    expect(await missingByCheck(scene)).toEqual([`Secret/${scene.sourceSecret.metadata.name}`]);
  });

  test('is only reported with external S3, and the objects are forced once it is there', async () => {
    const scene = await stage.scene().byHand();
    for (const ref of [scene.sourceSecret, scene.claim, scene.strategies[0]]) await stage.api.delete(ref);
    await scene.run([], { env: EXTERNAL_S3 });
    await scene.reaches(GAUGE, 1);
    await scene.forcedOnly(0);

    await stage.api.apply(scene.sourceSecret);
    await scene.forced(1);
    expect(scene.forces(scene.credentialsRelease)).toEqual([]);
  });
});

describe('the expected objects', () => {
  test('are the seven strategies and the storage location, listed in order', async () => {
    const scene = await stage.scene().byHand();
    for (const ref of scene.objects) await stage.api.delete(ref);
    await scene.run();
    await scene.reaches(GAUGE, 8);
    await scene.forcedOnly(1);
    expect(await missingByCheck(scene)).toEqual((await scene.missing()).sort());
  });

  test('skip a ref with no name or kind, default the group, and count a duplicate once', async () => {
    const scene = await stage.scene().byHand();
    const route = (strategyRef: Json) => ({ application: { kind: 'Any' }, strategyRef });
    await setRoutes(scene, [
      route({ kind: 'CNPG', name: '' }),
      route({ kind: '', name: 'kindless' }),
      route({ apiGroup: '', kind: 'Altinity', name: 'twice' }),
      route({ apiGroup: 'strategy.backups.cozystack.io', kind: 'Altinity', name: 'twice' }),
      route({ kind: 'Velero', name: 'groupless' }),
    ]);
    expect(await missingByCheck(scene)).toEqual(['Altinity/twice', 'Velero/groupless']);
  });

  test('leave Velero out without a Velero namespace, but not a kind of that name in another group', async () => {
    const scene = await stage.scene().byHand();
    const lookalike = customKind('other.example.com/v1', 'Velero', { scope: 'Cluster' });
    await installCrds(stage.api, [lookalike]);
    await setRoutes(scene, [...scene.strategies, object(lookalike, 'other')].map(routeTo));
    for (const ref of scene.objects.slice(-3)) await stage.api.delete(ref);
    const env = { ...scene.env, BACKUP_DEFAULT_OBJECTS_VELERO_NAMESPACE: '' };
    expect(await missingByCheck(scene, env)).toEqual(['Velero/other']);
  });

  test('follow the BackupClass: a new route is watched at once, and an old one no longer', async () => {
    const scene = await stage.scene().byHand();
    const extra = object(STRATEGIES.MongoDB, 'extra', { spec: { template: {} } });
    await stage.api.apply(extra);
    const controller = await scene.run(['--tick=1h']);
    await scene.satisfied();
    const watches = (await controller.metric('rendergate_watches'))!;

    await setRoutes(scene, [routeTo(extra)]);
    await scene.reaches('rendergate_watches', watches - 6);
    await stage.api.delete(scene.strategies[0]);
    await scene.forcedOnly(0);

    await stage.api.delete(extra);
    await scene.forced(1);
    await scene.reaches(GAUGE, 1);
  });

  test('do not include an unserved kind, until its CRD comes, which is noticed before the tick', async () => {
    const scene = await stage.scene().byHand();
    const late = customKind('late.example.com/v1', 'Octopus', { plural: 'octopodes', scope: 'Cluster' });
    await setRoutes(scene, [routeTo(object(late, 'first'))]);
    const controller = await scene.run(['--tick=1h']);
    await controller.logged({ reason: 'Satisfied', msg: /Octopus/ });
    await scene.reaches(GAUGE, 0);
    await scene.forcedOnly(0);

    await installCrds(stage.api, [late]);
    await scene.forced(1);
    await scene.reaches(GAUGE, 1);
  });

  test('do not include the objects that go with a CRD that is being deleted', async () => {
    const scene = await stage.scene().byHand();
    const doomed = customKind('doomed.example.com/v1', 'Dodo', { scope: 'Cluster' });
    await installCrds(stage.api, [doomed]);
    // Its finalizer keeps the CRD half-deleted, with the expected object gone.
    const straggler = object(doomed, 'straggler', { metadata: { finalizers: ['example.com/keep'] } });
    await stage.api.applyAll([object(doomed, 'expected'), straggler]);
    await setRoutes(scene, [routeTo(object(doomed, 'expected'))]);
    const controller = await scene.run(['--debounce=0']);
    await scene.satisfied();

    await stage.api.delete(minimalCrd(doomed));
    await eventually(async () => !(await stage.api.exists(object(doomed, 'expected'))));
    await controller.logged({ reason: 'Satisfied', msg: /Dodo/ });
    await scene.forcedOnly(0);

    await stage.api.patch(straggler, { metadata: { finalizers: null } });
    await eventually(async () => !(await stage.api.exists(minimalCrd(doomed))));
    await scene.satisfied();
    await scene.forcedOnly(0);
  });
});

describe('the releases', () => {
  test('are throttled apart', async () => {
    const scene = await stage.scene().byHand();
    await scene.run(['--force-burst=1']);
    await stage.api.delete(scene.sourceSecret);
    await scene.forced(1, scene.credentialsRelease);
    await scene.answer([scene.sourceSecret], scene.credentialsRelease);
    await scene.outcomes('repaired', 1);

    await stage.api.delete(scene.strategies[0]);
    await scene.forced(1);
    await stage.api.delete(scene.sourceSecret);
    await scene.reports('Throttled', 1, scene.credentialsRelease);
  });

  test('are not patched or counted while suspended, and are forced at once when resumed', async () => {
    const scene = await stage.scene().installHealthy();
    await stage.api.patch(scene.objectsRelease, { spec: { suspend: true } });
    await scene.run(['--tick=1h']);
    await stage.api.delete(scene.strategies[0]);
    await scene.reports('Suspended', 1);
    await scene.forcedOnly(0);
    expect(await scene.controller.metric(FORCES)).toBe(0);

    await stage.api.patch(scene.objectsRelease, { spec: { suspend: false } });
    await scene.outcomes('repaired', 1);
    await scene.forcedOnly(1);
  });

  test('may be absent without an error', async () => {
    const scene = await stage.scene().byHand();
    for (const ref of [scene.objectsRelease, scene.strategies[0]]) await stage.api.delete(ref);
    await scene.run();
    await scene.reports('TargetMissing', 1);
    await scene.reaches(GAUGE, 1);
    expect(await scene.controller.metric(ERRORS)).toBe(0);

    await scene.writeRelease(scene.objectsRelease);
    await scene.forced(1);
  });
});

describe('a check that cannot conclude', () => {
  test('leaves the gauge as it was, and counts an error every tick while the cause lasts', async () => {
    const scene = await stage.scene().byHand({ suspend: true });
    for (const ref of scene.strategies.slice(0, 2)) await stage.api.delete(ref);
    const controller = await scene.run(['--tick=200ms']);
    await scene.reaches(GAUGE, 2);
    expect(await controller.metric(ERRORS)).toBe(0);

    await setSourceSecret(scene, { bucketName: 'b' });
    await eventually(async () => expect(await controller.metric(ERRORS)).toBeGreaterThan(5));
    expect(await controller.metric(GAUGE)).toBe(2);

    await stage.api.applyAll([...scene.strategies, scene.sourceSecret]);
    await scene.reaches(GAUGE, 0);
  });

  test('never takes a forbidden read for a missing object', async () => {
    const scene = await stage.scene().byHand();
    const groups = [
      '',
      'helm.toolkit.fluxcd.io',
      'backups.cozystack.io',
      'velero.io',
      'objectstorage.k8s.io',
    ];
    const allButStrategies: Rule[] = [{ apiGroups: groups, resources: ['*'], verbs: ['*'] }];
    const account = await stage.cluster.account('default/blind', allButStrategies);
    await stage.api.delete(scene.strategies[0]);
    await scene.run(['--tick=1s'], { kubeconfig: account.kubeconfig });
    await scene.reports('Forbidden', 0);
    await scene.forcedOnly(0);
    expect(await scene.controller.metric(ERRORS)).toBeGreaterThan(0);

    await account.grant(ALL_RIGHTS);
    await scene.forced(1);
  });
});

describe('the real inputs', () => {
  test('the credentials release waits until the COSI Secret holds BucketInfo', async () => {
    const scene = await stage.scene().byHand();
    for (const ref of [scene.sourceSecret, scene.cosiSecret]) await stage.api.delete(ref);
    await scene.run();
    await scene.reports('InputMissing', 1, scene.credentialsRelease);
    await scene.reaches(GAUGE, 1);

    await stage.api.apply({ ...scene.cosiSecret, stringData: { other: 'key' } });
    await scene.forcedOnly(0, scene.credentialsRelease);

    await stage.api.apply(scene.cosiSecret);
    await scene.forced(1, scene.credentialsRelease);
  });

  test('the objects release waits for the claim, without which Helm would delete what is left', async () => {
    const scene = await stage.scene().installHealthy();
    await scene.run();
    await stage.api.delete(scene.claim);
    await stage.api.delete(scene.strategies[0]);
    await scene.reports('InputMissing', 1);
    await scene.reaches(GAUGE, 1);

    await stage.api.apply(scene.claim);
    await scene.forcedOnly(0);
    expect(await scene.missing()).toHaveLength(1);

    await scene.nameBucket();
    await scene.outcomes('repaired', 1);
    expect(await scene.missing()).toEqual([]);
  });
});

describe('a deleted BackupClass', () => {
  test("is the one missing object, and comes back, if the release's inventory lists it", async () => {
    const scene = await stage.scene().installHealthy();
    await stage.flux.detach(scene.objectsRelease);
    await stage.api.delete(scene.backupClass);
    await stage.api.delete(scene.strategies[0]);
    await scene.run();
    if (!fluxHasHelm4()) {
      // This Flux writes no inventory, so nothing shows that the release made the BackupClass.
      await scene.reports('InvalidInput', 0);
      return scene.forcedOnly(0);
    }
    await scene.forced(1);
    await scene.reaches(GAUGE, 1);

    await stage.flux.attach(scene.objectsRelease);
    await scene.outcomes('repaired', 1);
    expect(await stage.api.exists(scene.backupClass)).toBe(true);
    await scene.satisfied();
    await scene.forcedOnly(1);
  });

  test('is a check error if it does not', async () => {
    const scene = await stage.scene().byHand();
    await scene.run();
    await stage.api.delete(scene.backupClass);
    await scene.reports('InvalidInput', 0);
    await scene.forcedOnly(0);
    expect(await scene.controller.metric(ERRORS)).toBeGreaterThan(0);
  });
});
