/** What a controller does when inputs are lost, or change between a force and its upgrade. The tables are in tests/unit. */
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { bcryptVerify } from 'hash-wasm';
import { CONFIG_MAP, EVENT, object, SECRET, type Json } from '../../support/api.js';
import { clusterGateCrd, RELEASE_TRACE, releaseTraceCrd } from '../../support/cluster-gates.js';
import { customKind, installCrds } from '../../support/crds.js';
import { eventually, found } from '../../support/eventually.js';
import { configMap, document, INPUT, secret } from '../../support/inline-chart.js';
import { Controller } from '../../support/rendergate.js';
import { TraceBed, type App, type AppOptions } from '../../support/trace-bed.js';
import { gated } from '../../support/traced-apps.js';
import { DB, DEPLOYMENT, deployment, OUTPUT, password } from '../../support/workloads.js';

/** It stands for a Node, and has a namespace so that the tests do not meet. */
const MACHINE = customKind('example.com/v1', 'Machine');
const MACHINES = '(lookup "example.com/v1" "Machine" .Release.Namespace "").items';
const MASTERS = `{{ $masters := list }}{{ range ${MACHINES} }}{{ if hasKey (.metadata.labels | default dict) "master" }}
{{- $masters = append $masters .metadata.name }}{{ end }}{{ end }}`;
const machine = (name: string, labels: Json) => object(MACHINE, name, { metadata: { labels } });
const CLUSTER = [
  machine('a', { master: '', zone: 'x' }),
  machine('b', { master: '', zone: 'y' }),
  machine('worker', {}),
];
const WITH_DB = {
  input: { value: 'one' },
  objects: [object(SECRET, 'db', { stringData: { password: 'hunter2' } })],
};

let bed: TraceBed;
let controller: Controller;
const startController = () =>
  Controller.start({
    kubeconfig: bed.cluster.kubeconfig,
    args: ['--trace', '--force-burst=10', '--log-level=debug'],
  });
beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [MACHINE, clusterGateCrd(), releaseTraceCrd()]);
  controller = await startController();
});
afterAll(async () => {
  await controller?.stop();
  await bed?.stop();
  expect(controller.stderr).not.toMatch(/hunter2|aHVudGVyMg/);
});

async function inSync(template: string, options?: AppOptions) {
  const app = await gated(bed, controller, await bed.install(template, options));
  await app.inSync();
  return app;
}

const label = (app: App, name: string, labels: Json) =>
  bed.api.patch(app.ref(MACHINE, name), { metadata: { labels } });
const output = async (app: App) => (await bed.api.get(app.ref(CONFIG_MAP, 'output'))).data.value;
/** Waits for a status with this reason and another plan than `before`. */
const replanned = (app: Awaited<ReturnType<typeof inSync>>, reason: string, before: Json) =>
  found(async () => [await app.reaches(reason)].find(({ planId }) => planId !== before.planId));

describe('a loss that matters', () => {
  test.concurrent('stays held when another input of the same line changes', async () => {
    const app = await inSync(
      INPUT +
        DB +
        configMap('output', { value: `printf "postgres://app:%s@%s" (${password()}) $input.value` }),
      WITH_DB,
    );
    await bed.api.patch(app.ref(SECRET, 'db'), { data: { password: null } });
    const held = await app.reaches('FallBack');
    expect(held.message).toContain(`key \`password\` is missing from Secret/${app.namespace}/db`);
    await bed.api.delete(app.ref(SECRET, 'db'));
    await app.setInput({ value: 'two' });
    expect((await replanned(app, 'FallBack', held)).plan.holds).toMatchObject([
      { code: 'FallBack', object: { name: 'output' }, paths: ['data.value'] },
    ]);
    expect(app.forces()).toBe(0);
    await bed.api.apply(app.ref(SECRET, 'db', WITH_DB.objects[0]));
    await app.repairs(1);
    expect(await output(app)).toBe('postgres://app:hunter2@two');
  });

  test.concurrent('is held where it adds a field or an object, with a baseline or without', async () => {
    const app = await inSync(
      `${DB}${configMap('output', { value: '.Capabilities.APIVersions.Has "example.com/v1"' })}{{ if not $db }}  ALLOW_EMPTY_PASSWORD: "yes"${secret('built-in', { password: '"x"' })}{{ end }}`,
      WITH_DB,
    );
    await bed.api.delete(app.ref(SECRET, 'db'));
    const holds = [
      { code: 'FallBack', paths: ['data.ALLOW_EMPTY_PASSWORD'] },
      { code: 'FallBack', object: { name: 'built-in' } },
    ];
    for (const { plan } of [await app.reaches('FallBack'), await app.trace()])
      expect(plan.holds).toEqual(
        expect.arrayContaining(
          holds.map((hold) =>
            expect.objectContaining({
              ...hold,
              ...(hold.object && { object: expect.objectContaining(hold.object) }),
            }),
          ),
        ),
      );
    expect(app.forces()).toBe(0);
  });

  test.concurrent(
    "is held where a member loses a label, until the release's annotation allows it",
    async () => {
      const zones = `{{ $zones := list }}{{ range ${MACHINES} }}{{ $zones = append $zones (dig "metadata" "labels" "zone" "default" .) }}{{ end }}`;
      const app = await inSync(zones + configMap('output', { value: 'join "," $zones' }), {
        objects: CLUSTER,
      });
      await label(app, 'b', { zone: null });
      const { message } = await app.reaches('FallBack');
      expect(message).toContain(`key \`metadata.labels.zone\` is missing from Machine/${app.namespace}/b`);
      await bed.api.annotate(app.release, { 'rendergate.dev/allow': 'FallBack' });
      await eventually(async () =>
        expect((await app.reaches('FallBack')).allowanceError).toContain('"FallBack"'),
      );
      expect(app.forces()).toBe(0);
      await bed.api.annotate(app.release, { 'rendergate.dev/allow': 'FallBack=ConfigMap/output' });
      await app.repairs(1);
    },
  );

  test.concurrent(
    'is waited for when a master goes and a worker joins, and followed when that turns master',
    async () => {
      const app = await inSync(
        `${MASTERS}{{ if not $masters }}{{ fail "no master" }}{{ end }}${configMap('output', { value: 'join "," $masters' })}`,
        { objects: CLUSTER },
      );
      await label(app, 'worker', { master: '' });
      await app.repairs(1);
      await app.inSync();

      await bed.api.apply(app.ref(MACHINE, 'new'));
      await bed.api.delete(app.ref(MACHINE, 'b'));
      await app.reaches('InputSettling');
      await bed.api.apply(app.ref(MACHINE, 'newer'));
      await label(app, 'newer', { master: '' });
      await app.repairs(2);
      expect([await output(app), app.forces()]).toEqual(['a,newer,worker', 2]);
    },
  );
});

describe('a change before the controller first looked is forced', () => {
  test.concurrent.each([
    [
      'a required URL',
      configMap('output', { value: '(required "!" $input.value | urlParse).hostname' }),
      { value: 'https://a:6443' },
    ],
    ['an input that came late, beside one that never comes', DB + OUTPUT, undefined],
  ])('%s', async (_, template, input) => {
    const installed = await bed.install(INPUT + template, { input });
    await installed.setInput({ value: 'https://b:6443' });
    await (await gated(bed, controller, installed)).repairs(1);
  });
});

test.concurrent('an approval does not lift a hold that arose after the review', async () => {
  const app = await inSync(INPUT + OUTPUT + deployment(), {
    metadata: { annotations: { 'rendergate.dev/pause': 'true' } },
  });
  await app.setInput({ value: 'one' });
  const reviewed = await app.reaches('Paused');
  await bed.api.patch(app.ref(DEPLOYMENT, 'web'), { spec: { replicas: 5 } });
  await eventually(async () => expect((await app.trace()).plan.id).not.toBe(reviewed.planId));
  // A write to the input has the plan made again, however young it is.
  await bed.api.annotate(app.ref(CONFIG_MAP, 'input'), { touched: 'yes' });
  await bed.api.annotate(app.release, {
    'rendergate.dev/pause': null,
    'rendergate.dev/approve': reviewed.planId,
  });
  expect((await replanned(app, 'Overwrite', reviewed)).plan.holds).toMatchObject([{ code: 'Overwrite' }]);
  expect(app.forces()).toBe(0);
});

test.concurrent(
  'an upgrade that differs from its plan is reported, and one with a later value is not',
  async () => {
    const app = await inSync(
      `${INPUT}${OUTPUT}{{ if ne $input.value "drop" }}${configMap('extra')}{{ end }}`,
      { input: { value: 'one' } },
    );
    const mismatches = () => controller.metric('rendergate_plan_mismatches_total', { gate: app.namespace });
    for (const [planned, meanwhile] of [
      ['two', 'three'],
      ['four', 'drop'],
    ]) {
      expect((await mismatches()) ?? 0).toBe(0);
      const pause = await bed.flux.pauseBeforeUpgrade(app.release);
      await app.setInput({ value: planned! });
      await pause.forced();
      await app.setInput({ value: meanwhile! });
      await pause.resume();
      await eventually(async () => expect(await output(app)).toBe(meanwhile));
      await app.repairs(planned === 'two' ? 1 : 2);
    }
    const event = await found(async () =>
      (await bed.api.list(EVENT, { namespace: app.namespace })).find(
        ({ reason }) => reason === 'PlanMismatch',
      ),
    );
    expect(event.message).toContain(`ConfigMap/${app.namespace}/extra`);
    expect(await mismatches()).toBe(1);
    await eventually(async () => {
      const { annotations } = (await bed.api.get(app.release)).metadata;
      expect(JSON.parse(annotations['rendergate.dev/ledger']).rollout.result).toBe('failed');
    });
  },
);

test('two releases that checksum each other are held, and the cycle is named', async () => {
  const other = 'lookup "v1" "ConfigMap" .Values.other "output" | dig "data" "value" "" | sha256sum';
  const template = configMap('output', { value: other });
  const first = await bed.install(template, { values: { other: 'none' } });
  const second = await bed.install(template, { values: { other: first.namespace } });
  await bed.flux.install({ id: first.id, chart: first.chart, values: { other: second.namespace } });
  const apps = [await gated(bed, controller, first), await gated(bed, controller, second)];
  const { message } = await found(async () => {
    const gates = await Promise.all(apps.map(({ gate }) => bed.api.get(gate)));
    return gates
      .flatMap(({ status }) => status?.targets ?? [])
      .find(({ reason }) => reason === 'NeverSettles');
  });
  for (const { id, forces } of apps) {
    expect(message).toContain(`HelmRelease/${id} ->`);
    expect(forces()).toBeLessThanOrEqual(5);
  }
});

test.concurrent('a password under htpasswd is rotated unattended, and its loss is held', async () => {
  const users = `htpasswd "me" (${password()} | default "changeme")`;
  const app = await inSync(
    DB + configMap('output', { value: users }) + secret('fixed', { one: 'bcrypt "é"', empty: 'bcrypt ""' }),
    WITH_DB,
  );
  await bed.api.patch(app.ref(SECRET, 'db'), { stringData: { password: 'rotated' } });
  await eventually(async () =>
    expect(await bcryptVerify({ password: 'rotated', hash: (await output(app)).slice(3) })).toBe(true),
  );
  await app.inSync();
  await bed.api.delete(app.ref(SECRET, 'db'));
  expect((await app.reaches('FallBack')).plan.holds).toMatchObject([
    { code: 'FallBack', paths: ['data.value'] },
  ]);
  expect(app.forces()).toBe(1);
});

test.concurrent(
  'a custom resource is held if it has owned a claim, although that was deleted with it',
  async () => {
    const app = await inSync(document('example.com/v1/Machine', 'main', 'spec: {flavor: small}'));
    const machine = await bed.api.get(app.ref(MACHINE, 'main'));
    const owners = async () =>
      (await bed.api.get(app.ref(RELEASE_TRACE, 'app'))).status.memory.baseline.claimOwners;
    await eventually(async () => expect(await owners()).toEqual([]));
    const claim = await bed.api.apply(
      app.ref({ apiVersion: 'v1', kind: 'PersistentVolumeClaim' }, 'data', {
        metadata: {
          ownerReferences: [
            { apiVersion: machine.apiVersion, kind: machine.kind, name: 'main', uid: machine.metadata.uid },
          ],
        },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      }),
    );
    await eventually(async () => expect(await owners()).toEqual(['Machine']));
    await bed.api.delete(claim);
    await bed.api.delete(machine);
    await app.reaches('RecreateData');
    expect(app.forces()).toBe(0);
  },
);

test('after a restart without a render, a change is judged by the old content of its input', async () => {
  const app = await inSync(MASTERS + configMap('output', { value: 'join "," $masters' }), {
    objects: CLUSTER,
  });
  await eventually(async () =>
    expect((await bed.api.get(app.ref(RELEASE_TRACE, 'app'))).status.memory.inSync).toBeDefined(),
  );
  await controller.stop();
  controller = await startController();
  const logged = () => controller.logs().filter(({ target }) => target === `HelmRelease/${app.id}`);
  await eventually(() => expect(logged()).toContainEqual(expect.objectContaining({ state: 'satisfied' })));
  expect(logged().filter(({ result }) => result !== undefined)).toEqual([]);
  await label(app, 'worker', { master: '' });
  await eventually(async () => expect(await output(app)).toBe('a,b,worker'));
});
