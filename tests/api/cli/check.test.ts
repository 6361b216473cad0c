import { expect, test } from '@jest/globals';
import { object, type Json } from '../../support/api.js';
import { routeTo } from '../../support/backup-story.js';
import { READ_ONLY } from '../../support/cluster.js';
import { customKind } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { freePort } from '../../support/ports.js';
import { run } from '../../support/processes.js';
import { EXECUTABLE } from '../../support/rendergate.js';
import { useStage, type Scene } from '../../support/scenes.js';

const stage = useStage({ audit: true });

async function objectsTarget(scene: Scene, args: string[] = []): Promise<Json> {
  const { gates } = JSON.parse((await scene.check(['-o', 'json', ...args])).stdout);
  return gates[0].targets.find(({ name }: Json) => name === scene.objectsRelease.metadata.name);
}

test('--cozystack follows a stock cluster from waiting to satisfied, with nothing but get requests', async () => {
  const scene = await stage.stockScene().install();
  const { kubeconfig, requests } = await stage.cluster.account('default/laptop', READ_ONLY);
  const check = () => scene.check(['--cozystack'], { kubeconfig, env: {} });

  const waiting = await check();
  expect(waiting).toMatchObject({ code: 1, stderr: '' });
  expect(waiting.stdout).toContain('bucket-cozy-backups-system-credentials');
  expect(waiting.stdout).toMatch(/waiting for Secret\/tenant-root\/bucket-cozy-backups-system /);

  await scene.provisionBucket();
  await stage.flux.force(scene.credentialsRelease);
  const unsatisfied = await check();
  expect(unsatisfied.code).toBe(1);
  for (const { metadata } of scene.objects) expect(unsatisfied.stdout).toContain(metadata.name);
  expect(unsatisfied.stdout).toContain(
    'flux reconcile helmrelease backupstrategy-controller -n cozy-backup-controller --force',
  );
  // It is not on a terminal.
  expect(unsatisfied.stdout).not.toContain('\x1b');

  await stage.flux.force(scene.objectsRelease);
  expect(await check()).toMatchObject({ code: 0, stdout: expect.stringMatching(/: 2 in sync\n/) });
  expect(requests().filter(({ verb }) => verb !== 'get' && verb !== 'list')).toEqual([]);
});

test('-o json is versioned, and says what is missing, why it is not forced and what to type', async () => {
  const scene = await stage.scene().byHand({ suspend: true });
  await stage.api.delete(scene.storageLocation);
  const { namespace, name } = scene.objectsRelease.metadata;
  const release = {
    apiGroup: 'helm.toolkit.fluxcd.io',
    kind: 'HelmRelease',
    unserved: [],
    fruitlessForces: 0,
  };
  const { code, stdout } = await scene.check(['--output=json']);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toEqual({
    version: 1,
    standing: 'held',
    gates: [
      {
        name: 'cozystack:backup',
        mode: 'Force',
        targets: expect.arrayContaining([
          expect.objectContaining({
            ...release,
            ...scene.credentialsRelease.metadata,
            standing: 'in sync',
            missing: [],
          }),
          {
            ...release,
            namespace,
            name,
            reason: 'Suspended',
            standing: 'held',
            message: expect.any(String),
            missing: [
              { apiGroup: 'velero.io', kind: 'BackupStorageLocation', ...scene.storageLocation.metadata },
            ],
            command: `flux resume helmrelease ${name} -n ${namespace}`,
          },
        ]),
      },
    ],
  });
});

test("it reads the last force and the next attempt from the controller's ledger", async () => {
  const scene = await stage.scene().installHealthy();
  await scene.breakUpgrades('render');
  await stage.api.delete(scene.strategies[0]);
  await scene.run();
  await eventually(async () => expect(await scene.ledger()).toMatchObject({ outcome: 'failed' }));
  await scene.controller.stop();

  const { endedAt } = await scene.ledger();
  const target = await objectsTarget(scene);
  expect(target).toMatchObject({
    reason: 'BackingOff',
    lastForce: { outcome: 'failed' },
    fruitlessForces: 1,
  });
  expect(Date.parse(target.nextAttempt) - Date.parse(endedAt)).toBe(300_000);
  const { nextAttempt } = await objectsTarget(scene, ['--min-force-interval=10m']);
  expect(Date.parse(nextAttempt) - Date.parse(endedAt)).toBe(600_000);
  expect((await scene.check()).stdout).toMatch(/Next attempt[^]*Forces:\n.*failed/);
});

test('an unserved kind is shown, and exits 0', async () => {
  const scene = await stage.scene().byHand();
  const strategies = [routeTo(object(customKind('absent.example.com/v1', 'Unicorn'), 'x'))];
  await stage.api.patch(scene.backupClass, { spec: { strategies } });
  expect(await scene.check()).toMatchObject({ code: 0, stdout: expect.stringContaining('Unicorn') });
  expect((await objectsTarget(scene)).unserved).toEqual([
    { apiGroup: 'absent.example.com', kind: 'Unicorn' },
  ]);
});

test('unknown exits 2, and says which right is lacking', async () => {
  const scene = await stage.scene().byHand();
  const { kubeconfig } = await stage.cluster.account('default/nobody', []);
  expect(await scene.check([], { kubeconfig })).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/Forbidden[^]*secret/i),
  });
});

test('an unreachable server exits 2', async () => {
  const kubeconfig = stage.cluster.writeKubeconfig({ server: `https://127.0.0.1:${await freePort()}` });
  const { code, stdout, stderr } = await stage.scene().check([], { kubeconfig });
  expect(code).toBe(2);
  expect(stdout + stderr).toMatch(/refused/i);
});

test('no gate to check exits 2, and points at --cozystack', async () => {
  expect(await stage.scene().check([], { env: {} })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--cozystack'),
  });
});

test('bad usage exits 2', async () => {
  expect(await stage.scene().check(['-o', 'xml'])).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining('--output'),
  });
});

test('output that cannot be written exits 2', async () => {
  // A descriptor that is open only for reading fails every write, as a full disk does.
  expect(await run('sh', ['-c', '"$0" "$1" version 1<"$1"', process.execPath, EXECUTABLE])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('standard output'),
  });
});
