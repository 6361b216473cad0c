import { expect, test } from '@jest/globals';
import { ALL_RIGHTS } from '../../support/cluster.js';
import { eventually } from '../../support/eventually.js';
import { FORCE_AT, LEDGER, REQUESTED_AT } from '../../support/releases.js';
import { GAUGE, useStage } from '../../support/scenes.js';

// What users of similar tools ran into. Each name starts with the report.
const stage = useStage({ audit: true });

test('cozystack#3518: releases that install before their bucket has a name are repaired by one force each', async () => {
  const scene = await stage.scene().install();
  await scene.run();
  await scene.reports('InputMissing', 1, scene.credentialsRelease);
  expect(await scene.missing()).toHaveLength(9);

  await stage.api.applyAll([scene.claim, scene.cosiSecret]);
  await scene.reports('InputMissing', 8);
  await scene.forcedOnly(0);

  await scene.nameBucket();
  await scene.outcomes('repaired', 2);
  expect(await scene.missing()).toEqual([]);
  await scene.forcedOnly(1);
  await scene.forcedOnly(1, scene.credentialsRelease);
});

test('Reloader#1089: a restart over healthy releases patches nothing', async () => {
  const scene = await stage.scene().installHealthy();
  await scene.run();
  await scene.deleteAndAwaitRepair();
  await eventually(async () => expect(await scene.ledger()).toMatchObject({ outcome: 'repaired' }));

  const account = await stage.cluster.account('default/restarted', ALL_RIGHTS);
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    await scene.controller.stop(signal);
    await scene.run(['--tick=100ms'], { kubeconfig: account.kubeconfig });
    await scene.satisfied();
    await scene.forcedOnly(1);
  }
  expect(account.requests().filter(({ verb }) => !['get', 'list', 'watch'].includes(verb))).toEqual([]);
});

test('Reloader#1144: an object deleted while the controller is down costs one force after it starts', async () => {
  const scene = await stage.scene().installHealthy();
  await (await scene.run()).stop();
  await stage.api.delete(scene.storageLocation);
  await scene.run();
  await scene.outcomes('repaired', 1);
  expect(await scene.missing()).toEqual([]);
  await scene.forcedOnly(1);
});

test('Reloader#1183: an object deleted again and again gets three quick repairs, then one per interval', async () => {
  const scene = await stage.scene().installHealthy();
  await scene.run();
  for (const nth of [1, 2, 3]) await scene.deleteAndAwaitRepair(nth);
  await stage.api.delete(scene.strategies[0]);
  await scene.reports('Throttled', 1);
  await scene.reaches(GAUGE, 1);
  await scene.forcedOnly(3);

  // The ledger hands the empty bucket to a controller with an interval that a test can sit out.
  await scene.controller.stop();
  await scene.run(['--min-force-interval=4s']);
  await scene.outcomes('repaired', 1);
  await scene.deleteAndAwaitRepair(2);
  const [first, second] = scene.gaps().slice(2);
  expect(first! + second!).toBeGreaterThan(7000);
  await scene.forcedOnly(5);
});

test('Reloader#627: a writer that causes conflicts and strips our annotations gets one upgrade, and the throttle holds', async () => {
  const scene = await stage.scene().installHealthy();
  const { objectsRelease } = scene;
  const relay = await scene.runBehindRelay(['--force-burst=1']);
  // The other writer gets in just ahead of each of the first three patches.
  const patches = relay.intercept(
    ({ method }) => method === 'PATCH',
    async (patch) => {
      if (patches.length <= 3)
        await stage.api.annotate(objectsRelease, { 'example.com/n': `${patches.length}` });
      await patch.forward();
    },
  );
  await stage.api.delete(scene.strategies[0]);
  await eventually(() =>
    expect(patches.slice(0, 4).map(({ status }) => status)).toEqual([409, 409, 409, 200]),
  );
  await stage.flux.until(objectsRelease, ({ status }) => status.lastHandledForceAt !== undefined);

  const strip = () =>
    stage.api.annotate(objectsRelease, { [FORCE_AT]: null, [REQUESTED_AT]: null, [LEDGER]: null });
  await strip();
  await scene.outcomes('repaired', 1);
  await strip();
  await stage.api.delete(scene.strategies[0]);
  await scene.reports('Throttled', 1);
  await strip();
  await scene.forcedOnly(1);
  expect(await stage.flux.revision(objectsRelease)).toBe(2);
});
