import { describe, expect, test } from '@jest/globals';
import type { Json, Manifest } from '../../support/api.js';
import { eventually } from '../../support/eventually.js';
import { fluxHasHelm4 } from '../../support/helm-controller.js';
import { conditionOf, FORCE_AT, isIdle, REQUESTED_AT, revisionOf } from '../../support/releases.js';
import { condition, useStage, type Scene } from '../../support/scenes.js';

const stage = useStage();

const READY = condition('Ready', 'True', 'UpgradeSucceeded');
const RETRY = { name: 'RetryOnFailure', retryInterval: '1s' };
const uninstall = (remediation: Json, strategy?: Json) => ({
  upgrade: { remediation: { strategy: 'uninstall', ...remediation }, strategy },
});
const stalled = (reason: string) => ({ conditions: [condition('Stalled', 'True', reason)] });

/** A story without Helm, with one strategy missing and a release as given. */
async function withRelease(spec: Json, status: Json = {}): Promise<Scene> {
  const scene = await stage.scene().byHand();
  await scene.writeRelease(scene.objectsRelease, spec, status);
  await stage.api.delete(scene.strategies[0]);
  return scene;
}

describe('when to force', () => {
  test.each<[string, string, Json, Json]>([
    ['is suspended', 'Suspended', { suspend: true }, {}],
    ['would be uninstalled on a retry', 'WouldUninstall', uninstall({ retries: -1 }), {}],
    [
      'would be uninstalled on its last failure',
      'WouldUninstall',
      uninstall({ remediateLastFailure: true }),
      {},
    ],
    ['is in another cluster', 'RemoteCluster', { kubeConfig: { secretRef: { name: 'remote' } } }, {}],
    ['is reconciling', 'TargetBusy', {}, { conditions: [READY, condition('Reconciling', 'True', 'Any')] }],
    ['is stalled on its configuration', 'TargetStalled', {}, stalled('InvalidCELExpression')],
    ['has a spec that Flux has not observed', 'TargetBusy', {}, { observedGeneration: 0 }],
  ])('a release that %s is left alone as %s, until that changes', async (_, reason, spec, status) => {
    const scene = await withRelease(spec, status);
    await scene.run(['--tick=1h']);
    await scene.reports(reason, 1);
    await scene.forcedOnly(0);

    await scene.writeRelease(scene.objectsRelease);
    await scene.forced(1);
  });

  test.each<[string, Json, Json]>([
    ['no Flux has seen', {}, { conditions: null, observedGeneration: -1 }],
    ['is out of retries', {}, stalled('RetriesExceeded')],
    ['has no revision to roll back to', {}, stalled('MissingRollbackTarget')],
    ['names uninstall, but never remediates', uninstall({ retries: 0 }), {}],
    ['names uninstall, but retries instead', uninstall({ retries: 3 }, RETRY), {}],
  ])('a release that %s is forced', async (_, spec, status) => {
    const scene = await withRelease(spec, status);
    await scene.run();
    await scene.forced(1);
  });

  test('a release that is being deleted is left alone', async () => {
    const scene = await withRelease({});
    await stage.api.patch(scene.objectsRelease, { metadata: { finalizers: ['example.com/keep'] } });
    await stage.api.delete(scene.objectsRelease);
    await scene.run();
    await scene.reports('TargetDeleting', 1);
    await scene.forcedOnly(0);
  });

  test("someone else's request is awaited until Flux has handled it", async () => {
    const scene = await withRelease({});
    await stage.api.annotate(scene.objectsRelease, { [REQUESTED_AT]: 'theirs' });
    await scene.run();
    await scene.reports('RequestPending', 1);
    await scene.forcedOnly(0);

    await stage.api.patchStatus(scene.objectsRelease, { lastHandledReconcileAt: 'theirs' });
    await scene.forced(1);
  });

  test('but for no longer than --min-force-interval', async () => {
    const scene = await withRelease({});
    await stage.api.annotate(scene.objectsRelease, { [REQUESTED_AT]: 'theirs' });
    const start = Date.now();
    await scene.run(['--min-force-interval=2s', '--tick=1h']);
    await scene.forcedAtLeast(1);
    expect(Date.parse(scene.forces()[0]!.token) - start).toBeGreaterThanOrEqual(2000);
  });

  test("a release whose dependency is not ready is awaited, with Ready's reason", async () => {
    const scene = await stage.scene().installHealthy();
    await stage.api.patch(scene.objectsRelease, { spec: { dependsOn: [{ name: 'absent' }] } });
    await stage.api.delete(scene.strategies[0]);
    const controller = await scene.run();
    await controller.logged({ reason: 'TargetBusy', msg: /DependencyNotReady/ });
    await scene.forcedOnly(0);

    await stage.api.patch(scene.objectsRelease, { spec: { dependsOn: null } });
    await scene.outcomes('repaired', 1);
  });
});

/** These also hold the stand-in to what the real controller does. */
describe('the outcome of a force', () => {
  /** Installed before the claim, so the objects are in no revision, and no rollback can bring them. */
  async function neverRendered(spec: Json = {}): Promise<Scene> {
    const scene = await stage.scene().install({ spec });
    await scene.provisionBucket();
    await stage.api.apply(scene.sourceSecret);
    return scene;
  }

  const isReady = (release: Manifest) => isIdle(release) && conditionOf(release, 'Ready').status === 'True';

  test('is repaired after an upgrade, whose status Flux writes in a known order', async () => {
    const scene = await stage.scene().installHealthy();
    await scene.run();
    await scene.deleteAndAwaitRepair();
    await eventually(
      () => stage.flux.states(scene.objectsRelease).at(-1)?.status.lastHandledReconcileAt !== undefined,
    );

    const steps = stage.flux
      .states(scene.objectsRelease)
      .filter(({ metadata }) => metadata.annotations?.[FORCE_AT])
      .map((release) =>
        [
          `v${revisionOf(release)} Ready=${conditionOf(release, 'Ready').status}`,
          conditionOf(release, 'Reconciling') && 'Reconciling',
          release.status.lastHandledForceAt && 'taken',
          release.status.lastHandledReconcileAt && 'handled',
        ]
          .filter(Boolean)
          .join(' '),
      );
    expect([...new Set(steps)]).toEqual([
      'v1 Ready=True',
      'v1 Ready=True Reconciling',
      'v1 Ready=Unknown Reconciling',
      'v1 Ready=Unknown Reconciling taken',
      'v1 Ready=True Reconciling taken',
      'v2 Ready=True Reconciling taken',
      'v2 Ready=True taken',
      'v2 Ready=True taken handled',
    ]);
  });

  test('is repaired when drift correction brings the object, with no upgrade', async () => {
    const scene = await stage.scene().installHealthy({ spec: { driftDetection: { mode: 'enabled' } } });
    await scene.run();
    await scene.deleteAndAwaitRepair();
    expect(await stage.flux.revision(scene.objectsRelease)).toBe(1);
  });

  test('is futile when the upgrade does not bring the objects', async () => {
    const scene = await stage.scene().install();
    await stage.api.apply(scene.sourceSecret);
    await scene.run([], { env: { BACKUP_BUCKETCLAIM_NAME: '' } });
    await scene.outcomes('futile', 1);
    await scene.reports('BackingOff', 8);
    expect(await stage.flux.revision(scene.objectsRelease)).toBe(2);
  });

  test.each<[string, 'render' | 'apply', Json, number]>([
    ['a render error', 'render', {}, 1],
    ['a render error under RetryOnFailure', 'render', { upgrade: { strategy: RETRY } }, 1],
    ['a rollback', 'apply', { upgrade: { remediation: { retries: 1 } } }, 3],
  ])('is failed after %s, although Flux turns Ready again', async (_, fault, spec, revision) => {
    const scene = await neverRendered(spec);
    await scene.breakUpgrades(fault);
    const controller = await scene.run();
    await scene.outcomes('failed', 1);
    await controller.logged({ reason: 'ForceFailed', msg: /UpgradeFailed/ });
    // Before 1.5, Flux does so only after a rollback.
    const hasEnded = fluxHasHelm4() || fault === 'apply' ? isReady : isIdle;
    expect(revisionOf(await stage.flux.until(scene.objectsRelease, hasEnded))).toBe(revision);
    await scene.reports('BackingOff', 8);
    await scene.forcedOnly(1);
  });

  test('is failed after a stored failure, and the next force clears the stall', async () => {
    const scene = await neverRendered();
    await scene.breakUpgrades('apply');
    await scene.run();
    await scene.outcomes('failed', 1);
    expect(conditionOf(await stage.flux.idle(scene.objectsRelease), 'Stalled').reason).toBe(
      'RetriesExceeded',
    );

    await scene.breakUpgrades('none');
    await stage.api.delete(scene.claim);
    await scene.nameBucket();
    await scene.outcomes('repaired', 1);
    await stage.flux.until(scene.objectsRelease, isReady);
  });

  test('is failed under RetryOnFailure, where Flux stays Reconciling and mends it without another force', async () => {
    const scene = await neverRendered({ upgrade: { strategy: RETRY } });
    await scene.breakUpgrades('apply');
    await scene.run();
    await scene.outcomes('failed', 1);
    expect(conditionOf(await stage.api.get(scene.objectsRelease), 'Reconciling').status).toBe('True');

    await scene.breakUpgrades('none');
    await scene.satisfied();
    await scene.forcedOnly(1);
  });

  test('is swallowed under a drift warning that was not foreseen, and then put off with a message that names the setting', async () => {
    const ignore = [{ paths: [''], target: { kind: 'Secret' } }];
    const scene = await stage.scene().installHealthy({ spec: { driftDetection: { mode: 'warn', ignore } } });
    await stage.api.delete(scene.strategies[0]);
    const controller = await scene.run(['--force-burst=10']);
    // helm-controller 1.6 reports the drift in a condition. With older ones, only the third outcome earns a wait.
    await controller.logged({ reason: /DriftDetectionWarns|BackingOff/, msg: /driftDetection/ });
    await scene.forcedOnly(controller.logs({ reason: 'BackingOff' }).length > 0 ? 3 : 1);
    expect(await stage.flux.revision(scene.objectsRelease)).toBe(1);
  });

  test.each<[string, Json, Json]>([
    ['is suspended', { spec: { suspend: true } }, { suspend: null }],
    [
      'gains a dependency that is not ready',
      { spec: { dependsOn: [{ name: 'absent' }] } },
      { dependsOn: null },
    ],
  ])(
    'is swallowed if the release %s before Flux sees it, and is sent again afterwards',
    async (_, change, undo) => {
      const scene = await neverRendered();
      await stage.flux.detach(scene.objectsRelease);
      await scene.run();
      await scene.forced(1);
      await stage.api.patch(scene.objectsRelease, change);
      await stage.flux.attach(scene.objectsRelease);
      await scene.outcomes('swallowed', 1);
      await scene.forcedOnly(1);

      await stage.api.patch(scene.objectsRelease, { spec: undo });
      await scene.outcomes('repaired', 1);
      await scene.forcedOnly(2);
      expect(await stage.flux.revision(scene.objectsRelease)).toBe(2);
    },
  );

  test('is swallowed if someone overwrites requestedAt, and is sent again at once', async () => {
    const scene = await neverRendered();
    await stage.flux.detach(scene.objectsRelease);
    await scene.run();
    await scene.forced(1);
    await stage.api.annotate(scene.objectsRelease, { [REQUESTED_AT]: 'theirs' });
    await stage.flux.attach(scene.objectsRelease);
    await scene.outcomes('repaired', 1);
    await scene.outcomes('swallowed', 1);
    expect(await stage.flux.revision(scene.objectsRelease)).toBe(2);
  });

  test('is unanswered when no Flux takes it within --min-force-interval, and a wait follows', async () => {
    const scene = await withRelease({});
    await scene.run(['--min-force-interval=1s', '--tick=1h']);
    await scene.forcedAtLeast(2);
    await scene.controller.logged({ reason: 'ForceUnanswered' });
    expect(scene.gaps()[0]).toBeGreaterThanOrEqual(2000);
  });
});
