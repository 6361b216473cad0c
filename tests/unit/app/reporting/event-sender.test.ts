import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { EventSender } from '../../../../src/app/reporting/event-sender.js';
import type { Json } from '../../../support/api.js';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

function flooded() {
  const passed: Json[] = [];
  const limit = new EventSender(new Map([['test', async (notice) => passed.push(notice)]]));
  for (let index = 0; index < 2000; index++)
    limit.post({ topic: 'hold', reason: index < 1500 ? 'Paused' : 'Suspended', message: `held ${index}` });
  return { passed, limit };
}

test('2,000 holds are 20 Events, and one more that sums up the rest', () => {
  const { passed } = flooded();
  expect(passed).toHaveLength(20);
  jest.advanceTimersByTime(60_000);
  expect(passed.slice(20).map(({ message }) => message)).toEqual([
    'Events left out, which the log has: 1479 Paused, 500 Suspended. held 20',
  ]);
});

test("a force's Events do not wait behind holds", () => {
  const { passed, limit } = flooded();
  limit.post({ topic: 'force', reason: 'Forced' });
  limit.post({ topic: 'failure', reason: 'ForceFailed' });
  expect(passed.slice(20).map(({ reason }) => reason)).toEqual(['Forced', 'ForceFailed']);
});

test('the summary leaves before the process does, and the next period starts afresh', async () => {
  const { passed, limit } = flooded();
  await limit.flush();
  limit.post({ topic: 'hold', reason: 'Paused', message: 'later' });
  jest.advanceTimersByTime(60_000);
  expect(passed.slice(21).map(({ message }) => message)).toEqual(['later']);
});
