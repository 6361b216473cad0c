import { expect, test } from '@jest/globals';
import { affordableSecretWatches } from '../../src/app/memory.js';

test.each([
  [undefined, Infinity],
  [0, Infinity],
  [64 * 2 ** 20, 200],
  [128 * 2 ** 20, 2048],
  [256 * 2 ** 20, 6144],
])('a memory limit of %s bytes affords %s Secret watches', (limit, expected) => {
  expect(affordableSecretWatches(limit)).toBe(expected);
});
