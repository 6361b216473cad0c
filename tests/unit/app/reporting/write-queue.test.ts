import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { WriteQueue } from '../../../../src/app/reporting/write-queue.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

test('touches are one write, and do not shorten the backoff of a write that fails', async () => {
  const start = Date.now();
  const times: number[] = [];
  const write = async () => {
    if (times.push(Date.now() - start) < 4) throw new Error('down');
  };
  const queue = new WriteQueue(write, () => queue.touch('a'), 3000);
  const running = queue.running$.subscribe();
  for (const key of 'aaa') queue.touch(key);
  await jest.advanceTimersByTimeAsync(5000);
  expect(queue.isFailing('a')).toBe(true);
  await jest.advanceTimersByTimeAsync(60_000);
  expect([times, queue.isFailing('a')]).toEqual([[500, 2000, 4500, 8000], false]);
  running.unsubscribe();
});
