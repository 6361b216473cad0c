import { beforeAll, expect, test } from '@jest/globals';
import type { Json } from '../../support/api.js';
import { SECRETS } from '../../support/backup-story.js';
import { BACKUP_CLASS, BUCKET_CLAIM, HELM_RELEASE, installCrds, minimalCrd } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { useStage } from '../../support/scenes.js';

// The upstream schemas refuse these objects and the real controller cannot decode them, so this file uses neither.
const stage = useStage({ standIn: true });

beforeAll(async () => {
  await installCrds(stage.api, [HELM_RELEASE, BACKUP_CLASS, BUCKET_CLAIM].map(minimalCrd));
  const { objectsRelease, backupClass, claim } = await stage.scene().byHand();
  for (const ref of [objectsRelease, backupClass, claim])
    await eventually(() => stage.api.patch(ref, { spec: 7 }));
});

test.concurrent('a malformed BackupClass forces nothing, and the gate recovers from each', async () => {
  const scene = await stage.scene().byHand();
  await scene.run();
  const route = (strategyRef: Json) => ({ strategies: [{ strategyRef }] });
  const many = Array.from({ length: 5000 }, (_, index) => ({
    strategyRef: { kind: 'CNPG', name: `s${index}` },
  }));
  const cases: [Json, string | undefined][] = [
    [{ strategies: 'text' }, 'InvalidInput'],
    [{ strategies: [7, 'x', [], { strategyRef: [] }, { strategyRef: { kind: 1, name: {} } }] }, undefined],
    [route({ kind: 'CNPG', name: '../../../../api/v1/secrets' }), 'InvalidInput'],
    ['text', undefined],
    [route({ apiGroup: 'a/b?c', kind: 'CNPG', name: 'x' }), 'InvalidInput'],
    [{ strategies: many }, 'LimitExceeded'],
    [null, undefined],
  ];
  for (const [spec, reason] of cases) {
    await stage.api.patch(scene.backupClass, { spec });
    await (reason ? scene.reports(reason, 0) : scene.satisfied());
  }
  await scene.forcedOnly(0);
});

test.concurrent('a malformed source Secret is a check error', async () => {
  const scene = await stage.scene().byHand();
  await stage.api.delete(scene.strategies[0]);
  await stage.api.patch(scene.sourceSecret, { data: null });
  await scene.run();
  const wrongTypes = JSON.stringify({
    spec: { secretS3: { accessKeyID: [SECRETS.accessKey], accessSecretKey: 7 } },
  });
  for (const info of ['null', '[]', wrongTypes, '\xff\xfe\x00', '['.repeat(200_000)]) {
    await stage.api.patch(scene.sourceSecret, { data: { BucketInfo: btoa(info) } });
    expect((await scene.check()).code).toBe(2);
  }
  await scene.reports('InvalidInput', 0);
  await scene.forcedOnly(0);
  expect(scene.forces(scene.credentialsRelease)).toEqual([]);
});

test.concurrent('a bucket name that is not text is no name', async () => {
  const scene = await stage.scene().byHand();
  await stage.api.patchStatus(scene.claim, { bucketName: { not: 'text' } });
  await stage.api.delete(scene.strategies[0]);
  await scene.run();
  await scene.reports('InputMissing', 1);
  await scene.forcedOnly(0);
});

test.concurrent.each<[string, Json, Json]>([
  ['a suspend that is not a boolean', { suspend: 'true' }, {}],
  [
    'fields of the wrong types',
    { upgrade: [], timeout: {}, driftDetection: 7 },
    { history: [null, 7], failures: 'many', inventory: [] },
  ],
  ['conditions that are not a list', {}, { conditions: 'Ready', lastHandledReconcileAt: 7 }],
])('a release with %s is forced once', async (_, spec, status) => {
  const scene = await stage.scene().byHand();
  await scene.writeRelease(scene.objectsRelease, spec, status);
  await stage.api.delete(scene.strategies[0]);
  await scene.run();
  await scene.forcedOnly(1);
  await scene.answer([scene.strategies[0]]);
  await scene.outcomes('repaired', 1);
});
