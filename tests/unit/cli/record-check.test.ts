import { expect, test } from '@jest/globals';
import { checkRecord } from '../../../src/cli/record-check.js';

const RECORD = { namespace: 'shop', name: 'web', gate: 'g', releaseGeneration: 1 };
const IN_SYNC = { ...RECORD, standing: 'in sync', reason: 'Satisfied' };
const HELD = { ...RECORD, standing: 'held', reason: 'Remove' };
const gates = (status = {}) => [
  { metadata: { name: 'g', generation: 2 }, status: { observedGeneration: 2, ...status } },
];
const ALL_WELL = {
  controller: { lease: 'l', running: true },
  release: { metadata: { generation: 1 } },
  gates: gates(),
};

test.each([
  ['a controller that holds its Lease', {}],
  ['a user who has only the view role', { gates: undefined, controller: { lease: 'l' } }],
  ['a controller that has no Lease', { controller: {} }],
  ['another record that cannot be written', { gates: gates({ unrecorded: ['shop/api'] }) }],
])('a record stays in sync with %s', (_, evidence) => {
  expect(checkRecord(IN_SYNC, { ...ALL_WELL, ...evidence })).toEqual(IN_SYNC);
});

test.each([
  ['its controller is down', { controller: { lease: 'l', running: false } }, true],
  ['its controller cannot write it', { gates: gates({ unrecorded: ['shop/web'] }) }, true],
  ['its gate is gone', { gates: [] }, true],
  ['its gate is invalid', { gates: gates({ conditions: [{ type: 'Ready', reason: 'InvalidGate' }] }) }, true],
  ['the release has been edited', { release: { metadata: { generation: 2 } } }, true],
  ["the gate's status is of an earlier spec", { gates: gates({ observedGeneration: 1 }) }, false],
])('in sync becomes unknown, and a hold stays on show, if %s', (_, evidence, isOutdated) => {
  const outdated = isOutdated ? expect.any(String) : undefined;
  const checked = (status) => checkRecord(status, { ...ALL_WELL, ...evidence });
  expect(checked(IN_SYNC)).toMatchObject({ standing: 'unknown', reason: 'RecordOutdated', outdated });
  expect(checked(HELD)).toEqual({ ...HELD, outdated });
});
