import { catchError, concat, defer, map, mergeMap, of, repeat, retry, tap, throwError, timer } from 'rxjs';
import type { Observable, ObservableInput, SchedulerLike } from 'rxjs';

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
  /** Without it, every error leads to a new list. */
  readonly resume?: {
    /** Whether the last version is still good after this error. */
    survives(error: unknown): boolean;
    /** Like `watch`, but fails unless the server has shown since `failedAt` that it has reached the version. */
    watch(version: string, failedAt: number): Observable<WatchEvent<T>>;
  };
}

export type CacheChange<T> =
  | { readonly type: 'synced'; readonly items: readonly T[] }
  | { readonly type: 'put' | 'delete'; readonly item: T }
  /** A watch ended in good order, and the next takes up where it left off. */
  | { readonly type: 'renewed' }
  /**
   * Nothing is known until the next `synced` or `resumed`. `failures` counts those in a row. If it is `resumable`,
   * the items are worth keeping, and the changes that were missed come before `resumed`.
   */
  | {
      readonly type: 'broken';
      readonly error: unknown;
      readonly failures: number;
      readonly resumable: boolean;
    }
  | { readonly type: 'resumed' };

export interface InformerOptions {
  readonly scheduler: SchedulerLike;
  readonly random: () => number;
  readonly longestBackoffMs?: number;
}

/** A watch that lasts this long has shown that the server is well. */
const HEALTHY_MS = 1000;
/** The server sends what was missed, or its refusal, straight after it opens the watch, but marks no end to that. */
const CATCH_UP_MS = 100;
/** In a longer break, the store could be restored from a backup and then pass our version, which nothing would show. */
const RESUMABLE_MS = 60_000;
const FIRST_BACKOFF_MS = 200;

export class WatchCutShort extends Error {}

/** Lists, then watches, for ever: errors are items. After one it resumes if it can, and otherwise lists again. */
export function informer<T>(listWatch: ListWatch<T>, options: InformerOptions): Observable<CacheChange<T>> {
  const { scheduler } = options;
  const { resume } = listWatch;
  return defer(() => {
    let failures = 0;
    /** Unset while only a list will do. */
    let version: string | undefined;
    /** From a failure until the cache is in step again. */
    let outage: { readonly since: number; readonly failedAt: number } | undefined;
    let listed: readonly T[] | undefined;
    let openedAt: number | undefined;
    const proven = (): boolean => openedAt !== undefined && scheduler.now() - openedAt >= HEALTHY_MS;

    const resumed = (): CacheChange<T> => {
      outage = undefined;
      return { type: 'resumed' };
    };
    const toChanges = (event: WatchEvent<T>): ObservableInput<CacheChange<T>> => {
      if (event.type !== 'opened') {
        version = event.version;
        return event.type === 'bookmark' ? [] : [{ type: event.type, item: event.item }];
      }
      openedAt = scheduler.now();
      if (outage) return timer(CATCH_UP_MS, scheduler).pipe(map(resumed));
      // The list is emitted only now: without an open watch, it would be out of date at once.
      const items = listed;
      listed = undefined;
      if (items === undefined) return [{ type: 'renewed' }];
      return [{ type: 'synced', items }];
    };
    const ended = (): void => {
      if (!proven()) throw new WatchCutShort();
      failures = 0;
    };
    const follow = (): Observable<CacheChange<T>> =>
      defer(() => {
        openedAt = undefined;
        const from = version ?? '';
        return outage && resume ? resume.watch(from, outage.failedAt) : listWatch.watch(from);
      }).pipe(tap({ complete: ended }), mergeMap(toChanges), repeat());
    const followList = (snapshot: Snapshot<T>): Observable<CacheChange<T>> => {
      ({ version, items: listed } = snapshot);
      return follow();
    };

    const broken = (error: unknown): CacheChange<T> => {
      const now = scheduler.now();
      const since = outage?.since ?? now;
      const survives = resume?.survives(error) ?? false;
      const resumable =
        survives && version !== undefined && listed === undefined && now - since < RESUMABLE_MS;
      if (proven()) failures = 0;
      // A refusal to resume is part of the failure before it.
      if (outage === undefined || survives || failures === 0) failures++;
      outage = resumable ? { since, failedAt: now } : undefined;
      if (!resumable) version = undefined;
      listed = openedAt = undefined;
      return { type: 'broken', error, failures, resumable };
    };
    const pause = (error: unknown): Observable<unknown> => {
      const after = listWatch.retryAfter(error);
      return typeof after === 'number'
        ? timer(Math.max(after, backoff(failures, options)), scheduler)
        : after;
    };

    return defer(() => (outage ? follow() : listWatch.list().pipe(mergeMap(followList)))).pipe(
      catchError((error: unknown) =>
        concat(
          of(broken(error)),
          throwError(() => error),
        ),
      ),
      retry({ delay: pause }),
    );
  });
}

/** Doubles with each failure in a row. The jitter keeps watches that broke together from returning together. */
function backoff(failures: number, { random, longestBackoffMs = 15_000 }: InformerOptions): number {
  return Math.min(FIRST_BACKOFF_MS * 2 ** (failures - 1), longestBackoffMs) * (1 - random() / 2);
}
