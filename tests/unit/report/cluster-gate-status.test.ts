import { expect, test } from '@jest/globals';
import { clusterGateStatus } from '../../../src/report/cluster-gate-status.js';
import { BLANK } from '../../../src/report/model.js';
import { standingOf } from '../../../src/report/standing.js';
import type { Json } from '../../support/api.js';
import { ref } from '../gates/cluster-gate/world.js';

const REASONS = {
  satisfied: 'Satisfied',
  unsatisfied: 'Forcing',
  waiting: 'InputMissing',
  unknown: 'Forbidden',
};

function target(state: keyof typeof REASONS, name: string = state, more?: Json): Json {
  const missing = state === 'unsatisfied' ? [ref('Secret/apps/out')] : [];
  const cause = { reason: REASONS[state], message: `is ${state}` };
  return {
    ...BLANK,
    ...ref(`HelmRelease/apps/${name}`),
    standing: standingOf({ state, ...cause }),
    ...cause,
    missing,
    unserved: [],
    fruitlessForces: 0,
    ...more,
  };
}

function statusOf(targets: Json[], { problem, stored, generation = 1, now = 0 }: Json = {}): Json {
  const resource: Json = { metadata: { generation }, status: stored && JSON.parse(JSON.stringify(stored)) };
  return clusterGateStatus(resource, { name: 'test', mode: 'Force', problem, targets }, now);
}

const fruitless = (state: keyof typeof REASONS, fruitlessForces: number) =>
  target(state, 'z', { fruitlessForces });

test.each([
  ['Ready=True', 'NoTargets', [], undefined],
  ['Ready=True', 'Satisfied', [target('satisfied'), fruitless('satisfied', 3)], undefined],
  ['Ready=False Reconciling=True', 'InputMissing', [target('satisfied'), target('waiting')], undefined],
  ['Ready=False Reconciling=True', 'Forcing', [target('unknown'), fruitless('unsatisfied', 2)], undefined],
  ['Ready=Unknown Reconciling=True', 'Forbidden', [target('satisfied'), target('unknown')], undefined],
  [
    'Ready=False Stalled=True',
    'FruitlessForces',
    [target('unsatisfied'), fruitless('unsatisfied', 3)],
    undefined,
  ],
  ['Ready=False Stalled=True', 'InvalidGate', [], { reason: 'InvalidGate', message: 'spec.when: wrong' }],
  [
    'Ready=Unknown Reconciling=True',
    'ApiError',
    [target('satisfied')],
    { reason: 'ApiError', message: 'no list' },
  ],
])('the conditions are %s for %s', (summary, reason, targets, problem) => {
  const { conditions } = statusOf(targets, { problem });
  expect(conditions.map(({ type, status }: Json) => `${type}=${status}`).join(' ')).toBe(summary);
  expect(conditions).toMatchObject(conditions.map(() => ({ reason, observedGeneration: 1 })));
});

test('it counts all targets, and shows the 20 most urgent with 10 missing objects each', () => {
  const missing = Array.from({ length: 12 }, (_, index) => ref(`Secret/apps/s${index}`));
  const waiting = Array.from({ length: 30 }, (_, index) => target('waiting', `a${index + 10}`)).reverse();
  const status = statusOf([...waiting, target('satisfied'), target('unsatisfied', 'z', { missing })]);
  expect(status.counts).toEqual({
    targets: 32,
    satisfied: 1,
    waiting: 30,
    unknown: 0,
    stale: 1,
    held: 0,
    failed: 0,
  });
  expect(status.targets).toHaveLength(20);
  expect(status.targets.slice(0, 2)).toMatchObject([
    { name: 'z', missing: missing.slice(0, 10), missingCount: 12 },
    { name: 'a10' },
  ]);
  expect(status.conditions[0].message).toBe(
    '31 of 32 targets are not in sync; HelmRelease/apps/z: is unsatisfied',
  );
});

test('a halt speaks for the gate, and the releases that failed are listed first', () => {
  const failed = target('unsatisfied', 'z', { reason: 'BackingOff', standing: 'failed' });
  const status = statusOf([
    target('unsatisfied', 'a', { reason: 'RolloutHalted', standing: 'held' }),
    failed,
  ]);
  expect(status).toMatchObject({
    conditions: [{ reason: 'RolloutHalted' }, {}],
    targets: [{ name: 'z' }, { name: 'a' }],
  });
});

test('a Ready gate names the kinds that it could not check', () => {
  const unserved = [{ apiGroup: 'velero.io', kind: 'Restore' }];
  expect(
    statusOf([target('satisfied', 'a', { unserved }), target('satisfied', 'b', { unserved })]),
  ).toMatchObject({
    unserved: ['Restore.velero.io'],
    conditions: [{ message: '2 of 2 targets are in sync; not served: Restore.velero.io' }],
  });
});

test('an equal status is not written again, whatever the time and the order', () => {
  const targets = [target('unsatisfied', 'a'), target('unsatisfied', 'b'), target('satisfied')];
  const stored = statusOf(targets);
  expect(statusOf(targets.reverse(), { stored, now: 60_000 })).toBeUndefined();
  expect(statusOf(targets, { stored, generation: 2 }).observedGeneration).toBe(2);
});

test("a condition's time changes only with its status", () => {
  const stored = statusOf([target('waiting')]);
  const timeOf = (targets: Json[]) =>
    statusOf(targets, { stored, now: 60_500 }).conditions[0].lastTransitionTime;
  expect(timeOf([target('unsatisfied')])).toBe('1970-01-01T00:00:00Z');
  expect(timeOf([target('satisfied')])).toBe('1970-01-01T00:01:00Z');
});
