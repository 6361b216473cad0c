import {
  bufferCount,
  concat,
  concatMap,
  exhaustMap,
  from,
  ignoreElements,
  map,
  merge,
  mergeMap,
  mergeWith,
  timer,
} from 'rxjs';
import type { Observable, SchedulerLike } from 'rxjs';
import { debouncePerKey, type Trigger } from './debounce-per-key.js';
import type { ForceSink, Keyed, Step } from './force-sink.js';
import type { Interest, SharedWatches } from './shared-watches.js';
import type { TaskTree } from './task-tree.js';

export interface PipelineOptions<Scope, Item, Update, State, Job, Output extends Step<State, Job>> {
  readonly watches: SharedWatches<Scope, Item>;
  readonly tick$: Observable<unknown>;
  /** Keys to evaluate for a reason that no watch shows. */
  readonly wake$: Observable<string>;
  /** The same, but at once: these are results of work that has been debounced already. */
  readonly ready$: Observable<string>;
  readonly debounceMs: number;
  readonly tasks: TaskTree<Interest<Scope, Item>, Keyed<Update>>;
  readonly sink: ForceSink<Update, State, Job, Output>;
  readonly onError: (error: unknown) => void;
  readonly scheduler: SchedulerLike;
}

/**
 * ```
 * watches ─┐
 *          ├─ merge ─ debounce ─ evaluate ─ force sink
 * tick ────┘                        └─ what it read is what is watched
 * ```
 */
export function pipeline<Scope, Item, Update, State, Job, Output extends Step<State, Job>>(
  options: PipelineOptions<Scope, Item, Update, State, Job, Output>,
): Observable<Output> {
  const { watches, tick$, wake$, ready$, debounceMs, tasks, sink, onError, scheduler } = options;
  const laneOf = (key: string): string => tasks.get(key)?.lane ?? '';
  const urgent = (key: string): boolean => sink.isUrgent(tasks.get(key)?.subject);
  const everything$ = tick$.pipe(exhaustMap(() => paced(tasks.keys(), scheduler)));
  const evaluate = (trigger: Trigger): readonly Keyed<Update>[] => {
    try {
      return tasks.run(trigger);
    } catch (error) {
      onError(error);
      return [];
    }
  };

  return merge(watches.changed$, everything$, wake$, tasks.added$).pipe(
    debouncePerKey({ ms: debounceMs, urgent, laneOf, scheduler }),
    mergeWith(ready$.pipe(map((key) => ({ key, at: scheduler.now() })))),
    mergeMap(evaluate),
    sink.drain,
  );
}

/** Spreads a tick over time, so that a deletion never queues behind thousands of routine evaluations. */
function paced(keys: readonly string[], scheduler: SchedulerLike): Observable<string> {
  return from(keys).pipe(
    bufferCount(50),
    concatMap((batch) => concat(batch, timer(25, scheduler).pipe(ignoreElements()))),
  );
}
