import { expect, test } from '@jest/globals';
import { tracesAtOnce } from '../../../src/app/concurrency.js';

test.each([
  [0.5, 1536, 2],
  [16, 1536, 2],
  [4, 4096, 4],
  [4, 512, 1],
  [64, undefined, 8],
])('%d cores and a limit of %s MiB allow %d passes at once', (cores, mib, passes) => {
  expect(tracesAtOnce({ cores, memoryBytes: mib && mib * 2 ** 20 })).toBe(passes);
});
