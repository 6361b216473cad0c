import { describe, expect, test } from '@jest/globals';
import { Environment } from '@marcbachmann/cel-js';
import fc from 'fast-check';
import { unknown } from '../../../../src/domain/reads.js';
import { Expression } from '../../../../src/gates/cluster-gate/expression.js';
import { Overtime } from '../../../../src/gates/cluster-gate/overtime.js';
import type { Json } from '../../../support/api.js';
import { gateOf, ref, World } from './world.js';

const when = (source: string) => new Expression(source, ['when'], 'bool');
const run = (source: string, target: object): Json => when(source).test({ target }, new Overtime());
const numbers = (length: number) => Array.from({ length }, (_, index) => index);
const TOO_LONG = unknown('LimitExceeded', 'spec.when: takes too long');
const BACKTRACKS = 'target.text.matches("^(a+)+$")';
const hostile = () => ({ text: `${'a'.repeat(64)}!` });

test('the checkpoints in loops change no result', () => {
  const plain = new Environment({
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    unlistedVariablesAreDyn: true,
  });
  const { list } = fc.letrec<{ list: string; test: string }>((tie) => {
    const head = fc.constantFrom('x,', ' x , ', '(x),', 'x // a, b\n,');
    const call = (names: string[], body: fc.Arbitrary<string>) =>
      fc
        .tuple(tie('list'), fc.constantFrom(...names), head, body)
        .map(([on, name, x, it]) => `${on}.${name}(${x}${it})`);
    const item = fc.constantFrom(
      'x',
      '(x) + "b"',
      'x == "a" ? "c" : x',
      '[x].map(y, y).join(",")',
      '{"k": x}.?k.value()',
    );
    return {
      list: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom('target.list', 'target.map.map(x, x)', '["a", "b"]', '"é,a".split(",")'),
        call(['map'], item),
        call(['filter'], tie('test')),
        call(['map'], fc.tuple(tie('test'), item).map(String)),
      ),
      test: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom('x == "a"', '(x != "a") || false', 'target.nothing || true', 'true ? false : true'),
        call(['all', 'exists', 'exists_one'], tie('test')),
      ),
    };
  });
  const target = { list: ['a', 'b', 'a'], map: { a: 1, c: 2 } };
  fc.assert(
    fc.property(list, (source) => {
      const result = new Expression(source, [], 'list').evaluate({ target }, new Overtime());
      expect(result).toEqual({ state: 'known', value: plain.evaluate(source, { target }) });
    }),
    { seed: 5, numRuns: 300 },
  );
});

describe('a failure', () => {
  test("names its class and the author's own text", () => {
    expect(run('target.list.all(n, target.list.map(m, m)[9] == n)', { list: [1] }).message).toBe(
      'spec.when: index out of bounds at `target.list.map(m, m)[9]`',
    );
    expect(run('target.on', { on: 'yes' }).message).toBe('spec.when: must give true or false');
  });

  test.each([
    'target[target.value]',
    'bool(target.value)',
    '"a".matches(target.value)',
    'duration(target.value) > duration("1s")',
    'size(bytes(target.value).json()) > 0',
    'timestamp(0).getHours(target.value) > 0',
    'target.odd.map(k, k) == []',
    '[1][target.value] == 1',
  ])('of %s never quotes a value', (source) => {
    const result = run(source, { value: '(canary', odd: { constructor: { name: 'canary' } } });
    expect(result.reason).toBe('ExpressionFailed');
    expect(result.message).not.toContain('canary');
  });
});

describe('a runaway expression', () => {
  test.each([
    ['a pattern that backtracks', `${BACKTRACKS} || true`, hostile()],
    ['a duration that backtracks', 'duration(target.text) > duration("1s")', { text: '1'.repeat(100_000) }],
    [
      'a loop with costly steps',
      'target.list.all(a, !(-1.0 in target.list)) || true',
      { list: numbers(50_000) },
    ],
  ])('is stopped, even behind ||: %s', (_, source, target) => {
    expect(run(source, target)).toEqual(TOO_LONG);
  });

  test('is stopped in nested loops, and works again on the next target', () => {
    const nested = when('target.list.all(a, target.list.all(b, target.list.all(c, true || false)))');
    const overtime = new Overtime();
    expect(nested.test({ target: { list: numbers(5000) } }, overtime)).toMatchObject({
      reason: 'LimitExceeded',
    });
    expect(nested.test({ target: { list: numbers(3) } }, overtime)).toEqual({ state: 'known', value: true });
  });

  test('on many targets gets the long time only a few times, and leaves a sound target its answer', () => {
    const granted: number[] = [];
    const overtime = new (class extends Overtime {
      override allowance(target: object) {
        return granted[granted.push(super.allowance(target)) - 1]!;
      }
    })(() => 0);
    const expression = when(BACKTRACKS);
    const targets = numbers(50).map(hostile);
    const pass = () => targets.map((target) => expression.test({ target }, overtime));

    expect(pass()).toEqual(targets.map(() => TOO_LONG));
    expect(granted.splice(0).filter((time) => time > 2).length).toBeLessThanOrEqual(5);
    expect(pass()).toEqual(targets.map(() => TOO_LONG));
    expect(granted.splice(0)).toEqual(targets.map(() => 0));
    // On a busy machine, the watchdog's own thread now and then uses up the short time.
    const sound = numbers(20).map(() => expression.test({ target: { text: 'aaa' } }, overtime));
    expect(granted).toEqual(sound.map(() => 2));
    expect(sound).toContainEqual({ state: 'known', value: true });
  });

  test('is stopped when it is quick on each of too many objects', () => {
    const reader = new World().put('HelmRelease/apps/shop');
    const list = numbers(100_000);
    for (const index of numbers(10_000)) reader.put(`Pod/apps/p${index}`, { list });
    const pods = { kind: 'Pod', selector: {}, where: 'self.list == self.list + [] && -1.0 in self.list' };
    const gate = gateOf({ target: { selector: {} }, given: { pods }, expect: [{ from: '[]' }] });
    expect(gate.check(ref('HelmRelease/apps/shop'), reader)).toEqual(
      unknown('LimitExceeded', 'spec.given.pods.where: takes too long over so many objects'),
    );
  });
});

test('overtime comes back at a twentieth of the time that passes, also for a target that overran', () => {
  let now = 0;
  const overtime = new Overtime(() => now);
  const [slow, other] = [{}, {}];
  overtime.charge(slow, 500, true);
  now = 1990;
  expect([overtime.allowance(slow), overtime.allowance(other)]).toEqual([0, 2]);
  now = 2010;
  expect(overtime.allowance(slow)).toBe(100);
});
