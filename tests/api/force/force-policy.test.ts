import { describe, expect, test } from '@jest/globals';
import { object, type Json } from '../../support/api.js';
import { routeTo, SECRETS } from '../../support/backup-story.js';
import { ALL_RIGHTS, READ_ONLY } from '../../support/cluster.js';
import { STRATEGIES } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { FORCE_AT, LEDGER, PAUSE, REQUESTED_AT } from '../../support/releases.js';
import { useStage, type Scene } from '../../support/scenes.js';

const stage = useStage({ audit: true });

/** A story whose BackupClass wants a strategy that no upgrade brings. */
async function hopeless(): Promise<Scene> {
  const scene = await stage.scene().installHealthy();
  // Helm would undo an edit of its own class.
  const strategies = [...scene.strategies, object(STRATEGIES.CNPG, 'never')].map(routeTo);
  const name = `${scene.backupClass.metadata.name}-own`;
  await stage.api.apply({ ...scene.backupClass, metadata: { name }, spec: { strategies } });
  scene.env.BACKUP_DEFAULT_OBJECTS_BACKUPCLASS = name;
  return scene;
}

/** A story without Helm, with one strategy missing. */
async function broken(): Promise<Scene> {
  const scene = await stage.scene().byHand();
  await stage.api.delete(scene.strategies[0]);
  return scene;
}

test('a force is one patch of three annotations, and its outcome one more of the ledger', async () => {
  const scene = await stage.scene().installHealthy();
  const account = await stage.cluster.account('default/patcher', ALL_RIGHTS);
  const before = await stage.api.get(scene.objectsRelease);
  await scene.run([], { kubeconfig: account.kubeconfig });
  await scene.deleteAndAwaitRepair();
  await eventually(async () =>
    expect(await scene.ledger()).toMatchObject({ version: 1, outcome: 'repaired' }),
  );

  const { metadata, spec } = await stage.api.get(scene.objectsRelease);
  const token = metadata.annotations[FORCE_AT];
  expect(token).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/);
  expect(metadata.annotations).toEqual({
    [FORCE_AT]: token,
    [REQUESTED_AT]: token,
    [LEDGER]: expect.any(String),
  });
  expect(metadata.managedFields).toContainEqual(expect.objectContaining({ manager: 'rendergate' }));
  expect([spec, metadata.finalizers]).toEqual([before.spec, before.metadata.finalizers]);

  const patch = {
    verb: 'patch',
    objectRef: scene.objectsRelease.metadata,
    userAgent: expect.stringMatching(/^rendergate\/\d/),
  };
  const writes = () =>
    account
      .requests()
      .filter(({ verb }) => !['get', 'list', 'watch'].includes(verb))
      .filter(
        ({ objectRef, responseStatus }) => objectRef.resource !== 'events' && responseStatus.code !== 409,
      );
  await eventually(() => expect(writes()).toMatchObject([patch, patch]));
});

test('many deletions at once cost one force', async () => {
  const scene = await stage.scene().byHand();
  await scene.run();
  await Promise.all(scene.objects.map((ref) => stage.api.delete(ref)));
  await scene.reports('Forcing', 8);
  await scene.answer(scene.objects);
  await scene.satisfied();
  await scene.forcedOnly(1);
});

test('a demand that heals while it waits disappears', async () => {
  const scene = await broken();
  await stage.api.annotate(scene.objectsRelease, { [PAUSE]: 'true' });
  await scene.run();
  await scene.reports('Paused');
  await stage.api.apply(scene.strategies[0]);
  await stage.api.annotate(scene.objectsRelease, { [PAUSE]: null });
  await scene.satisfied();
  await scene.forcedOnly(0);
});

test('no force is sent while an expected object is terminating, as Helm would not replace it', async () => {
  const scene = await stage.scene().installHealthy();
  const [first, second] = scene.strategies;
  await stage.api.patch(first, { metadata: { finalizers: ['example.com/keep'] } });
  await scene.run();
  await stage.api.delete(first);
  await stage.api.delete(second);
  await scene.reports('ObjectTerminating');
  await scene.forcedOnly(0);

  await stage.api.patch(first, { metadata: { finalizers: null } });
  await scene.outcomes('repaired', 1);
  expect(await scene.missing()).toEqual([]);
  await scene.forcedOnly(1);
});

test('a patch that is forbidden is retried, and spends no throttle', async () => {
  const scene = await broken();
  const account = await stage.cluster.account('default/reader', READ_ONLY);
  await scene.run(['--force-burst=1'], { kubeconfig: account.kubeconfig });
  await scene.reports('Forbidden', 1);
  expect(await scene.controller.metric('rendergate_forces_total')).toBe(0);

  await account.grant(ALL_RIGHTS);
  await scene.forced(1);
});

test('a patch that admission refuses is retried, and the refusal, which quotes the values, is not repeated', async () => {
  const scene = await broken();
  const { namespace } = scene.objectsRelease.metadata;
  const admission = (kind: string, spec: Json) =>
    object({ apiVersion: 'admissionregistration.k8s.io/v1', kind }, 'refuse', { spec });
  const rule = { apiGroups: ['*'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['helmreleases'] };
  const binding = admission('ValidatingAdmissionPolicyBinding', {
    policyName: 'refuse',
    validationActions: ['Deny'],
  });
  await stage.api.applyAll([
    admission('ValidatingAdmissionPolicy', {
      matchConstraints: { resourceRules: [rule] },
      validations: [
        { expression: `request.namespace != '${namespace}'`, message: `no: ${SECRETS.helmValue}` },
      ],
    }),
    binding,
  ]);
  await eventually(() =>
    expect(stage.api.annotate(scene.objectsRelease, { probe: `${Date.now()}` })).rejects.toThrow(
      SECRETS.helmValue,
    ),
  );
  await scene.run(['--force-burst=1', '--log-level=debug']);
  await scene.reports('ForceRejected', 1);
  expect(await scene.controller.metric('rendergate_force_errors_total', { step: 'force' })).toBeGreaterThan(
    0,
  );

  await stage.api.delete(binding);
  await scene.forced(1);
});

test.each<[string, string, (scene: Scene) => Promise<unknown>]>([
  ['the input has gone', 'bucketclaims', (scene) => stage.api.delete(scene.claim)],
  [
    'the release is suspended',
    'helmreleases',
    (scene) => stage.api.patch(scene.objectsRelease, { spec: { suspend: true } }),
  ],
  [
    'another object is being deleted',
    'mariadbs',
    async (scene) => {
      await stage.api.patch(scene.strategies[1], { metadata: { finalizers: ['example.com/hold'] } });
      await stage.api.delete(scene.strategies[1]);
    },
  ],
  [
    'the route has gone',
    'backupclasses',
    (scene) => stage.api.patch(scene.backupClass, { spec: { strategies: [] } }),
  ],
])('live reads stop a force when a late watch has yet to say that %s', async (_, resource, change) => {
  const scene = await stage.scene().byHand();
  const relay = await scene.runBehindRelay();
  await eventually(() => relay.watches(resource).length > 0);
  for (const watch of relay.watches(resource)) watch.mute();
  await change(scene);
  await stage.api.delete(scene.strategies[0]);
  await scene.reports('ForceDue', 1);
  await scene.forcedOnly(0);
});

test('a force keeps its slot until it ends', async () => {
  const scene = await broken();
  await stage.api.delete(scene.sourceSecret);
  await scene.run(['--max-concurrent-forces=1']);
  await scene.forced(1, scene.credentialsRelease);
  const [{ token }] = stage.flux.forces(scene.credentialsRelease);
  // Once Flux has taken it, it is not withdrawn when the Secret comes back.
  await stage.api.patchStatus(scene.credentialsRelease, { lastHandledForceAt: token });
  await stage.api.apply(scene.sourceSecret);
  await scene.reports('Queued', 1);
  await scene.forcedOnly(0);

  await scene.answer([], scene.credentialsRelease);
  await scene.forced(1);
});

describe('after a fruitless force', () => {
  test('the wait doubles up to --max-force-interval', async () => {
    const scene = await hopeless();
    // The first is also how long Flux has to take a force, which a busy machine must not outlast.
    await scene.run(['--min-force-interval=4s', '--max-force-interval=8s', '--force-burst=10']);
    await scene.forcedAtLeast(4);
    const ledgers = stage.flux
      .states(scene.objectsRelease)
      .map(({ metadata }) => JSON.parse(metadata.annotations?.[LEDGER] ?? '{}'));
    const times = (texts: string[]) => [...new Set(texts.filter(Boolean))].slice(0, 3).map(Date.parse);
    const ends = times(ledgers.map(({ endedAt }) => endedAt));
    const attempts = times(
      scene.controller.logs({ reason: 'BackingOff' }).map(({ nextAttempt }) => nextAttempt),
    );
    expect(attempts.map((at, index) => at - ends[index]!)).toEqual([4000, 8000, 8000]);
    const sent = times(
      scene
        .forces()
        .slice(1)
        .map(({ token }) => token),
    );
    expect(sent.filter((at, index) => at < attempts[index]!)).toEqual([]);
  });

  test('the wait ends early for a new input, a new generation and another missing object, and for nothing else', async () => {
    const scene = await hopeless();
    await scene.run(['--force-burst=10']);
    const backsOffAfter = async (forces: number) => {
      await scene.outcomes('futile', forces);
      await scene.reports('BackingOff', 1);
      await scene.forcedOnly(forces);
    };
    await backsOffAfter(1);

    for (const ref of [scene.claim, scene.sourceSecret, scene.objectsRelease]) {
      await stage.api.annotate(ref, { 'example.com/note': 'changes nothing' });
    }
    await backsOffAfter(1);

    await stage.api.delete(scene.claim);
    await scene.nameBucket();
    await backsOffAfter(2);

    await stage.api.patch(scene.objectsRelease, { spec: { interval: '2h' } });
    await backsOffAfter(3);

    await stage.api.delete(scene.strategies[1]);
    await backsOffAfter(4);
    expect(await scene.missing()).toEqual([]);
  });

  test('the wait survives a restart', async () => {
    const scene = await hopeless();
    await scene.run();
    await eventually(async () => expect(await scene.ledger()).toMatchObject({ outcome: 'futile' }));
    await scene.controller.stop('SIGKILL');
    await scene.run();
    await scene.reports('BackingOff', 1);
    await scene.forcedOnly(1);
  });
});

describe('the ledger', () => {
  async function repairedOnce(args: string[]): Promise<Scene> {
    const scene = await broken();
    await scene.run(args);
    await scene.forced(1);
    await scene.answer([scene.strategies[0]]);
    await eventually(async () => expect(await scene.ledger()).toMatchObject({ outcome: 'repaired' }));
    return scene;
  }

  test('carries the bucket over a restart, and does not let a repair pass for a futile force', async () => {
    const scene = await repairedOnce(['--force-burst=2']);
    await scene.controller.stop('SIGKILL');
    await stage.api.delete(scene.strategies[0]);
    await scene.run(['--force-burst=2']);
    await scene.forced(2);
    await scene.answer([scene.strategies[0]]);
    await scene.outcomes('repaired', 1);

    await stage.api.delete(scene.strategies[0]);
    await scene.reports('Throttled', 1);
    await scene.forcedOnly(2);
  });

  test.each([
    ['wiped', null],
    ['garbled', '{"version":1,"at":'],
    ['set back', '{"version":1,"at":"2001-01-01T00:00:00Z","spent":-5,"outcome":"repaired"}'],
  ])('is kept in memory too, so the throttle holds when it is %s', async (_, text) => {
    const scene = await repairedOnce(['--force-burst=1']);
    await stage.api.annotate(scene.objectsRelease, { [LEDGER]: text });
    await stage.api.delete(scene.strategies[0]);
    await scene.reports('Throttled', 1);
    await scene.forcedOnly(1);
  });

  test.each([
    ['garbled', '[null, "\\ud800", 1e999'],
    ['of the wrong types', '{"version":"x","at":7,"spent":{},"missing":[1],"outcome":[]}'],
    [
      'from the future',
      '{"version":1,"at":"2999-01-01T00:00:00Z","endedAt":"2999-01-01T00:00:00Z","spent":1e300,"outcome":"futile","backoffs":1e9}',
    ],
  ])('cannot block a repair when it is found %s', async (_, text) => {
    const scene = await broken();
    await stage.api.annotate(scene.objectsRelease, { [LEDGER]: text });
    await scene.run(['--min-force-interval=1s', '--max-force-interval=1s']);
    await scene.forcedAtLeast(1);
    const { annotations } = (await stage.api.get(scene.objectsRelease)).metadata;
    expect(JSON.parse(annotations[LEDGER])).toMatchObject({ version: 1, token: annotations[FORCE_AT] });
  });
});

describe('rendergate.dev/pause', () => {
  test('"true" reports and does not force, until it is removed', async () => {
    const scene = await broken();
    await stage.api.annotate(scene.objectsRelease, { [PAUSE]: 'true' });
    await scene.run(['--tick=1h']);
    await scene.reports('Paused', 1);
    await scene.forcedOnly(0);

    await stage.api.annotate(scene.objectsRelease, { [PAUSE]: null });
    await scene.forced(1);
  });

  test('an end time lapses by itself, before the tick', async () => {
    const scene = await stage.scene().byHand();
    await scene.run(['--tick=1h']);
    const end = new Date(Date.now() + 2000);
    await stage.api.annotate(scene.objectsRelease, { [PAUSE]: end.toISOString() });
    await stage.api.delete(scene.strategies[0]);
    await scene.forced(1);
    expect(Date.parse(scene.forces()[0]!.token)).toBeGreaterThanOrEqual(end.getTime());
  });
});

test('--observe reports what it would force, and writes nothing to a target', async () => {
  const scene = await broken();
  const account = await stage.cluster.account('default/observer', ALL_RIGHTS);
  const before = await stage.api.get(scene.objectsRelease);
  await scene.run(['--observe'], { kubeconfig: account.kubeconfig });
  await scene.reports('Observing', 1);
  await scene.forcedOnly(0);
  expect(await stage.api.get(scene.objectsRelease)).toEqual(before);
  expect(account.requests().filter(({ verb }) => verb === 'patch')).toEqual([]);
});
