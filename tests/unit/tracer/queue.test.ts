import { expect, test } from '@jest/globals';
import { PassQueue } from '../../../src/tracer/queue.js';

test('passes run by urgency and then in turn, one that is hastened moves up, and one that fails gives up its place', async () => {
  const depths: Record<string, number> = {};
  const queue = new PassQueue<string>(1, { queued: (urgency, depth) => void (depths[urgency] = depth) });
  const order: string[] = [];
  const run = (key: string, urgency: 'now' | 'soon' | 'eventually') =>
    queue.run(key, urgency, async () => {
      order.push(key);
      if (key === 'first') throw new Error('failed');
    });
  const all = [
    run('first', 'soon'),
    run('idle', 'eventually'),
    run('a', 'soon'),
    run('b', 'soon'),
    run('c', 'soon'),
    run('lost', 'now'),
  ];
  queue.hasten('c', 'now');
  queue.hasten('lost', 'soon');
  expect(depths).toEqual({ now: 2, soon: 2, eventually: 1 });
  await Promise.allSettled(all);
  expect(order).toEqual(['first', 'lost', 'c', 'a', 'b', 'idle']);
});
