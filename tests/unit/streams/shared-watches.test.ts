import { expect, test } from '@jest/globals';
import { SharedWatches } from '../../../streams/shared-watches.js';
import { marbles } from './marbles.js';

const CHANGES = {
  s: { type: 'synced', items: [{ id: 'x' }] },
  x: { type: 'delete', item: { id: 'x' } },
  y: { type: 'put', item: { id: 'y', wanted: true } },
  z: { type: 'put', item: { id: 'z' } },
  r: { type: 'renewed' },
  e: { type: 'broken', error: 'reset', failures: 1, resumable: false },
  b: { type: 'broken', error: 'reset', failures: 1, resumable: true },
  u: { type: 'resumed' },
};

const interest = (topic, concerns?) => ({ watch: 'kind', scope: 'kind', topic, concerns });
const watching = (watch$) =>
  new SharedWatches(
    () => watch$,
    ({ id }) => id,
  );

test(
  'a change triggers only the keys that read the object, and a fault triggers them all',
  marbles(({ cold, expectObservable, scheduler }) => {
    const watches = watching(cold('-s-----x-y-z-r-e', CHANGES));
    expectObservable(watches.changed$).toBe('-(ab)--a-b-----(ab)');
    scheduler.schedule(() => {
      watches.follow('a', [interest('x')]);
      watches.follow('b', [interest('the wanted', (before, after) => before?.wanted || after?.wanted)]);
    });
  }),
);

test(
  'keys share a watch, which closes with the last of them',
  marbles(({ cold, expectSubscriptions, scheduler }) => {
    const watch$ = cold('s', CHANGES);
    const watches = watching(watch$);
    scheduler.schedule(() => watches.follow('a', [interest('x')]), 1);
    scheduler.schedule(() => watches.follow('b', [interest('x')]), 2);
    scheduler.schedule(() => watches.follow('a', []), 3);
    scheduler.schedule(() => watches.follow('b', [interest('y')]), 4);
    scheduler.schedule(() => watches.follow('b', [], true), 5);
    scheduler.schedule(() => watches.follow('b', []), 6);
    expectSubscriptions(watch$.subscriptions).toBe('-^----!');
  }),
);

test(
  'unsubscribing closes every watch',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const watch$ = cold('-s', CHANGES);
    const watches = watching(watch$);
    expectObservable(watches.changed$, '---!').toBe('-a');
    scheduler.schedule(() => watches.follow('a', [interest('x')]));
    expectSubscriptions(watch$.subscriptions).toBe('^--!');
  }),
);

test('a broken watch shows no objects, and a new list replaces all at once', () => {
  const seen: unknown[] = [];
  marbles(({ cold }) => {
    const watches = watching(cold('-s-y-e-s', CHANGES));
    watches.changed$.subscribe(() => {
      const view = watches.view('kind');
      seen.push(view.state === 'synced' ? [...view.items.keys()] : view.state);
    });
    watches.follow('a', [interest('y')]);
    seen.push(watches.view('kind').state);
  })();
  expect(seen).toEqual(['syncing', ['x'], ['x', 'y'], 'broken', ['x']]);
});

test('a watch that resumes shows nothing until it has caught up, and then all that it kept and missed', () => {
  const seen: unknown[] = [];
  marbles(({ cold }) => {
    const watches = watching(cold('-s-z-b-y-x-u', CHANGES));
    watches.changed$.subscribe(() => {
      const view = watches.view('kind');
      seen.push(view.state === 'synced' ? [...view.items.keys()] : view.state);
    });
    watches.follow('a', [interest('y')]);
  })();
  expect(seen).toEqual([['x'], 'broken', ['z', 'y']]);
});
