import { describe, expect, test } from '@jest/globals';
import { DEFAULT_POLICY } from '../../../../src/domain/trace/policy.js';
import type { Json } from '../../../support/api.js';
import {
  annotated,
  changed,
  configMap,
  deployment,
  hook,
  secret,
  thing,
  World,
  type Helm,
  allowWordOf,
} from '../world.js';

/** The release is stale with just these holds. They repeat no value, and their allow words lift those that have one. */
async function expectHolds(world: World, ...holds: RegExp[]) {
  const traced = await world.trace({ baseline: world.inSync });
  expect([traced.state, traced.holds]).toEqual(['stale', holds.map((hold) => expect.stringMatching(hold))]);
  expect(JSON.stringify(traced.plan)).not.toMatch(/hunter2|aHVudGVyMg/);
  const words = traced.plan!.holds.flatMap(({ code }) => allowWordOf(code) ?? []);
  const allowed = await world.trace(
    { baseline: world.inSync },
    { allow: [...DEFAULT_POLICY.allow, ...words] },
  );
  expect(allowed.holds).toHaveLength(holds.length - words.length);
  return { ...traced, reasons: traced.plan!.holds.map(({ code }) => code) };
}

const keep = (object: Json, word = 'keep') => annotated(object, { 'helm.sh/resource-policy': word });
const EVERY_TIME = 'pre-install,pre-upgrade';
const WIDGET = thing('example.com/v1/Widget', 'data');
const DATABASE = thing('postgresql.cnpg.io/v1/Cluster', 'data', { spec: { instances: 3 } });
const ACCOUNT = thing('v1/ServiceAccount', 'app');
const job = (name: string, pod: Json = {}) =>
  thing('batch/v1/Job', name, { spec: { template: { spec: pod } } });

describe('a generated value', () => {
  const keptPassword = ({ data, randAlphaNum }: Helm) =>
    secret('password', { password: data('Secret', 'password').password ?? randAlphaNum() });
  const PASSWORD = secret('password');
  const REGENERATES_KEPT = /^WouldRegenerateSecret: .*Secret\/password/;

  test('in a Secret that was deleted is held', async () => {
    const world = await World.install(({ randAlphaNum }) => [
      secret('db', { url: `db://me:${randAlphaNum()}@db` }),
    ]);
    const { reasons } = await expectHolds(
      world.delete(secret('db')),
      /^Regenerate: .*data.url of Secret\/db/,
    );
    expect(reasons).toEqual(['Regenerate']);
  });

  test('in a Secret that is a hook of every upgrade is held', async () => {
    const world = await changed(({ randAlphaNum }) => [
      hook(secret('db', { key: randAlphaNum() }), EVERY_TIME),
    ]);
    await expectHolds(world, /^Regenerate: .*data.key of Secret\/db/);
  });

  test('in a new Secret is not', async () => {
    const world = await changed(({ randAlphaNum }, value) => [
      value === 'two' && secret('new', { key: randAlphaNum() }),
    ]);
    expect((await expectHolds(world)).summary).toEqual([
      'Add Secret/new',
      'Change ConfigMap/output data.value',
    ]);
  });

  test('that the chart keeps is held once its key or its Secret has gone', async () => {
    const world = await changed(({ randAlphaNum, ...helm }) => [keptPassword({ ...helm, randAlphaNum })]);
    await expectHolds(world);
    world.put({ ...world.cluster.get('Secret/shop/password'), data: undefined });
    expect((await expectHolds(world, REGENERATES_KEPT)).reasons).toEqual(['WouldRegenerateSecret']);
    await expectHolds(world.delete(PASSWORD), REGENERATES_KEPT);
  });

  test('that only an upgrade looks up is held too', async () => {
    const world = await World.install((helm) => [
      helm.isUpgrade ? keptPassword(helm) : secret('password', { password: helm.randAlphaNum() }),
    ]);
    await expectHolds(world.delete(PASSWORD), REGENERATES_KEPT);
  });

  test('that was rendered once is held, although the manifest no longer lists it', async () => {
    const world = await World.install(({ get, randAlphaNum }) => [
      !get('v1/Secret', 'password') && keep(secret('password', { password: randAlphaNum() })),
    ]);
    await expectHolds((await world.upgrade()).delete(PASSWORD), REGENERATES_KEPT);
  });

  test('that is made for the first time is not held, nor is a Secret that comes back as it was', async () => {
    const world = await changed(({ randAlphaNum, ...helm }, value) => [
      (helm.get('v1/Secret', 'fixed'), secret('fixed', { user: 'me' })),
      value === 'two' && keptPassword({ ...helm, randAlphaNum }),
    ]);
    const { summary } = await expectHolds(world.delete(secret('fixed')));
    expect(summary).toEqual([
      'Add Secret/password',
      'Change ConfigMap/output data.value',
      'Restore Secret/fixed',
    ]);
  });
});

describe('an object that was deleted', () => {
  const deleted = async (object: Json, spec?: Json) =>
    (await World.install(() => [object], [], spec)).delete(object);

  test.each([
    ['a database', DATABASE, 'RecreateData'],
    ['a claim', thing('v1/PersistentVolumeClaim', 'data'), 'RecreateData'],
    ['a custom resource marked keep', keep(WIDGET), 'RecreateData'],
    ['a custom resource marked Keep', keep(WIDGET, 'Keep'), 'RecreateData'],
    [
      'a Gateway API object marked keep',
      keep(thing('gateway.networking.k8s.io/v1/Gateway', 'data')),
      'RecreateData',
    ],
    ['a ConfigMap marked keep', keep(configMap('data')), 'RecreateData'],
  ])('is held as data if it is %s, with drift detection too', async (_, object, reason) => {
    for (const mode of ['disabled', 'enabled']) {
      const world = await deleted(object, { driftDetection: { mode } });
      const { reasons } = await expectHolds(world, /^RecreateData: .*\/data without its data/);
      expect(reasons).toEqual([reason]);
    }
  });

  test.each([
    ['a ServiceAccount marked keep', keep(ACCOUNT)],
    ['a Role marked keep', keep(thing('rbac.authorization.k8s.io/v1/Role', 'app'))],
    ['a custom resource', WIDGET],
  ])('is restored if it is %s, unless dataKinds lists it', async (_, object) => {
    const world = await deleted(object);
    const { plan } = await expectHolds(world);
    expect((await world.trace({}, { dataKinds: plan!.changes })).holds).toEqual([
      expect.stringMatching(/^RecreateData/),
    ]);
  });

  test('is no loss once it has been restored by hand', async () => {
    const world = (await deleted(DATABASE)).put({
      ...DATABASE,
      spec: { instances: 3, bootstrap: 'recovery' },
    });
    expect((await world.trace()).state).toBe('fresh');
  });

  test('is held as data if the chart renders it only while it does not find it', async () => {
    const world = await World.install(({ get }) => [
      !get('postgresql.cnpg.io/v1/Cluster', 'data') && keep(DATABASE),
    ]);
    await expectHolds(
      (await world.upgrade()).delete(DATABASE),
      /^RecreateData: .*Cluster\/data/,
      /^FallBack/,
    );
  });
});

describe('Remove holds', () => {
  test('an object that only an upgrade removes', async () => {
    const world = await changed(({ isUpgrade }) => [!isUpgrade && configMap('first')]);
    expect((await expectHolds(world, /^Remove: .*ConfigMap\/first/)).reasons).toEqual(['Remove']);
  });

  test('a Job while it runs, and not once it has finished or gone', async () => {
    const world = await changed((_, value) => [job(`run-${value}`)]);
    await expectHolds(world, /^Remove: .*Job\/run-one/);
    world.patch(job('run-one'), { status: { conditions: [{ type: 'Complete', status: 'True' }] } });
    expect((await expectHolds(world)).summary).toContain('Remove Job/run-one');
    const { summary } = await expectHolds(world.delete(job('run-one')));
    expect(summary).toEqual(['Add Job/run-two', 'Change ConfigMap/output data.value']);
  });

  test('an object that the chart looks up, for which no word is enough', async () => {
    const world = await World.install(({ get }) => [
      configMap('plain'),
      !get('v1/ConfigMap', 'once') && configMap('once'),
    ]);
    expect((await world.trace()).state).toBe('fresh');
    world.delete(configMap('plain'));
    const { reasons } = await expectHolds(world, /^WouldDeleteInput: .*ConfigMap\/once/, /^Remove/);
    expect(reasons[0]).toBe('WouldDeleteInput');
  });
});

test('an object that a chart only lists is an input of its own only if the render depends on it', async () => {
  const names = ({ list }: Helm): string[] => list('v1/ConfigMap').map(({ metadata }) => metadata.name);
  const forTeams = (helm: Helm) =>
    names(helm).map((name) => name.startsWith('team') && configMap(`for-${name}`));
  const world = await World.install(forTeams, [configMap('team-a'), configMap('team-b')]);
  await expectHolds(world.delete(configMap('team-b')), /^Remove: .*for-team-b/);
  const once = await World.install((helm) => [
    configMap('plain'),
    !names(helm).includes('once') && configMap('once'),
  ]);
  await expectHolds(once.delete(configMap('plain')), /^WouldDeleteInput/, /^Remove/);
});

describe('Overwrite holds a force that would', () => {
  test('undo a password that was rotated in place', async () => {
    const world = await changed(() => [secret('db', { password: 'initial' })]);
    world.patch(secret('db'), { data: { password: btoa('hunter2') } });
    await expectHolds(world, /^Overwrite: .*data.password of Secret\/db/);
  });

  test.each([
    [false, /^Overwrite: .*adopt ConfigMap\/theirs/, 'Overwrite'],
    [true, /^NotOwned: .*ConfigMap\/theirs exists/, 'NotOwned'],
  ])(
    "adopt another's object, which fails if disableTakeOwnership is %s",
    async (disableTakeOwnership, hold, reason) => {
      const world = await changed(
        (_, value) => [value === 'two' && configMap('theirs', { value: '1' })],
        { upgrade: { disableTakeOwnership } },
        [configMap('theirs', { value: 'hunter2' })],
      );
      expect((await expectHolds(world, hold)).reasons).toEqual([reason]);
    },
  );

  test.each([
    ['corrects it', {}, false],
    ['ignores another field', { ignore: [{ paths: ['/spec/paused'] }] }, false],
    [
      'ignores the field of another object',
      { ignore: [{ paths: ['/spec/replicas'], target: { name: 'api' } }] },
      false,
    ],
    ['ignores the field', { ignore: [{ paths: ['/spec/replicas'], target: { kind: 'Deployment' } }] }, true],
    ['only warns', { mode: 'warn' }, true],
  ])('undo an autoscaler only if that would last, where drift detection %s', async (_, drift, isHeld) => {
    const world = await changed(() => [deployment()], { driftDetection: { mode: 'enabled', ...drift } });
    const { plan } = await expectHolds(
      world.patch(deployment(), { spec: { replicas: 5 } }),
      ...(isHeld ? [/^Overwrite/] : []),
    );
    expect(plan!.notes.some((note) => note.includes('uses up one force'))).toBe(!isHeld);
  });

  test.each([
    ['networking.k8s.io/v1/Ingress', true],
    ['gateway.networking.k8s.io/v1/HTTPRoute', false],
  ])("undo another's field in Helm's own patch of %s: %s", async (type, isHeld) => {
    const route = thing(type, 'web', { spec: { host: 'a' } });
    const world = await changed(() => [route], { upgrade: { serverSideApply: 'disabled' } });
    await expectHolds(world.patch(route, { spec: { host: 'b' } }), ...(isHeld ? [/^Overwrite/] : []));
  });
});

describe('RunNewHook', () => {
  const MIGRATE = hook(job('migrate'));
  const MARKER = configMap('marker', { done: 'yes' });

  test('holds a hook that an input has switched on, unless hooks are disabled', async () => {
    const chart = (_: Helm, value: string) => [value === 'two' && MIGRATE];
    const { plan } = await expectHolds(await changed(chart), /^RunNewHook: .*pre-upgrade hook Job\/migrate/);
    expect(plan!.hooks).toMatchObject([{ kind: 'Job', name: 'migrate', events: ['pre-upgrade'] }]);
    expect(
      (await expectHolds(await changed(chart, { upgrade: { disableHooks: true } }))).plan!.hooks,
    ).toEqual([]);
  });

  test('holds one that only an upgrade renders, and only for that input', async () => {
    const world = await changed(({ isUpgrade }, value) =>
      isUpgrade ? [hook(job('always')), value === 'two' && hook(job('migrate-data'), 'post-upgrade')] : [],
    );
    await expectHolds(world, /^RunNewHook: .*post-upgrade hook Job\/migrate-data/);
  });

  test('holds one that ran only at the install before', async () => {
    const world = await changed((_, value) => [
      hook(job('seed'), value === 'two' ? EVERY_TIME : 'pre-install'),
    ]);
    await expectHolds(world, /^RunNewHook: .*Job\/seed/);
  });

  test("holds a stored one once the release's marker has gone, or the key in it", async () => {
    const world = await changed(({ data }) => [MARKER, !data('ConfigMap', 'marker').done && MIGRATE]);
    await expectHolds(world);
    await expectHolds(world.put({ ...world.cluster.get('ConfigMap/shop/marker'), data: {} }), /^RunNewHook/);
    await expectHolds(world.delete(MARKER), /^RunNewHook/);
  });

  test.each([
    ['never ran', 'pre-upgrade', true],
    ['ran at the install', EVERY_TIME, false],
  ])("judges a stored one that %s, while another's marker is absent", async (_, events, isHeld) => {
    const world = await changed(({ get }) => [
      !get('v1/ConfigMap', 'marker') && hook(job('migrate'), events),
    ]);
    expect((await world.trace()).holds.some((hold) => hold.startsWith('RunNewHook'))).toBe(isHeld);
  });

  test.each([
    ['an input has switched off', (_: Helm, value: string) => value === 'one', false],
    ["the release's marker has switched off", ({ get }: Helm) => !get('v1/ConfigMap', 'marker'), false],
    ['only the install rendered', ({ get }: Helm) => !get('v1/ConfigMap', 'marker'), true],
  ])('does not take a new hook for one of a similar name that %s', async (_, isOn, onlyInUpgrades) => {
    const world = await changed((helm, value) => [
      MARKER,
      isOn(helm, value) && hook(job('db-init')),
      value === 'two' && (helm.isUpgrade || !onlyInUpgrades) && hook(job('db-drop')),
    ]);
    await expectHolds(world, /^RunNewHook: .*Job\/db-drop/);
  });

  test('lets hooks run that every upgrade runs, whatever their names, unless trace.deny says so', async () => {
    const world = await changed(({ revision, randAlphaNum }, value) => [
      ...['plain', `by-${revision}`, `x-${randAlphaNum()}`, `for-${value}`].map((name) => hook(job(name))),
      value === 'two' && hook(job('later'), 'pre-delete'),
      deployment('web', { image: value }),
    ]);
    expect((await expectHolds(world)).plan!.hooks).toHaveLength(4);
    expect((await world.trace({}, { deny: ['Restart', 'RunHook'] })).plan!.holds).toMatchObject([
      { message: expect.stringMatching(/restart Deployment\/shop\/web; trace.deny lists Restart$/) },
      ...Array(4).fill({ message: expect.stringMatching(/run the hook Job.* trace.deny lists RunHook$/) }),
    ]);
  });
});

describe('a hook that exists', () => {
  const ROLE = thing('rbac.authorization.k8s.io/v1/Role', 'app');
  const BINDING = thing('rbac.authorization.k8s.io/v1/RoleBinding', 'app', {
    roleRef: { kind: 'Role', name: 'app' },
    subjects: [{ kind: 'ServiceAccount', name: 'app' }],
  });
  const AS_APP = { serviceAccountName: 'app' };
  const MOUNTS = { volumes: [{ secret: { secretName: 'app' } }] };

  test.each<[string, Json[], Json[], string[]]>([
    [
      "a workload's account, with its role",
      [ACCOUNT, BINDING, ROLE],
      [deployment('web', AS_APP)],
      ['ServiceAccount', 'RoleBinding', 'Role'],
    ],
    ['a mounted Secret that comes back', [secret('app')], [deployment('web', MOUNTS)], []],
    [
      'a mounted Secret that does not',
      [secret('app'), configMap('app')].map((each) =>
        annotated(each, { 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
      ),
      [deployment('web', MOUNTS)],
      ['Secret'],
    ],
    ['a custom resource', [WIDGET], [], ['Widget']],
    ['a workload or a Service', [deployment(), thing('v1/Service', 'web')], [], ['Deployment', 'Service']],
    [
      'a Job, with its own account and role',
      [job('app', AS_APP), ACCOUNT, BINDING, ROLE],
      [deployment('app')],
      [],
    ],
  ])('is held where something depends on it: %s', async (_, hooks, objects, held) => {
    const world = await changed(() => [...hooks.map((each) => hook(each, EVERY_TIME)), ...objects]);
    await expectHolds(world, ...held.map((kind) => new RegExp(`^ReplaceHookObject: .* hook ${kind}/`)));
    await expectHolds(world.delete(...hooks));
  });

  test("is held if it has another writer's data", async () => {
    const world = await changed(() => [hook(secret('token'), EVERY_TIME)]);
    await expectHolds(world);
    await expectHolds(
      world.patch(secret('token'), { data: { token: btoa('hunter2') } }),
      /^ReplaceHookObject/,
    );
  });

  test('is held as data if it is a database', async () => {
    await expectHolds(await changed(() => [hook(DATABASE, EVERY_TIME)]), /^RecreateData/);
  });

  test.each([
    ['hook-failed', 'enabled', []],
    ['hook-failed', 'disabled', [/^HookExists/]],
    ['hook-succeeded', 'enabled', [/^ReplaceHookObject/]],
    ['hook-failed, Before-Hook-Creation', 'disabled', [/^ReplaceHookObject/]],
  ])('goes by its delete policy %s, with server-side apply %s', async (policy, serverSideApply, holds) => {
    const widget = annotated(hook(WIDGET, EVERY_TIME), { 'helm.sh/hook-delete-policy': policy });
    await expectHolds(await changed(() => [widget], { upgrade: { serverSideApply } }), ...holds);
  });
});
