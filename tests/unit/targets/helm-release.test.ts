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
    const obstacle = helmRelease.obstacle(release(fields), false);
    expect(obstacle && `${obstacle.action} ${obstacle.reason}`).toBe(expected);
  });

  test("an overdue request goes on to the next rule, and a busy release shows Ready's reason", () => {
    expect(helmRelease.obstacle(release({ metadata: requested('a') }), true)).toBeUndefined();
    const busy = release({ metadata: requested('a'), status: RECONCILING });
    expect(helmRelease.obstacle(busy, true)?.message).toContain('DependencyNotReady');
  });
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
    helmRelease.obstacle(target, false);
    helmRelease.failure(target);
    expect(helmRelease.timeout(target)).toBeGreaterThanOrEqual(0);
    expect(helmRelease.progress(target, 'T', helmRelease.baseline(target)).phase).toBe('sent');
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
