import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { noveltiesOf } from '../../../../src/tracer/compare/novelty.js';

const words = fc.uniqueArray(fc.stringMatching(/^[a-z0-9]{4,12}$/), { minLength: 4, maxLength: 4 });

test('a word that has fallen back shows in a render where another input is gone too, and one that is supplied does not', () => {
  fc.assert(
    fc.property(
      words,
      fc.constantFrom('P:H', 'db://me:P@H/main', 'host=H\npassword=P', 'P'),
      ([old, fallback, fresh, host], shape) => {
        const text = (password = '', name = '') => shape.replace('H', name).replace('P', password);
        const isInEmpty = (now?: string) =>
          noveltiesOf(text(old, host), text(now, host)).map(({ isAllOf }) => isAllOf(text(fallback)));
        expect([isInEmpty(fallback), isInEmpty(fresh)]).toEqual([[true], [false]]);
      },
    ),
    { seed: 1, numRuns: 200 },
  );
});

test.each([
  ['a list that an input supplies gets shorter', ['a', 'b'], ['a'], [], false],
  ['a text that an input supplies gets shorter', 'a,b,c', 'a,b', '', false],
  ["a list loses an item beside another input's", ['x=1', 'tls'], ['x=1'], ['x='], true],
  ['a text loses a line', 'a\ntls\nb', 'a\nb', 'a\nb', true],
  ['a number is the default', 3, 1, 1, true],
  ['a number is not the default', 3, 2, 1, false],
])('%s', (_, before, after, empty, isFallBack) => {
  expect(noveltiesOf(before, after).some(({ isAllOf }) => isAllOf(empty))).toBe(isFallBack);
});
