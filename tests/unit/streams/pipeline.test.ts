import { expect, test } from '@jest/globals';
import { EMPTY, map, NEVER } from 'rxjs';
import { ForceSink } from '../../../streams/force-sink.js';
import { pipeline } from '../../../streams/pipeline.js';
import { SharedWatches } from '../../../streams/shared-watches.js';
import { TaskTree } from '../../../streams/task-tree.js';
import { marbles } from './marbles.js';

const CHANGES = { s: { type: 'synced', items: [] }, p: { type: 'put', item: 'x' } };

/** A task that gives its key each time that it runs, and its capital when it retires. */
function task(key, pass = () => ({}), revision?) {
  return {
    key,
    lane: key,
    revision,
    run: () => ({ interests: [], conclusive: true, results: [{ key, update: key }], ...pass() }),
    retire: () => [{ key, update: key.toUpperCase() }],
  };
}

/** Gives one value after the other, and then stays with the last. */
const inTurn =
  (...values) =>
  () =>
    values.length > 1 ? values.shift() : values[0];
const reads = (watch) => ({ interests: [{ watch, scope: watch, topic: 'x' }] });

function running(
  scheduler,
  root,
  { open = () => NEVER, tick$ = NEVER, wake$ = NEVER, onError = () => undefined },
) {
  const watches = new SharedWatches(open, (item) => item);
  const tasks = new TaskTree(root, (...args) => watches.follow(...args));
  const step = (_, update) => ({ state: undefined, next: {}, update });
  const sink = new ForceSink({ slots: 1, step, run: () => EMPTY, onError, scheduler });
  return pipeline({ watches, tick$, wake$, debounceMs: 2, tasks, sink, onError, scheduler }).pipe(
    map(({ update }) => update),
  );
}

test(
  'watches and the tick feed one debounced evaluation',
  marbles(({ cold, expectObservable, scheduler }) => {
    const watch$ = cold('--s-----pp', CHANGES);
    const results$ = running(
      scheduler,
      task('a', () => reads('w')),
      { open: () => watch$, tick$: cold('20ms t') },
    );
    expectObservable(results$).toBe('--a---a-----a 9ms a');
  }),
);

test(
  'what a pass read is what is watched, and an inconclusive pass keeps the old watches too',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const sources = { first: cold('-'), second: cold('-') };
    const root = task(
      'a',
      inTurn(reads('first'), { ...reads('second'), conclusive: false }, reads('second')),
    );
    const results$ = running(scheduler, root, { open: (scope) => sources[scope], wake$: cold('----a---a') });
    expectObservable(results$, '15ms !').toBe('--a---a---a');
    expectSubscriptions(sources.first.subscriptions).toBe('--^-------!');
    expectSubscriptions(sources.second.subscriptions).toBe('6ms ^ 8ms !');
  }),
);

test(
  'a child runs when it is new or revised, outlives an inconclusive pass, and retires with its watches',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const watch$ = cold('-');
    const withChild = (revision) => ({ results: [], children: [task('b', () => reads('w'), revision)] });
    const passes = inTurn(
      withChild(1),
      withChild(1),
      withChild(2),
      { results: [], conclusive: false },
      { results: [] },
    );
    const results$ = running(scheduler, task('a', passes), {
      open: () => watch$,
      wake$: cold('10ms a 9ms a 9ms a 9ms a'),
    });
    expectObservable(results$).toBe('----b 19ms b 17ms B');
    expectSubscriptions(watch$.subscriptions).toBe('----^ 37ms !');
  }),
);

test('a task that throws stops neither another nor the stream', () => {
  const errors: unknown[] = [];
  marbles(({ cold, expectObservable, scheduler }) => {
    const broken = task('b', () => {
      throw 'a bug';
    });
    const root = task('a', () => ({ results: [], children: [broken, task('c')] }));
    const results$ = running(scheduler, root, {
      tick$: cold('10ms t'),
      onError: (error) => errors.push(error),
    });
    expectObservable(results$).toBe('----c 7ms c');
  })();
  expect(errors).toEqual(['a bug', 'a bug']);
});
