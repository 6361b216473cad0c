import { expect, test } from '@jest/globals';
import { APPROVE_ANNOTATION } from '../../../../src/domain/force/approval.js';
import { PAUSE_ANNOTATION } from '../../../../src/domain/force/pause.js';
import { confirmWithdrawal } from '../../../../src/domain/force/withdraw.js';
import { FORCE_AT, REQUESTED_AT } from '../../../../src/domain/helm-release.js';
import { holdOf } from '../../../../src/domain/trace/harms.js';
import { condition, READY } from '../../releases.js';
import { B, lacks, Machine, POLICY, SATISFIED, stale, TRACED, TRACING, UNKNOWN, WAITING } from './machine.js';

const HELD = stale({ holds: [holdOf({ code: 'Remove' })] });
const traced = () => Object.assign(new Machine(), { gate: TRACED });
const sent = () => traced().report(stale()).force();
const approved = () =>
  traced()
    .change({ annotations: { [APPROVE_ANNOTATION]: 'plan-1' } })
    .report(HELD)
    .force();
const pause = (machine: Machine, value = 'true') =>
  machine.change({ annotations: { [PAUSE_ANNOTATION]: value } });
const namespace = { metadata: { name: 'apps', annotations: { [PAUSE_ANNOTATION]: 'true' } } };

test.each([
  ['its input has changed', () => sent().report(TRACING)],
  ['there is another plan', () => sent().report(stale({}, '2'))],
  ['the release is in sync', () => sent().report(SATISFIED).pass(1000)],
  ['its plan is now held', () => sent().report(HELD)],
  ['its approval was removed', () => approved().change({ annotations: { [APPROVE_ANNOTATION]: null } })],
  ['it is paused', () => pause(sent())],
  [
    'it was given up as unanswered, and is then paused',
    () => pause(sent().pass(POLICY.minIntervalMs).finishJobs()),
  ],
  ['a new leader finds another plan', () => sent().report(undefined).report(TRACING).report(stale({}, '2'))],
  ["a gate's input has gone", () => new Machine().report(lacks()).force().report(WAITING)],
])('a force that Flux has not started on is taken back if %s', (_, scene) => {
  const machine = scene().withdraw();
  expect(Object.keys(machine.target.metadata.annotations)).not.toContain(FORCE_AT);
  expect(Object.keys(machine.target.metadata.annotations)).not.toContain(REQUESTED_AT);
  expect(machine.news.filter(({ ledger }) => ledger?.end?.outcome === 'withdrawn')).toHaveLength(1);
  expect(machine.restart().ledger.end.outcome).toBe('withdrawn');
});

test("a Namespace's pause takes it back too", () => {
  const machine = sent();
  const report = {
    type: 'report',
    ref: machine.ref,
    gate: TRACED,
    verdict: stale(),
    pausedNamespaces: [namespace],
  };
  expect(machine.feed(report).last.next.job).toBe('withdraw');
});

test.each([
  ['its plan stands', sent],
  ['its held plan was approved', approved],
  ['it has only just been sent, and the release is in sync', () => sent().report(SATISFIED)],
  ['a watch is broken', () => sent().report(UNKNOWN)],
  ['a new leader has yet to trace it', () => sent().report(undefined).report(TRACING)],
  [
    'another gate that asked still does',
    () => traced().report(lacks('y'), B).report(stale()).force().report(TRACING),
  ],
  [
    'Flux is reconciling',
    () =>
      pause(
        sent().change({ status: { conditions: [READY, condition('Reconciling', 'True', 'Progressing')] } }),
      ),
  ],
  [
    "the request is now someone else's",
    () => pause(sent().change({ annotations: { [REQUESTED_AT]: 'theirs' } })),
  ],
])('a force is left alone if %s', (_, scene) => {
  expect(scene().last.next.job).toBeUndefined();
});

test('a cache that is only behind the plan takes nothing back', () => {
  const machine = sent();
  const live = machine.live();
  expect(
    confirmWithdrawal(machine.report(TRACING).last.state, live, machine.fleet, machine.now),
  ).toBeUndefined();
});

test('a withdrawn force costs no token, no backoff and no approval', () => {
  const machine = approved();
  for (let round = 0; round <= POLICY.burst; round++)
    pause(pause(machine).withdraw().restart(), 'false').force();
  expect(machine.ledger).toMatchObject({ fruitless: 0, plan: { approved: true } });
});

test('a force that Flux had just read is followed to its real outcome', () => {
  const machine = pause(approved()).withdraw().end('fail');
  expect(machine.ledger).toMatchObject({
    end: { outcome: 'failed' },
    rollout: { result: 'failed' },
    usedApproval: 'plan-1',
  });
});

test('a drift correction asks for a reconcile, and not for a force', () => {
  const { annotations } = traced()
    .report(stale({ isDriftCorrection: true }))
    .confirm().patch;
  expect([FORCE_AT in annotations, REQUESTED_AT in annotations]).toEqual([false, true]);
});
