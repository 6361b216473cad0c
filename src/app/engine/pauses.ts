import {
  auditTime,
  distinctUntilChanged,
  EMPTY,
  expand,
  filter,
  map,
  merge,
  of,
  switchMap,
  timer,
} from 'rxjs';
import type { Observable, SchedulerLike } from 'rxjs';
import { distinct } from '../../domain/distinct.js';
import { NAMESPACE, pauseOn, pauseValueOf, type Pause } from '../../domain/force/pause.js';
import type { Step } from '../../domain/force/step.js';
import { refTo, type KubeObject } from '../../domain/objects.js';
import { refId } from '../../domain/refs.js';

export interface PauseSources {
  readonly steps$: Observable<Step>;
  readonly namespacesChanged$: Observable<unknown>;
  /** The Namespaces that are watched anyway. While a watch is not synced, the list is not `complete`. */
  readonly namespaces: () => { readonly items: readonly KubeObject[]; readonly complete: boolean };
  readonly controllerNamespace: string;
  readonly scheduler: SchedulerLike;
}

const COALESCE_MS = 50;
/** Node's timers overflow after 24 days. */
const LONGEST_TIMER_MS = 86_400_000;

/** Emits all pauses whenever one starts, changes, is removed or expires. It makes no request of its own. */
export function currentPauses(sources: PauseSources): Observable<readonly Pause[]> {
  const { steps$, namespacesChanged$, namespaces, controllerNamespace, scheduler } = sources;
  const onTargets = new Map<string, Pause>();
  let onNamespaces: readonly Pause[] = [];

  const takeStep = ({ before, state }: Step): boolean => {
    const ref = (state ?? before)?.ref;
    if (!ref || pauseValueOf(before?.target) === pauseValueOf(state?.target)) return false;
    const pause = state?.target && pauseOn(ref, state.target, scheduler.now());
    if (pause) onTargets.set(refId(ref), pause);
    else onTargets.delete(refId(ref));
    return true;
  };
  const collect = (): Pause[] => {
    const { items, complete } = namespaces();
    const seen = items
      .filter((each) => pauseValueOf(each) !== undefined)
      .flatMap((each) => pauseOn(refTo(NAMESPACE, each), each, scheduler.now(), controllerNamespace) ?? []);
    // A watch that is broken does not end a pause.
    const unseen = onNamespaces.filter(
      ({ on }) => !complete && !items.some(({ metadata }) => metadata.name === on.name),
    );
    onNamespaces = [...seen, ...unseen];
    return unexpired(distinct([...onNamespaces, ...onTargets.values()], ({ on }) => refId(on)));
  };
  const unexpired = (pauses: readonly Pause[]): Pause[] =>
    pauses.filter(({ until = Infinity }) => until > scheduler.now());
  const afterNextExpiry = (pauses: readonly Pause[]): Observable<Pause[]> => {
    const next = pauses.reduce((first, { until = Infinity }) => Math.min(first, until), Infinity);
    const delay = Math.min(next - scheduler.now(), LONGEST_TIMER_MS);
    return next === Infinity ? EMPTY : timer(delay, scheduler).pipe(map(() => unexpired(pauses)));
  };

  return merge(steps$.pipe(filter(takeStep)), namespacesChanged$).pipe(
    auditTime(COALESCE_MS, scheduler),
    switchMap(() => of(collect()).pipe(expand(afterNextExpiry))),
    distinctUntilChanged((a, b) => JSON.stringify(a) === JSON.stringify(b)),
  );
}
