import { expect, test } from '@jest/globals';
import { HARM_CODES, holdOf } from '../../../src/domain/trace/harms.js';
import { fewHolds } from '../../../src/report/summary.js';
import { Machine, stale as staleVerdict } from '../domain/force/machine.js';
import { standingOf } from '../../../src/report/standing.js';

const ref = (name: string) => ({ apiGroup: '', kind: 'ConfigMap', name });

test.each([
  ['satisfied', 'Satisfied', 'in sync'],
  ['unknown', 'Forbidden', 'unknown'],
  ['waiting', 'InputMissing', 'waiting'],
  ['waiting', 'ValuesChanged', 'waiting'],
  ['waiting', 'WorkloadUnready', 'waiting'],
  ['waiting', 'ReleaseFailed', 'failed'],
  ...'ForceDue ForceRejected OutsideWindow ValuesChanged WorkloadUnready AwaitingDependency AwaitingWave Observing Paused'
    .split(' ')
    .map((reason) => ['unsatisfied', reason, 'stale']),
  ...'DriftDetectionWarns AwaitingApproval RolloutHalted Suspended Forbidden'
    .split(' ')
    .map((reason) => ['unsatisfied', reason, 'held']),
])('%s with %s is %s', (state, reason, standing) => {
  expect(standingOf({ state, reason })).toBe(standing);
});

test('every harm makes a release held', () => {
  const standings = HARM_CODES.map((code) => standingOf({ state: 'unsatisfied', reason: code }));
  expect(new Set(standings)).toEqual(new Set(['held']));
});

test.each([
  [[{ ...ref('a'), action: 'Change' }], true],
  [[{ ...ref('a'), action: 'Remove' }], true],
  [[{ ...ref('a'), action: 'Restore' }], undefined],
  [[], true],
])('only an object that does not exist is called missing (%#)', (changes, stale) => {
  expect(
    new Machine().report({ ...staleVerdict({ changes }), missing: [ref('a')] }).status.missing[0].stale,
  ).toBe(stale);
});

test('a status keeps a hold of each code, however many others there are', () => {
  const removals = Array.from({ length: 50 }, (_, n) => holdOf({ code: 'Remove', object: ref(`${n}`) }));
  expect(fewHolds([...removals, holdOf({ code: 'Restart' })]).map(({ code }) => code)).toEqual([
    ...Array(19).fill('Remove'),
    'Restart',
  ]);
});
