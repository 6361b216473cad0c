import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { PassQueue, type LendPlace } from '../../../../src/tracer/worker/scheduler.js';

test('passes run by urgency and then in turn, one that is hastened moves up, and one that fails gives up its place', async () => {
  const depths: Record<string, number> = {};
  const queue = new PassQueue<string>(1, { queued: (urgency, depth) => void (depths[urgency] = depth) });
  const order: string[] = [];
  const run = (key: string, urgency: 'now' | 'soon' | 'eventually') =>
    queue.run(key, '', urgency, async () => {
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

/** A queue with one place, whose passes run until they are told to end. */
function manual() {
  const queue = new PassQueue<string>(1, {});
  const running = new Map<string, { lend: LendPlace; end: () => void }>();
  const add = (key: string, cluster: string) =>
    void queue
      .run(key, cluster, 'soon', (lend) => new Promise<void>((end) => running.set(key, { lend, end })))
      .then(() => running.delete(key));
  const started = async () => (await nextTurn(), [...running.keys()]);
  const lend = (key: string) => {
    let answer!: () => void;
    running.get(key)!.lend(new Promise((resolve) => (answer = resolve)));
    return answer;
  };
  return { add, started, lend, end: (key: string) => running.get(key)!.end() };
}

test('a place that is lent admits another pass, and counts again once its pass is back', async () => {
  const { add, started, lend, end } = manual();
  for (const key of ['slow', 'first', 'second']) add(key, key);
  expect(await started()).toEqual(['slow']);
  const answer = lend('slow');
  expect(await started()).toEqual(['slow', 'first']);
  answer();
  end('first');
  expect(await started()).toEqual(['slow']);
  end('slow');
  expect(await started()).toEqual(['second']);
});

test('a cluster that keeps two passes waiting gets no third, and those behind that go ahead', async () => {
  const { add, started, lend, end } = manual();
  for (const key of ['a', 'b', 'c']) add(key, 'slow');
  add('hub', '');
  for (const key of ['a', 'b']) {
    await started();
    lend(key);
  }
  expect(await started()).toEqual(['a', 'b', 'hub']);
  end('hub');
  expect(await started()).toEqual(['a', 'b']);
  end('a');
  expect(await started()).toEqual(['b', 'c']);
});
