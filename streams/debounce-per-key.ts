import {
  asapScheduler,
  Observable,
  type OperatorFunction,
  type SchedulerLike,
  type Subscription,
} from 'rxjs';

export interface Trigger {
  readonly key: string;
  /** When the first of the coalesced triggers came. */
  readonly at: number;
}

export interface DebounceOptions {
  readonly ms: number;
  /** Keys that must not wait, because what they would see may not last. */
  readonly urgent?: (key: string) => boolean;
  /** A backlog in one lane does not delay another. */
  readonly laneOf?: (key: string) => string;
  readonly scheduler: SchedulerLike;
}

interface Lane {
  /** In order of arrival, and so of due time. */
  readonly waiting: Map<string, number>;
  timer: Subscription;
}

/** After working for this long, let I/O and the other lanes have a turn. */
const SLICE_MS = 5;

/**
 * `auditTime` per key: a key comes out `ms` after it first came in, however often it came since. Unlike `groupBy`
 * with `auditTime`, it needs one timer per lane, and a backlog of thousands cannot block the event loop.
 */
export function debouncePerKey({
  ms,
  urgent,
  laneOf,
  scheduler,
}: DebounceOptions): OperatorFunction<string, Trigger> {
  return (keys$) =>
    new Observable((subscriber) => {
      const lanes = new Map<string, Lane>();

      const drain = (name: string, lane: Lane): void => {
        const start = scheduler.now();
        for (const [key, at] of lane.waiting) {
          const now = scheduler.now();
          // A wall clock that was set back must not delay a key for longer than `ms`.
          const left = at > now ? 0 : at + ms - now;
          if (left > 0 || now - start >= SLICE_MS) {
            lane.timer = scheduler.schedule(() => drain(name, lane), Math.max(left, 0));
            return;
          }
          lane.waiting.delete(key);
          subscriber.next({ key, at });
        }
        lanes.delete(name);
      };

      const accept = (key: string): void => {
        const name = laneOf?.(key) ?? '';
        const lane = lanes.get(name);
        const at = lane?.waiting.get(key) ?? scheduler.now();
        if (urgent?.(key)) {
          lane?.waiting.delete(key);
          subscriber.next({ key, at });
        } else if (lane) {
          lane.waiting.set(key, at);
        } else {
          const opened: Lane = {
            waiting: new Map([[key, at]]),
            // Even a timer of 0 ms takes a millisecond.
            timer: (ms === 0 ? asapScheduler : scheduler).schedule(() => drain(name, opened), ms),
          };
          lanes.set(name, opened);
        }
      };

      subscriber.add(() => lanes.forEach(({ timer }) => timer.unsubscribe()));
      return keys$.subscribe({ next: accept, error: (error: unknown) => subscriber.error(error) });
    });
}
