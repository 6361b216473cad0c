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
    run: () => ({ interests: [], progress: 'concluded', results: [{ key, update: key }], ...pass() }),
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
  { open = () => NEVER, tick$ = NEVER, wake$ = NEVER, ready$ = NEVER, onError = () => undefined },
) {
  const watches = new SharedWatches(open, (item) => item);
  const tasks = new TaskTree(root, (...args) => watches.follow(...args));
  const step = (_, update) => ({ state: undefined, next: {}, update });
  const sink = new ForceSink({ slots: 1, step, run: () => EMPTY, onError, scheduler });
  return pipeline({ watches, tick$, wake$, ready$, debounceMs: 2, tasks, sink, onError, scheduler }).pipe(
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
  'a key whose result is ready is evaluated at once, and one that is woken after the debounce',
  marbles(({ cold, expectObservable, scheduler }) => {
    const results$ = running(
      scheduler,
      task('a', () => reads('w')),
      { ready$: cold('-----a'), wake$: cold('10ms a') },
    );
    expectObservable(results$).toBe('--a--a------a');
  }),
);

test(
  'what a pass read is what is watched, and an inconclusive pass keeps the old watches too',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const sources = { first: cold('-'), second: cold('-') };
    const root = task(
      'a',
      inTurn(reads('first'), { ...reads('second'), progress: 'blocked' }, reads('second')),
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
      { results: [], progress: 'blocked' },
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

test(
  'a revised task keeps the old watches and children while it is pending, and only what it reads once it is blocked',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const sources = { old: cold('-'), needed: cold('-'), new: cold('-') };
    const readsAll = (...names) => ({
      results: [],
      interests: names.flatMap((name) => reads(name).interests),
    });
    const first = task('gate', () => ({ ...readsAll('old', 'needed'), children: [task('c')] }), 1);
    const runs = inTurn(
      { ...readsAll('new'), progress: 'pending' },
      { ...readsAll('new', 'needed'), progress: 'blocked' },
      { ...readsAll('new'), progress: 'blocked' },
    );
    const root = task(
      'a',
      inTurn(...[first, task('gate', runs, 2)].map((gate) => ({ results: [], children: [gate] }))),
    );
    const results$ = running(scheduler, root, {
      open: (scope) => sources[scope],
      wake$: cold('10ms a 9ms g 9ms g', { a: 'a', g: 'gate' }),
    });
    expectObservable(results$, '40ms !').toBe('6ms c 15ms C');
    expectSubscriptions(sources.old.subscriptions).toBe('4ms ^ 17ms !');
    expectSubscriptions(sources.needed.subscriptions).toBe('4ms ^ 35ms !');
    expectSubscriptions(sources.new.subscriptions).toBe('14ms ^ 25ms !');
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
