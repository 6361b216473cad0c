import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { helmRelease } from '../../../src/targets/helm-release.js';
import { REQUESTED_AT } from '../../support/releases.js';
import { condition, READY, release } from '../releases.js';

const requested = (token) => ({ annotations: { [REQUESTED_AT]: token } });
const uninstall = (remediation, strategy?) => ({
  upgrade: { strategy, remediation: { strategy: 'uninstall', ...remediation } },
});
const RECONCILING = {
  conditions: [
    condition('Ready', 'False', 'DependencyNotReady'),
    condition('Reconciling', 'True', 'Progressing'),
  ],
};
const stalled = (reason) => ({ conditions: [condition('Stalled', 'True', reason)] });

describe('when to force', () => {
  test.each([
    ['idle', {}, undefined],
    ['being deleted', { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } }, 'hold TargetDeleting'],
    ['suspended', { spec: { suspend: true }, status: RECONCILING }, 'hold Suspended'],
    ['suspend is no boolean', { spec: { suspend: 'true' } }, undefined],
    ['uninstalls after retries', { spec: uninstall({ retries: 3 }) }, 'hold WouldUninstall'],
    ['uninstalls for ever', { spec: uninstall({ retries: -1 }) }, 'hold WouldUninstall'],
    [
      'uninstalls the last failure',
      { spec: uninstall({ remediateLastFailure: true }) },
      'hold WouldUninstall',
    ],
    ['never gets to uninstall', { spec: uninstall({ retries: 0 }) }, undefined],
    [
      'retries in place of uninstalling',
      { spec: uninstall({ retries: 3 }, { name: 'RetryOnFailure' }) },
      undefined,
    ],
    ['rolls back', { spec: { upgrade: { remediation: { retries: 3 } } } }, undefined],
    ['in another cluster', { spec: { kubeConfig: {} } }, 'hold RemoteCluster'],
    [
      'has a request pending',
      { metadata: requested('a'), status: { conditions: [] } },
      'wait RequestPending',
    ],
    [
      'has handled its request',
      { metadata: requested('a'), status: { lastHandledReconcileAt: 'a' } },
      undefined,
    ],
    ['lost its annotations', { status: { lastHandledReconcileAt: 'a' } }, undefined],
    ['unseen by Flux', { status: { conditions: undefined, observedGeneration: -1 } }, undefined],
    ['reconciling', { status: RECONCILING }, 'wait TargetBusy'],
    ['misconfigured', { status: stalled('InvalidCELExpression') }, 'hold TargetStalled'],
    ['out of retries', { status: stalled('RetriesExceeded') }, undefined],
    ['without a rollback target', { status: stalled('MissingRollbackTarget') }, undefined],
    ['behind its spec', { metadata: { generation: 2 } }, 'wait TargetBusy'],
  ])('%s', (_, fields, expected) => {
    const obstacle = helmRelease.obstacle(release(fields), [{}]);
    expect(obstacle && `${obstacle.action} ${obstacle.reason}`).toBe(expected);
  });

  test("an overdue request goes on to the next rule, and a busy release shows Ready's reason", () => {
    expect(helmRelease.obstacle(release({ metadata: requested('a') }), [], true)).toBeUndefined();
    const busy = release({ metadata: requested('a'), status: RECONCILING });
    expect(helmRelease.obstacle(busy, [], true)?.message).toContain('DependencyNotReady');
  });
});

describe('a force that mends a failure', () => {
  const failing = (ready, reconciling, message = '', status = {}) =>
    release({
      status: {
        observedGeneration: -1,
        lastAttemptedGeneration: 1,
        conditions: [ready, { ...condition('Reconciling', 'True', reconciling), message }],
        ...status,
      },
    });
  const failed = (reason) => condition('Ready', 'False', reason);
  test.each([
    ['between two retries', failing(failed('UpgradeFailed'), 'ProgressingWithRetry'), undefined],
    [
      'after a failed render',
      failing(failed('InstallFailed'), 'Progressing', "Running 'install' action"),
      undefined,
    ],
    ['during a retry', failing(condition('Ready', 'Unknown', 'Progressing'), 'Progressing'), 'TargetBusy'],
    [
      'during a rollback',
      failing(failed('UpgradeFailed'), 'Progressing', "Running 'rollback' action"),
      'TargetBusy',
    ],
    ['while a dependency is awaited', failing(failed('DependencyNotReady'), 'Progressing'), 'TargetBusy'],
    [
      'before Flux has tried the spec',
      failing(failed('UpgradeFailed'), 'ProgressingWithRetry', '', { lastAttemptedGeneration: 0 }),
      'TargetBusy',
    ],
  ])('%s', (_, target, expected) => {
    expect(helmRelease.obstacle(target, [{ plan: { failedRelease: true } }])?.reason).toBe(expected);
    expect(helmRelease.obstacle(target, [{}])?.reason).toBe('TargetBusy');
  });

  test.each([
    ['was never installed', [], [{ version: 1, status: 'deployed' }], 0, 'futile'],
    ['still does not render', [], [], 2, 'failed'],
    [
      'was uninstalled',
      [{ version: 1, status: 'uninstalled', lastDeployed: 'a' }],
      [{ version: 1, status: 'deployed', lastDeployed: 'b' }],
      1,
      'futile',
    ],
    ['is uninstalled again', [], [{ version: 1, status: 'uninstalled' }], 2, 'failed'],
  ])('is followed on a release that %s', (_, before, history, failures, result) => {
    const baseline = helmRelease.baseline(release({ status: { history: before, failures: 1 } }));
    const target = release({ status: { lastHandledReconcileAt: 'T', history, failures } });
    expect(helmRelease.progress(target, 'T', baseline)).toMatchObject({ result });
  });
});

test.each([
  ['failed', 'False', [{ version: 2, status: 'failed' }], true],
  ['was rolled back, and is Ready', 'True', [{ version: 3, action: 'rollback' }], false],
  [
    'was mended, and failed again',
    'False',
    [
      { version: 4, status: 'failed' },
      { version: 3, status: 'deployed' },
    ],
    false,
  ],
])('whether a release that %s is left failing', (_, ready, history, expected) => {
  const target = release({ status: { history, conditions: [condition('Ready', ready, 'UpgradeFailed')] } });
  expect(helmRelease.hasFailedSince(target, helmRelease.baseline(release()))).toBe(expected);
});

describe('what became of a force', () => {
  const before = helmRelease.baseline(release({ status: { lastHandledReconcileAt: 'old', failures: 1 } }));
  const history = (fields) => [{ version: 1 }, { version: 2, status: 'deployed', ...fields }];
  const after = (status, metadata = {}, spec = {}) =>
    release({
      spec,
      metadata: { ...requested('T'), ...metadata },
      status: { lastHandledReconcileAt: 'T', failures: 1, ...status },
    });
  const running = { lastHandledReconcileAt: 'old', lastHandledForceAt: 'T' };

  test.each([
    ['a view from before the patch', after({ lastHandledReconcileAt: 'old' }, requested('old')), 'sent'],
    ['not taken yet', after({ lastHandledReconcileAt: 'old' }), 'sent'],
    ['taken', after(running), 'taken'],
    ['half written', after({ ...running, history: history({}) }), 'taken'],
    ['stripped while it runs', after(running, { annotations: {} }), 'taken'],
    ['upgraded', after({ history: history({}) }), 'futile'],
    ['upgraded, and stripped', after({ history: history({}) }, { annotations: {} }), 'futile'],
    ['echoed, though Reconciling stays', after(RECONCILING), 'swallowed'],
    ['overwritten', after({ lastHandledReconcileAt: 'other' }, requested('other')), 'swallowed'],
    ['a render error behind Ready=True', after({ failures: 2, conditions: [READY] }), 'failed'],
    ['a failure after a new generation reset the counter', after({}, { generation: 2 }), 'failed'],
    ['a failure after new values reset it', after({ lastAttemptedConfigDigest: 'new' }), 'failed'],
    ['a failure after a new chart reset it', after({ lastAttemptedRevision: '2.0.0' }), 'failed'],
    ['a failure after resetAt reset it', after({ lastHandledResetAt: 'now' }), 'failed'],
    [
      'a new generation that Flux has not tried',
      after({ lastAttemptedGeneration: 1 }, { generation: 2 }),
      'swallowed',
    ],
    ['a test failure that is ignored', after({ history: history({}), failures: 2 }), 'futile'],
    [
      'a test failure that is not',
      after({ history: history({}), failures: 2, conditions: [condition('Ready', 'False', 'TestFailed')] }),
      'failed',
    ],
    [
      'a rollback by an older Flux',
      after({ history: [{ version: 3 }, { version: 2, status: 'failed' }] }),
      'failed',
    ],
    ['a failed revision', after({ history: history({ status: 'failed' }) }), 'failed'],
    ['a rollback', after({ history: history({ action: 'rollback' }) }), 'failed'],
  ])('%s', (_, target, expected) => {
    const progress = helmRelease.progress(target, 'T', before);
    expect(progress.phase === 'ended' ? progress.result : progress.phase).toBe(expected);
  });

  test('a force that drift detection swallows says so', () => {
    const target = after({}, {}, { driftDetection: { mode: 'warn' } });
    expect(helmRelease.progress(target, 'T', before)).toMatchObject({
      message: expect.stringContaining('driftDetection.mode: warn'),
    });
  });
});

test("a failure is told by its reason, never by the condition's message", () => {
  const failed = { ...condition('Released', 'False', 'UpgradeFailed'), message: 'password=hunter2' };
  expect(helmRelease.failure(release({ status: { conditions: [READY, failed] } }))).toBe('UpgradeFailed');
});

test('no malformed release makes the protocol throw', () => {
  const junk = fc.jsonValue({ maxDepth: 2 });
  const fields = (...names) =>
    fc.record(Object.fromEntries(names.map((name) => [name, fc.oneof(junk, fc.array(junk))])), {
      requiredKeys: [],
    });
  const spec = fields('suspend', 'upgrade', 'kubeConfig', 'timeout', 'driftDetection');
  const status = fields('conditions', 'history', 'failures', 'lastHandledReconcileAt', 'observedGeneration');
  const property = fc.property(fc.oneof(spec, junk), fc.oneof(status, junk), (spec, status) => {
    const target = { ...release(), spec, status };
    helmRelease.obstacle(target, [{}]);
    helmRelease.failure(target);
    expect(helmRelease.timeout(target)).toBeGreaterThanOrEqual(0);
    expect(helmRelease.progress(target, 'T', helmRelease.baseline(target)).phase).toBe('sent');
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
