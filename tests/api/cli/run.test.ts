import { once } from 'node:events';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { eventually } from '../../support/eventually.js';
import { freePort } from '../../support/ports.js';
import { Child, output, ROOT, tempDir, type Exit } from '../../support/processes.js';
import { BUG, EXECUTABLE, rendergate } from '../../support/rendergate.js';
import { ERRORS, FORCES, GAUGE, useStage } from '../../support/scenes.js';

const stage = useStage();

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const LOOPBACK = ['--metrics-bind-address=127.0.0.1:0', '--health-probe-bind-address=127.0.0.1:0'];

function runWith(args: string[], env: Record<string, string> = {}): Promise<Exit> {
  return rendergate(['run', ...LOOPBACK, ...args], { env: { KUBECONFIG: stage.cluster.kubeconfig, ...env } });
}

function expectUsageError({ code, stdout, stderr }: Exit, setting: string): void {
  expect({ code, stdout, lines: stderr.trimEnd().split('\n') }).toEqual({
    code: 2,
    stdout: '',
    lines: [expect.stringContaining(setting)],
  });
}

function fileWith(content: string): string {
  const path = join(tempDir(), 'config');
  writeFileSync(path, content);
  return path;
}

test('version prints the version, and --help the commands', async () => {
  expect(await rendergate(['version'])).toMatchObject({ code: 0, stdout: expect.stringContaining(version) });
  expect(await rendergate(['--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/run[^]*check[^]*version/),
  });
  expect(await rendergate(['run', '--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('--force-burst'),
  });
});

test.each(['kubectl', 'flux'])('as a plugin of %s, the help says so', async (host) => {
  const link = join(tempDir(), `${host}-rendergate`);
  symlinkSync(EXECUTABLE, link);
  const help = await output(process.execPath, [link, '--help']);
  expect(help).toContain(`Usage: ${host} rendergate COMMAND`);
  expect(help).toContain(`\n${host} rendergate status [NAMESPACE/NAME]`);
});

describe('bad configuration exits 2 with one line that names it', () => {
  test('an unknown command', async () => expectUsageError(await rendergate(['rnu']), 'rnu'));

  test.each([
    '--no-such-flag',
    '--tick',
    '--tick=60',
    '--tick=0',
    '--debounce=-1s',
    '--force-burst=0',
    '--force-burst=1.5',
    '--min-force-interval=0',
    '--max-force-interval=1s',
    '--max-concurrent-forces=many',
    '--observe=perhaps',
    '--log-level=loud',
    '--log-encoding=xml',
    '--events-addr=not a URL',
    '--metrics-bind-address=127.0.0.1:99999',
  ])('%s', async (flag) => expectUsageError(await runWith(['--cozystack', flag]), flag.split('=')[0]!));

  test('a port that is taken', async () => {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const exit = await runWith([
      `--metrics-bind-address=127.0.0.1:${(server.address() as AddressInfo).port}`,
    ]);
    server.close();
    expect(exit.code).toBe(2);
    expect(exit.stderr.trimEnd().split('\n').at(-1)).toContain('--metrics-bind-address');
  });

  test.each<[string, string[], Record<string, string>]>([
    ['BACKUP_STORAGE_SECRET_NAMESPACE', [], { BACKUP_STORAGE_SECRET_NAME: 'only-this' }],
    ['BACKUP_DEFAULT_OBJECTS_BACKUPCLASS', ['--cozystack'], { BACKUP_DEFAULT_OBJECTS_BACKUPCLASS: '' }],
    ['BACKUP_BUCKETCLAIM_NAME', ['--cozystack'], { BACKUP_BUCKETCLAIM_NAME: 'two\nlines/and a slash' }],
  ])('%s', async (variable, args, env) => expectUsageError(await runWith(args, env), variable));

  test('no kubeconfig at all', async () =>
    expectUsageError(await rendergate(['run', ...LOOPBACK]), 'kubeconfig'));

  test('a context that the kubeconfig lacks', async () =>
    expectUsageError(await runWith(['--context=elsewhere']), 'elsewhere'));

  test.each<[string, () => string]>([
    ['does not exist', () => join(tempDir(), 'absent')],
    ['is a folder', () => tempDir()],
    ['is empty', () => fileWith('')],
    ['is not YAML', () => fileWith(`users:\n- user: {token: ${stage.cluster.token}\n  ]`)],
  ])('a kubeconfig that %s', async (_, make) => {
    const path = make();
    const exit = await runWith([`--kubeconfig=${path}`]);
    expectUsageError(exit, path);
    expect(exit.stderr).not.toContain(stage.cluster.token);
  });
});

test('a healthy run answers its probes, starts its counters at zero, and exits 0 on SIGTERM', async () => {
  const scene = await stage.scene().byHand();
  const controller = await scene.run();
  const probes = await controller.url('probes');
  const statuses = ['/healthz', '/readyz', '/other'].map(async (path) => (await fetch(probes + path)).status);
  expect(await Promise.all(statuses)).toEqual([200, 200, 404]);

  await scene.satisfied();
  const metrics = await controller.metrics();
  const gate = 'cozystack:backup';
  expect(metrics.value('rendergate_targets_by_standing', { gate, standing: 'in sync' })).toBe(2);
  expect(metrics.value('rendergate_build_info', { version })).toBe(1);
  expect(metrics.value('rendergate_leader')).toBe(1);
  expect(metrics.value('rendergate_forces_total', { gate })).toBe(0);
  expect(metrics.series('rendergate_force_outcomes_total', { gate }).map(({ value }) => value)).toEqual([
    0, 0, 0, 0, 0, 0,
  ]);
  expect(metrics.series(FORCES).map(({ value }) => value)).toEqual([0, 0]);
  expect([metrics.value(GAUGE), metrics.value(ERRORS)]).toEqual([0, 0]);

  expect(await controller.stop('SIGTERM')).toMatchObject({ code: 0, stdout: '' });
});

test('SIGTERM and SIGINT exit 0 with a force in flight, which the next run follows up', async () => {
  const scene = await stage.scene().byHand();
  await stage.api.delete(scene.strategies[0]);
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    const controller = await scene.run();
    await scene.reports('Forcing', 1);
    expect((await controller.stop(signal)).code).toBe(0);
  }
  await scene.forced(1);
});

test('the log is JSON lines, and speaks of changes, not of passes', async () => {
  const scene = await stage.scene().byHand({ suspend: true });
  await stage.api.delete(scene.strategies[0]);
  const controller = await scene.run(['--tick=50ms']);
  await controller.logged({
    gate: 'cozystack:backup',
    standing: 'held',
    reason: 'Suspended',
    target: /backupstrategy/,
  });
  await eventually(async () =>
    expect(await controller.metric('rendergate_evaluations_total')).toBeGreaterThan(40),
  );
  expect(controller.logs({ reason: 'Suspended' })).toHaveLength(1);
  for (const line of controller.stderr.trimEnd().split('\n')) {
    expect(JSON.parse(line)).toMatchObject({
      level: expect.any(String),
      ts: expect.any(String),
      msg: expect.any(String),
    });
  }
});

test('--log-encoding=console writes for people, and an address of 0 switches its server off', async () => {
  const scene = await stage.scene().byHand({ suspend: true });
  await stage.api.delete(scene.strategies[0]);
  const flags = [
    '--log-encoding',
    'console',
    '--metrics-bind-address',
    '0',
    '--health-probe-bind-address',
    '0',
  ];
  const env = { ...scene.env, KUBECONFIG: stage.cluster.kubeconfig };
  const child = new Child(process.execPath, [EXECUTABLE, 'run', ...flags], { env });
  await eventually(() => expect(child.stderr).toContain('Suspended'));
  const { code, stderr } = await child.stop();
  expect(code).toBe(0);
  expect(stderr).not.toMatch(/^\{|listening/m);
  expect(stderr).not.toMatch(BUG);
});

test('a debug log of a failing force tells no secret', async () => {
  const scene = await stage.scene().installHealthy();
  await scene.breakUpgrades('render');
  await stage.api.delete(scene.strategies[0]);
  await scene.run(['--log-level=debug']);
  await scene.outcomes('failed', 1);
  // Flux has published the value. The scene's end checks that rendergate has not repeated it.
  expect(JSON.stringify(stage.flux.states(scene.objectsRelease).map(({ status }) => status))).toContain(
    'canary',
  );
});

test('an unreachable API server is retried and reads as unknown, while the process is alive but not ready', async () => {
  const scene = stage.scene();
  const kubeconfig = stage.cluster.writeKubeconfig({ server: `https://127.0.0.1:${await freePort()}` });
  const controller = scene.start(['--tick=200ms'], { kubeconfig });
  await scene.reports('ApiError', 0);
  await eventually(async () => expect(await controller.metric(ERRORS)).toBeGreaterThan(3));
  const probes = await controller.url('probes');
  expect([(await fetch(`${probes}/healthz`)).status, (await fetch(`${probes}/readyz`)).status]).toEqual([
    200, 503,
  ]);
  expect(await controller.metric('rendergate_targets_by_standing', { standing: 'unknown' })).toBe(2);
  expect((await controller.stop()).code).toBe(0);
});
