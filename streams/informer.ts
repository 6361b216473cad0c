import {
  catchError,
  concat,
  defer,
  filter,
  map,
  mergeMap,
  of,
  repeat,
  retry,
  tap,
  throwError,
  timer,
} from 'rxjs';
import type { Observable, SchedulerLike } from 'rxjs';
import { backoff } from './backoff.js';

export interface Snapshot<T> {
  readonly items: readonly T[];
  readonly version: string;
}

export type WatchEvent<T> =
  | { readonly type: 'opened' }
  | { readonly type: 'put' | 'delete'; readonly item: T; readonly version: string }
  | { readonly type: 'bookmark'; readonly version: string };

export interface ListWatch<T> {
  list(): Observable<Snapshot<T>>;
  /** Completes when the server ends the watch in good order. */
  watch(version: string): Observable<WatchEvent<T>>;
  /** Emits when to try again after this error, or returns the least time to wait, in milliseconds. */
  retryAfter(error: unknown): Observable<unknown> | number;
}

export type CacheChange<T> =
  | { readonly type: 'synced'; readonly items: readonly T[] }
  | { readonly type: 'put' | 'delete'; readonly item: T }
  /** A watch ended in good order, and the next takes up where it left off. */
  | { readonly type: 'renewed' }
  /** Nothing is known until the next `synced`. `failures` counts those in a row. */
  | { readonly type: 'broken'; readonly error: unknown; readonly failures: number };

export interface InformerOptions {
  readonly scheduler: SchedulerLike;
  readonly random: () => number;
}

/** A watch that lasts this long has shown that the server is well. */
const HEALTHY_MS = 1000;

export class WatchCutShort extends Error {}

/**
 * Lists, then watches, for ever: errors are items. Every error leads to a new list, which also covers an expired
 * version and a store that was restored to an earlier one.
 */
export function informer<T>(
  listWatch: ListWatch<T>,
  { scheduler, random }: InformerOptions,
): Observable<CacheChange<T>> {
  return defer(() => {
    let failures = 0;

    const follow = (snapshot: Snapshot<T>): Observable<CacheChange<T>> => {
      let { version } = snapshot;
      let items: readonly T[] | undefined = snapshot.items;
      let openedAt: number | undefined;
      const proven = (): boolean => openedAt !== undefined && scheduler.now() - openedAt >= HEALTHY_MS;
      const forgive = (): void => {
        if (proven()) failures = 0;
      };
      const toChange = (event: WatchEvent<T>): CacheChange<T> | undefined => {
        if (event.type !== 'opened') {
          version = event.version;
          return event.type === 'bookmark' ? undefined : { type: event.type, item: event.item };
        }
        openedAt = scheduler.now();
        // The list is held back until now: without a watch behind it, it would be stale at once.
        const change: CacheChange<T> = items ? { type: 'synced', items } : { type: 'renewed' };
        items = undefined;
        return change;
      };
      const ended = (): void => {
        if (!proven()) throw new WatchCutShort();
        failures = 0;
      };
      return defer(() => {
        openedAt = undefined;
        return listWatch.watch(version);
      }).pipe(tap({ error: forgive, complete: ended }), map(toChange), filter(Boolean), repeat());
    };

    const pause = (error: unknown): Observable<unknown> => {
      const after = listWatch.retryAfter(error);
      return typeof after === 'number' ? timer(Math.max(after, backoff(failures, random)), scheduler) : after;
    };

    return defer(() => listWatch.list()).pipe(
      mergeMap(follow),
      catchError((error: unknown) =>
        concat(
          of<CacheChange<T>>({ type: 'broken', error, failures: ++failures }),
          throwError(() => error),
        ),
      ),
      retry({ delay: pause }),
    );
  });
}
