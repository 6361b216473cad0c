import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { gardener } from '../../../src/targets/gardener.js';
import type { Json } from '../../support/api.js';

const BUCKET = { apiGroup: 'extensions.gardener.cloud', kind: 'BackupBucket' };
const LATER = '2026-01-01T00:01:00Z';

function bucket({ operation, generation = 1, deletionTimestamp, ...last }: Json = {}): Json {
  const annotations = operation && { 'gardener.cloud/operation': operation };
  const lastOperation = {
    type: 'Reconcile',
    state: 'Succeeded',
    lastUpdateTime: '2026-01-01T00:00:00Z',
    ...last,
  };
  return {
    metadata: { annotations, generation, deletionTimestamp },
    status: { observedGeneration: 1, lastOperation },
  };
}

test('it handles the extension kinds that have a controller', () => {
  const kinds = [BUCKET, { ...BUCKET, kind: 'Cluster' }, { ...BUCKET, apiGroup: 'core.gardener.cloud' }];
  expect(kinds.map((kind) => gardener.handles(kind))).toEqual([true, false, false]);
});

test.each([
  [{}, false, undefined],
  [{ state: 'Failed' }, false, undefined],
  [{ deletionTimestamp: LATER }, false, 'hold TargetDeleting'],
  [{ type: 'Migrate' }, false, 'hold Suspended'],
  [{ state: 'Processing' }, false, 'wait TargetBusy'],
  [{ state: 'Error' }, false, 'wait TargetBusy'],
  [{ operation: 'reconcile' }, false, 'wait RequestPending'],
  [{ operation: 'reconcile' }, true, undefined],
  [{ operation: 'migrate' }, true, 'wait TargetBusy'],
  [{ operation: 'wait-for-state' }, true, 'wait TargetBusy'],
])('the obstacle at %j (request overdue: %s) is %s', (fields, overdue, expected) => {
  const obstacle = gardener.obstacle(bucket(fields), [], overdue);
  expect(obstacle && `${obstacle.action} ${obstacle.reason}`).toBe(expected);
});

test.each([
  [{ operation: 'reconcile', lastUpdateTime: LATER }, { phase: 'sent' }],
  [{}, { phase: 'taken' }],
  [{ state: 'Processing', lastUpdateTime: LATER }, { phase: 'taken' }],
  [{ generation: 2, lastUpdateTime: LATER }, { phase: 'taken' }],
  [{ lastUpdateTime: LATER }, { phase: 'ended', result: 'futile' }],
  [
    { state: 'Error', lastUpdateTime: LATER },
    { phase: 'ended', result: 'failed' },
  ],
  [
    { state: 'Failed', lastUpdateTime: LATER },
    { phase: 'ended', result: 'failed' },
  ],
])('a force that has led to %j is at %j', (fields, expected) => {
  const progress = gardener.progress(
    bucket({ ...fields, description: 'canary' }),
    't',
    gardener.baseline(bucket()),
  );
  expect(progress).toMatchObject(expected);
  expect(JSON.stringify(progress)).not.toContain('canary');
});

test('a request after another reconciliation is a new request', () => {
  const pending = (fields: Json) => gardener.pendingRequest(bucket({ operation: 'reconcile', ...fields }));
  expect(pending({ operation: undefined })).toBeUndefined();
  expect(pending({})).not.toBe(pending({ lastUpdateTime: LATER }));
});

test('a person forces it with kubectl annotate', () => {
  expect(gardener.forceCommand({ ...BUCKET, kind: 'Worker', namespace: 'shoot', name: 'a' })).toBe(
    'kubectl -n shoot annotate worker.extensions.gardener.cloud a --field-manager=flux-client-side-apply gardener.cloud/operation=reconcile',
  );
  expect(gardener.forceCommand({ ...BUCKET, name: 'a; b' })).toContain(" 'a; b' ");
});

test('a malformed status never ends a force', () => {
  fc.assert(
    fc.property(fc.jsonValue(), (junk) => {
      for (const status of [junk, { observedGeneration: 1, lastOperation: junk }]) {
        expect(gardener.progress({ ...bucket(), status }, 't', {}).phase).toBe('taken');
      }
    }),
    { seed: 5 },
  );
});
