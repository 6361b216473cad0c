import {
  auditTime,
  defer,
  distinctUntilChanged,
  filter,
  from,
  interval,
  map,
  merge,
  mergeMap,
  NEVER,
  share,
  switchMap,
  takeUntil,
  timer,
  type Observable,
} from 'rxjs';
import type { ListWatch } from '../../../streams/informer.js';
import type { KubeObject } from '../../domain/objects.js';
import { CRD, kindOf } from '../../domain/refs.js';
import type { Api } from '../../kube/api.js';
import type { Resource } from '../../kube/discovery.js';
import { hasStatus, retryAfterOf } from '../../kube/errors.js';
import { currentVersion } from '../../kube/resources.js';
import { watchObjects } from '../../kube/watch.js';
import type { Log } from '../../telemetry/log.js';
import type { Remote } from './remote-clusters.js';
import { loggedInformer } from './watch-log.js';

const CRDS: Resource = {
  ...CRD,
  apiVersion: 'apiextensions.k8s.io/v1',
  plural: 'customresourcedefinitions',
  namespaced: false,
};
const API_SERVICES: Resource = {
  apiGroup: 'apiregistration.k8s.io',
  kind: 'APIService',
  apiVersion: 'apiregistration.k8s.io/v1',
  plural: 'apiservices',
  namespaced: false,
};

/** Discovery follows a CRD a moment later, and later still on another API server. */
const ECHOES_MS = [0, 1000, 5000];
const POLL_MS = 10_000;
const FORBIDDEN_RETRY_MS = 300_000;

/** Emits when a cluster may serve other APIs. All who ask about one cluster share its watches. */
export class ApiChanges {
  readonly #byApi = new WeakMap<Api, Observable<unknown>>();

  /** A gate looks for a kind at each tick as well, so only tracing needs `aggregated` APIs to be followed. */
  constructor(
    private readonly hub: Api,
    private readonly log: Log,
    private readonly options: { readonly aggregated: boolean },
  ) {}

  of(remote?: Remote): Observable<unknown> {
    const api = remote?.api ?? this.hub;
    const resources = this.options.aggregated ? [CRDS, API_SERVICES] : [CRDS];
    const changes$ =
      this.#byApi.get(api) ??
      merge(...resources.map((each) => this.#follow(api, each, remote))).pipe(
        takeUntil(remote?.closed$ ?? NEVER),
        share(),
      );
    this.#byApi.set(api, changes$);
    return changes$;
  }

  /** Emits after any change to an object of this kind or, while those cannot be watched, every so often. */
  #follow(api: Api, resource: Resource, remote: Remote | undefined): Observable<unknown> {
    const scope = { ...kindOf(resource), detail: 'metadata', remote } as const;
    const listWatch: ListWatch<KubeObject> = {
      // Only the changes matter, so the list is just for a version to watch from.
      list: () =>
        defer(() => currentVersion(api, resource, scope)).pipe(map((version) => ({ items: [], version }))),
      watch: (version) => watchObjects(api, resource, scope, version),
      retryAfter: (error) => (hasStatus(error, 403) ? FORBIDDEN_RETRY_MS : retryAfterOf(error)),
    };
    return loggedInformer(api, scope, listWatch, this.log).pipe(
      map(({ type }) => type),
      filter((type) => type !== 'renewed'),
      distinctUntilChanged((before, type) => before === 'broken' && type === 'broken'),
      auditTime(250),
      switchMap((type) => {
        if (type === 'broken') return interval(POLL_MS);
        return from(type === 'synced' ? [0] : ECHOES_MS).pipe(mergeMap((ms) => timer(ms)));
      }),
    );
  }
}
