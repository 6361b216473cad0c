import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { helmRelease } from '../../../src/targets/helm-release.js';
import { CONFIG_MAP, object, SECRET, type Json } from '../../support/api.js';
import { refuseBadCopies } from '../../support/bad-copies.js';
import { clusterGate, clusterGateCrd, gateReaches } from '../../support/cluster-gates.js';
import { installCrds } from '../../support/crds.js';
import { consistently, eventually, found } from '../../support/eventually.js';
import { configMap, document, inlineChart, INPUT, secret } from '../../support/inline-chart.js';
import { conditionOf, FORCE_AT, PAUSE, REQUESTED_AT } from '../../support/releases.js';
import { HttpRelay } from '../../support/relay-http.js';
import { rendergate } from '../../support/rendergate.js';
import { TraceBed } from '../../support/trace-bed.js';
import { TracedGroup, type GroupOptions } from '../../support/traced-group.js';
import { deployment, DEPLOYMENT as DEPLOYMENT_TYPE } from '../../support/workloads.js';

const APPROVE = 'rendergate.dev/approve';
const SPENT = 'rendergate.dev/spent-approval';
const namespace = (name: string) => object({ apiVersion: 'v1', kind: 'Namespace' }, name);
const DEPLOYMENT = document(
  'apps/v1/Deployment',
  'api',
  `spec:
  selector: {matchLabels: {app: api} }
  template:
    metadata: {labels: {app: api}, annotations: {checksum: "{{ $shared.value | sha256sum }}"} }
    spec: {containers: [{name: main, image: none}]}`,
);

let bed: TraceBed;
const cleanUps: (() => unknown)[] = [];

beforeAll(async () => {
  bed = await TraceBed.start();
  await Promise.all([installCrds(bed.api, [clusterGateCrd()]), refuseBadCopies(bed.api)]);
});
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));
afterAll(() => bed?.stop());

async function running(name: string, options?: GroupOptions, args?: string[]): Promise<TracedGroup> {
  const group = await new TracedGroup(bed, name).install(options);
  cleanUps.push(() => group.stop());
  await group.run(args);
  await group.inSync();
  return group;
}

/** Plays notification-controller. */
async function receiver() {
  const posts: Json[] = [];
  const server = createServer(async (request, response) => {
    posts.push(JSON.parse(await text(request)));
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUps.push(() => server.close().closeAllConnections());
  return { posts, flag: `--events-addr=http://127.0.0.1:${(server.address() as AddressInfo).port}/` };
}

test('a 429 with Retry-After fails no trace, whichever of its requests meets it', async () => {
  const group = await new TracedGroup(bed, 'busy').install();
  const relay = await HttpRelay.start(bed.cluster);
  cleanUps.push(() => relay.stop());
  await group.setInput({ value: 'second' });
  const refused = new Set<string>();
  relay.intercept(
    ({ method, path, headers }) => {
      const id = `${method} ${path} ${headers.accept}`;
      return !refused.has(id) && Boolean(refused.add(id));
    },
    (exchange) => exchange.respond(429, { kind: 'Status' }, { 'retry-after': '0' }),
  );
  const kubeconfig = bed.cluster.writeKubeconfig({ server: relay.url });
  const { stdout } = await rendergate(['trace', 'busy-0/app', `--kubeconfig=${kubeconfig}`, '-o=json']);
  expect(JSON.parse(stdout)).toMatchObject({ standing: 'stale', dryRun: 'passed' });
  expect([...refused]).toContainEqual(expect.stringMatching(/^PATCH .*dryRun=All/));
});

test('dependencies go first, then a later wave, and a held dependency stops them all', async () => {
  const group = await new TracedGroup(bed, 'order').install({ size: 3, gate: { trace: { soak: '1s' } } });
  cleanUps.push(() => group.stop());
  const [billing, app, db] = group.releases;
  await bed.api.annotate(billing, { 'rendergate.dev/wave': '1' });
  await bed.api.patch(app, { spec: { dependsOn: [{ namespace: 'order-2', name: 'app' }] } });
  await bed.api.annotate(db, { [PAUSE]: 'true' });
  await group.run();
  await group.inSync();
  await group.controller.logged({ msg: /paused by/i });
  await group.setInput({ value: 'second' });
  await group.row({
    reason: 'AwaitingDependency',
    message: expect.stringContaining('HelmRelease/order-2/app'),
  });
  await group.row({ namespace: 'order-0', reason: 'AwaitingWave' });

  await group.run();
  await bed.api.annotate(db, { [PAUSE]: null });
  await group.copies('second');
  const [first, second, third] = await Promise.all([db, app, billing].map((each) => group.ledger(each)));
  expect(Date.parse(second.at)).toBeGreaterThanOrEqual(Date.parse(first.endedAt));
  expect(Date.parse(third.at)).toBeGreaterThanOrEqual(Date.parse(second.endedAt) + 1000);
});

test('a canary that cannot render the input, or has no chart after a restart, keeps it from the next wave', async () => {
  const template = `{{ if and (eq .Release.Namespace "canary-0") (eq $shared.value "second") }}{{ fail "no" }}{{ end }}`;
  const group = await running('canary', { size: 2, template });
  const [canary, production] = group.releases;
  const waits = (why: string) => group.row({ reason: 'AwaitingWave', message: expect.stringContaining(why) });
  await bed.api.annotate(production, { 'rendergate.dev/wave': '1' });
  await group.setInput({ value: 'second' });
  await waits('RenderFailed');

  await group.stop();
  await bed.flux.detach(canary);
  await bed.api.delete(
    object({ apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'HelmChart' }, 'canary-0/app'),
  );
  await group.setInput({ value: 'third' });
  await group.run();
  await waits('ChartUnavailable');
  expect(group.forces()).toEqual([0, 0]);
});

test('a release goes after the one whose object it looks up, and so is upgraded once', async () => {
  const parent = '(lookup "v1" "ConfigMap" "nested-1" "copy").data.value';
  const template = `{{ if .Values.isChild }}${configMap('inherited', { value: parent })}{{ end }}`;
  const group = await running('nested', { size: 2, template });
  const [child, owner] = group.releases;
  await bed.api.patch(child, { spec: { values: { isChild: true } } });
  await bed.flux.idle(child);
  await bed.api.annotate(owner, { [PAUSE]: 'true' });
  await group.setInput({ value: 'second' });
  await group.row({
    reason: 'AwaitingDependency',
    message: expect.stringContaining('HelmRelease/nested-1/app'),
  });
  await bed.api.annotate(owner, { [PAUSE]: null });
  await group.copies('second');
  await group.inSync();
  expect(group.forces()).toEqual([1, 1]);
});

test('a rotated password waits for the pods of a dependency that only mounts it', async () => {
  const password = (value: string) => object(SECRET, 'harbor-0/password', { stringData: { value } });
  await bed.api.ensureNamespace('harbor-0');
  await bed.api.apply(password('old-password'));
  const redis = await bed.flux.install({ id: 'harbor-0/redis', chart: inlineChart(deployment()) });
  const { apiVersion, kind, metadata } = await bed.api.get(object(DEPLOYMENT_TYPE, 'harbor-0/web'));
  await bed.api.apply(object({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'harbor-0/default'));
  const pod = await bed.api.apply(
    object({ apiVersion: 'v1', kind: 'Pod' }, 'harbor-0/redis', {
      metadata: { ownerReferences: [{ apiVersion, kind, name: 'web', uid: metadata.uid, controller: true }] },
      spec: {
        containers: [{ name: 'main', image: 'none' }],
        volumes: [{ name: 'password', secret: { secretName: 'password' } }],
      },
    }),
  );
  const start = (startedAt: string) =>
    bed.api.patchStatus(pod, {
      containerStatuses: [
        {
          name: 'main',
          image: 'none',
          imageID: '',
          ready: true,
          restartCount: 0,
          state: { running: { startedAt } },
        },
      ],
    });
  await start('2020-01-01T00:00:00Z');
  const template = secret('client', {
    value: '(lookup "v1" "Secret" "harbor-0" "password").data.value | b64dec',
  });
  const group = await running('harbor', { template, spec: { dependsOn: [{ name: redis.metadata.name }] } });

  await bed.api.apply(password('new-password'));
  await group.row({
    reason: 'DependencyNotRestarted',
    message: expect.stringContaining('Pod/harbor-0/redis'),
  });
  expect(group.forces()).toEqual([0]);
  await start(new Date().toISOString());
  await group.event(group.releases[0], 'Repaired');
});

describe('a way out', () => {
  const approve = (group: TracedGroup) =>
    rendergate(['approve', `${group.name}-0/app`, '--yes', `--kubeconfig=${bed.cluster.kubeconfig}`]);

  test('a force that Flux has rolled back keeps its plan and its alert, and an approval tries again', async () => {
    const group = await running('quota', { spec: { upgrade: { remediation: { retries: 3 } } } });
    const [release] = group.releases;
    await group.setInput({ value: 'bad' });
    await group.event(release, 'ForceFailed');
    // Flux turns it Ready at its next reconcile.
    await bed.api.annotate(release, { [REQUESTED_AT]: 'again' });
    await bed.flux.until(release, (now) => conditionOf(now, 'Ready').status === 'True');
    await group.run();
    await eventually(async () => {
      expect(await group.controller.metric('rendergate_missing_objects')).toBe(1);
      expect(await group.controller.metric('rendergate_left_failing')).toBe(1);
    });

    await bed.api.patch(namespace('quota-0'), { metadata: { labels: { 'bad-copies': 'allowed' } } });
    await group.row({ planId: expect.any(String), approve: expect.any(String) });
    expect(await approve(group)).toMatchObject({ code: 0 });
    await group.copies('bad');
    await eventually(async () =>
      expect((await group.controller.metric('rendergate_left_failing')) ?? 0).toBe(0),
    );
  });

  test('an approval lifts the wait for an unready workload', async () => {
    const spec = { timeout: '2s', upgrade: { disableWait: false } };
    const group = await running('unready', { template: deployment(), spec });
    await group.setInput({ value: 'second' });
    await group.row({ reason: 'WorkloadUnready' });
    expect(await approve(group)).toMatchObject({ code: 0 });
    await group.copies('second');
  });

  test('approve refuses beforehand what Flux would swallow under driftDetection: warn', async () => {
    const group = await running('swallow', { spec: { driftDetection: { mode: 'warn' } } });
    await bed.api.patch(object(CONFIG_MAP, 'swallow-0/copy'), { data: { value: 'by-hand' } });
    await group.setInput({ value: 'second' });
    await group.row({ message: expect.stringContaining('DriftDetectionWarns') });
    await eventually(async () =>
      expect(await approve(group)).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('DriftDetectionWarns'),
      }),
    );
  });

  test('the last edit that the rate limit allows can be taken back at once', async () => {
    const group = await running('undo', {}, ['--force-burst=1']);
    await group.setInput({ value: 'mistake' });
    await group.event(group.releases[0], 'Repaired');
    await group.setInput({ value: 'first' });
    await group.copies('first');
    await group.setInput({ value: 'mistake' });
    await group.row({ reason: 'Throttled' });
  });
});

test('an approval that came too late lifts no later hold, even after a restart, until it is given again', async () => {
  const group = await running('late', { gate: { mode: 'Approve' } });
  const [release] = group.releases;
  const { data } = await bed.api.get(object(CONFIG_MAP, 'late/shared'));
  await group.setInput({ value: 'second' });
  const { planId } = await group.row({ reason: 'AwaitingApproval' });
  await group.setInput(data);
  await group.inSync();
  await bed.api.annotate(release, { [APPROVE]: planId });
  await eventually(async () => (await bed.api.get(release)).metadata.annotations[SPENT] === planId);

  await group.stop();
  await group.setInput({ value: 'second' });
  await group.run();
  await group.controller.logged({ reason: 'AwaitingApproval', planId });
  expect(group.forces()).toEqual([0]);
  await bed.api.annotate(release, { [SPENT]: null });
  await group.copies('second');
});

test('with driftDetection.mode: warn, a changed input is forced, and a deleted object is held as Flux would swallow the force', async () => {
  const group = await running('warn', { spec: { driftDetection: { mode: 'warn' } } });
  const [release] = group.releases;
  await group.setInput({ value: 'second' });
  await group.event(release, 'Repaired');
  await bed.api.delete(object(CONFIG_MAP, 'warn-0/copy'));
  await group.row({
    reason: 'DriftDetectionWarns',
    message: expect.stringContaining('spec.driftDetection.mode'),
  });
  expect(group.forces()).toEqual([1]);

  await bed.api.annotate(release, helmRelease.annotations('by-hand'));
  await eventually(async () => (await bed.api.get(release)).status.lastHandledReconcileAt === 'by-hand');
  expect(await bed.flux.revision(release)).toBe(2);
});

describe('saying why', () => {
  test('a force names its cause everywhere, calls a changed object stale, and closes no incident', async () => {
    const { posts, flag } = await receiver();
    const group = await running('why', { template: DEPLOYMENT }, [flag]);
    const [release] = group.releases;
    await group.setInput({ value: 'hunter2' });

    const because = 'ConfigMap/why/shared changed';
    const forced = await group.event(release, 'Forced');
    expect(forced).toContain(`because ${because}`);
    expect(forced).toMatch(/stale: .*Deployment\/why-0\/api.*restarts: Deployment\/why-0\/api/);
    await group.event(release, 'Repaired');
    expect(group.controller.logs({ reason: 'Forced' })).toMatchObject([{ msg: forced }]);
    expect(await group.ledger(release)).toMatchObject({ because });
    expect(await group.page('?target=HelmRelease.helm.toolkit.fluxcd.io/why-0/app')).toContain(
      `because ${because}`,
    );
    expect(group.controller.logs({ missing: /./ })).toEqual([]);
    await eventually(() => expect(posts.map(({ reason }) => reason)).toEqual(['Progressing', 'Repaired']));
    expect(group.controller.stderr + JSON.stringify(posts)).not.toContain('hunter2');

    await group.stop();
    await group.setInput({ value: 'third' });
    await group.run();
    await group.controller.logged({ reason: 'Forced', msg: /before rendergate looked/ });
  });

  test('no force is offered for a suspended release that a gate only observes', async () => {
    const group = await new TracedGroup(bed, 'suspended').install({ gate: { mode: 'Observe' } });
    await bed.api.patch(group.releases[0], { spec: { suspend: true } });
    await bed.flux.idle(group.releases[0]);
    await group.setInput({ value: 'second' });
    const report = await group.check();
    expect(report).toMatch(/change +ConfigMap\/suspended-0\/copy/);
    expect(report).toMatch(/Suspended[^]*Next: flux resume/);
    expect(report).not.toMatch(/--force|Missing/);
  });

  test('a force that fails is told as such, although resetAt has put the counter back', async () => {
    const app = await bed.install(
      INPUT + configMap('output', { value: 'required "no value" $input.value' }),
      {
        input: { value: 'one' },
      },
    );
    await app.setInput({ other: 'key' });
    await app.force();
    const before = await bed.api.get(app.release);
    const annotations = { [FORCE_AT]: 'T', [REQUESTED_AT]: 'T', 'reconcile.fluxcd.io/resetAt': 'T' };
    await bed.api.annotate(app.release, annotations);
    const after = await bed.flux.idle(app.release);
    expect([before.status.failures, after.status.failures]).toEqual([1, 1]);
    expect(helmRelease.progress(after, 'T', helmRelease.baseline(before))).toMatchObject({
      result: 'failed',
    });
  });
});

test('one typo breaks two releases, through a restart and a harmless edit, and its correction mends all', async () => {
  const group = await running('typo', { size: 4 });
  const broken = () => group.releases.filter((_, index) => group.forces()[index] > 0);
  const halted = () =>
    eventually(async () => {
      expect(
        await group.controller.metric('rendergate_unsatisfied_targets', { reason: 'RolloutHalted' }),
      ).toBe(2);
    });
  await group.setInput({ value: 'bad' });
  await halted();
  const failed = broken();
  const { message } = await group.row({ reason: 'RolloutHalted' });
  expect(failed).toHaveLength(2);
  for (const name of ['ConfigMap/typo/shared', ...failed.map(({ metadata }) => `${metadata.namespace}/app`)])
    expect(message).toContain(name);
  await group.row({ notReady: 'UpgradeFailed', lastForce: expect.objectContaining({ leftFailing: true }) });

  await group.stop();
  await group.setInput({ value: 'bad', comment: 'harmless' });
  await group.run();
  await halted();
  await eventually(async () => expect(await group.controller.metric('rendergate_left_failing')).toBe(2));
  expect((await group.checked()).filter((target) => target.message === message)).toHaveLength(2);
  expect(broken()).toEqual(failed);

  await group.setInput({ value: 'fixed' });
  await group.copies('fixed');
  await group.inSync();
  const lastForce = (release: Json) => bed.flux.forces(release).at(-1).at;
  expect(failed).toContain(group.releases.toSorted((a, b) => lastForce(a) - lastForce(b))[0]);
  expect(group.forces().filter((_, index) => !failed.includes(group.releases[index]))).toEqual([1, 1]);
});

test('a typo while Flux is down breaks two releases when it returns, and no more', async () => {
  const group = await running('down', { size: 3 }, ['--min-force-interval=1s']);
  for (const release of group.releases) await bed.flux.detach(release);
  await group.setInput({ value: 'bad' });
  const halted = (part: string) =>
    group.row({ reason: 'RolloutHalted', message: expect.stringMatching(part) });
  await halted('because Flux has not handled the force of');

  for (const release of group.releases) await bed.flux.attach(release);
  await halted('because the upgrade failed for \\S+, \\S+$');
  await group.row({ lastForce: expect.objectContaining({ outcome: 'failed', leftFailing: true }) });
  expect(group.forces().filter((count) => count > 0)).toHaveLength(2);

  await group.setInput({ value: 'fixed' });
  await group.copies('fixed');
});

test('while Flux is behind, a force is taken back for a pause, and for a lost input', async () => {
  const group = await running('back');
  const [release] = group.releases;
  const request = async () => (await bed.api.get(release)).metadata.annotations?.[REQUESTED_AT];
  await bed.flux.detach(release);
  await group.setInput({ value: 'second' });
  await found(request);
  await bed.api.annotate(namespace('back-0'), { [PAUSE]: 'true' });
  await group.event(release, 'ForceWithdrawn');
  expect(await request()).toBeUndefined();

  await bed.api.annotate(namespace('back-0'), { [PAUSE]: 'false' });
  await found(request);
  await group.run();
  await bed.api.delete(object(CONFIG_MAP, 'back/shared'));
  await eventually(async () => expect(await group.ledger(release)).toMatchObject({ outcome: 'withdrawn' }));
  await bed.flux.attach(release);
  await bed.api.annotate(release, { [REQUESTED_AT]: 'by-hand' });
  await bed.flux.until(release, ({ status }) => status.lastHandledReconcileAt === 'by-hand');
  expect(await bed.flux.revision(release)).toBe(1);
  await group.copies('first');
});

test('a drift correction runs no upgrade, although the drift has gone when Flux looks', async () => {
  const group = await running('drift', { spec: { driftDetection: { mode: 'enabled' } } });
  const [release] = group.releases;
  const { metadata, ...copy } = await bed.api.get(object(CONFIG_MAP, 'drift-0/copy'));
  const { namespace, name, labels, annotations } = metadata;
  await bed.flux.detach(release);
  await bed.api.delete(object(CONFIG_MAP, 'drift-0/copy'));
  await group.event(release, 'Forced');
  await group.stop();
  await bed.api.apply({ ...copy, metadata: { namespace, name, labels, annotations } });
  await bed.flux.attach(release);
  await bed.flux.idle(release);
  expect([await bed.flux.revision(release), group.forces()]).toEqual([1, [0]]);
});

describe("a person's say", () => {
  test('mode Approve forces the plan that was approved, and no other', async () => {
    const group = await running('approve', { gate: { mode: 'Approve' } });
    const [release] = group.releases;
    await group.setInput({ value: 'second' });
    const { planId: old, command } = await group.row({ reason: 'AwaitingApproval' });
    expect(command).toBe(`rendergate approve approve-0/app --plan=${old}`);
    expect(await group.checked()).toMatchObject([{ reason: 'AwaitingApproval', planId: old }]);
    expect(await group.page()).toContain(old);
    const traced = await rendergate(['trace', 'approve-0/app', `--kubeconfig=${bed.cluster.kubeconfig}`]);
    expect(traced.stdout).toContain(old);

    await group.setInput({ value: 'third' });
    const { planId } = await group.row({
      reason: 'AwaitingApproval',
      planId: expect.not.stringMatching(old),
    });
    await bed.api.annotate(release, { [APPROVE]: old });
    await group.row({ approval: expect.stringContaining('matches no plan') });
    expect(group.forces()).toEqual([0]);

    await bed.api.annotate(release, { [APPROVE]: planId });
    await group.copies('third');
    expect(await group.event(release, 'Forced')).toContain(`approved plan ${planId}`);
    expect(await group.ledger(release)).toMatchObject({ planId, approved: true });
  });

  test('an approval lifts a hold, but not a pause, and is good for one force', async () => {
    // It is rolled back, so the plan that failed is there to be forced again.
    const spec = { upgrade: { remediation: { retries: 3 } } };
    const group = await running('once', { gate: { trace: { allow: ['Add'] } }, spec });
    const [release] = group.releases;
    await group.setInput({ value: 'bad' });
    const { planId, message } = await group.row({ reason: 'Change' });
    expect(message).toContain('ConfigMap/once/shared changed');
    await bed.api.annotate(release, { [APPROVE]: planId, [PAUSE]: 'true' });
    await group.row({ reason: 'Paused' });

    await bed.api.annotate(release, { [PAUSE]: 'false' });
    await group.event(release, 'ForceFailed');
    await group.run(['--min-force-interval=1ms']);
    await group.controller.logged({ reason: 'Change' });
    await consistently(() => expect(group.forces()).toEqual([1]));
  });

  test('a force waits for a window, without an Event, and a bad window stalls its gate', async () => {
    const year = new Date().getUTCFullYear();
    const month = ((new Date().getUTCMonth() + 2) % 12) + 1;
    const opening = new Date(Date.UTC(year, new Date().getUTCMonth() + 2, 1, 3)).toISOString();
    const closed = { schedule: `0 12 1 ${month} *`, duration: '1h', timeZone: 'Asia/Tokyo' };
    const { posts, flag } = await receiver();
    const group = await running('window', { gate: { windows: [closed] } }, [flag]);
    await group.setInput({ value: 'second' });
    await group.row({ reason: 'OutsideWindow', nextAttempt: opening });
    expect(await group.checked()).toMatchObject([{ reason: 'OutsideWindow', nextAttempt: opening }]);

    await bed.api.patch(group.gate, { spec: { windows: [{ ...closed, timeZone: 'Asia/Tokio' }] } });
    const { conditions } = await gateReaches(bed.api, group.gate, 'InvalidGate');
    expect(conditions).toContainEqual(
      expect.objectContaining({
        type: 'Stalled',
        message: expect.stringContaining('spec.windows[0].timeZone'),
      }),
    );
    expect([group.forces(), posts]).toEqual([[0], []]);

    await bed.api.patch(group.gate, {
      spec: { windows: [closed, { schedule: '* * * * *', duration: '1h' }] },
    });
    await group.copies('second');
  });

  test("a pause on a Namespace stops its targets, and one on the controller's own stops all", async () => {
    const group = await running('freeze', { size: 2 });
    await bed.api.annotate(namespace('freeze-0'), { [PAUSE]: 'true' });
    await group.setInput({ value: 'second' });
    await group.row({ namespace: 'freeze-0', reason: 'Paused', missingCount: 1 });
    await group.event(group.releases[1], 'Repaired');

    await bed.api.annotate(namespace('default'), { [PAUSE]: 'true' });
    cleanUps.push(() => bed.api.annotate(namespace('default'), { [PAUSE]: 'false' }));
    await bed.api.annotate(namespace('freeze-0'), { [PAUSE]: 'false' });
    await group.setInput({ value: 'third' });
    await group.row({ namespace: 'freeze-1', message: expect.stringContaining('Namespace/default') });
    expect((await group.checked()).map(({ reason }) => reason)).toEqual(['Paused', 'Paused']);
    expect(group.forces()).toEqual([0, 1]);

    await bed.api.annotate(namespace('default'), { [PAUSE]: 'false' });
    await group.copies('third');
  });

  test('a pause on a Namespace stops a release elsewhere that deploys to it', async () => {
    await bed.api.ensureNamespace('shop');
    const group = await running('elsewhere', { spec: { targetNamespace: 'shop', storageNamespace: 'shop' } });
    await bed.api.annotate(namespace('shop'), { [PAUSE]: 'true' });
    await group.setInput({ value: 'second' });
    await group.row({ reason: 'Paused', message: expect.stringContaining('Namespace/shop') });
    expect(group.forces()).toEqual([0]);
    await bed.api.annotate(namespace('shop'), { [PAUSE]: 'false' });
    await group.event(group.releases[0], 'Repaired');
  });

  test('if Namespaces may not be read, a force waits, as one of them may be paused', async () => {
    const group = await new TracedGroup(bed, 'blind').install();
    cleanUps.push(() => group.stop());
    const spec = {
      target: { namespace: 'blind-0', name: 'app' },
      expect: [{ kind: 'ConfigMap', name: 'copy' }],
    };
    await bed.api.apply(clusterGate('blind', spec, { group: 'blind' }));
    const { kubeconfig } = await bed.cluster.account('default/blind', [
      { apiGroups: ['rendergate.dev', 'helm.toolkit.fluxcd.io'], resources: ['*'], verbs: ['*'] },
      { apiGroups: [''], resources: ['configmaps', 'events'], verbs: ['*'] },
    ]);
    await group.run([], kubeconfig);
    await bed.api.delete(object(CONFIG_MAP, 'blind-0/copy'));
    await group.row({ reason: 'Forbidden', missingCount: 1, message: expect.stringContaining('namespaces') });
    expect(group.forces()).toEqual([0]);
  });
});
