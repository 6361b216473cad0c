import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import type { Turn } from '../../../../src/tracer/ports.js';
import { Scheduler } from '../../../../src/tracer/worker/scheduler.js';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] }));
afterEach(() => void jest.useRealTimers());

const after = async (ms: number) => (await jest.advanceTimersByTimeAsync(ms), nextTurn());

test('traces run by urgency and then in turn, one that is hastened moves up, and one that fails gives up its slot', async () => {
  const depths: Record<string, number> = {};
  const scheduler = new Scheduler(
    { traces: 1, programs: 1 },
    { queued: (urgency, depth) => void (depths[urgency] = depth) },
  );
  const order: string[] = [];
  const urgencies = {
    first: 'soon',
    idle: 'eventually',
    a: 'soon',
    b: 'soon',
    c: 'soon',
    lost: 'now',
  } as const;
  const all = Object.entries(urgencies).map(([key, urgency]) =>
    scheduler.run({ key, cluster: '', urgency }, async () => {
      order.push(key);
      if (key === 'first') throw new Error('failed');
    }),
  );
  scheduler.hasten('c', 'now');
  scheduler.hasten('lost', 'soon');
  expect(depths).toEqual({ now: 2, soon: 2, eventually: 1 });
  await Promise.allSettled(all);
  expect(order).toEqual(['first', 'lost', 'c', 'a', 'b', 'idle']);
});

/** A scheduler with one slot for programs, whose traces run until they are told to end. */
function manual(traces = 1) {
  const scheduler = new Scheduler({ traces, programs: 1 });
  const running = new Map<string, { turn: Turn; end: () => void }>();
  const turn = (key: string) => running.get(key)!.turn;
  return {
    turn,
    add: (key: string, cluster: string, more = {}) =>
      void scheduler
        .run(
          { key, cluster, urgency: 'soon', ...more },
          (turn) => new Promise<void>((end) => running.set(key, { turn, end })),
        )
        .then(() => running.delete(key)),
    started: async (ms = 0) => (await after(ms), [...running.keys()]),
    /** Has the trace wait for its cluster, until the result is called. */
    ask: (key: string) => {
      let answer!: () => void;
      const answered = turn(key).awaitRemote(new Promise<void>((resolve) => (answer = resolve)));
      return Object.assign(answer, { answered });
    },
    end: (key: string) => running.get(key)!.end(),
  };
}

describe('a trace that waits long for its cluster', () => {
  test('admits another, and counts again once it is answered', async () => {
    const { add, started, ask, end } = manual();
    for (const key of ['slow', 'first', 'second']) add(key, key);
    await started();
    const answer = ask('slow');
    expect(await started(199)).toEqual(['slow']);
    expect(await started(1)).toEqual(['slow', 'first']);
    answer();
    await started();
    end('first');
    expect(await started()).toEqual(['slow']);
    end('slow');
    expect(await started()).toEqual(['second']);
  });

  test('beside a second keeps a third of that cluster back, and those behind that go ahead', async () => {
    const { add, started, ask, end } = manual();
    for (const key of ['a', 'b', 'c']) add(key, 'slow');
    add('hub', '');
    for (const key of ['a', 'b']) {
      await started(200);
      ask(key);
    }
    expect(await started(200)).toEqual(['a', 'b', 'hub']);
    end('hub');
    expect(await started()).toEqual(['a', 'b']);
    end('a');
    expect(await started()).toEqual(['b', 'c']);
  });

  test('is one whose short waits add up; waits side by side count once, and work between them does not', async () => {
    const { add, started, turn } = manual();
    for (const key of ['slow', 'next']) add(key, key);
    await started();
    const wait = (ms: number) =>
      void turn('slow').awaitRemote(new Promise((resolve) => setTimeout(resolve, ms)));
    [150, 150].forEach(wait);
    expect(await started(5000)).toEqual(['slow']);
    wait(100);
    expect(await started(50)).toEqual(['slow', 'next']);
  });
});

describe('a run of helm', () => {
  /** The one slot is taken by a run that needs an answer of its cluster. */
  async function occupied() {
    const { add, started, turn, ask } = manual(3);
    for (const [key, cluster] of Object.entries({ waiting: 'slow', slow: 'slow', other: 'other' }))
      add(key, cluster);
    await started();
    const log: string[] = [];
    const answer = ask('waiting');
    const result = turn('waiting').run(
      (evicted) =>
        new Promise((resolve, reject) => {
          log.push('started');
          evicted?.addEventListener('abort', () => (log.push('evicted'), reject(new Error('killed'))));
          void answer.answered.then(() => resolve('rendered'));
        }),
    );
    await after(0);
    return {
      log,
      answer,
      result,
      run: (key: string) => turn(key).run(async () => void log.push(`run of ${key}`)),
    };
  }

  test('that waits for its cluster gives way to another, and starts again when it is answered', async () => {
    const { log, answer, result, run } = await occupied();
    void run('other');
    await after(199);
    expect(log).toEqual(['started']);
    await after(10_000);
    expect(log).toEqual(['started', 'evicted', 'run of other']);
    answer();
    expect(await result).toBe('rendered');
    expect(log.slice(3)).toEqual(['started']);
  });

  test('keeps its slot while only its own cluster wants that, and gives way at once to another', async () => {
    const { log, run } = await occupied();
    void run('slow');
    await after(10_000);
    expect(log).toEqual(['started']);
    await run('other');
    expect(log).toEqual(['started', 'evicted', 'run of slow', 'run of other']);
  });

  test('that fails by itself is not started again', async () => {
    const { add, started, turn } = manual();
    add('a', '');
    await started();
    const run = jest.fn(() => Promise.reject(new Error('failed')));
    await expect(turn('a').run(run)).rejects.toThrow('failed');
    expect(run).toHaveBeenCalledTimes(1);
  });
});

describe('charts that never finish', () => {
  /** Each of them runs helm until it is ended. */
  function hogs(count: number, isSlow: boolean) {
    const scheduler = new Scheduler({ traces: 2, programs: 2 });
    const running = new Set<number>();
    for (let key = 0; key < count; key++) {
      const hang = (evicted?: AbortSignal) =>
        new Promise((_, reject) => {
          running.add(key);
          evicted?.addEventListener('abort', () => (running.delete(key), reject(new Error('killed'))));
        });
      void scheduler.run({ key, cluster: '', urgency: 'soon', isSlow }, (turn) => turn.run(hang));
    }
    const repaired = jest.fn(async () => {});
    const repair = () =>
      void scheduler.run({ key: 'healthy', cluster: '', urgency: 'now' }, (turn) => turn.run(repaired));
    return { running, repair, repaired };
  }

  test('share half of the slots once they have timed out, so a healthy release does not wait', async () => {
    const { running, repair, repaired } = hogs(4, true);
    await after(0);
    repair();
    await after(0);
    expect([running.size, repaired.mock.calls.length]).toEqual([1, 1]);
  });

  test('give up the other half after ten seconds, before any has timed out', async () => {
    const { running, repair, repaired } = hogs(4, false);
    await after(0);
    repair();
    await after(9_999);
    expect([running.size, repaired.mock.calls.length]).toEqual([2, 0]);
    await after(1);
    expect([repaired.mock.calls.length, running.has(0)]).toEqual([1, true]);
  });
});
