import { describe, expect, test } from '@jest/globals';
import { parseHelmSettings } from '../../../../src/domain/helm-settings.js';
import { whyValuesDiffer } from '../../../../src/tracer/plan/changed-values.js';
import { assessFailed } from '../../../../src/tracer/plan/failed.js';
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
} from '../world.js';

const JOB = thing('batch/v1/Job', 'migrate');

test('a chart follows a list', async () => {
  const world = await World.install(({ list }) =>
    list('example.com/v1/Widget').map(({ metadata }) => configMap(`for-${metadata.name}`)),
  );
  expect((await world.put(thing('example.com/v1/Widget', 'first')).trace()).summary).toEqual([
    'Add ConfigMap/for-first',
  ]);
});

test('a Job or a Pod that has gone is no reason to force, but a force says that it would run again', async () => {
  const both = [JOB, thing('v1/Pod', 'once')];
  expect((await (await World.install(() => both)).delete(...both).trace()).state).toBe('fresh');
  const { plan } = await (await changed(() => [JOB])).delete(JOB).trace();
  expect(plan!.sideEffects).toMatchObject([{ action: 'Restore', kind: 'Job', name: 'migrate' }]);
});

test('a finished Job that the chart no longer renders is no reason to force', async () => {
  const world = await World.install(({ get }) => [!get('v1/ConfigMap', 'done') && JOB]);
  world.put(configMap('done')).patch(JOB, { status: { conditions: [{ type: 'Failed', status: 'True' }] } });
  expect((await world.trace()).state).toBe('fresh');
});

test("a plan's id cannot be worked out without the stored release", async () => {
  const world = await changed(() => []);
  const release = { ...world.subject().release, bytes: Buffer.from('other') };
  expect((await world.trace({ release })).plan!.id).not.toBe((await world.trace()).plan!.id);
});

test.each([
  ['one', true],
  ['three', false],
])('after an upgrade from one to two, a change to %s is a revert: %s', async (value, isRevert) => {
  const world = await (await changed((_, value) => [configMap(`for-${value}`)])).upgrade();
  expect((await world.put(configMap('input', { value })).trace()).plan!.isRevert).toBe(isRevert);
});

test('a plan names the drift that Flux would find, whatever the mode', async () => {
  const world = await changed(() => [configMap('edited', { a: '1' })], { driftDetection: { mode: 'warn' } });
  const { plan } = await world.patch(configMap('edited'), { data: { a: '2' } }).trace();
  expect(plan!.changedDrift).toMatchObject([{ name: 'edited' }]);
});

describe('with an object that is not ready', () => {
  const WAITS = { upgrade: { disableWait: false } };
  const uses = (pod: Json) => (_: Helm, value: string) => [
    deployment('web', pod),
    secret('web', { value }),
    configMap('web'),
  ];
  const WIDGET = thing('example.com/v1/Widget', 'w', {
    status: { conditions: [{ type: 'Ready', status: 'False' }] },
  });

  test.each<[string, (helm: Helm, value: string) => Json[], Json, boolean]>([
    ['the force leaves it alone', () => [deployment()], WAITS, true],
    [
      'it refers to another kind of that name',
      uses({ envFrom: [{ configMapRef: { name: 'web' } }] }),
      WAITS,
      true,
    ],
    [
      'only a label of every upgrade changes',
      ({ revision }) => [annotated(deployment(), { at: `${revision}` })],
      WAITS,
      true,
    ],
    ['it is a Job', () => [JOB], WAITS, true],
    ['it is a custom resource', () => [WIDGET], WAITS, true],
    ["Flux's wait is off", () => [deployment()], {}, false],
    [
      'Flux does not wait for Jobs',
      () => [JOB],
      { upgrade: { disableWait: false, disableWaitForJobs: true } },
      false,
    ],
    [
      'Flux does not wait for custom resources',
      () => [WIDGET],
      { ...WAITS, waitStrategy: { name: 'legacy' } },
      false,
    ],
    ['it is paused', () => [thing('apps/v1/Deployment', 'web', { spec: { paused: true } })], WAITS, false],
    [
      'the force adds an object',
      (_, value) => [deployment(), value === 'two' && configMap('new')],
      WAITS,
      false,
    ],
    ['the force changes it', (_, value) => [deployment('web', { image: value })], WAITS, false],
    ['the force changes its volume', uses({ volumes: [{ secret: { secretName: 'web' } }] }), WAITS, false],
    [
      'the force changes its variable',
      uses({ env: [{ valueFrom: { secretKeyRef: { name: 'web' } } }] }),
      WAITS,
      false,
    ],
    ['the force changes its pull Secret', uses({ imagePullSecrets: [{ name: 'web' }] }), WAITS, false],
    [
      'the force may fix another that is not ready',
      (_, value) => [deployment(), deployment('db', { image: value })],
      WAITS,
      false,
    ],
  ])('where %s, the release waits: %#', async (_, chart, spec, waits) => {
    const { plan } = await (await changed(chart, spec)).trace();
    expect(plan!.blocker?.reason).toBe(waits ? 'WorkloadUnready' : undefined);
  });

  const LEGACY = { ...WAITS, waitStrategy: { name: 'legacy' } };
  const rolling = (maxUnavailable: number | string) => ({ rollingUpdate: { maxUnavailable } });
  const pods = (ready: number, all = 4) =>
    thing('apps/v1/Deployment', 'web', {
      spec: { replicas: 4, strategy: rolling('25%') },
      status: { replicas: all, updatedReplicas: 4, readyReplicas: ready, availableReplicas: ready },
    });
  const daemons = (numberReady: number) =>
    thing('apps/v1/DaemonSet', 'agent', {
      spec: { updateStrategy: rolling(1) },
      status: {
        desiredNumberScheduled: 3,
        updatedNumberScheduled: 3,
        numberReady,
        numberAvailable: numberReady,
      },
    });
  const checks = (apiVersion: string, kind?: string) => ({
    ...WAITS,
    healthCheckExprs: [{ apiVersion, kind }],
  });

  test.each<[string, Json, Json, string]>([
    ['the default wait wants every pod', pods(3), WAITS, 'waiting'],
    ['the legacy wait spares maxUnavailable', pods(3), LEGACY, 'stale'],
    ['the legacy wait spares no more', pods(2), LEGACY, 'waiting'],
    ['the legacy wait does not count old pods', pods(3, 5), LEGACY, 'waiting'],
    ['the legacy wait spares maxUnavailable of a DaemonSet', daemons(2), LEGACY, 'stale'],
    ['the legacy wait spares no more of a DaemonSet', daemons(1), LEGACY, 'waiting'],
    ['healthCheckExprs decides for its kind', pods(0), checks('apps/v1', 'Deployment'), 'stale'],
    ['healthCheckExprs decides for its group', WIDGET, checks('example.com/v1'), 'stale'],
    ['healthCheckExprs decides for no other kind', pods(0), checks('apps/v1', 'DaemonSet'), 'waiting'],
    ['the legacy wait ignores healthCheckExprs', pods(0), { ...checks('apps/v1'), ...LEGACY }, 'waiting'],
  ])('%s', async (_, object, spec, state) => {
    const { plan } = await (await changed(() => [object], spec)).trace();
    expect(plan!.blocker ? 'waiting' : 'stale').toBe(state);
  });

  const WEB = { app: 'web' };
  const POLICY = 'networking.k8s.io/v1/NetworkPolicy';

  test.each<[string, Json, boolean]>([
    [POLICY, { podSelector: { matchLabels: WEB } }, true],
    [POLICY, { podSelector: {} }, true],
    [POLICY, { podSelector: { matchExpressions: [{ key: 'app', operator: 'In', values: ['web'] }] } }, true],
    [POLICY, { podSelector: { matchLabels: { app: 'db' } } }, false],
    [
      POLICY,
      {
        podSelector: { matchLabels: { app: 'db' } },
        ingress: [{ from: [{ podSelector: { matchLabels: WEB } }] }],
      },
      true,
    ],
    ['cilium.io/v2/CiliumNetworkPolicy', { endpointSelector: { matchLabels: WEB } }, true],
    ['v1/Service', { selector: WEB }, true],
    ['v1/Service', { selector: {} }, false],
    ['monitoring.coreos.com/v1/PodMonitor', { selector: { matchLabels: WEB } }, false],
  ])('a change of a %s with %j may be the cure: %s', async (type, spec, mayCure) => {
    const web = thing('apps/v1/Deployment', 'web', { spec: { template: { metadata: { labels: WEB } } } });
    const world = await changed(
      (_, value) => [web, thing(type, 'other', { spec: { ...spec, value } })],
      WAITS,
    );
    expect((await world.trace()).plan!.blocker === undefined).toBe(mayCure);
  });

  test('a deleted object is restored', async () => {
    const world = await changed(() => [deployment(), configMap('lost')], WAITS);
    expect((await world.delete(configMap('lost')).trace()).plan!.blocker).toBeUndefined();
  });

  test('Helm 3 does not wait for a custom resource', async () => {
    const { plan } = await (await changed(() => [WIDGET], WAITS)).trace({ hasHelm3: true });
    expect(plan!.blocker).toBeUndefined();
  });

  test('the wait ends when the object is ready, and not at each change of its status', async () => {
    const dependencies: Json[] = [];
    const log = { dependOn: (each: Json) => dependencies.push(each), dependOnContent() {} };
    await (await changed(() => [deployment()], WAITS)).trace({ log });
    const after = (availableReplicas: number) =>
      dependencies.map(({ recheck }) => recheck([{ status: { updatedReplicas: 1, availableReplicas } }]));
    expect([after(0), after(1)]).toEqual([['current'], ['outdated']]);
  });
});

describe('with drift detection enabled, a deleted Secret', () => {
  const OPT_OUT = { 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' };

  test.each([
    ['is restored as it was', {}, [], true],
    ['is restored although a field of it is ignored', {}, [{ paths: ['/data'] }], true],
    ['is regenerated if all of it is ignored', {}, [{ paths: [''], target: { kind: 'Secret' } }], false],
    ['is regenerated if it opts out', OPT_OUT, [], false],
  ])('%s', async (_, annotations, ignore, isCorrected) => {
    const world = await changed(
      ({ randAlphaNum }) => [annotated(secret('db', { key: randAlphaNum() }), annotations), hook(JOB)],
      { driftDetection: { mode: 'enabled', ignore } },
    );
    const { summary, holds, plan } = await world.delete(secret('db')).trace();
    expect([summary, holds, plan!.hooks.length]).toEqual(
      isCorrected
        ? [['Restore Secret/db'], [], 0]
        : [
            ['Change ConfigMap/output data.value', 'Restore Secret/db'],
            [expect.stringMatching(/^Regenerate/)],
            1,
          ],
    );
  });
});

test.each([
  ['context deadline exceeded', 'waiting'],
  ['client rate limiter Wait returned an error: rate: Wait(n=1) would exceed context deadline', 'waiting'],
  ['timed out waiting for the condition', 'waiting'],
  ['pre-upgrade hooks failed: context deadline exceeded', 'stale'],
  ['etcdserver: leader changed', 'stale'],
])('an upgrade that was rolled back after "%s" leaves the release %s', async (description, state) => {
  const world = await changed(() => []);
  const failed = await world.subject().render({ mode: 'install' });
  const subject = world.subject({ failure: 'RollbackSucceeded', parse: async (revision: Json) => revision });
  const rolledBack: Json = {
    failed: { ...failed, description },
    deployed: world.stored,
    isRolledBack: true,
    mayRetry: true,
  };
  const { conclusion }: Json = await assessFailed(subject, rolledBack);
  expect([conclusion.changes.length, conclusion.blocker ? 'waiting' : 'stale']).toEqual([1, state]);
});

describe('after an upgrade to a bad image has failed', () => {
  const NAMED = "timeout waiting for: [Deployment/shop/web status: 'InProgress']";
  const chart = ({ data }: Helm) => {
    const { image, other, setting, level, pull } = data('ConfigMap', 'input');
    const imagePullSecrets = [{ name: 'pull' }];
    return [
      deployment('web', { image, level, imagePullSecrets, volumes: [{ configMap: { name: 'mounted' } }] }),
      configMap('mounted', { setting }),
      configMap('unrelated', { other }),
      pull && secret('pull', { pull }),
    ];
  };
  const FIRST = { image: 'good', other: 'one', setting: 'one', level: 'one' };

  test.each<[string, boolean, string, Json, boolean]>([
    ['another image', true, NAMED, { image: 'better' }, true],
    ['the old image', true, NAMED, { image: 'good' }, true],
    ['a pull Secret that arrives', true, NAMED, { pull: 'token' }, true],
    ['an unrelated object', true, NAMED, { other: 'three' }, false],
    [
      'an unrelated object, where Helm names none',
      true,
      'context deadline exceeded',
      { other: 'three' },
      false,
    ],
    ['another field of the workload', true, NAMED, { level: 'two' }, false],
    ['a file that it mounts, after a rollback', true, NAMED, { setting: 'two' }, false],
    ['a file that it mounts, while it is still failing', false, NAMED, { setting: 'two' }, true],
    ['an unrelated object, while it is still failing', false, NAMED, { other: 'three' }, false],
  ])('%s is a better chance: %#', async (_, isRolledBack, description, change, isBetter) => {
    const world = await World.install(chart, [configMap('input', FIRST)]);
    const deployed = world.stored;
    const bad = { ...FIRST, image: 'bad', other: 'two' };
    await world.put(configMap('input', bad)).upgrade();
    const failed = { ...world.stored, ...world.subject().release, description };
    if (isRolledBack) await world.put(configMap('input', FIRST)).upgrade();
    world.put(configMap('input', { ...bad, ...change }));
    const subject = world.subject({ failure: 'UpgradeFailed', parse: async (revision: Json) => revision });
    const { conclusion }: Json = await assessFailed(subject, { failed, deployed, isRolledBack } as Json);
    expect([conclusion.state, conclusion.blocker?.reason]).toEqual([
      'stale',
      isBetter ? undefined : 'ReleaseFailed',
    ]);
  });
});

test.each<[string, Json, string | undefined, Json, RegExp | undefined]>([
  ['the same', { a: 1, b: true }, 'b: yes\na: 1.0', {}, undefined],
  ['changed under an inline value', { a: 1 }, 'a: 2', { values: { a: 1 } }, undefined],
  ['changed', { a: 1 }, 'a: hunter2', {}, /^its values \(from ConfigMap\/shop\/values\) have changed/],
  ['short of a key', { a: 1, b: 2 }, 'a: 1', {}, /have changed/],
  [
    'short of a key that is preserved',
    { a: 1, b: 2 },
    'a: 1',
    { upgrade: { preserveValues: true } },
    undefined,
  ],
  ['gone', { a: 1 }, undefined, {}, /is absent/],
  ['invalid', { a: 1 }, '[hunter2', {}, /does not hold valid values/],
  ['the same, beside inline values that Flux drops', { a: 1 }, 'a: 1', { values: { b: '\x7f' } }, undefined],
])('values of valuesFrom that are %s', (_, stored, text, spec, why) => {
  const valuesFrom = [{ kind: 'ConfigMap', name: 'values' }];
  const settings = parseHelmSettings({
    metadata: { namespace: 'shop' },
    spec: { valuesFrom, ...spec },
  } as Json);
  const found = whyValuesDiffer(stored, settings, [text && { data: { 'values.yaml': text } }]);
  expect(found).toEqual(why && expect.stringMatching(why));
  expect(String(found)).not.toContain('hunter2');
});

test.each([
  ['x', 'x\n'],
  ['x\n', 'x'],
])(
  'a text that Helm stored as %j and now renders as %j is no difference, unless an input made it',
  async (stored, now) => {
    const chart =
      (end: string) =>
      ({ data }: Helm) => [configMap('file', { text: data('ConfigMap', 'input').value.trim() + end })];
    const world = await World.install(chart(stored.slice(1)), [configMap('input', { value: 'x' })]);
    world.chart = chart(now.slice(1));
    expect((await world.put(configMap('input', { value: 'x', unread: 'y' })).trace()).state).toBe('fresh');
    expect(await world.put(configMap('input', { value: 'z' })).trace()).toMatchObject({
      state: 'stale',
      holds: [],
    });

    const copy = await World.install(
      ({ data }) => [secret('copy', data('ConfigMap', 'input'))],
      [configMap('input', { value: stored })],
    );
    expect(await copy.put(configMap('input', { value: now })).trace()).toMatchObject({
      state: 'stale',
      holds: [],
    });
  },
);

test.each<[string, (keys: string[]) => Json]>([
  ['a list', (keys) => keys.map((name) => ({ name, value: `${name}1` }))],
  ['lines', (keys) => keys.join('\n')],
  ['a line', (keys) => keys.join()],
])(
  'the order in which a chart lists the keys of a map in %s is no difference, but another key is',
  async (_, env) => {
    const world = await World.install(
      ({ keys, data }) => [deployment('web', { env: env(keys(data('ConfigMap', 'input'))) })],
      [configMap('input', { a: '', b: '', c: '' })],
    );
    world.renders = 0;
    const baseline = await world.trace();
    world.put(configMap('input', { a: '', b: '', c: '', d: '' }));
    expect([baseline.state, await world.trace({ baseline })]).toMatchObject([
      'fresh',
      { state: 'stale', holds: [] },
    ]);
  },
);

test('a release whose objects have gone with their CRD waits', async () => {
  const world = await World.install(() => [thing('example.com/v1/Widget', 'one')]);
  const stored = { ...world.stored, objects: [{ ...world.stored.objects[0], served: false }] };
  expect((await world.trace({ stored })).conclusion).toMatchObject({
    state: 'waiting',
    reason: 'InputMissing',
  });
});
