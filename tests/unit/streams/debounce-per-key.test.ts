import { expect, test } from '@jest/globals';
import { map, Subject } from 'rxjs';
import { debouncePerKey } from '../../../streams/debounce-per-key.js';
import { marbles } from './marbles.js';

test.each([
  ['a burst comes out once', 'aaa------', '----a----'],
  ['steady triggers do not starve a key', 'a--a--a--a--', '----a-----a-'],
  ['the last trigger is not dropped', 'a----a-----', '----a----a-'],
  ['each key has its own window', 'a-b-----', '----a-b-'],
  ['an urgent key does not wait', 'a-u-----', '--u-a---'],
])('%s', (_, input, output) =>
  marbles(({ cold, expectObservable, scheduler }) => {
    const keys$ = cold(input).pipe(debouncePerKey({ ms: 4, urgent: (key) => key === 'u', scheduler }));
    expectObservable(keys$.pipe(map(({ key }) => key))).toBe(output);
  })(),
);

test(
  'a trigger carries the time of the first of its burst',
  marbles(({ cold, expectObservable, scheduler }) => {
    const triggers$ = cold('-a-a').pipe(debouncePerKey({ ms: 4, scheduler }));
    expectObservable(triggers$).toBe('-----x', { x: { key: 'a', at: 1 } });
  }),
);

test(
  'unsubscribing releases the source and drops what waits',
  marbles(({ cold, expectObservable, expectSubscriptions, scheduler }) => {
    const source$ = cold('a-------');
    expectObservable(source$.pipe(debouncePerKey({ ms: 4, scheduler })), '--!').toBe('');
    expectSubscriptions(source$.subscriptions).toBe('^-!');
  }),
);

test(
  'a key that is triggered while it is evaluated comes out again',
  marbles(({ expectObservable, scheduler }) => {
    const keys$ = new Subject<string>();
    const again = map(({ key, at }) => (at === 0 && keys$.next(key), key));
    expectObservable(keys$.pipe(debouncePerKey({ ms: 4, scheduler }), again)).toBe('----a---a');
    scheduler.schedule(() => keys$.next('a'));
  }),
);

test('a slow backlog in one lane lets another lane through', () => {
  const order: string[] = [];
  marbles(({ scheduler }) => {
    // Each evaluation takes 2 ms of a clock that the scheduler's queue does not see.
    let worked = 0;
    const clock = { now: () => scheduler.now() + worked, schedule: scheduler.schedule.bind(scheduler) };
    const keys$ = new Subject<string>();
    keys$.pipe(debouncePerKey({ ms: 1, laneOf: (key) => key[0], scheduler: clock })).subscribe(({ key }) => {
      order.push(key);
      worked += 2;
    });
    for (let index = 0; index < 100; index++) keys$.next(`a${index}`);
    keys$.next('b');
  })();
  expect(order).toHaveLength(101);
  expect(order.indexOf('b')).toBe(3);
});
