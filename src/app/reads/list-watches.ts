import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { defer, filter, map, mergeMap, Observable, takeUntil, tap } from 'rxjs';
import type { ListWatch, WatchEvent } from '../../../streams/informer.js';
import type { KubeObject } from '../../domain/objects.js';
import { sameKind, type Kind } from '../../domain/refs.js';
import type { Resource } from '../../kube/discovery.js';
import { Disconnected, hasStatus, retryAfterOf } from '../../kube/errors.js';
import { listObjects, type Scope } from '../../kube/resources.js';
import { StoreVersions } from '../../kube/store-versions.js';
import { watchObjects } from '../../kube/watch.js';
import type { Connection, Remote } from './remote-clusters.js';

export interface WatchScope extends Kind, Scope {
  /** Set on the Secret watches of a ClusterGate, which may run into thousands: the gate that opened it. */
  readonly owner?: string;
  /** Unset in the hub. */
  readonly remote?: Remote;
}

export class Unserved extends Error {}

const CONCURRENT_SECRET_STARTS = 16;
const FAILED_START_MS = 1000;

/** Makes the requests that list, watch and resume a scope. */
export class ListWatches {
  readonly #cluster: Connection;
  readonly #retryUnserved$: Observable<unknown>;
  readonly #versions: StoreVersions;
  readonly #limit = pLimit(CONCURRENT_SECRET_STARTS);

  constructor(cluster: Connection, retryUnserved$: Observable<unknown>) {
    this.#cluster = cluster;
    this.#retryUnserved$ = retryUnserved$;
    this.#versions = new StoreVersions(cluster.api);
  }

  of(scope: WatchScope): ListWatch<KubeObject> {
    return {
      list: () => this.#paced(scope, this.#list(scope)),
      watch: (version) => this.#watch(scope, version),
      retryAfter: this.#retryAfter,
      resume: {
        survives,
        watch: (version, failedAt) => this.#paced(scope, this.#resume(scope, version, failedAt)),
      },
    };
  }

  readonly #retryAfter = (error: unknown): Observable<unknown> | number =>
    error instanceof Unserved ? this.#retryUnserved$ : retryAfterOf(error);

  #list(scope: WatchScope): ReturnType<ListWatch<KubeObject>['list']> {
    const { api, discovery } = this.#cluster;
    return cancellable(async (signal) =>
      listObjects(api, served(await discovery.resolve(scope)), scope, signal),
    );
  }

  #watch(scope: WatchScope, version: string): Observable<WatchEvent<KubeObject>> {
    const { api, discovery } = this.#cluster;
    const events$ = defer(() => watchObjects(api, served(discovery.known(scope)), scope, version));
    // The core kinds are always served, so thousands of Secret watches need not pay for the rest.
    if (scope.apiGroup === '') return events$;
    // A live read may find that the kind is no longer served, which a watch of it would not notice.
    const lost$ = discovery.lost$.pipe(filter((kind) => sameKind(kind, scope)));
    return events$.pipe(takeUntil(lost$.pipe(map(() => served(undefined)))));
  }

  #resume(scope: WatchScope, version: string, failedAt: number): Observable<WatchEvent<KubeObject>> {
    return defer(async () => {
      // Not `known`: a live read may have found during the break that the kind is no longer served.
      const resource = served(await this.#cluster.discovery.resolve(scope));
      await this.#versions.verify(resource, scope, version, failedAt);
    }).pipe(mergeMap(() => this.#watch(scope, version)));
  }

  /**
   * A ClusterGate's Secret watches start a few at a time. Each keeps its place until its first answer, and longer if
   * that is a fault, so that thousands of failing watches are no flood.
   */
  #paced<T>({ owner }: WatchScope, start$: Observable<T>): Observable<T> {
    if (owner === undefined) return start$;
    return new Observable((subscriber) => {
      void this.#limit(async () => {
        if (subscriber.closed) return;
        const failed = await new Promise<boolean>((resolve) => {
          const answered = (): void => resolve(false);
          const error = (cause: unknown): void => resolve(!hasStatus(cause, 410));
          start$.pipe(tap({ next: answered, error, finalize: answered })).subscribe(subscriber);
        });
        if (failed) await sleep(FAILED_START_MS);
      });
    });
  }
}

/** These say nothing against the version. After a garbled event, for one, the same event would come again. */
function survives(error: unknown): boolean {
  return error instanceof Disconnected || hasStatus(error, 401, 429, 502, 503);
}

function served(resource: Resource | undefined): Resource {
  if (resource === undefined) throw new Unserved();
  return resource;
}

function cancellable<T>(work: (signal: AbortSignal) => Promise<T>): Observable<T> {
  return new Observable((subscriber) => {
    const abort = new AbortController();
    defer(() => work(abort.signal)).subscribe(subscriber);
    return () => abort.abort();
  });
}
