import { describe, expect, test } from '@jest/globals';
import { filter, map, NEVER, of, take, throwError } from 'rxjs';
import { informer } from '../../../streams/informer.js';
import { marbles } from './marbles.js';

const EVENTS = {
  o: { type: 'opened' },
  p: { type: 'put', item: 'x', version: '2' },
  d: { type: 'delete', item: 'x', version: '3' },
  k: { type: 'bookmark', version: '9' },
};

function changes(scheduler, source, random = () => 0) {
  const whole = { list: () => of({ items: [], version: '1' }), retryAfter: () => 0, ...source };
  return informer(whole, { scheduler, random });
}

/** Changes as a letter: synced, put, delete, renewed, broken, and u for resumed. */
function letters(scheduler, source, random?) {
  return changes(scheduler, source, random).pipe(map(({ type }) => (type === 'resumed' ? 'u' : type[0])));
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

test.each([
  [0, 15_000],
  [1, 7500],
])('backoff stops at 15 s, and jitter takes off at most half (%i)', (random, longest) => {
  const times: number[] = [];
  marbles(({ scheduler }) => {
    letters(scheduler, { list: () => throwError(() => 'refused') }, () => random)
      .pipe(take(1100))
      .subscribe(() => times.push(scheduler.now()));
  })();
  expect(times.at(-1)! - times.at(-2)!).toBe(longest);
});

describe('after a reset', () => {
  const survives = (error) => error === 'reset';
  const breaks = (scheduler, source, count) => {
    const seen: unknown[] = [];
    changes(scheduler, source)
      .pipe(
        filter(({ type }) => type === 'broken'),
        take(count),
      )
      .subscribe(({ failures, resumable }) => seen.push([failures, resumable]));
    return seen;
  };

  test('it resumes from its last version, and says so once what it missed has had time to come', () => {
    const asked: unknown[] = [];
    marbles(({ cold, expectObservable, scheduler }) => {
      const resume = { survives, watch: (...args) => (asked.push(args), cold('o-d', EVENTS)) };
      const changes$ = letters(scheduler, { watch: () => cold('opk#', EVENTS, 'reset'), resume });
      expectObservable(changes$).toBe('sp-b 201ms d 97ms u');
    })();
    expect(asked).toEqual([['9', 3]]);
  });

  test(
    'a version that the server refuses is never shown as resumed, and leads to a list',
    marbles(({ cold, expectObservable, scheduler }) => {
      const resume = { survives, watch: () => cold('o#', EVENTS, 410) };
      const changes$ = letters(scheduler, { watch: () => cold('o#', EVENTS, 'reset'), resume });
      expectObservable(changes$, '403ms !').toBe('sb 200ms b 199ms s');
    }),
  );

  test('that refusal is no second failure', () => {
    let seen;
    marbles(({ cold, scheduler }) => {
      const resume = { survives, watch: () => throwError(() => 410) };
      seen = breaks(scheduler, { watch: () => cold('o#', EVENTS, 'reset'), resume }, 2);
    })();
    expect(seen).toEqual([
      [1, true],
      [1, false],
    ]);
  });

  test('it gives its version up after a minute', () => {
    let seen;
    marbles(({ cold, scheduler }) => {
      const resume = { survives, watch: () => cold('25s #', EVENTS, 'reset') };
      seen = breaks(scheduler, { watch: () => cold('o#', EVENTS, 'reset'), resume }, 4);
    })();
    expect(seen).toEqual([
      [1, true],
      [2, true],
      [3, true],
      [4, false],
    ]);
  });

  test('a list whose watch never opened was never shown, and so is not resumed', () => {
    let seen;
    marbles(({ scheduler }) => {
      const resume = { survives, watch: () => NEVER };
      seen = breaks(scheduler, { watch: () => throwError(() => 'reset'), resume }, 2);
    })();
    expect(seen).toEqual([
      [1, false],
      [2, false],
    ]);
  });
});
