import {
  asyncScheduler,
  defer,
  distinctUntilChanged,
  EMPTY,
  filter,
  from,
  interval,
  map,
  merge,
  mergeMap,
  share,
  switchMap,
  tap,
  timer,
  auditTime,
  type Observable,
} from 'rxjs';
import { informer, type ListWatch } from '../../../streams/informer.js';
import type { KubeObject } from '../../domain/objects.js';
import { CRD } from '../../domain/refs.js';
import type { Api } from '../../kube/api.js';
import type { Resource } from '../../kube/discovery.js';
import { hasStatus, retryAfterOf } from '../../kube/errors.js';
import { currentVersion } from '../../kube/resources.js';
import { watchObjects } from '../../kube/watch.js';
import type { Log } from '../../telemetry/log.js';
import { logWatch } from './watch-log.js';

const CRDS: Resource = {
  ...CRD,
  apiVersion: 'apiextensions.k8s.io/v1',
  plural: 'customresourcedefinitions',
  namespaced: false,
};
const SCOPE = { ...CRD, detail: 'metadata' } as const;

/** Discovery follows a CRD a moment later, and later still on another API server. */
const ECHOES_MS = [0, 1000, 5000];
const POLL_MS = 10_000;
const FORBIDDEN_RETRY_MS = 300_000;

/** Emits when a new API may be served: after any change to a CRD or, while those cannot be watched, every so often. */
export function apiChanges(api: Api, log: Log): Observable<unknown> {
  const listWatch: ListWatch<KubeObject> = {
    // Only the changes matter, so the list is just for a version to watch from.
    list: () =>
      defer(() => currentVersion(api, CRDS, SCOPE)).pipe(map((version) => ({ items: [], version }))),
    watch: (version) => watchObjects(api, CRDS, SCOPE, version),
    retryAfter: (error) => (hasStatus(error, 403) ? FORBIDDEN_RETRY_MS : retryAfterOf(error)),
  };
  const { longestBackoffMs } = api.timings;
  const changes$ = informer(listWatch, {
    scheduler: asyncScheduler,
    random: Math.random,
    longestBackoffMs,
  }).pipe(
    tap({
      subscribe: () => logWatch(log, SCOPE, { type: 'opened' }),
      next: (change) => logWatch(log, SCOPE, change),
      finalize: () => logWatch(log, SCOPE, { type: 'closed' }),
    }),
    filter(({ type }) => type !== 'renewed'),
    share(),
  );
  const polls$ = changes$.pipe(
    map(({ type }) => type === 'broken'),
    distinctUntilChanged(),
    switchMap((broken) => (broken ? interval(POLL_MS) : EMPTY)),
  );
  const echoes$ = changes$.pipe(
    filter(({ type }) => type !== 'broken'),
    auditTime(250),
    switchMap(({ type }) => from(type === 'synced' ? [0] : ECHOES_MS).pipe(mergeMap((ms) => timer(ms)))),
  );
  return merge(polls$, echoes$);
}
