import { Observable, type OperatorFunction, type SchedulerLike, type Subscription } from 'rxjs';

export interface Trigger {
  readonly key: string;
  /** When the first of the coalesced triggers came. */
  readonly at: number;
}

export interface DebounceOptions {
  readonly ms: number;
  /** Keys that must not wait, because what they would see may not last. */
  readonly urgent: (key: string) => boolean;
  readonly scheduler: SchedulerLike;
}

/** After working for this long, let I/O have a turn. */
const SLICE_MS = 10;

/**
 * `auditTime` per key: a key comes out `ms` after it first came in, however often it came since. Unlike `groupBy`
 * with `auditTime`, it uses one timer for all keys, and a backlog of thousands cannot hold up the event loop.
 */
export function debouncePerKey({
  ms,
  urgent,
  scheduler,
}: DebounceOptions): OperatorFunction<string, Trigger> {
  return (keys$) =>
    new Observable((subscriber) => {
      // In order of arrival, and so of due time.
      const waiting = new Map<string, number>();
      let timer: Subscription | undefined;

      const drain = (): void => {
        const start = scheduler.now();
        for (const [key, at] of waiting) {
          const now = scheduler.now();
          // A wall clock that was set back must not hold a key for longer than `ms`.
          const left = at > now ? 0 : at + ms - now;
          if (left > 0 || now - start >= SLICE_MS) {
            timer = scheduler.schedule(drain, Math.max(left, 0));
            return;
          }
          waiting.delete(key);
          subscriber.next({ key, at });
        }
        timer = undefined;
      };

      subscriber.add(() => timer?.unsubscribe());
      return keys$.subscribe({
        next: (key) => {
          const at = waiting.get(key) ?? scheduler.now();
          if (urgent(key)) {
            waiting.delete(key);
            subscriber.next({ key, at });
          } else {
            waiting.set(key, at);
            timer ??= scheduler.schedule(drain, ms);
          }
        },
        error: (error: unknown) => subscriber.error(error),
        complete: () => subscriber.complete(),
      });
    });
}
