import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { compileGate } from '../../../../src/gates/cluster-gate/compile.js';
import type { Json } from '../../../support/api.js';

const compile = (...windows: Json[]): Json =>
  compileGate('g', { target: { selector: {} }, trace: {}, windows }, { canForce: () => true });

function next(windows: Json[], now: string): string {
  const opening = compile(...windows).gate.nextWindow(Date.parse(now));
  return opening === undefined ? 'open' : new Date(opening).toISOString().replace(':00.000', '');
}

const NIGHT = { schedule: '0 22 * * mon-fri', duration: '4h' };
const berlin = (schedule: string, duration = '30m') => ({ schedule, duration, timeZone: 'Europe/Berlin' });

test.each([
  ['just before', [NIGHT], '2026-01-02T21:59:59.999Z', '2026-01-02T22:00Z'],
  ['at its start', [NIGHT], '2026-01-02T22:00:00Z', 'open'],
  ['past midnight, on a day that it does not name', [NIGHT], '2026-01-03T01:59:59.999Z', 'open'],
  ['at its end', [NIGHT], '2026-01-03T02:00:00Z', '2026-01-05T22:00Z'],
  [
    'the earlier of two',
    [NIGHT, { schedule: '@weekly', duration: '1h' }],
    '2026-01-03T12:00:00Z',
    '2026-01-04T00:00Z',
  ],
  ['in winter', [berlin('0 9 * * *')], '2026-03-28T00:00:00Z', '2026-03-28T08:00Z'],
  [
    'the morning after the clocks went forward',
    [berlin('0 9 * * *')],
    '2026-03-28T12:00:00Z',
    '2026-03-29T07:00Z',
  ],
  ['the morning after they went back', [berlin('0 9 * * *')], '2026-10-24T12:00:00Z', '2026-10-25T08:00Z'],
  [
    'a time that is skipped opens after the gap',
    [berlin('30 2 * * *')],
    '2026-03-28T12:00:00Z',
    '2026-03-29T01:00Z',
  ],
  ['and is open then', [berlin('30 2 * * *')], '2026-03-29T01:29:00Z', 'open'],
  ['a time that comes twice opens the first time', [berlin('30 2 * * *')], '2026-10-25T00:45:00Z', 'open'],
  ['and not the second', [berlin('30 2 * * *')], '2026-10-25T01:45:00Z', '2026-10-26T01:30Z'],
  ['a duration is time that passes', [berlin('0 1 * * *', '3h')], '2026-03-29T02:59:00Z', 'open'],
  ['also when the clocks go back', [berlin('0 1 * * *', '3h')], '2026-10-25T02:00:00Z', '2026-10-26T00:00Z'],
])('%s', (_, windows, now, expected) => {
  expect(next(windows, now)).toBe(expected);
});

test('an opening that is announced is open when it comes, and what was asked before changes no answer', () => {
  const windows = [berlin('30 2 * * *'), berlin('*/20 1-3 * * sun', '5m')];
  const { nextWindow } = compile(...windows).gate;
  const around = fc.constantFrom(Date.parse('2026-03-28T22:00Z'), Date.parse('2026-10-24T22:00Z'));
  const property = fc.property(around, fc.nat(360), (start, minutes) => {
    const now = start + minutes * 60_000;
    const opening = nextWindow(now);
    expect(opening).toBe(compile(...windows).gate.nextWindow(now));
    expect(nextWindow(opening ?? now)).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test.each([
  ['schedule', ''],
  ['schedule', 'nightly'],
  ['schedule', '0 25 * * *'],
  ['schedule', '0 0 22 * * *'],
  ['schedule', '0 0 30 2 *'],
  ['schedule', '2030-01-01T00:00:00'],
  ['schedule', '@reboot'],
  ['duration', '2 hours'],
  ['duration', '1d'],
  ['duration', '0'],
  ['duration', '-1h'],
  ['timeZone', 'Europe/Berln'],
  ['timeZone', ''],
])('the %s %j stalls the gate, and the message names the field', (field, value) => {
  expect(compile(NIGHT, { ...NIGHT, [field]: value }).problem).toEqual({
    reason: 'InvalidGate',
    message: expect.stringContaining(`spec.windows[1].${field}: `),
  });
});

test('an empty list of windows restricts nothing', () => {
  expect(compile().gate.nextWindow).toBeUndefined();
});
