import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { formatPath } from '../../../../src/domain/paths.js';
import { changedPaths } from '../../../../src/tracer/compare/fields.js';
import { counterparts } from '../../../../src/tracer/compare/pairing.js';
import { couldBeSame, hunksBetween, placesIn, tokensOf } from '../../../../src/tracer/compare/words.js';
import type { Json } from '../../../support/api.js';

const seeded = { seed: 1, numRuns: 300 };
const word = fc.stringMatching(/^[A-Za-z0-9]{8,24}$/);
const words = (count: number) => fc.uniqueArray(word, { minLength: count, maxLength: count });
const text = fc.string({ unit: fc.constantFrom('a', 'b', 'cd', ',', ' ', '\n', 'é') });

test('the hunks turn one text into the other, and every other token keeps its place', () => {
  fc.assert(
    fc.property(text, text, fc.array(fc.constantFrom('a,b', 'cd ')), (one, other, wholes) => {
      const [old, now] = [tokensOf(one, wholes), tokensOf(other, wholes)];
      const hunks = hunksBetween(old, now)!;
      const patched = [...old];
      for (const { from, to } of hunks.toReversed())
        patched.splice(from.start, from.end - from.start, ...now.slice(to.start, to.end));
      expect([old.join(''), patched.join('')]).toEqual([one, other]);
      for (const [index, { start }] of placesIn(old.length, hunks).entries())
        if (!hunks.some(({ from }) => from.start <= index && index < from.end))
          expect(now[start]).toBe(old[index]);
    }),
    seeded,
  );
});

describe('a stored text could be the same as a render', () => {
  test('wherever a random word stands in it', () => {
    fc.assert(
      fc.property(fc.string(), fc.string(), words(4), (before, after, all) =>
        couldBeSame(...(all.map((each) => before + each + after) as [string, string, string, string])),
      ),
      seeded,
    );
  });

  test('unless another word differs, even between two random ones, or a line has gone', () => {
    fc.assert(
      fc.property(words(6), ([old, now, a, b, c, d]) => {
        for (const shape of ['X://user:R', 'user:R@X/db', 'host=X\npassword=R', 'R\nX', 'R X R', 'app:X-R']) {
          const fill = (host = '', random = '') =>
            shape.replace(/[XR]/g, (slot) => (slot === 'X' ? host : random));
          expect(couldBeSame(fill(old, a), fill(now, b), fill(now, c), fill(now, d))).toBe(false);
        }
        expect(couldBeSame(`${a}\n${old}`, b!, c!, d!)).toBe(false);
      }),
      seeded,
    );
  });

  test.each([
    ['RFC 3339', (time: Date) => time.toISOString().replace(/\.\d+/, '')],
    ['HTTP', (time: Date) => time.toUTCString()],
    [
      'Unix',
      (time: Date) =>
        time
          .toUTCString()
          .replace(/(\w+), (\d+) (\w+) (\d+) (\S+) GMT/, '$1 $3 $2 $5 UTC $4')
          .replace(' 0', '  '),
    ],
    ['epoch', (time: Date) => String(Math.floor(time.getTime() / 1000))],
  ])('however old its %s timestamp is', (_, format) => {
    const time = fc.date({ min: new Date('2020-01-01'), max: new Date('2040-01-01'), noInvalidDate: true });
    const line = (at: Date | string, who = 'me') => `by ${who} at ${format(new Date(at))}; ok`;
    const pinned = [line('2031-01-02T03:04:05Z'), line('2042-11-23T16:27:38Z')] as const;
    fc.assert(
      fc.property(time, time, (then, now) => {
        expect(couldBeSame(line(then), line(now), ...pinned)).toBe(true);
        expect(couldBeSame(line(then, 'you'), line(now), ...pinned)).toBe(false);
      }),
      seeded,
    );
  });

  test('if it holds a certificate of another length', () => {
    const pem = (body: string, label = 'CERTIFICATE') =>
      `ca:\n-----BEGIN ${label}-----\n${body}\n-----END ${label}-----`;
    expect(couldBeSame(pem('MIID/zCC\nother\nxx=='), pem('MIID+zCC\naa'), pem('A', 'A'), pem('B', 'B'))).toBe(
      true,
    );
  });

  test('in another order, only if the order varies by itself', () => {
    expect([
      couldBeSame('b,a,c', 'c,a,b', 'a,b,c', 'c,b,a'),
      couldBeSame('b,d,c', 'c,a,b', 'a,b,c', 'c,b,a'),
      couldBeSame('b,a', 'a,b', 'a,b', 'a,b'),
    ]).toEqual([true, false, false]);
  });
});

test('the changed fields are named by their paths', () => {
  const paths = changedPaths(
    { list: [{ a: 1 }], longer: [1], data: { 'tls.crt': 'a', gone: 'x', 'odd\u001b': '1' } },
    { list: [{ a: 2 }], longer: [1, 2], data: { 'tls.crt': 'b', added: '', 'odd\u001b': 1 } },
  );
  expect(paths.map(formatPath)).toEqual([
    'list[0].a',
    'longer',
    'data["tls.crt"]',
    'data.added',
    'data["odd?"]',
    'data.gone',
  ]);
});

test.each([
  [['run-a'], ['run-b'], ['run-a run-b']],
  [['fixed', 'run-a'], ['run-b'], ['run-a run-b']],
  [
    ['migrate-9', 'seed-9'],
    ['seed-10', 'migrate-10'],
    ['migrate-9 migrate-10', 'seed-9 seed-10'],
  ],
  [['same', 'other'], ['same'], ['same same']],
])('the counterparts of %j among %j are %j', (from, other, expected) => {
  const jobs = (names: string[]): Json[] =>
    names.map((name) => ({ ref: { apiGroup: 'batch', kind: 'Job', name }, id: name }));
  expect(
    [...counterparts(jobs(from), jobs(other))].map(([one, two]) => `${one.id} ${two.id}`).sort(),
  ).toEqual(expected);
});
