import { describe, expect, test } from '@jest/globals';
import { APPROVE_ANNOTATION } from '../../../../src/domain/force/approval.js';
import { haltMarkPatch } from '../../../../src/domain/force/halt-mark.js';
import { LEDGER_ANNOTATION } from '../../../../src/domain/force/ledger.js';
import { PAUSE_ANNOTATION } from '../../../../src/domain/force/pause.js';
import { HALTED_ANNOTATION } from '../../../../src/domain/force/rollout.js';
import { Rollouts } from '../../../../src/domain/force/rollouts.js';
import { stepsOf } from '../../../../src/domain/force/survey.js';
import { REQUESTED_AT } from '../../../../src/domain/helm-release.js';
import { helmRelease } from '../../../../src/targets/helm-release.js';
import type { Json } from '../../../support/api.js';
import { fail, fleet, succeed } from './fleet.js';
import { B, input, lacks, Machine, MINUTE, POLICY, SATISFIED, stale, TRACED, TRACING } from './machine.js';

function halted(size = 4) {
  const releases = fleet(size);
  releases.report(stale());
  releases.all.slice(0, 2).forEach(fail);
  return releases;
}

test('one force goes first, and each success doubles the number in flight', () => {
  const { all, reasons, report } = fleet(8);
  report(stale());
  expect(reasons()).toBe('force Queued Queued Queued Queued Queued Queued Queued');
  succeed(all[0]);
  expect(reasons()).toBe('- force force Queued Queued Queued Queued Queued');
  succeed(all[1]);
  expect(reasons()).toBe('- - force force force force Queued Queued');
});

test.each([
  ['F', 'force'],
  ['FF', 'RolloutHalted'],
  ['FSF', 'RolloutHalted'],
  ['SSFF', 'force'],
  ['SSFFF', 'RolloutHalted'],
])('after %s the next is %s', (results, expected) => {
  const { all, report } = fleet(results.length + 1);
  report(stale());
  for (const [index, result] of [...results].entries()) (result === 'F' ? fail : succeed)(all[index]);
  expect(all.at(-1).feed().reason).toBe(expected);
});

test('an input of the same name in another cluster has a rollout of its own', () => {
  const { all } = halted();
  expect(all[2].feed().reason).toBe('RolloutHalted');
  expect(all[3].report({ ...stale(), cluster: 'apps/kubeconfig' }).reason).toBe('force');
});

test('a halt names the input and the failed releases', () => {
  expect(halted().all[2].feed().status.message).toBe(
    'the rollout of ConfigMap/shared/input has halted because the upgrade failed for HelmRelease/apps/r0, HelmRelease/apps/r1',
  );
});

describe('while Flux is down or behind', () => {
  const ignore = (machine: Machine) => machine.feed().force().pass(POLICY.minIntervalMs).finishJobs();
  function unanswered(count: number) {
    const releases = fleet(4);
    releases.report(stale());
    releases.all.slice(0, count).forEach(ignore);
    return releases;
  }

  test('one release that it does not handle stops nobody', () => {
    expect(unanswered(1).reasons()).toBe('BackingOff force Queued Queued');
  });

  test('two forces are left for it and no more, also by the next leader', () => {
    const { all, reasons } = unanswered(2);
    for (const machine of all) machine.pass(60 * MINUTE).restart();
    expect(reasons()).toBe('RolloutHalted RolloutHalted RolloutHalted RolloutHalted');
    expect(all[2].status.message).toContain(
      'because Flux has not handled the force of HelmRelease/apps/r0, HelmRelease/apps/r1',
    );
  });

  test('no third slips through while the second is being judged', () => {
    const { all } = unanswered(1);
    all[1].feed().force().pass(POLICY.minIntervalMs);
    expect([all[1].last.state.phase.name, all[2].feed().reason]).toEqual(['judging', 'RolloutHalted']);
  });

  test('a late success lifts the halt', () => {
    const { all } = unanswered(2);
    all[0].report(SATISFIED).end('upgrade');
    expect(all[2].feed().reason).toBe('force');
  });

  test('a late failure counts, and is stored', () => {
    const { all } = unanswered(2);
    all[0].end('fail').restart();
    expect(all[2].feed().status.message).toContain(
      'because the upgrade failed for HelmRelease/apps/r0, and Flux has not handled the force of HelmRelease/apps/r1',
    );
    all[1].end('fail');
    expect(all[2].feed().status.message).toMatch(/because the upgrade failed for \S+r0, \S+r1$/);
    expect(all[0].target.metadata.annotations[LEDGER_ANNOTATION]).toContain('"result":"failed"');
    expect(
      all[1].news.filter(({ type }) => type === 'ended').map(({ ledger }) => ledger.end.outcome),
    ).toEqual(['unanswered', 'failed']);
  });

  test.each([
    ['swallowed', (machine) => machine.end('swallow')],
    ['taken away', (machine) => machine.change({ annotations: { [REQUESTED_AT]: undefined } })],
  ])('a request that is %s counts for nothing', (_, drop) => {
    const { all } = unanswered(2);
    all[0].change({ annotations: { [PAUSE_ANNOTATION]: 'true' } });
    all[1].change({ annotations: { [PAUSE_ANNOTATION]: 'true' } });
    drop(all[0]);
    expect(all[2].feed().reason).toBe('force');
  });
});

test('successes on an earlier version vouch for nothing', () => {
  const { all, reasons, report } = fleet(5);
  report(stale());
  all.forEach(succeed);
  report(stale({}, '2'));
  all.slice(0, 2).forEach(fail);
  expect(reasons()).toBe('BackingOff BackingOff RolloutHalted RolloutHalted RolloutHalted');
});

test('successes count although each release has seen another version of the input', () => {
  const { all, report } = fleet(5);
  report(stale());
  for (const [index, result] of [succeed, succeed, fail, fail].entries())
    result(all[index].report(stale({ id: 'plan-1' }, `write ${index}`)));
  expect(all[4].feed().reason).toBe('force');
});

test('a further change is tried on the failed releases, and only their success lifts the halt', () => {
  const { all, reasons, report } = halted();
  report(stale({}, '2'));
  expect(reasons()).toBe('force Queued RolloutHalted RolloutHalted');
  fail(all[0]);
  all[1].feed().force().end('swallow');
  expect(reasons()).toBe('BackingOff force RolloutHalted RolloutHalted');
  succeed(all[1]);
  expect(reasons()).toBe('BackingOff - force force');
});

test('a failed release that is in sync again is forgotten, by the next leader too', () => {
  const { all, reasons, report } = halted();
  report(SATISFIED);
  for (const machine of all) machine.finishJobs().pass(60 * MINUTE);
  expect(JSON.stringify(all[0].target)).not.toContain('rollout');
  report(stale({}, '2'));
  expect(reasons()).toBe('force Queued Queued Queued');
});

test.each([
  [
    'another input',
    (machine) => machine.report(stale({ causes: [{ ...input('other', '2'), change: 'changed' }] })),
  ],
  [
    'a deleted object',
    (machine) =>
      machine.report(stale({ causes: undefined, changes: [{ ...lacks().missing[0], action: 'Restore' }] })),
  ],
  ['an approval', (machine) => machine.change({ annotations: { [APPROVE_ANNOTATION]: 'plan-1' } })],
])('%s does not wait for a halt', (_, cause) => {
  expect(cause(halted().all[2]).reason).toBe('force');
});

describe('a force for expect would render the input too, so', () => {
  const EXPECTS = [
    ['another gate', (machine) => machine.report(lacks('y'), B)],
    ['the same gate', (machine) => machine.report({ ...stale(), expected: lacks('y').missing })],
  ] as const;

  test.each(EXPECTS)('that of %s waits for a halt', (_, lose) => {
    expect(lose(halted().all[2]).reason).toBe('RolloutHalted');
  });

  test.each(EXPECTS)('that of %s waits for its turn', (_, lose) => {
    const { all, report } = fleet(2);
    report(stale());
    expect(lose(all[1]).reason).toBe('Queued');
  });

  test('it waits while a halted release is traced again, and goes ahead if that is in sync', () => {
    const machine = halted().all[2].feed().finishJobs();
    expect(machine.report(TRACING).report(lacks('y'), B).reason).toBe('Queued');
    expect(machine.report(SATISFIED).reason).toBe('force');
  });
});

test('check finds the halt in the ledgers, in any order and without knowing the cause', () => {
  const reports = halted()
    .all.toReversed()
    .map((machine) => ({
      type: 'report',
      ref: machine.ref,
      protocol: helmRelease,
      gate: TRACED,
      verdict: stale({ causes: undefined }),
      target: machine.live().target,
    }));
  const steps = stepsOf(reports, POLICY, Date.parse('2026-01-01T00:01:00Z'));
  expect(steps.map(({ decision }) => decision.reason)).toEqual([
    'RolloutHalted',
    'RolloutHalted',
    'BackingOff',
    'BackingOff',
  ]);
});

test('nothing is forced until every ledger has been read', () => {
  expect(new Machine(POLICY, new Rollouts(() => false)).report(stale(), TRACED).reason).toBe('Queued');
});

describe('failed releases that are gone', () => {
  /** A new leader, which finds only these releases. */
  function lead(machines: Machine[]) {
    const rollouts = new Rollouts(() => true);
    for (const machine of machines) machine.fleet.rollouts = rollouts;
    for (const machine of machines) machine.pass(MINUTE).restart();
  }

  test.each([
    ['deleted', (machine) => machine.report(undefined)],
    ['no longer traced', (machine) => machine.report(SATISFIED, B).report(undefined)],
    [
      'deleted and installed again',
      (machine) =>
        machine
          .change({
            metadata: { uid: `new-${machine.ref.name}` },
            annotations: { [LEDGER_ANNOTATION]: null },
          })
          .report(SATISFIED),
    ],
  ])('%s, they still halt the others, until the input gives those a new plan', (_, remove) => {
    const { all } = halted();
    all.slice(0, 2).forEach(remove);
    expect(all[2].feed().reason).toBe('RolloutHalted');
    expect(all[2].pass(1000).report(stale({}, '2')).reason).toBe('force');
  });

  test('one that is deleted before the second has failed counts too, for the next leader as well', () => {
    const { all, report } = fleet(3);
    report(stale());
    fail(all[0]).report(undefined);
    all[1].feed().force();
    all[2].feed().finishJobs();
    lead(all.slice(1));
    all[1].end('fail');
    expect(all[2].feed().reason).toBe('RolloutHalted');
  });

  test('one that is deleted while nobody leads, and before a halt, counts too', () => {
    const { all, report } = fleet(3);
    report(stale());
    fail(all[0]);
    all[1].feed().force();
    all[2].feed().finishJobs();
    lead(all.slice(1));
    all[1].end('fail');
    expect(all[2].feed().reason).toBe('RolloutHalted');
  });

  test('a failure among many successes is written to no other release', () => {
    const { all, report } = fleet(4, { minReadyMs: 0 });
    report(stale());
    all.slice(0, 2).forEach(succeed);
    fail(all[2]);
    expect(haltMarkPatch(all[3].feed().last.state, all[3].fleet.rollouts)).toBeUndefined();
  });

  test('the next leader knows of them, even after a write to the input that changes no plan', () => {
    const waiting = halted().all.slice(2);
    for (const machine of waiting)
      machine
        .feed()
        .finishJobs()
        .report(stale({ id: 'plan-1' }, 'noise'));
    lead(waiting);
    expect(waiting.map((machine) => machine.feed().reason)).toEqual(['RolloutHalted', 'RolloutHalted']);
    succeed(waiting[0].report(stale({}, '2')));
    waiting[1].report(stale({}, '2')).repair();
    for (const machine of waiting)
      expect(machine.finishJobs().target.metadata.annotations[HALTED_ANNOTATION]).toBeUndefined();
  });

  test('one that is still there speaks for itself, whatever the halted releases remember', () => {
    const { all } = halted();
    all[2].feed().finishJobs();
    all[0].report(undefined).report(SATISFIED).finishJobs();
    expect(all[2].feed().reason).toBe('force');
  });

  test.each(['', 'null', '{"failed":7}', '{"planId":1,"failed":[null,{"uid":"x","at":"now"}]}'])(
    'the mark %j halts nothing',
    (mark) => {
      const [machine] = fleet(1).all;
      expect(machine.change({ annotations: { [HALTED_ANNOTATION]: mark } }).report(stale()).reason).toBe(
        'force',
      );
    },
  );
});

describe('releases that each have their own copy of an input', () => {
  const ownCopy = ({ ref }: Machine, fields = ['data.host'], version = '1') =>
    stale(
      {
        id: `${ref.name}-${version}`,
        causes: [{ ...input(ref.name, version), change: 'changed' }],
        changes: [{ apiGroup: '', kind: 'ConfigMap', name: ref.name, action: 'Change', fields }],
      },
      version,
    );
  function twoFailed() {
    const { all } = fleet(4);
    for (const machine of all) machine.target.status.history[0].chartName = 'shop';
    for (const machine of all.slice(0, 2)) machine.report(ownCopy(machine));
    expect(all[1].reason).toBe('Queued');
    all.slice(0, 2).forEach(fail);
    return all;
  }

  test('are one rollout, which stays halted through later copies until a failed release succeeds', () => {
    const [first, , third] = twoFailed();
    expect(third.pass(MINUTE).report(ownCopy(third)).finishJobs().reason).toBe('RolloutHalted');
    third.pass(120 * MINUTE).report(ownCopy(third, undefined, '2'));
    expect(third.restart().reason).toBe('RolloutHalted');
    succeed(first.report(ownCopy(first, undefined, '2')));
    expect(third.feed().reason).toBe('force');
  });

  test.each([
    ['writes other fields', (machine) => machine.report(ownCopy(machine, ['data.port']))],
    [
      'has another chart',
      (machine) =>
        machine.change({ status: { history: [{ version: 1, chartName: 'blog' }] } }).report(ownCopy(machine)),
    ],
    ['is changed hours later', (machine) => machine.pass(120 * MINUTE).report(ownCopy(machine))],
  ])('do not halt one that %s', (_, change) => {
    expect(change(twoFailed()[2]).reason).toBe('force');
  });
});

test('a step names those who wait for it, and no more of them than may go', () => {
  const { all, report } = fleet(6);
  report(stale());
  const [first] = all;
  const { rollouts } = first.fleet;
  first.force();
  const woken: string[] = [];
  // Until now the others have been stepped by hand. Here the first one's last step is taken in as the sink does.
  first.fleet.rollouts = new Rollouts(() => true);
  first.report(SATISFIED).end('upgrade');
  for (const id of rollouts.take(first.last)) {
    woken.push(id.split('/').at(-1));
    all.find(({ ref }) => id.endsWith(ref.name)).feed();
  }
  expect(woken).toEqual(['r1', 'r2']);
});

test('a failure wakes all who wait behind it, so that each keeps a copy of it', () => {
  const { all, report } = fleet(4);
  report(stale());
  const [first] = all;
  const { rollouts } = first.force().fleet;
  first.fleet.rollouts = new Rollouts(() => true);
  const jobs: string[] = [];
  for (const id of rollouts.take(first.end('fail').last))
    jobs.push(all.find(({ ref }) => id.endsWith(ref.name)).feed().last.next.job);
  expect(jobs).toEqual(['force', 'halt', 'halt']);
});

test('the retry of a failure keeps its cause, and does not spread the halt to other inputs', () => {
  const { all } = halted();
  for (const machine of all.slice(0, 2)) {
    machine.pass(60 * MINUTE).report(stale({ causes: undefined }));
    expect(machine.status.cause).toBe('ConfigMap/shared/input changed');
    expect(fail(machine).ledger.plan.because).toBe('ConfigMap/shared/input changed');
  }
  expect(all[2].feed().reason).toBe('RolloutHalted');
  expect(all[3].report(stale({ causes: [{ ...input('other', '2'), change: 'changed' }] })).reason).toBe(
    'force',
  );
});

describe('a failed release that recovers through an edit of its own', () => {
  const pin = (
    machine: Machine,
    edit: Json = { metadata: { generation: 2 }, status: { observedGeneration: 2 } },
  ) => machine.change(edit).report(SATISFIED).finishJobs().restart();

  test.each([
    ['spec', undefined],
    ['valuesFrom', { status: { lastAttemptedConfigDigest: 'other' } }],
    ['chart', { status: { lastAttemptedRevision: '2.0.0' } }],
  ])('%s does not end the halt', (_, edit) => {
    const { all, reasons } = halted();
    pin(all[0], edit);
    expect(reasons()).toBe('- BackingOff RolloutHalted RolloutHalted');
  });

  test('is not the one to try a new version of the input', () => {
    const { all, reasons, report } = halted();
    pin(all[0]);
    report(stale({}, '2'));
    expect(reasons()).toBe('RolloutHalted force RolloutHalted RolloutHalted');
    succeed(all[1]);
    expect(reasons()).toBe('force - force Queued');
  });

  test('leaves that to the next release if all have, but not after a write that changes no plan', () => {
    const { all, reasons } = halted();
    for (const machine of all.slice(0, 2)) pin(machine);
    for (const machine of all.slice(2)) machine.report(stale({ id: 'plan-1' }, 'noise'));
    expect(reasons()).toBe('- - RolloutHalted RolloutHalted');
    for (const machine of all.slice(2)) machine.pass(1000).report(stale({}, '2'));
    expect(reasons()).toBe('- - force Queued');
    succeed(all[2]);
    expect(reasons()).toBe('- - - force');
  });
});

describe('an upgrade that differs from its plan', () => {
  const upgrade = (machine: Machine) => machine.feed().force().report(TRACING).end('upgrade');
  const mismatch = (wouldBeHeld = true, planId = 'plan-1') => ({
    ...SATISFIED,
    mismatch: { revision: 2, planId, objects: [], wouldBeHeld },
  });

  test.each([
    ['with harm fails, though the release is in sync', mismatch(), 'RolloutHalted'],
    ['harmlessly succeeds', mismatch(false), 'force'],
    ["is not blamed for another plan's harm", mismatch(true, 'other'), 'force'],
  ])('%s', (_, verdict, expected) => {
    const { all, report } = fleet(3);
    report(stale());
    for (const machine of all.slice(0, 2))
      upgrade(machine).report(verdict).finishJobs().report(SATISFIED).restart();
    expect(all[2].feed().reason).toBe(expected);
  });

  test('does not stop a new version of the input', () => {
    const { all, reasons, report } = fleet(3);
    report(stale());
    for (const machine of all.slice(0, 2)) upgrade(machine).report(mismatch()).finishJobs();
    report(stale({}, '2'));
    expect(reasons()).toBe('force Queued Queued');
  });

  test('never widens the rollout: the next release waits for the check, but not for long', () => {
    const { all, reasons, report } = fleet(5);
    report(stale());
    upgrade(all[0]);
    expect(reasons()).toBe('- Queued Queued Queued Queued');
    all[0].report(mismatch());
    expect(reasons()).toBe('- force Queued Queued Queued');
    upgrade(all[1]).pass(30_000);
    expect(reasons()).toBe('- - force force Queued');
  });
});
