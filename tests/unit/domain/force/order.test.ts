import { describe, expect, test } from '@jest/globals';
import { APPROVE_ANNOTATION } from '../../../../src/domain/force/approval.js';
import { WAVE_ANNOTATION } from '../../../../src/domain/force/placement.js';
import { Rollouts } from '../../../../src/domain/force/rollouts.js';
import { holdOf } from '../../../../src/domain/trace/harms.js';
import type { Json } from '../../../support/api.js';
import { condition, READY } from '../../releases.js';
import { fail, fleet, succeed } from './fleet.js';
import { input, MINUTE, SATISFIED, stale, TRACING, UNKNOWN, WAITING } from './machine.js';

const HELD = stale({ holds: [holdOf({ code: 'Remove' })] });
const UNRELATED = stale({ causes: [{ ...input('other'), change: 'changed' }], holds: HELD.plan.holds });
const reading = (name?: string) => ({ ...SATISFIED, lookups: [{ ...input('any'), name }] });
const UNREADY = stale({ blocker: { reason: 'WorkloadUnready', message: '' } });
const cannotTell = (reason: string) => ({ ...UNKNOWN, reason });

/** Stale releases. Each is written as its wave, and then the indexes of its dependencies: `0 1>0 1>0,1`. */
function ordered(layout: string, gate?: Json) {
  const places = layout.split(' ').map((each) => each.split('>'));
  const releases = fleet(places.length, gate);
  for (const [index, [wave, dependencies]] of places.entries()) {
    const machine = releases.all[index].change({ annotations: { [WAVE_ANNOTATION]: wave } });
    machine.target.spec.dependsOn = dependencies?.split(',').map((other) => ({ name: `r${other}` }));
    machine.report(TRACING);
  }
  for (const machine of releases.all) machine.report(stale());
  return releases;
}

function orderOfForces(all: Json[]): number[] {
  return all.map(() => {
    const next = all.findIndex((machine) => machine.feed().reason === 'force');
    succeed(all[next]);
    return next;
  });
}

test.each([
  ['a chain of dependencies', '0>1 0>2 0', [2, 1, 0]],
  ['waves', '10 -1 2', [1, 2, 0]],
  ['a dependency in a later wave, which its dependent follows', '0>2 1 2', [1, 2, 0]],
  ['a cycle, which its dependent still waits for', '0>1 0>2 0>1', [1, 2, 0]],
  ['a release that depends on itself, or on one that is not traced', '0>0,7', [0]],
])('the order of %s', (_, layout, expected) => {
  expect(orderOfForces(ordered(layout).all)).toEqual(expected);
});

describe.each([
  ['dependency', '0 0>0', 'AwaitingDependency'],
  ['earlier wave', '0 1', 'AwaitingWave'],
])('a release and its %s', (_, layout, reason) => {
  test.each([
    [
      'is held for the same input',
      (first) => first.report(HELD),
      /r0,? (which )?has not been upgraded for ConfigMap\/shared\/input yet$/,
    ],
    ['has an unready workload', (first) => first.report(UNREADY), /has not been upgraded/],
    [
      'cannot render the new input',
      (first) => first.report(reading('input')).report(cannotTell('RenderFailed')),
      /RenderFailed/,
    ],
    [
      'lists the input, and has new values',
      (first) => first.report(reading()).report({ ...WAITING, reason: 'ValuesChanged' }),
      /ValuesChanged/,
    ],
    [
      'has no chart after a restart',
      (first) => first.report(undefined).report(cannotTell('ChartUnavailable')),
      /ChartUnavailable/,
    ],
    [
      'reads the input, and is held for another',
      (first) => first.report(reading('input')).report(UNRELATED),
      /Remove/,
    ],
    ['is being upgraded', (first) => first.feed().force().report(SATISFIED), /has not been upgraded/],
    ['has failed', (first) => fail(first).report(UNREADY).restart(), /failed its upgrade for ConfigMap/],
    ['has not been traced since a restart', (first) => first.report(undefined).report(TRACING), /Tracing/],
    [
      'is no longer Ready',
      (first) => succeed(first).change({ status: { conditions: [condition('Ready', 'False', 'Any')] } }),
      /is not Ready now/,
    ],
  ])('it waits while that %s, unless it is approved', (_, change, message) => {
    const [first, second] = ordered(layout).all;
    change(first);
    expect(second.feed().status).toMatchObject({ reason, message: expect.stringMatching(message) });
    expect(second.change({ annotations: { [APPROVE_ANNOTATION]: 'plan-1' } }).reason).not.toBe(reason);
  });

  test.each([
    ['is in sync', (first) => first.report(SATISFIED)],
    ['reads only another input, and is held', (first) => first.report(reading('other')).report(UNRELATED)],
    [
      'reads only another input, and has no chart',
      (first) => first.report(reading('other')).report(cannotTell('ChartUnavailable')),
    ],
    ['is no longer traced', (first) => first.report(undefined)],
  ])('it goes if that %s', (_, change) => {
    const [first, second] = ordered(layout).all;
    change(first);
    expect(second.feed().reason).toBe('force');
  });

  test('it is woken by a change of that', () => {
    const [first, second] = ordered(layout).all;
    const { rollouts } = first.fleet;
    second.feed();
    first.fleet.rollouts = new Rollouts(() => true);
    expect([...rollouts.take(first.report(SATISFIED).last)]).toEqual([expect.stringMatching(/r1$/)]);
  });
});

test('a release waits for a stale dependency behind one that is in sync', () => {
  const { all } = ordered('0 0>0 0>1');
  all[1].report(SATISFIED);
  expect(all[2].feed().last.decision.waitsFor.name).toBe('r0');
});

test('a failed release does not wait for the wave of a dependent that Flux keeps waiting for it', () => {
  const [dependent, dependency] = ordered('0>1 1').all;
  const notReady = (reason) => ({ status: { conditions: [condition('Ready', 'False', reason)] } });
  dependent.change(notReady('DependencyNotReady')).report({ ...WAITING, reason: 'TargetBusy' });
  expect(dependency.change(notReady('UpgradeFailed')).feed().reason).toBe('force');
});

describe("a release that looks up another's object", () => {
  /** Each release looks up an object of the one whose index is given. */
  function lookingUp(layout: string, owners: (number | undefined)[]) {
    const releases = ordered(layout);
    for (const [index, owner] of owners.entries())
      releases.all[index].report({
        ...stale(),
        lookups: [input('input')],
        looksUpFrom: owner === undefined ? [] : [releases.all[owner].ref],
      });
    return releases;
  }

  test.each([
    ['goes after that one', '0 0 0', [1, 2, undefined], [2, 1, 0]],
    ['does not wait for itself, or in a cycle', '0 0 0', [0, 2, 1], [0, 1, 2]],
    ['stays in its earlier wave', '0 1', [1, undefined], [0, 1]],
    ['stays before a release that depends on it', '0>1 0', [undefined, 0], [1, 0]],
  ])('%s', (_, layout, owners, expected) => {
    expect(orderOfForces(lookingUp(layout, owners).all)).toEqual(expected);
  });

  test.each([
    [TRACING, 'AwaitingDependency'],
    [UNRELATED, 'force'],
    [cannotTell('ChartUnavailable'), 'force'],
  ])('waits for its trace, but not for troubles of its own (%#)', (verdict, expected) => {
    const [child, parent] = lookingUp('0 0', [1, undefined]).all;
    parent.report(verdict);
    expect(child.feed().reason).toBe(expected);
  });
});

test('a wave starts after the soak, which survives a restart and starts again if a release was not Ready', () => {
  const [first, second] = ordered('0 1', { soakMs: 10 * MINUTE }).all;
  succeed(first)
    .pass(4 * MINUTE)
    .restart();
  expect([second.restart().status.message, second.wait]).toEqual([
    'waiting for wave 0 to stay Ready for 10m (trace.soak)',
    6,
  ]);
  first.change({
    status: { conditions: [{ ...READY, lastTransitionTime: new Date(first.now).toISOString() }] },
  });
  expect([second.feed().wait, second.pass(10 * MINUTE).reason]).toEqual([10, 'force']);
});

test.each(['0 1 1 1', '0 0>0 0>0 0>0'])(
  'a halt lets a corrected input through to the failed releases (%s)',
  (layout) => {
    const { all, reasons, report } = ordered(layout);
    succeed(all[0]);
    all.slice(1, 3).forEach(fail);
    expect(all[3].feed().reason).toBe('RolloutHalted');
    report(stale({}, '2'));
    expect(reasons()).toMatch(/^force Awaiting\w+ Awaiting\w+ RolloutHalted$/);
    succeed(all[0]);
    expect(reasons()).toBe('- force force RolloutHalted');
  },
);

test.each(['last', '1.5', '1e3', '12345678901'])(
  'the wave %s holds its release, and the later waves',
  (wave) => {
    const { all, reasons } = ordered(`${wave} 1`);
    expect(reasons()).toBe('InvalidInput AwaitingWave');
    expect(all[0].status.message).toMatch(/^rendergate.dev\/wave must be a whole number/);
  },
);
