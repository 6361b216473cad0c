import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { Patience } from '../../../../src/tracer/worker/patience.js';
import { RunSlots } from '../../../../src/tracer/worker/run-slots.js';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] }));
afterEach(() => void jest.useRealTimers());

const after = async (ms: number) => (await jest.advanceTimersByTimeAsync(ms), nextTurn());

/** One slot, held by a run that needs an answer of its spoke. */
async function occupied() {
  const slots = new RunSlots(1);
  const log: string[] = [];
  const patience = new Patience(() => slots.makeRoom());
  let answer!: () => void;
  const answered = patience.during(new Promise<void>((resolve) => (answer = resolve)));
  const result = slots.of(
    'slow',
    patience,
  )(
    (evicted) =>
      new Promise((resolve, reject) => {
        log.push('started');
        evicted?.addEventListener('abort', () => (log.push('evicted'), reject(new Error('killed'))));
        void answered.then(() => resolve('rendered'));
      }),
  );
  await after(0);
  const add = (cluster: string) => slots.of(cluster)(async () => void log.push(`run of ${cluster}`));
  return { log, answer, result, add };
}

test('a run that waits for its spoke gives way to another cluster, and starts again when it is answered', async () => {
  const { log, answer, result, add } = await occupied();
  void add('other');
  await after(199);
  expect(log).toEqual(['started']);
  await after(10_000);
  expect(log).toEqual(['started', 'evicted', 'run of other']);
  answer();
  expect(await result).toBe('rendered');
  expect(log.slice(3)).toEqual(['started']);
});

test('it keeps its slot while only its own cluster wants that, and gives way at once to another', async () => {
  const { log, add } = await occupied();
  void add('slow');
  await after(10_000);
  expect(log).toEqual(['started']);
  await add('other');
  expect(log).toEqual(['started', 'evicted', 'run of slow', 'run of other']);
});

test('a run that fails by itself is not started again', async () => {
  const run = jest.fn(() => Promise.reject(new Error('failed')));
  await expect(new RunSlots(1).of('')(run)).rejects.toThrow('failed');
  expect(run).toHaveBeenCalledTimes(1);
});

test('short waits add up, waits side by side count once, and work between them does not', async () => {
  const stoodAside = jest.fn();
  const patience = new Patience(stoodAside);
  const wait = (ms: number) => patience.during(new Promise((resolve) => setTimeout(resolve, ms)));
  void Promise.all([wait(150), wait(150)]);
  await after(5000);
  expect(stoodAside).not.toHaveBeenCalled();
  void wait(100);
  await after(50);
  expect(patience.aside).toBeDefined();
  await after(50);
  expect([patience.aside, stoodAside.mock.calls.length]).toEqual([undefined, 1]);
});
