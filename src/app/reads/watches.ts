import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { asyncScheduler, defer, Observable, Subject, tap } from 'rxjs';
import {
  informer,
  WatchCutShort,
  type CacheChange,
  type Snapshot,
  type ListWatch,
} from '../../../streams/informer.js';
import { SharedWatches, type View } from '../../../streams/shared-watches.js';
import { nameId } from '../../domain/read-rules.js';
import type { KubeObject } from '../../domain/objects.js';
import { unknown, type Unknown } from '../../domain/reads.js';
import { kindId, type Kind } from '../../domain/refs.js';
import type { Resource } from '../../kube/discovery.js';
import { ApiError, hasStatus, retryAfterOf } from '../../kube/errors.js';
import { explain } from '../../kube/explain.js';
import { listObjects, type Scope } from '../../kube/resources.js';
import { watchObjects } from '../../kube/watch.js';
import type { RestartReason, WatchState } from '../../telemetry/metrics.js';
import type { Cluster } from '../cluster.js';
import { NamespaceIndex } from './namespace-index.js';
import { SecretBudget } from './secret-budget.js';

export interface WatchScope extends Kind, Scope {
  /** Set on the Secret watches of a ClusterGate, which may run into thousands: the gate that opened it. */
  readonly owner?: string;
}

class Unserved extends Error {}

const CONCURRENT_SECRET_LISTS = 16;

/** The watch cache of a cluster. */
export class Watches {
  readonly shared = new SharedWatches<WatchScope, KubeObject>(
    (scope) => this.#open(scope),
    ({ metadata }) => nameId(metadata),
  );
  readonly namespaces = new NamespaceIndex();
  readonly secretBudget = new SecretBudget(process.constrainedMemory());

  readonly #cluster: Cluster;
  readonly #retryUnserved$: Observable<unknown>;
  readonly #onRestart: (reason: RestartReason) => void;
  readonly #losses = new Map<string, Subject<never>>();
  readonly #limit = pLimit(CONCURRENT_SECRET_LISTS);

  constructor(
    cluster: Cluster,
    retryUnserved$: Observable<unknown>,
    onRestart: (reason: RestartReason) => void,
  ) {
    this.#cluster = cluster;
    this.#retryUnserved$ = retryUnserved$;
    this.#onRestart = onRestart;
    cluster.discovery.lost$.subscribe((kind) => {
      const loss = this.#losses.get(kindId(kind));
      this.#losses.delete(kindId(kind));
      loss?.error(new Unserved());
    });
  }

  /** Until the kind has been discovered this is a guess, but then so is every read of it. */
  isNamespaced(kind: Kind): boolean {
    return this.#cluster.discovery.known(kind)?.namespaced ?? true;
  }

  states(): WatchState[] {
    return [...this.shared.all()].map(({ view }) => stateOf(view));
  }

  /** Whether the API server has answered any watch, if only with a no. */
  hasAnswered(): boolean {
    return [...this.shared.all()].some(
      ({ view }) =>
        view.state === 'synced' ||
        (view.state === 'broken' && (view.error instanceof Unserved || hasStatus(view.error, 403))),
    );
  }

  /** The answer of a watch that is not synced. */
  explain(scope: WatchScope, view: View<KubeObject>): Unknown | { readonly state: 'unserved' } {
    const state = stateOf(view);
    if (state === 'unserved') return { state };
    if (state !== 'failed' || view.state !== 'broken')
      return unknown('Syncing', `the watch of ${kindId(scope)} is starting`);
    const error =
      view.error instanceof WatchCutShort
        ? new ApiError('the API server ends every watch at once')
        : view.error;
    // One rule for all of a ClusterGate's Secrets is more use than one for each.
    const name = scope.owner === undefined ? scope.name : undefined;
    return explain(error, { ...scope, name, verb: 'read' }, this.#cluster.discovery.known(scope));
  }

  #open(scope: WatchScope): Observable<CacheChange<KubeObject>> {
    const count = (change: number): void => {
      if (scope.owner !== undefined) this.secretBudget.count(scope.owner, change);
    };
    count(1);
    return informer(this.#listWatch(scope), { scheduler: asyncScheduler, random: Math.random }).pipe(
      tap({ next: (change) => this.#noteRestart(scope, change), finalize: () => count(-1) }),
    );
  }

  #noteRestart(scope: WatchScope, change: CacheChange<KubeObject>): void {
    if (change.type === 'renewed') this.#onRestart('Closed');
    if (change.type !== 'broken' || change.error instanceof Unserved) return;
    const { error } = change;
    if (hasStatus(error, 404)) this.#cluster.discovery.invalidate(scope);
    this.#onRestart(hasStatus(error, 410) ? 'Expired' : hasStatus(error, 403) ? 'Forbidden' : 'ApiError');
  }

  #listWatch(scope: WatchScope): ListWatch<KubeObject> {
    const { api, discovery } = this.#cluster;
    const served = (resource: Resource | undefined): Resource => {
      if (resource === undefined) throw new Unserved();
      return resource;
    };
    const list = async (signal: AbortSignal): Promise<Snapshot<KubeObject>> =>
      listObjects(api, served(await discovery.resolve(scope)), scope, signal);
    return {
      list: () =>
        cancellable((signal) =>
          scope.owner === undefined ? list(signal) : this.#paced(() => list(signal), signal),
        ),
      watch: (version) =>
        // Like takeUntil, but thousands of Secret watches would each pay for its operators.
        new Observable((subscriber) => {
          this.#lossOf(scope).subscribe(subscriber);
          watchObjects(api, served(discovery.known(scope)), scope, version).subscribe(subscriber);
        }),
      retryAfter: (error) => (error instanceof Unserved ? this.#retryUnserved$ : retryAfterOf(error)),
    };
  }

  /** Fails when a live read finds that the kind is no longer served, which a watch of it would not notice. */
  #lossOf(kind: Kind): Observable<never> {
    const loss = this.#losses.get(kindId(kind)) ?? new Subject<never>();
    this.#losses.set(kindId(kind), loss);
    return loss;
  }

  /** A list that fails keeps its place for a second more, so that thousands of failing watches are no flood. */
  #paced<T>(list: () => Promise<T>, signal: AbortSignal): Promise<T> {
    return new Promise((resolve) => {
      void this.#limit(() => {
        if (signal.aborted) return undefined;
        const listing = list();
        resolve(listing);
        return listing.catch(() => (signal.aborted ? undefined : sleep(1000)));
      });
    });
  }
}

function stateOf(view: View<KubeObject>): WatchState {
  if (view.state !== 'broken') return view.state;
  if (view.error instanceof Unserved) return 'unserved';
  // Any connection may drop once. Only a refusal, or a failure of the retry, is a fault.
  return view.failures === 1 && !hasStatus(view.error, 403) ? 'syncing' : 'failed';
}

function cancellable<T>(work: (signal: AbortSignal) => Promise<T>): Observable<T> {
  return new Observable((subscriber) => {
    const abort = new AbortController();
    defer(() => work(abort.signal)).subscribe(subscriber);
    return () => abort.abort();
  });
}
