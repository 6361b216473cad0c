import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { LEDGER_ANNOTATION } from '../../../../src/domain/force/ledger.js';
import { condition, release } from '../../releases.js';
import {
  A,
  B,
  lacks,
  Machine,
  MINUTE,
  OBSERVER,
  POLICY,
  REF,
  SATISFIED,
  UNKNOWN,
  WAITING,
} from './machine.js';

const demanding = (policy?) => new Machine(policy).report(lacks());
const futile = () => demanding().force().end('upgrade');

test.each([
  [SATISFIED, A],
  [WAITING, A],
  [UNKNOWN, A],
  [lacks('x', { hold: { reason: 'ObjectTerminating', code: 'ObjectTerminating', message: 'going' } }), A],
  [lacks(), { name: 'a', mode: 'Observe' }],
])('only an unsatisfied, unheld gate in Force mode asks for a force (%#)', (verdict, gate) => {
  expect(new Machine().report(verdict, gate).last.next).toEqual({});
});

describe('the bucket', () => {
  test('gives three forces at once, and then one per interval', () => {
    const machine = demanding();
    for (let round = 0; round < 3; round++) machine.repair().report(lacks());
    expect([machine.reason, machine.wait]).toEqual(['Throttled', 5]);
    machine
      .pass(5 * MINUTE)
      .repair()
      .report(lacks());
    expect([machine.reason, machine.wait]).toEqual(['Throttled', 5]);
  });

  test.each([
    ['a restart', (machine) => machine.restart()],
    ['a wiped ledger', (machine) => machine.change({ annotations: { [LEDGER_ANNOTATION]: undefined } })],
    ['a garbled ledger', (machine) => machine.change({ annotations: { [LEDGER_ANNOTATION]: '{' } })],
    [
      'a ledger from the future',
      (machine) => machine.change({ annotations: { [LEDGER_ANNOTATION]: '{"at":"2999-01-01T00:00:00Z"}' } }),
    ],
  ])('survives %s', (_, disturb) => {
    const machine = disturb(
      demanding({ ...POLICY, burst: 1 })
        .repair()
        .report(lacks()),
    );
    expect([machine.reason, machine.wait]).toEqual(['Throttled', 5]);
  });

  test('a time in the future is clamped once, so it cannot throttle for ever', () => {
    const ledger = '{"at":"2999-01-01T00:00:00Z","spent":1e9,"outcome":"repaired"}';
    const machine = new Machine().change({ annotations: { [LEDGER_ANNOTATION]: ledger } }).report(lacks());
    expect(machine.reason).toBe('Throttled');
    expect(machine.pass(5 * MINUTE).report(lacks()).reason).toBe('force');
  });

  test('no sequence of outcomes and pauses gets more forces than it allows', () => {
    const rounds = fc.array(
      fc.tuple(fc.constantFrom('repair', 'upgrade', 'fail', 'swallow'), fc.nat(8 * MINUTE), fc.boolean()),
      { maxLength: 25 },
    );
    const property = fc.property(fc.integer({ min: 1, max: 4 }), rounds, (burst, rounds) => {
      const machine = demanding({ ...POLICY, burst });
      const times: number[] = [];
      for (const [how, pause, restart] of rounds) {
        machine.pass(pause).report(lacks());
        if (restart) machine.restart();
        if (machine.reason !== 'force') continue;
        if (how === 'repair') machine.repair();
        else machine.force().end(how);
        times.push(machine.ledger.at);
      }
      for (const [first, start] of times.entries()) {
        for (const [later, end] of times.slice(first).entries()) {
          expect(later + 1).toBeLessThanOrEqual(burst + (end - start) / POLICY.minIntervalMs + 1e-6);
        }
      }
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('after a fruitless force', () => {
  test('the wait doubles up to the longest interval, and a repair starts it afresh', () => {
    const machine = demanding();
    const waits = [];
    for (const how of ['upgrade', 'fail', 'upgrade', 'fail', 'upgrade', 'fail']) {
      waits.push(machine.force().end(how).restart().wait);
      machine.pass(machine.wait * MINUTE);
    }
    expect(waits).toEqual([5, 10, 20, 40, 60, 60]);
    expect(machine.repair().report(lacks()).force().end('fail').wait).toBe(5);
  });

  test('two swallowed forces in a row cost no wait, and the third does', () => {
    const machine = demanding({ ...POLICY, burst: 9 });
    expect([1, 2, 3].map(() => machine.force().end('swallow').reason)).toEqual([
      'force',
      'force',
      'BackingOff',
    ]);
    expect([machine.wait, machine.ledger.fruitless]).toEqual([5, 3]);
  });

  test.each([
    ['an input arrives', (machine) => machine.report(lacks('x', { inputs: ['input', 'new'] })), 'force'],
    ['an input returns', (machine) => machine.report(WAITING).report(lacks()), 'force'],
    [
      'the generation changes',
      (machine) => machine.change({ metadata: { generation: 2 }, status: { observedGeneration: 2 } }),
      'force',
    ],
    ['another object goes', (machine) => machine.report(lacks('xy')), 'force'],
    ['another object goes after a restart', (machine) => machine.restart().report(lacks('xy')), 'force'],
    ["another gate's object goes", (machine) => machine.report(lacks('y'), B), 'force'],
    ['another gate waits for an input', (machine) => machine.report(WAITING, B), 'BackingOff'],
    [
      "another gate's input comes, and that gate lacks nothing",
      (machine) => machine.report(WAITING, B).report(SATISFIED, B),
      'BackingOff',
    ],
    [
      'the input of a gate that only observes returns',
      (machine) => machine.report(WAITING, OBSERVER).report(lacks(), OBSERVER),
      'BackingOff',
    ],
    ['a watch breaks and heals', (machine) => machine.report(UNKNOWN).report(lacks()), 'BackingOff'],
    ['the same object comes and goes', (machine) => machine.report(SATISFIED).report(lacks()), 'BackingOff'],
  ])('when %s', (_, change, expected) => {
    expect(change(futile()).reason).toBe(expected);
  });

  test('the streak is forgotten once the target is whole and the wait is over', () => {
    expect(
      futile()
        .report(SATISFIED)
        .pass(5 * MINUTE).ledger.fruitless,
    ).toBe(0);
  });

  test('a gate that had no part in the force does not keep the streak alive', () => {
    const machine = futile().report(WAITING, B).report(SATISFIED);
    expect(machine.pass(5 * MINUTE).ledger.fruitless).toBe(0);
  });
});

describe('the outcome', () => {
  test('is repaired if each object was seen, however briefly and even if the upgrade failed', () => {
    const machine = new Machine()
      .report(lacks('xy'))
      .force()
      .report(lacks('y'))
      .report(lacks('x'))
      .report(lacks('xy'));
    expect(machine.end('fail').ledger.end.outcome).toBe('repaired');
  });

  test('is not repaired by a verdict that does not list what is missing', () => {
    expect(
      demanding().force().report(WAITING).report(UNKNOWN).report(lacks()).end('upgrade').ledger.end.outcome,
    ).toBe('futile');
  });

  test("is repaired if live reads find what the object's watch has not brought yet", () => {
    const machine = demanding().force();
    machine.change({ status: { lastHandledReconcileAt: machine.ledger.token } }).pass(1000);
    machine.feed({
      type: 'judged',
      live: { ...machine.live(), verdicts: [{ gate: A, verdict: SATISFIED }] },
    });
    expect(machine.ledger.end.outcome).toBe('repaired');
  });

  test('keeps the reason of a failure that Ready no longer shows', () => {
    const { conditions } = release().status;
    const machine = demanding()
      .force()
      .change({ status: { conditions: [condition('Ready', 'False', 'UpgradeFailed')] } });
    expect(machine.change({ status: { conditions } }).end('fail').ledger.end.message).toContain(
      'UpgradeFailed',
    );
  });

  test('is unanswered after an interval, and the next force ignores the stale request', () => {
    const machine = demanding()
      .force()
      .pass(5 * MINUTE)
      .finishJobs();
    expect([machine.ledger.end.outcome, machine.reason, machine.last.next.slot]).toEqual([
      'unanswered',
      'BackingOff',
      undefined,
    ]);
    expect(machine.pass(5 * MINUTE).reason).toBe('force');
  });

  test('a force that Flux took keeps its slot until well past the timeout', () => {
    const machine = demanding().force();
    machine.change({ status: { lastHandledForceAt: machine.ledger.token } });
    expect(machine.pass(19 * MINUTE).last.next.slot).toBe('taken');
    expect(machine.pass(MINUTE).finishJobs().ledger.end.outcome).toBe('failed');
  });

  test('waits for a gate that cannot tell, but not for ever', () => {
    const machine = demanding().force().report(UNKNOWN).end('upgrade');
    expect(machine.ledger.end).toBeUndefined();
    expect(machine.pass(5 * MINUTE).finishJobs().ledger.end.outcome).toBe('futile');
  });

  test('is reached by the next leader, and is news once', () => {
    const machine = demanding().force().restart();
    expect(machine.last.next.slot).toBe('taken');
    machine.report(SATISFIED).end('upgrade').restart();
    expect(machine.news.map(({ type }) => type).filter((type) => type !== 'status')).toEqual([
      'forced',
      'recovered',
      'ended',
    ]);
  });
});

describe('the live confirmation refuses', () => {
  const verdicts = (verdict) => ({ verdicts: [{ gate: A, verdict }] });
  const target = (fields) => ({ target: { state: 'present', object: release(fields) } });
  test.each([
    ['an object that is back', verdicts(SATISFIED)],
    ['an input that has gone', verdicts(WAITING)],
    ['a read that fails', verdicts(UNKNOWN)],
    [
      'a terminating object',
      verdicts(lacks('x', { hold: { reason: 'ObjectTerminating', code: 'ObjectTerminating', message: '' } })),
    ],
    ['a gate that has been replaced', { verdicts: [{ gate: { ...A }, verdict: lacks() }] }],
    ['a target that has gone', { target: { state: 'absent', ref: REF } }],
    ['a target that cannot be read', { target: UNKNOWN }],
    ['a target that has been suspended', target({ spec: { suspend: true } })],
    [
      "another replica's force",
      target({ metadata: { annotations: { [LEDGER_ANNOTATION]: '{"at":"2026-01-01T00:00:00Z"}' } } }),
    ],
  ])('%s', (_, live) => {
    expect(demanding().confirm(live)).toEqual({
      refusal: expect.objectContaining({ cause: expect.anything() }),
    });
  });
});

test('a rejected patch spends no throttle, and is retried with backoff or when the server asks', () => {
  const machine = demanding({ ...POLICY, burst: 1 });
  const cause = { reason: 'ForceRejected', message: 'answered 500' };
  const delays = [0, 0, 0, 30_000].map((retryAfterMs) => {
    machine.feed({ type: 'sending', flight: machine.confirm().flight });
    machine.feed({ type: 'failed', job: 'force', cause, routine: false, refused: true, retryAfterMs });
    const delay = machine.last.next.wakeAt - machine.now;
    expect(machine.report(UNKNOWN).report(lacks()).reason).toBe('ForceRejected');
    expect(machine.pass(delay).reason).toBe('force');
    return delay;
  });
  expect(delays).toEqual([250, 500, 1000, 30_000]);
});

test('a patch whose answer was lost keeps its slot, and counts as a force when it shows on the target', () => {
  const machine = demanding();
  const { patch, flight } = machine.confirm();
  machine
    .feed({ type: 'sending', flight })
    .feed({ type: 'failed', job: 'force', cause: UNKNOWN, routine: false });
  expect(machine.last.next.slot).toBe('taken');
  expect(machine.change(patch).reason).toBe('Forcing');
  expect(machine.news.filter(({ type }) => type === 'forced')).toHaveLength(1);
});

test.each([
  WAITING,
  UNKNOWN,
  lacks('y', { hold: { reason: 'NeverSettles', code: 'NeverSettles', message: '' } }),
])('no gate vetoes another (%#)', (verdict) => {
  expect(demanding().report(verdict, B).force().ledger.missing.has('b')).toBe(false);
});

test('without a free slot, a force queues', () => {
  const machine = demanding().feed(undefined, false);
  expect([machine.reason, machine.last.next]).toEqual(['Queued', { slot: 'wanted' }]);
});

test.each([
  ['true', 'Paused'],
  ['yes please', 'Paused'],
  ['1', 'Paused'],
  ['2026-01-01T01:10:00+01:00', 'Paused'],
  ['2025-12-31T23:59:59Z', 'force'],
  ['false', 'force'],
  ['', 'force'],
])('the pause annotation %j gives %s', (value, expected) => {
  expect(demanding().change({ annotations: { 'rendergate.dev/pause': value } }).reason).toBe(expected);
});

test('a pause wakes the target when it ends', () => {
  const machine = demanding().change({ annotations: { 'rendergate.dev/pause': '2026-01-01T00:10:00Z' } });
  expect(machine.last.next).toEqual({ wakeAt: machine.now + 10 * MINUTE });
});

test("--observe plans no write, not even the outcome of another controller's force", () => {
  const observer = new Machine({ ...POLICY, observe: true });
  observer.target = demanding().force().target;
  observer
    .report(SATISFIED)
    .change({ status: { lastHandledReconcileAt: observer.ledger.token } })
    .report(lacks());
  expect([observer.reason, observer.last.next]).toEqual(['Observing', {}]);
});

test('a status is news when it changes, and a hold is announced once', () => {
  const machine = new Machine().change({ annotations: { 'rendergate.dev/pause': 'true' } });
  for (const verdict of [
    lacks(),
    lacks(),
    { ...UNKNOWN, reason: 'Syncing' },
    lacks(),
    UNKNOWN,
    lacks(),
    SATISFIED,
    lacks(),
  ])
    machine.report(verdict);
  const told = machine.news
    .filter(({ type }) => type === 'status' || type === 'hold')
    .map(({ status, type }) => `${status.reason}${type === 'hold' ? '!' : ''}`);
  expect(told).toEqual(['Paused!', 'ApiError', 'Paused', 'Satisfied', 'Paused!']);
});
