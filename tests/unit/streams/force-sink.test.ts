import { expect, test } from '@jest/globals';
import { ignoreElements, map, NEVER, throwError } from 'rxjs';
import { ForceSink } from '../../../streams/force-sink.js';
import { marbles } from './marbles.js';

/** A lower-case letter demands a job for its key, and its capital heals it. A job that emits is done. */
function drained(scheduler, inputs$, run, { slots = 1, notBefore = 0, onError = () => undefined } = {}) {
  const sink = new ForceSink({
    slots,
    scheduler,
    onError,
    run,
    step: (before, update, now, slotFree) => {
      if (update?.key === 'x') throw new Error('a bug');
      const state = update ?? before;
      if (!state?.wanted) return { state: undefined, next: {} };
      if (now < notBefore) return { state, next: { wakeAt: notBefore } };
      return { state, next: slotFree ? { job: state.key, slot: 'taken' } : { slot: 'wanted' } };
    },
  });
  const keyed = (letter) => {
    const key = letter.toLowerCase();
    return { key, update: { key, wanted: key === letter } };
  };
  return inputs$.pipe(map(keyed), sink.drain, ignoreElements());
}

test.each([
  ['a key runs one job at a time, however often it asks', 'a-a-a', { a: '^---!', b: [] }, {}],
  [
    'keys take a slot in the order in which they asked',
    'acb',
    { a: '^---!', c: '----^---!', b: '8ms ^---!' },
    {},
  ],
  ['a demand that heals while it waits is gone', 'abB', { a: '^---!', b: [] }, {}],
  ['a job keeps its slot even if its demand heals', 'aAb', { a: '^---!', b: '----^---!' }, {}],
  ['two slots run two jobs', 'abc', { a: '^---!', b: '-^---!', c: '----^---!' }, { slots: 2 }],
  ['a throttled demand runs when its time comes', 'a-a', { a: '6ms ^---!' }, { notBefore: 6 }],
  ['a throttled demand that heals never runs', 'a-A', { a: [] }, { notBefore: 6 }],
  ['a step that throws stops no other key', 'xa', { a: '-^---!' }, {}],
])('%s', (_, inputs, expected, options) =>
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const jobs = Object.fromEntries(Object.keys(expected).map((key) => [key, cold('----(d|)', { d: {} })]));
    expectObservable(drained(scheduler, cold(inputs), (key) => jobs[key], options)).toBe('');
    for (const [key, marble] of Object.entries(expected))
      expectSubscriptions(jobs[key].subscriptions).toBe(marble);
  })(),
);

test(
  'a job that hangs stops no other key, and ends with the stream',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const jobs = { a: cold('-'), b: cold('-(d|)', { d: {} }) };
    expectObservable(
      drained(scheduler, cold('ab'), (key) => jobs[key], { slots: 2 }),
      '9ms !',
    ).toBe('');
    expectSubscriptions(jobs.a.subscriptions).toBe('^ 8ms !');
    expectSubscriptions(jobs.b.subscriptions).toBe('-^!');
  }),
);

test('a job that fails is reported, and tried again after a pause', () => {
  const failures: number[] = [];
  marbles(({ cold, expectObservable, scheduler }) => {
    const run = () => (failures.length < 2 ? throwError(() => 'a bug') : NEVER);
    const onError = () => failures.push(scheduler.now());
    expectObservable(drained(scheduler, cold('a'), run, { onError })).toBe('');
  })();
  expect(failures).toEqual([0, 1000]);
});

test(
  "a key that waits for another is stepped when the other's step names it",
  marbles(({ cold, expectObservable, scheduler }) => {
    let open = false;
    const sink = new ForceSink({
      slots: 1,
      scheduler,
      onError: () => undefined,
      run: () => NEVER,
      step: (before, update) => {
        const key = update ?? before;
        open ||= key === 'b';
        return { state: key, next: {}, shown: open ? key.toUpperCase() : key };
      },
      affected: ({ state }) => (state === 'b' ? ['a'] : []),
    });
    const shown$ = cold('a-b').pipe(
      map((key) => ({ key, update: key })),
      sink.drain,
      map(({ shown }) => shown),
    );
    expectObservable(shown$).toBe('a-(BA)');
  }),
);
