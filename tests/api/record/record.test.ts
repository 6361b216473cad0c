import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { NAMESPACE, object, type Json, type Manifest } from '../../support/api.js';
import { READ_ONLY } from '../../support/cluster.js';
import {
  bareRelease,
  clusterGate,
  clusterGateCrd,
  RELEASE_TRACE,
  releaseTraceCrd,
} from '../../support/cluster-gates.js';
import { installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { tempDir } from '../../support/processes.js';
import { idOf, PAUSE } from '../../support/releases.js';
import { Controller, rendergate } from '../../support/rendergate.js';
import { TraceBed } from '../../support/trace-bed.js';
import { TracedGroup } from '../../support/traced-group.js';

let bed: TraceBed;
const started: Controller[] = [];

beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [clusterGateCrd()]);
});
afterEach(() => Promise.all(started.splice(0).map((controller) => controller.stop())));
afterAll(() => bed?.stop());

/** Starts a controller in the group's namespace, beside any other. */
async function start(group: TracedGroup, args: string[], { timings = {}, kubeconfig = '' } = {}) {
  const preload = join(tempDir(), 'timings.cjs');
  writeFileSync(
    preload,
    `globalThis.rendergateTestTimings = ${JSON.stringify({ leaseRetryMs: 200, ...timings })};`,
  );
  const controller = await Controller.start({
    kubeconfig: kubeconfig || bed.cluster.writeKubeconfig({ namespace: group.name }),
    args: [...group.flags, '--tick=1s', '--log-level=debug', ...args],
    env: { NODE_OPTIONS: `--require=${JSON.stringify(preload)}` },
  });
  started.push(controller);
  return (group.controller = controller);
}

const recordOf = (release: Manifest, fields?: Json) => object(RELEASE_TRACE, idOf(release), fields);

function recorded(release: Manifest, status: Json): Promise<Manifest> {
  return eventually(async () => {
    const record = await bed.api.get(recordOf(release));
    expect(record.status).toMatchObject(status);
    return record;
  });
}

/** Waits until the controller has evaluated its gates at two more ticks, by when it would have written. */
async function ticks(controller: Controller): Promise<void> {
  const count = () => controller.logs({ msg: 'evaluated' }).length;
  const before = count();
  await eventually(() => count() >= before + 2);
}

const cli = (line: string, kubeconfig = bed.cluster.kubeconfig) =>
  rendergate([...line.split(' '), `--kubeconfig=${kubeconfig}`]);
const statusOf = async (line: string, kubeconfig?: string) =>
  JSON.parse((await cli(`status ${line} -o json`, kubeconfig)).stdout);
const WITHOUT_RECORDS = { level: 'warn', msg: /working from memory/ };

// It comes first, as it installs the CRD.
test('a record keeps the cause and the history through a new gate, a failover and a restart', async () => {
  const group = await new TracedGroup(bed, 'kept').install({ gate: { mode: 'Approve' } });
  const release = group.releases[0]!;
  const first = await start(group, ['--leader-elect']);
  await group.inSync();
  await installCrds(bed.api, [releaseTraceCrd()]);
  const { metadata } = await recorded(release, {
    standing: 'in sync',
    gate: 'kept',
    revision: 1,
    forces: [],
  });
  expect(metadata.ownerReferences).toMatchObject([{ kind: 'HelmRelease', uid: release.metadata.uid }]);
  expect(first.logs(WITHOUT_RECORDS)).toMatchObject([{ msg: expect.stringContaining('install the CRD') }]);

  await group.setInput({ value: 'hunter2' });
  const cause = 'ConfigMap/kept/shared changed';
  const held = await recorded(release, { standing: 'held', hold: 'AwaitingApproval', cause });
  expect(JSON.stringify(held)).not.toContain('hunter2');
  const checked = await cli('check -o json');
  expect([checked.code, JSON.parse(checked.stdout).gates[0].targets]).toMatchObject([
    1,
    [{ standing: 'held', reason: 'AwaitingApproval', command: held.status.command }],
  ]);

  await bed.api.delete(group.gate);
  await first.logged({ msg: 'gate was removed' });
  await bed.api.apply(clusterGate(group.name, group.gate.spec, group.gate.metadata.labels));
  await group.row({ reason: 'AwaitingApproval', message: expect.stringContaining(cause) });
  const second = await start(group, ['--leader-elect']);
  await first.stop();
  await second.logged({ reason: 'AwaitingApproval', msg: new RegExp(cause) });
  await ticks(second);
  expect(await bed.api.get(held)).toEqual(held);

  const { planId } = held.status;
  await bed.api.annotate(release, {
    'rendergate.dev/approve': planId,
    'rendergate.dev/spent-approval': planId,
  });
  expect(await cli('approve kept-0/app')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--yes'),
  });
  expect(await cli('approve kept-0/app --yes --plan=other')).toMatchObject({ code: 1 });
  expect(await cli('approve -A --yes --cause=configmap/kept/shared --diff --wait')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      new RegExp(`change +ConfigMap/kept-0/copy[^]*\\n\\+.*hunter2[^]*approved plan ${planId}[^]*repaired`),
    ),
  });
  const force = {
    cause,
    planId,
    approved: true,
    approvedBy: expect.stringMatching(/\w/),
    revision: 2,
    outcome: 'repaired',
    changes: ['change ConfigMap/kept-0/copy'],
  };
  await recorded(release, { standing: 'in sync', revision: 2, forces: [force] });
  expect(await statusOf('-A --since=1h')).toMatchObject({
    releases: [{ namespace: 'kept-0', name: 'app', standing: 'in sync', forces: [force] }],
    controllers: [{ namespace: 'kept', lease: 'rendergate', running: true }],
    warnings: [expect.stringContaining('helm-controller')],
  });

  await second.stop();
  const repaired = await bed.api.get(held);
  expect((await cli('status -n kept-0')).stdout).toMatch(
    /unknown, out of date.*RecordOutdated[^]*no controller is keeping/,
  );
  const third = await start(group, ['--leader-elect']);
  await group.inSync();
  await ticks(third);
  expect(third.logs({ msg: 'rendered' })).toEqual([]);
  expect(await bed.api.get(held)).toEqual(repaired);
});

test('the history says who paused and why, and resume names a plan that was approved meanwhile', async () => {
  await installCrds(bed.api, [releaseTraceCrd()]);
  const group = await new TracedGroup(bed, 'signed').install({ gate: { trace: { allow: ['Add'] } } });
  const release = group.releases[0]!;
  await start(group, []);
  await group.inSync();
  await cli('pause signed-0/app --reason=INC-7');
  await group.setInput({ value: 'two' });
  await recorded(release, { reason: 'Change' });
  await cli('approve signed-0/app --yes');
  const { planId } = (await recorded(release, { reason: 'Paused', approved: true })).status;
  expect((await cli('resume signed-0/app')).stdout).toMatch(new RegExp(`${planId}.*\\n +Change: `));
  const pauseHistory = [{ on: 'HelmRelease/signed-0/app', user: expect.any(String), reason: 'INC-7' }];
  await recorded(release, { standing: 'in sync', pauseHistory, forces: [{ outcome: 'repaired' }] });

  await group.stop();
  await start(group, []);
  await group.inSync();
  expect(await group.page('?target=HelmRelease.helm.toolkit.fluxcd.io/signed-0/app')).toMatch(
    /repaired[^]*change ConfigMap[^]*INC-7/,
  );
});

test('status does not say in sync from a record that the controller cannot write, nor Force under --observe', async () => {
  await installCrds(bed.api, [releaseTraceCrd()]);
  const group = await new TracedGroup(bed, 'unwritten').install();
  await start(group, []);
  await recorded(group.releases[0]!, { standing: 'in sync' });
  await group.stop();
  const gateStatus = {
    apiGroups: ['rendergate.dev'],
    resources: ['clustergates/status'],
    verbs: ['patch', 'update'],
  };
  await start(
    group,
    ['--observe'],
    await bed.cluster.account('unwritten/reader', [...READ_ONLY, gateStatus]),
  );
  await group.setInput({ value: 'two' });
  await eventually(async () => {
    const { releases, gates } = await statusOf('unwritten-0/app');
    expect(releases).toMatchObject([{ standing: 'unknown', reason: 'RecordOutdated' }]);
    expect(gates).toContainEqual(expect.objectContaining({ name: 'unwritten', mode: 'Observe' }));
  });

  await bed.api.delete(recordOf(group.releases[0]!));
  await group.row({ reason: 'Observing' });
  expect((await statusOf('unwritten-0/app')).releases).toMatchObject([
    { standing: 'stale', reason: 'Observing', missing: [{ name: 'copy' }] },
  ]);
});

test('trace and check know from the record what was lost while no controller ran', async () => {
  await installCrds(bed.api, [releaseTraceCrd()]);
  const group = await new TracedGroup(bed, 'recalled').install();
  await start(group, []);
  const record = await recorded(group.releases[0]!, { standing: 'in sync', memory: { baseline: {} } });
  await group.stop();
  await group.setInput({ other: 'text' });
  const reports = async () => [(await cli('trace recalled-0/app')).stdout, await group.check()];
  const both = (text: string) => Array(2).fill(expect.stringContaining(text));
  expect(await reports()).toEqual(both('ConfigMap/recalled/shared has changed, and may have lost a key'));
  await bed.api.delete(record);
  expect(await reports()).toEqual(both('no record of the earlier inputs'));
});

test('bad records are replaced, and a controller deletes only its own', async () => {
  const group = await new TracedGroup(bed, 'bad').install({ size: 3 });
  const [garbled, recreated, lying] = group.releases as [Manifest, Manifest, Manifest];
  const controller = { namespace: 'bad', selector: 'group in (bad)' };
  const plant = (release: Manifest, status: Json, releaseUID = release.metadata.uid) =>
    bed.api.apply(recordOf(release, { spec: { releaseUID }, status: { controller, ...status } }));
  const forces = [{ time: '2020-01-01T00:00:00.000Z', cause: 'long ago', outcome: 'repaired' }];
  await plant(garbled, {
    controller: {},
    standing: '\x1b[2J',
    forces: [{}, ...forces],
    memory: { version: [null] },
  });
  await plant(recreated, { forces }, 'the-uid-of-an-earlier-release');
  const orphan = await plant(bareRelease('bad/orphan'), {}, 'any');
  const foreign = await plant(
    bareRelease('bad/foreign'),
    { controller: { ...controller, selector: 'shard=2' } },
    'any',
  );
  expect((await cli('status -l group=bad -A')).stdout).toMatch(/bad-0\/app +unknown.*garbled[^]*^1 release/m);

  const watched = ['--observe', '--watch-namespaces=bad,bad-0,bad-1,bad-2'];
  await start(group, watched, { timings: { untracedGraceMs: 400 } });
  await recorded(garbled, { standing: 'in sync', forces, controller: { ...controller, observe: true } });
  expect((await recorded(recreated, { standing: 'in sync', forces: [] })).spec.releaseUID).toBe(
    recreated.metadata.uid,
  );
  await eventually(async () => !(await bed.api.exists(orphan)));

  const { status } = await recorded(lying, { standing: 'in sync' });
  await bed.api.delete(recordOf(lying));
  await recorded(lying, { standing: 'in sync' });
  await bed.api.patch(recreated, { metadata: { labels: { group: null } } });
  await eventually(async () => !(await bed.api.exists(recordOf(recreated))));
  expect(await bed.api.get(foreign)).toEqual(foreign);

  // Every string of the memory now names something else. This controller may read the lie, but not correct it.
  await group.stop();
  const lie = (value: unknown) => (typeof value === 'string' ? value.replace(/value|\d/g, '7') : value);
  await plant(lying, {
    ...status,
    memory: JSON.parse(JSON.stringify(status.memory, (_, value) => lie(value))),
  });
  await group.setInput({ value: 'hunter2' });
  const reader = await bed.cluster.account('bad/reader', READ_ONLY);
  const limited = await start(group, ['--observe'], reader);
  await eventually(() => limited.logs({ msg: 'traced', state: 'stale' }).length >= 2);
  await limited.logged(WITHOUT_RECORDS);
  await ticks(limited);
  expect(limited.logs(WITHOUT_RECORDS)).toMatchObject([
    { msg: expect.stringContaining('create, update, delete') },
  ]);
  expect(limited.stderr + (await group.page())).not.toContain('hunter2');
});

test('pause and resume find the controller, and status tells a team what it cannot know', async () => {
  await bed.api.ensureNamespace('team', 'ops');
  const release = await bed.api.apply(bareRelease('team/web'));
  const verdict = {
    gate: 'kept',
    standing: 'in sync',
    reason: 'Satisfied',
    message: '',
    unserved: [],
  };
  const status = { controller: { namespace: 'ops', lease: 'rendergate' }, ...verdict };
  for (const record of await bed.api.list(RELEASE_TRACE)) await bed.api.delete(record);
  expect(await cli('pause -A')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--controller-namespace'),
  });
  await bed.api.apply(recordOf(release, { spec: { releaseUID: release.metadata.uid }, status }));

  const ops = object(NAMESPACE, 'ops');
  await cli('pause -A --until=2100-01-01T01:00:00+01:00');
  expect((await bed.api.get(ops)).metadata.annotations).toMatchObject({ [PAUSE]: '2100-01-01T00:00:00Z' });
  // Flux would remove what only kubectl owns.
  await bed.cluster.client({ manager: 'kubectl-annotate' }).annotate(release, { [PAUSE]: 'true' });
  await cli('pause team/web');
  const { managedFields } = (await bed.api.get(release)).metadata;
  expect(JSON.stringify(managedFields.find(({ manager }: Json) => manager === 'rendergate-pause'))).toContain(
    PAUSE,
  );
  expect((await statusOf('team/web')).releases[0].pauses).toHaveLength(2);

  const team = await bed.cluster.account('team/viewer');
  const rbac = (kind: string, fields: Json) =>
    object({ apiVersion: 'rbac.authorization.k8s.io/v1', kind }, 'team/view', fields);
  await bed.api.applyAll([
    rbac('Role', { rules: READ_ONLY }),
    rbac('RoleBinding', {
      roleRef: { kind: 'Role', name: 'view' },
      subjects: [{ kind: 'User', name: team.username }],
    }),
  ]);
  expect(await eventually(() => statusOf('-l !none', team.kubeconfig))).toMatchObject({
    releases: [{ name: 'web', standing: 'in sync' }],
    warnings: [
      expect.stringMatching(/cannot tell whether.*leases/),
      expect.stringContaining('Namespace ops'),
      expect.stringContaining('clustergates'),
    ],
  });
  expect(await cli('resume team/web', team.kubeconfig)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('verbs: [patch]'),
  });

  expect((await cli('resume team/web')).stdout).toMatch(/is resumed[^]*still paused.*Namespace\/ops/);
  await cli('resume -A');
  for (const each of [ops, release]) expect((await bed.api.get(each)).metadata.annotations).toBeUndefined();
});
