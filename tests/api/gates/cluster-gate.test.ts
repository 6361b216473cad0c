import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import pLimit from 'p-limit';
import { stringify } from 'yaml';
import {
  CONFIG_MAP,
  EVENT,
  LEASE,
  object,
  SECRET,
  type Api,
  type Json,
  type Manifest,
} from '../../support/api.js';
import {
  bareRelease,
  CLUSTER_GATE,
  clusterGate,
  clusterGateCrd,
  gateReaches,
} from '../../support/cluster-gates.js';
import { Cluster } from '../../support/cluster.js';
import { customKind, HELM_RELEASE, installCrds, removeCrd } from '../../support/crds.js';
import { consistently, eventually, sleep } from '../../support/eventually.js';
import { Metrics } from '../../support/metrics.js';
import { FORCE_AT } from '../../support/releases.js';
import { Controller, rendergate, type ControllerOptions } from '../../support/rendergate.js';

const WIDGET = customKind('example.com/v1', 'Widget');
const widget = (name: string) => ({ apiGroup: 'example.com', kind: 'Widget', name });
const configMap = (name: string) => ({ kind: 'ConfigMap', name });

let cluster: Cluster;
let api: Api;
const controllers: Controller[] = [];

beforeAll(async () => {
  cluster = await Cluster.start({ audit: true });
  api = cluster.api;
  await installCrds(api, [HELM_RELEASE, WIDGET, clusterGateCrd()]);
});

afterEach(async () => {
  await Promise.all(controllers.splice(0).map((controller) => controller.stop()));
  await installCrds(api, [clusterGateCrd()]);
  for (const gate of await api.list(CLUSTER_GATE)) await api.delete(gate);
});

afterAll(() => cluster?.stop());

/** The tick is too slow to help, so whatever happens is a reaction. */
async function start({
  args = [],
  kubeconfig = cluster.kubeconfig,
}: ControllerOptions = {}): Promise<Controller> {
  const controller = await Controller.start({ kubeconfig, args: ['--tick=1h', ...args] });
  controllers.push(controller);
  return controller;
}

/** A namespace with one release, and a gate on it that is not applied yet. By default its ConfigMap is missing. */
async function scene(name: string, spec: Json = {}, labels?: Record<string, string>) {
  await api.ensureNamespace(name);
  const release = await api.apply(bareRelease(`${name}/app`));
  const gate = clusterGate(
    name,
    { target: { namespace: name, name: 'app' }, expect: [configMap('out')], ...spec },
    labels,
  );
  return { release, gate, out: object(CONFIG_MAP, `${name}/out`) };
}

const isForced = async (release: Manifest) =>
  FORCE_AT in ((await api.get(release)).metadata.annotations ?? {});
const forced = (release: Manifest) => eventually(() => isForced(release));
const leftAlone = (release: Manifest) => consistently(async () => !(await isForced(release)));
const conditions = (status: Json) => status.conditions.map(({ type, status }: Json) => `${type}=${status}`);

async function createMany(count: number, manifest: (index: number) => Manifest): Promise<Manifest[]> {
  return pLimit(8).map(
    Array.from({ length: count }, (_, index) => manifest(index)),
    (each) => api.apply(each),
  );
}

describe('a gate', () => {
  test('follows each edit, and shows in status, Events and the status page', async () => {
    const controller = await start();
    const { release, gate, out } = await scene('edited', { mode: 'Observe' });
    await api.applyAll([out, gate]);
    expect(conditions(await gateReaches(api, gate, 'Satisfied'))).toEqual(['Ready=True']);

    await api.patch(gate, { spec: { expect: [configMap('more')] } });
    const status = await gateReaches(api, gate, 'Observing');
    expect(conditions(status)).toEqual(['Ready=False', 'Reconciling=True']);
    expect(status.targets).toMatchObject([
      { namespace: 'edited', name: 'app', missing: [configMap('more')] },
    ]);
    const page = `${await controller.url('metrics')}/?target=HelmRelease.helm.toolkit.fluxcd.io/edited/app`;
    expect(await (await fetch(page)).text()).toContain('ConfigMap/edited/more');
    expect(await isForced(release)).toBe(false);

    await api.patch(gate, { spec: { mode: 'Force' } });
    await forced(release);
    expect((await gateReaches(api, gate, 'Forcing')).targets[0].lastForce.time).toBeDefined();
    await eventually(async () =>
      (await api.list(EVENT, { namespace: 'edited' })).some(({ reason }) => reason === 'Forced'),
    );
  });

  test('gains and loses targets as releases change', async () => {
    const controller = await start();
    const target = {
      selector: { matchLabels: { team: 'a' } },
      where: 'self.spec.values.?gated.orValue(true)',
    };
    const { release, gate } = await scene('chosen', { target, mode: 'Observe' });
    await api.apply(gate);
    await gateReaches(api, gate, 'NoTargets');
    const changes: [Json, string][] = [
      [{ metadata: { labels: { team: 'a' } } }, 'Observing'],
      [{ spec: { values: { gated: false } } }, 'NoTargets'],
      [{ spec: { values: { gated: true } } }, 'Observing'],
      [{ metadata: { labels: { team: 'b' } } }, 'NoTargets'],
      [{ metadata: { labels: { team: 'a' } } }, 'Observing'],
    ];
    for (const [change, reason] of changes) {
      await api.patch(release, change);
      await gateReaches(api, gate, reason);
    }
    await api.delete(release);
    await gateReaches(api, gate, 'NoTargets');
    expect(await controller.metric('rendergate_missing_objects', { gate: 'chosen' })).toBeUndefined();
  });

  test('leaves no watch and no metric behind when it is deleted', async () => {
    const controller = await start();
    const watches = async () => ({
      counted: await controller.metric('rendergate_watches'),
      open:
        new Metrics(await api.request('GET', '/metrics')).value('apiserver_longrunning_requests', {
          resource: 'widgets',
        }) ?? 0,
    });
    const before = await watches();
    const { release, gate } = await scene('deleted', {
      expect: [widget('a'), { kind: 'Secret', name: 'a' }],
    });
    await api.apply(gate);
    await forced(release);
    await eventually(async () => (await watches()).open === before.open + 1);
    await eventually(
      async () => (await controller.metric('rendergate_forces_total', { gate: 'deleted' })) === 1,
    );

    await api.delete(gate);
    await eventually(async () => expect(await watches()).toEqual(before));
    await eventually(async () => expect((await controller.metrics()).text).not.toContain('"deleted"'));
  });

  test('is Stalled after three fruitless forces, until its objects are there', async () => {
    await start({ args: ['--min-force-interval=200ms', '--max-force-interval=200ms'] });
    const { gate, out } = await scene('stalled');
    await api.apply(gate);
    expect(conditions(await gateReaches(api, gate, 'FruitlessForces'))).toEqual([
      'Ready=False',
      'Stalled=True',
    ]);
    await api.apply(out);
    expect(conditions(await gateReaches(api, gate, 'Satisfied'))).toEqual(['Ready=True']);
  });

  test('names the rule that it lacks, then asks for Secrets only by name, and writes an equal status once', async () => {
    const rights = [
      { apiGroups: ['rendergate.dev', 'helm.toolkit.fluxcd.io'], resources: ['*'], verbs: ['*'] },
      { apiGroups: [''], resources: ['namespaces'], verbs: ['get', 'list', 'watch'] },
    ];
    const secrets = {
      apiGroups: [''],
      resources: ['secrets'],
      resourceNames: ['db'],
      verbs: ['get', 'list', 'watch'],
    };
    const account = await cluster.account('system/narrow', [...rights, secrets]);
    const controller = await start({ kubeconfig: account.kubeconfig, args: ['--tick=200ms'] });
    const given = { db: { kind: 'Secret', name: 'db' } };
    const { release, gate } = await scene('forbidden', { given, expect: [widget('a')] });
    await api.applyAll([object(SECRET, 'forbidden/db'), object(WIDGET, 'forbidden/a'), gate]);
    const status = await gateReaches(api, gate, 'Forbidden');
    expect(status.targets[0].message).toContain(
      '{apiGroups: ["example.com"], resources: [widgets], verbs: [get, list, watch]}',
    );

    await account.grant([
      ...rights,
      secrets,
      { apiGroups: ['example.com'], resources: ['widgets'], verbs: secrets.verbs },
    ]);
    await gateReaches(api, gate, 'Satisfied');
    const writes = () =>
      account.requests().filter(({ objectRef }) => objectRef?.subresource === 'status').length;
    const evaluations = async () => (await controller.metric('rendergate_evaluations_total'))!;
    const ticks = async () => {
      const from = await evaluations();
      await eventually(async () => (await evaluations()) > from + 4);
    };
    await ticks();
    const written = writes();
    await ticks();
    expect(writes()).toBe(written);
    expect(await isForced(release)).toBe(false);
  });

  test('with trace says that tracing is off, and forces nothing', async () => {
    await start();
    const { release, gate } = await scene('untraced', { trace: {} });
    await api.apply(gate);
    await gateReaches(api, gate, 'TracingDisabled');
    await leftAlone(release);
  });
});

describe('beside a healthy gate', () => {
  test('an invalid one is Stalled with its field named, until it is mended', async () => {
    const controller = await start();
    const [invalid, healthy] = [await scene('invalid', { when: 'given.typo' }), await scene('valid')];
    await api.applyAll([invalid.gate, healthy.gate]);
    const status = await gateReaches(api, invalid.gate, 'InvalidGate');
    expect(status.conditions[1]).toMatchObject({
      type: 'Stalled',
      status: 'True',
      message: expect.stringMatching(/^spec\.when: /),
    });
    expect(
      await controller.metric('rendergate_gate_problems', { gate: 'invalid', reason: 'InvalidGate' }),
    ).toBe(1);
    await forced(healthy.release);
    expect(await isForced(invalid.release)).toBe(false);

    await api.patch(invalid.gate, { spec: { when: null } });
    await forced(invalid.release);
    expect(await controller.metric('rendergate_gate_problems', { gate: 'invalid' })).toBeUndefined();
  });

  test('one that times out on 1,000 targets stops neither that gate nor its own sound target', async () => {
    const when = 'target.spec.values.?host.orValue("a").matches("^(a+)+$")';
    const slow = await scene('slow', { target: { namespace: 'slow', selector: {} }, when });
    const healthy = await scene('quick');
    const hostile = await createMany(1000, (index) =>
      bareRelease(`slow/a${index}`, { host: `${'a'.repeat(64)}!` }),
    );
    await api.applyAll([slow.out, healthy.out, healthy.gate]);
    const controller = await start();
    await api.apply(slow.gate);
    await controller.logged({ gate: 'slow', reason: 'LimitExceeded' });
    await api.delete(healthy.out);
    // A first pass that held the event loop for 100 ms a target would outlast this wait.
    await forced(healthy.release);

    await eventually(
      async () =>
        expect((await api.get(slow.gate)).status.counts).toMatchObject({ unknown: 1000, satisfied: 1 }),
      { timeout: 150_000, interval: 500 },
    );
    expect((await gateReaches(api, slow.gate, 'LimitExceeded')).targets).toHaveLength(20);
    await api.delete(slow.out);
    await forced(slow.release);
    expect(await isForced(hostile[0]!)).toBe(false);
    await api.request('DELETE', '/apis/helm.toolkit.fluxcd.io/v2/namespaces/slow/helmreleases');
  }, 300_000);
});

test('one input unblocks 200 releases: each gets one force, never more than the cap at once', async () => {
  await api.ensureNamespace('fleet');
  const releases = await createMany(200, (index) => bareRelease(`fleet/r${index}`));
  const tokens = new Set<string>();
  let [inFlight, most] = [0, 0];
  // Only the status writes that begin and end a force, as 200 runs of helm would take minutes.
  const stop = await api.watch(HELM_RELEASE, { namespace: 'fleet' }, async (_, release) => {
    const token = release.metadata.annotations?.[FORCE_AT];
    if (token === undefined || tokens.has(release.metadata.name + token)) return;
    tokens.add(release.metadata.name + token);
    most = Math.max(most, ++inFlight);
    await api.patchStatus(release, { lastHandledForceAt: token });
    await sleep(30);
    await api.apply(object(CONFIG_MAP, `fleet/${release.metadata.name}`));
    inFlight--;
    await api.patchStatus(release, { lastHandledReconcileAt: token, observedGeneration: 1 });
  });
  try {
    const controller = await start({ args: ['--max-concurrent-forces=4'] });
    const gate = clusterGate('fleet', {
      target: { namespace: 'fleet', selector: {} },
      given: { ca: configMap('ca') },
      expect: [{ from: '[{"kind": "ConfigMap", "name": target.metadata.name}]' }],
    });
    await api.apply(gate);
    await eventually(async () => (await api.get(gate)).status.counts?.waiting === releases.length);
    await api.apply(object(CONFIG_MAP, 'fleet/ca'));
    const repaired = () => controller.metric('rendergate_force_outcomes_total', { outcome: 'repaired' });
    await eventually(async () => (await repaired()) === 200, { timeout: 100_000, interval: 500 });
    await gateReaches(api, gate, 'Satisfied');
    expect({ forces: tokens.size, most }).toEqual({ forces: 200, most: 4 });

    // A deletion evaluates only the target that read the object, a few times over its repair.
    const before = (await controller.metric('rendergate_evaluations_total'))!;
    await api.delete(object(CONFIG_MAP, 'fleet/r7'));
    await eventually(async () => (await repaired()) === 201);
    expect((await controller.metric('rendergate_evaluations_total'))! - before).toBeLessThan(50);
  } finally {
    stop();
  }
});

describe('the controller', () => {
  test('takes gates up when their CRD arrives, and drops them when it goes', async () => {
    const removeGates = () => removeCrd(api, customKind(CLUSTER_GATE.apiVersion, CLUSTER_GATE.kind));
    await removeGates();
    const controller = await start();
    const { release, gate } = await scene('late');
    await installCrds(api, [clusterGateCrd()]);
    await api.apply(gate);
    await forced(release);

    await removeGates();
    await eventually(
      async () => (await controller.metric('rendergate_targets_by_standing', { gate: 'late' })) === undefined,
    );
  });

  test('ignores gates with --gates=false', async () => {
    const { release, gate } = await scene('ignored');
    await api.apply(gate);
    await start({ args: ['--gates=false', '--cozystack'] });
    await leftAlone(release);
    expect((await api.get(gate)).status).toEqual({ observedGeneration: -1 });
  });

  test('shards by label, each shard under its own Lease, and hands a relabelled gate over', async () => {
    const shard = (key: string) =>
      start({
        args: [`--watch-label-selector=shard=${key}`, '--leader-elect', `--leader-election-id=shard-${key}`],
      });
    const gatesOf = async (controller: Controller) =>
      [
        ...new Set(
          (await controller.metrics())
            .series('rendergate_targets_by_standing')
            .map(({ labels }) => labels.gate),
        ),
      ].sort();
    const [one, two, none] = [
      await scene('one', {}, { shard: 'a' }),
      await scene('two', {}, { shard: 'b' }),
      await scene('none'),
    ];
    await api.applyAll([one.gate, two.gate, none.gate]);
    const [a, b] = await Promise.all([shard('a'), shard('b')]);
    await Promise.all([forced(one.release), forced(two.release)]);
    expect([await gatesOf(a), await gatesOf(b)]).toEqual([['one'], ['two']]);
    expect((await api.list(LEASE, { namespace: 'default' })).map(({ metadata }) => metadata.name)).toEqual([
      'shard-a',
      'shard-b',
    ]);

    await api.patch(one.gate, { metadata: { labels: { shard: 'b' } } });
    await eventually(async () => expect([await gatesOf(a), await gatesOf(b)]).toEqual([[], ['one', 'two']]));
    expect(await isForced(none.release)).toBe(false);
  });
});

describe('check', () => {
  const check = (args: string[], input?: Buffer) =>
    rendergate(['check', `--kubeconfig=${cluster.kubeconfig}`, ...args], { input });

  test('covers the installed gates, exits with the worst, and writes nothing', async () => {
    const [good, bad, invalid] = [
      await scene('good', {}, { try: 'me' }),
      await scene('bad'),
      await scene('wrong', { when: '1' }),
    ];
    await api.applyAll([good.out, good.gate, bad.gate]);
    expect((await check(['--watch-label-selector=try=me'])).code).toBe(0);
    const { code, stdout } = await check(['-o', 'json']);
    expect([code, JSON.parse(stdout).gates]).toMatchObject([
      1,
      [
        { name: 'bad', targets: [{ standing: 'stale', missing: [configMap('out')] }] },
        { name: 'good', targets: [{ standing: 'in sync' }] },
      ],
    ]);

    await api.apply(invalid.gate);
    expect(await check([])).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('spec.when: must give a bool'),
    });
    expect(await api.get(bad.release)).toEqual(bad.release);
    expect((await api.get(bad.gate)).status).toEqual({ observedGeneration: -1 });
  });

  test('-f tries a file or standard input with no CRD installed', async () => {
    await removeCrd(api, customKind(CLUSTER_GATE.apiVersion, CLUSTER_GATE.kind));
    const { gate, out } = await scene('tried');
    const file = join(cluster.dir, 'gate.yaml');
    writeFileSync(file, stringify(gate));
    expect(await check(['-f', file])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('ConfigMap/tried/out'),
    });

    await api.apply(out);
    const fromPowerShell = Buffer.from(`\ufeff${stringify(gate).replaceAll('\n', '\r\n')}`, 'utf16le');
    expect((await check(['-f', '-'], fromPowerShell)).code).toBe(0);

    writeFileSync(file, stringify(gate).replace('expect:', 'expects:'));
    const { code, stdout, stderr } = await check(['-f', file]);
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toMatch(/^.*gate\.yaml:9: spec\.expects: is not a known field.*\n$/);
  });
});
