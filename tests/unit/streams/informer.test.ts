import { expect, test } from '@jest/globals';
import { map, NEVER, of, throwError } from 'rxjs';
import { backoff } from '../../../streams/backoff.js';
import { informer } from '../../../streams/informer.js';
import { marbles } from './marbles.js';

const EVENTS = {
  o: { type: 'opened' },
  p: { type: 'put', item: 'x', version: '2' },
  d: { type: 'delete', item: 'x', version: '3' },
  k: { type: 'bookmark', version: '9' },
};

/** Changes as their first letter: synced, put, delete, renewed, broken. */
function letters(scheduler, source) {
  const whole = { list: () => of({ items: [], version: '1' }), retryAfter: () => 0, ...source };
  return informer(whole, { scheduler, random: () => 0 }).pipe(map(({ type }) => type[0]));
}

test(
  'it is synced only once the watch behind the list is open',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const list$ = cold('--(l|)', { l: { items: ['x'], version: '1' } });
    const watch$ = cold('--o-p-k-d', EVENTS);
    const changes$ = letters(scheduler, { list: () => list$, watch: () => watch$ });
    expectObservable(changes$, '12ms !').toBe('----s-p---d');
    expectSubscriptions(watch$.subscriptions).toBe('--^ 9ms !');
  }),
);

test('a watch that ends in good order goes on from its last version, with no new list', () => {
  const versions: string[] = [];
  marbles(({ cold, expectObservable, scheduler }) => {
    const watch = (version) => (versions.push(version), cold('o-p-k 1s |', EVENTS));
    expectObservable(letters(scheduler, { watch }), '1006ms !').toBe('s-p 1002ms r');
  })();
  expect(versions).toEqual(['1', '9']);
});

test(
  'a failed first list is an item, never an empty cache, and is retried with backoff',
  marbles(({ expectObservable, scheduler }) => {
    const changes$ = letters(scheduler, { list: () => throwError(() => 'refused'), watch: () => NEVER });
    expectObservable(changes$, '2s !').toBe('b 199ms b 399ms b 799ms b');
  }),
);

test(
  'a server that ends every watch at once gets backoff too',
  marbles(({ cold, expectObservable, scheduler }) => {
    const changes$ = letters(scheduler, { watch: () => cold('o|', EVENTS) });
    expectObservable(changes$, '1s !').toBe('sb 199ms sb 399ms sb');
  }),
);

test(
  'a watch that lasted starts the backoff afresh',
  marbles(({ cold, expectObservable, scheduler }) => {
    const changes$ = letters(scheduler, { watch: () => cold('o 999ms #', EVENTS) });
    expectObservable(changes$, '2500ms !').toBe('s 999ms b 199ms s 999ms b 199ms s');
  }),
);

test(
  'it waits at least as long as the server asks',
  marbles(({ expectObservable, scheduler }) => {
    const changes$ = letters(scheduler, { watch: () => throwError(() => 429), retryAfter: () => 3000 });
    expectObservable(changes$, '4s !').toBe('b 2999ms b');
  }),
);

test(
  'an error can wait for a signal in place of a time',
  marbles(({ hot, expectObservable, scheduler }) => {
    const signal$ = hot('1m x');
    const changes$ = letters(scheduler, {
      list: () => throwError(() => 'unserved'),
      retryAfter: () => signal$,
    });
    expectObservable(changes$, '2m !').toBe('b 59999ms b');
  }),
);

test(
  'stopping during a list starts no watch',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const list$ = cold('-----(l|)', { l: { items: [], version: '1' } });
    const watch$ = cold('o', EVENTS);
    expectObservable(letters(scheduler, { list: () => list$, watch: () => watch$ }), '--!').toBe('');
    expectSubscriptions(list$.subscriptions).toBe('^-!');
    expectSubscriptions(watch$.subscriptions).toBe([]);
  }),
);

test('backoff stops at 15 s, and jitter takes off at most half', () => {
  expect([backoff(5000, () => 0), backoff(5000, () => 1)]).toEqual([15_000, 7500]);
});
