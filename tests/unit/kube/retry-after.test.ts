import { expect, test } from '@jest/globals';
import { retryAfterIn, RetryBudget } from '../../../src/kube/retry-after.js';

test.each([
  ['2', 2000],
  ['0', 0],
  ['99999', 300_000],
  ['Thu, 01 Jan 2015 00:00:00 GMT', 0],
  ['soon', undefined],
  [undefined, undefined],
])('Retry-After: %s is a wait of %s ms', (header, expected) => {
  expect(retryAfterIn({ 'retry-after': header })).toBe(expected);
});

test.each([
  [429, 1000, 3],
  [429, 0, 3],
  [429, 4000, 2],
  [429, 11_000, 0],
  [429, undefined, 0],
  [503, 1000, 0],
])('a %d that asks for a wait of %s ms is retried %d times', (status, wait, retries) => {
  const budget = new RetryBudget();
  const waits = Array.from({ length: 10 }, () => budget.take(status, wait));
  expect(waits.filter((each) => each !== undefined)).toEqual(Array(retries).fill(wait));
});
