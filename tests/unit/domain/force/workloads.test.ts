import { expect, test } from '@jest/globals';
import { isLeftFailing } from '../../../../src/domain/force/left-failing.js';
import { isRolledOut } from '../../../../src/domain/force/workloads.js';
import { fleet, succeed } from './fleet.js';
import { input, MINUTE, SATISFIED, stale, type Machine } from './machine.js';

const WEB = { apiGroup: 'apps', kind: 'Deployment', namespace: 'apps', name: 'web' };
const restarting = (version = '1') => stale({ restarts: [WEB] }, version);
const pods = (machine: Machine, areReady: boolean | undefined, generations = '2') =>
  Object.assign(machine, {
    workloads: areReady === undefined ? undefined : { unready: areReady ? [] : [WEB], generations },
  }).change({});
const wait = (machine: Machine, seconds: number) => machine.pass(seconds * 1000).finishJobs();
const neverStart = (machine: Machine) => wait(pods(succeed(machine), false), 300);
const crash = (machine: Machine) => wait(pods(wait(pods(succeed(machine), true), 5), false), 25);

function rollout(size = 3, minReadyMs = 30_000) {
  const releases = fleet(size, { minReadyMs });
  releases.report(restarting());
  return releases;
}

test('the next releases wait until the pods of the first have stayed ready, and a dip restarts the clock', () => {
  const { all, reasons } = rollout(4);
  const first = wait(pods(succeed(all[0]), false), 100);
  wait(pods(first, true), 10);
  wait(pods(first, false), 10);
  wait(pods(first, true), 29);
  expect([reasons(), first.last.next.wakeAt - first.now]).toEqual(['- Queued Queued Queued', 1000]);
  wait(first, 1);
  expect([reasons(), first.ledger.end.outcome]).toEqual(['- force force Queued', 'repaired']);
});

test.each([
  ['never start', neverStart],
  ['crash soon after turning ready', crash],
])('pods that %s fail their force, and two such halt the rollout, for the next leader too', (_, how) => {
  const { all, reasons } = rollout();
  all.slice(0, 2).forEach(how);
  for (const machine of all) machine.restart();
  expect(reasons()).toBe('- - RolloutHalted');
  expect([all[0].ledger.end.outcome, isLeftFailing(all[0].last.state)]).toEqual(['failed', true]);
});

test('pods that a later change of the workload starts get the whole timeout', () => {
  const first = pods(succeed(rollout().all[0]), true);
  wait(pods(wait(first, 1), false, '3'), 200);
  expect(wait(pods(first, true, '3'), 30).ledger.rollout.result).toBe('succeeded');
});

test('a crash loop does not end the halt, and pods that stay ready do', () => {
  const { all, reasons } = rollout();
  all.slice(0, 2).forEach(crash);
  wait(pods(wait(pods(all[0], true), 5), false), 60);
  expect(reasons()).toBe('- - RolloutHalted');
  wait(pods(all[0], true), 30);
  expect([reasons(), isLeftFailing(all[0].last.state)]).toEqual(['- - force', false]);
});

test('a corrected input lifts the halt only once the pods have stayed ready with it', () => {
  const { all, reasons, report } = rollout();
  all.slice(0, 2).forEach(crash);
  report(restarting('2'));
  pods(succeed(all[0]), true);
  expect(reasons()).toBe('- Queued RolloutHalted');
  wait(all[0], 30);
  expect(reasons()).toBe('- force force');
});

test('a new leader starts the clock again, and workloads that cannot be read neither pass nor fail', () => {
  const { all, reasons } = rollout();
  wait(wait(pods(succeed(all[0]), true), 20).restart(), 20);
  expect(reasons()).toBe('- Queued Queued');
  pods(all[0], undefined).pass(60 * MINUTE);
  expect(reasons()).toBe('- Queued Queued');
});

test('a force that restarts nothing waits for nothing, and does not vouch for those that do', () => {
  const { all, reasons } = rollout(5);
  for (const machine of all.slice(0, 2)) machine.report(stale());
  for (const machine of all.slice(2)) machine.report(undefined);
  all.slice(0, 2).forEach(succeed);
  for (const machine of all.slice(2)) machine.report(restarting());
  expect(reasons()).toBe('- - force Queued Queued');
  all.slice(2, 4).forEach(crash);
  expect(reasons()).toBe('- - - - RolloutHalted');
});

test('with minReady 0 no pod is waited for', () => {
  const { all, reasons } = rollout(3, 0);
  succeed(all[0]);
  expect(reasons()).toBe('- force force');
});

test('a force for another input does not acquit pods that are being watched', () => {
  const { all } = rollout();
  pods(succeed(all[0]), false).report(stale({ causes: [{ ...input('other'), change: 'changed' }] }, '2'));
  expect([succeed(all[0]).ledger.rollout.watching, all[1].feed().reason]).toEqual([true, 'Queued']);
});

test.each([
  [false, 'failed'],
  [true, undefined],
])('an edit of the release ends the watch without a success (pods ready: %s)', (areReady, result) => {
  const first = pods(succeed(rollout().all[0]), areReady);
  wait(pods(first.change({ metadata: { generation: 2 } }).report(SATISFIED), true), 60);
  expect([first.ledger.rollout.result, first.ledger.rollout.watching]).toEqual([result, undefined]);
});

const all = (count: number) => ({ replicas: count, updatedReplicas: count, readyReplicas: count });
test.each([
  ['Deployment', { replicas: 2 }, all(2), true],
  ['Deployment', { replicas: 0 }, {}, true],
  ['Deployment', {}, { ...all(1), observedGeneration: 1 }, false],
  ['Deployment', {}, { ...all(1), observedGeneration: undefined }, false],
  ['Deployment', {}, { ...all(1), replicas: 2 }, false],
  ['Deployment', {}, { ...all(1), readyReplicas: 0 }, false],
  ['StatefulSet', { replicas: 3 }, { ...all(3), updatedReplicas: 1 }, false],
  [
    'StatefulSet',
    { replicas: 3, updateStrategy: { rollingUpdate: { partition: 2 } } },
    { ...all(3), updatedReplicas: 1 },
    true,
  ],
  ['DaemonSet', {}, { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberReady: 2 }, true],
  ['DaemonSet', {}, { desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberReady: 2 }, false],
  ['Rollout', {}, { ...all(1), observedGeneration: '2' }, true],
  ['Service', {}, { conditions: [{ type: 'Ready', status: 'True' }] }, true],
  ['Service', {}, { conditions: [{ type: 'Ready', status: 'Unknown' }] }, false],
])('a %s with %j and %j is rolled out: %s', (kind, spec, status, expected) => {
  const workload = { kind, metadata: { generation: 2 }, spec, status: { observedGeneration: 2, ...status } };
  expect(isRolledOut(workload)).toBe(expected);
});
