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
  timer,
  auditTime,
  type Observable,
} from 'rxjs';
import { informer, type ListWatch } from '../../../streams/informer.js';
import { stringAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { CRD } from '../../domain/refs.js';
import type { Api } from '../../kube/api.js';
import type { Resource } from '../../kube/discovery.js';
import { hasStatus, retryAfterOf } from '../../kube/errors.js';
import { collectionRequest } from '../../kube/resources.js';
import { watchObjects } from '../../kube/watch.js';

const CRDS: Resource = {
  ...CRD,
  apiVersion: 'apiextensions.k8s.io/v1',
  plural: 'customresourcedefinitions',
  namespaced: false,
};
const SCOPE = { detail: 'metadata' } as const;

/** Discovery follows a CRD a moment later, and later still on another API server. */
const ECHOES_MS = [0, 1000, 5000];
const POLL_MS = 10_000;
const FORBIDDEN_RETRY_MS = 300_000;

/** Emits when a new API may be served: after any change to a CRD or, while those cannot be watched, every so often. */
export function apiChanges(api: Api): Observable<unknown> {
  const listWatch: ListWatch<KubeObject> = {
    // Only the changes matter, so the list is just for a version to watch from.
    list: () =>
      defer(() => api.json(collectionRequest(CRDS, SCOPE, { limit: '1' }))).pipe(
        map((page) => ({ items: [], version: stringAt(page, 'metadata', 'resourceVersion') ?? '' })),
      ),
    watch: (version) => watchObjects(api, CRDS, SCOPE, version),
    retryAfter: (error) => (hasStatus(error, 403) ? FORBIDDEN_RETRY_MS : retryAfterOf(error)),
  };
  const changes$ = informer(listWatch, { scheduler: asyncScheduler, random: Math.random }).pipe(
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
