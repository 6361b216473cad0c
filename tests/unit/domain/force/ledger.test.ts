import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { APPROVE_ANNOTATION } from '../../../../src/domain/force/approval.js';
import { formatLedger, LEDGER_ANNOTATION, parseLedger } from '../../../../src/domain/force/ledger.js';
import { input, lacks, Machine, SATISFIED, stale, TRACED } from './machine.js';
import * as released from './released-ledger.js';

/** The ledger of an approved force that failed in a rollout, which has every field. */
function fullLedger(verdict = stale()): string {
  const machine = Object.assign(new Machine(), { gate: TRACED });
  machine.change({ annotations: { [APPROVE_ANNOTATION]: 'plan-1' } }).report(verdict);
  return machine.force().end('fail').target.metadata.annotations[LEDGER_ANNOTATION];
}

test('the last release reads all that it knows of what is written now', () => {
  const text = fullLedger();
  const { plan, usedApproval, rollout, ...old } = parseLedger(text);
  expect([plan, usedApproval, rollout]).not.toContain(undefined);
  expect(JSON.parse(text).version).toBe(1);
  expect(released.parseLedger(text)).toEqual(old);
  expect(formatLedger(parseLedger(text))).toBe(text);
});

test('what the last release writes is read whole, and written back the same', () => {
  const text = released.formatLedger(released.parseLedger(fullLedger()));
  expect(parseLedger(text)).toEqual(released.parseLedger(text));
  expect(formatLedger(parseLedger(text))).toBe(text);
});

test.each([
  ['upgrade', SATISFIED, 'repaired'],
  ['fail', lacks(), 'failed'],
  ['swallow', lacks(), 'swallowed'],
])('a force that the last release has sent is followed to its end (%s)', (how, verdict, outcome) => {
  const sent = new Machine().report(lacks()).force();
  const baseline = { revision: 1, failures: 2, generation: 1, handled: '' };
  const machine = Object.assign(new Machine(), { target: sent.target });
  machine.change({
    annotations: { [LEDGER_ANNOTATION]: released.formatLedger({ ...sent.ledger, baseline }) },
    status: { failures: 2, history: [{ version: 1, lastDeployed: 'then' }], lastAttemptedRevision: '1.0.0' },
  });
  expect(machine.report(verdict).end(how).ledger.end.outcome).toBe(outcome);
});

test('it stays small however many lookups are suspected, and keeps those in other namespaces', () => {
  const near = Array.from({ length: 1000 }, (_, index) => ({ ...input(`own-${index}`), namespace: 'apps' }));
  const text = fullLedger(stale({ causes: undefined, lookups: [...near, input('input')] }));
  expect(text.length).toBeLessThan(1500);
  expect(parseLedger(text).rollout.inputs.has([...parseLedger(fullLedger()).rollout.inputs.keys()][0])).toBe(
    true,
  );
});

test('no edit of the new fields loses the throttle, or fails a round trip', () => {
  const json = JSON.parse(fullLedger());
  const within = fc.tuple(fc.constantFrom(...Object.keys(json.rollout)), fc.jsonValue());
  const edits = fc.oneof(
    fc.tuple(fc.constantFrom('planId', 'because', 'approved', 'usedApproval', 'rollout'), fc.jsonValue()),
    within.map(([key, value]) => ['rollout', { ...json.rollout, [key]: value }]),
  );
  const property = fc.property(edits, ([key, value]) => {
    const ledger = parseLedger(JSON.stringify({ ...json, [key]: value }));
    expect(ledger.backoffs).toBe(1);
    expect(parseLedger(formatLedger(ledger))).toEqual(ledger);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
