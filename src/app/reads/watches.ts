import { asyncScheduler, finalize, interval, merge, share, Subject, tap, type Observable } from 'rxjs';
import {
  informer,
  WatchCutShort,
  type CacheChange,
  type InformerOptions,
  type ListWatch,
} from '../../../streams/informer.js';
import { SharedWatches, type View } from '../../../streams/shared-watches.js';
import { NAMESPACE } from '../../domain/force/pause.js';
import { nameId } from '../../domain/read-rules.js';
import type { KubeObject } from '../../domain/objects.js';
import { unknown, type Unknown } from '../../domain/reads.js';
import { kindId, sameKind, type Kind } from '../../domain/refs.js';
import { ApiError, hasStatus, TooMuch } from '../../kube/errors.js';
import { explain } from '../../kube/explain.js';
import type { Log } from '../../telemetry/log.js';
import type { RestartReason, WatchState } from '../../telemetry/metrics.js';
import type { Cluster } from '../cluster.js';
import type { ApiChanges } from './api-changes.js';
import { CacheLimit } from './cache-limit.js';
import { ListWatches, Unserved, type WatchScope } from './list-watches.js';
import { NamespaceIndex } from './namespace-index.js';
import { SecretBudget } from './secret-budget.js';
import type { Connection, Remote } from './remote-clusters.js';
import { logWatch } from './watch-log.js';

export interface WatchesOptions {
  readonly cluster: Cluster;
  /** A kind that is not served is looked for again at each tick, and when its cluster's APIs change. */
  readonly tick$: Observable<unknown>;
  readonly apiChanges: ApiChanges;
  readonly onRestart: (reason: RestartReason) => void;
  readonly log: Log;
}

/** The watch cache of the hub and its remote clusters, and the state of each watch in it. */
export class Watches {
  readonly shared = new SharedWatches<WatchScope, KubeObject>(
    (scope) => this.#open(scope),
    ({ metadata }) => nameId(metadata),
  );
  readonly namespaces = new NamespaceIndex();
  readonly secretBudget = new SecretBudget(process.constrainedMemory());
  /** Emits just before the result of `hubNamespaces` changes. */
  readonly hubNamespacesChanged$ = new Subject<void>();

  readonly remotes: Cluster['remotes'];
  /** Whether the hub's kinds are watched in each namespace by itself, as a remote cluster's always are. */
  readonly byNamespace: boolean;

  readonly #hub: Connection;
  readonly #tick$: Observable<unknown>;
  readonly #apiChanges: ApiChanges;
  readonly #listWatches: ListWatches;
  readonly #ofRemotes = new WeakMap<
    Remote,
    { readonly listWatches: ListWatches; readonly limit: CacheLimit }
  >();
  readonly #informerOptions: InformerOptions;
  readonly #onRestart: (reason: RestartReason) => void;
  readonly #log: Log;

  constructor({ cluster, tick$, apiChanges, onRestart, log }: WatchesOptions) {
    const { longestBackoffMs } = cluster.api.timings;
    this.#hub = cluster;
    this.remotes = cluster.remotes;
    this.byNamespace = cluster.watched !== undefined;
    this.#tick$ = tick$;
    this.#apiChanges = apiChanges;
    this.#informerOptions = { scheduler: asyncScheduler, random: Math.random, longestBackoffMs };
    this.#onRestart = onRestart;
    this.#log = log;
    this.#listWatches = this.#listWatchesOf(undefined);
  }

  /** Until the kind has been discovered this is a guess, but then so is every read of it. */
  isNamespaced(kind: Kind, remote: Remote | undefined): boolean {
    return this.#connection(remote).discovery.known(kind)?.namespaced ?? true;
  }

  states(): WatchState[] {
    return [...this.shared.all()].map(({ view }) => stateOf(view));
  }

  /** The hub's Namespaces, as far as they are watched. */
  hubNamespaces(): { readonly items: KubeObject[]; readonly complete: boolean } {
    const views = [...this.shared.all()].flatMap(({ scope, view }) => (isOfHubNamespaces(scope) ? view : []));
    return {
      items: views.flatMap((view) => (view.state === 'synced' ? [...view.items.values()] : [])),
      complete: views.every(({ state }) => state === 'synced'),
    };
  }

  /** Whether the hub has answered any watch, if only with a no, and none is starting there. No remote cluster counts. */
  isWarm(): boolean {
    const views = [...this.shared.all()].flatMap(({ scope, view }) => (scope.remote ? [] : view));
    return (
      !views.map(stateOf).includes('syncing') &&
      views.some(
        (view) =>
          view.state === 'synced' ||
          (view.state === 'broken' && (view.error instanceof Unserved || hasStatus(view.error, 403))),
      )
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
        ? new ApiError('the API server closes every watch immediately')
        : view.error;
    // One rule for all of a ClusterGate's Secrets is more use than one for each.
    const name = scope.owner === undefined ? scope.name : undefined;
    return explain(
      error,
      { ...scope, name, verb: 'read' },
      this.#connection(scope.remote).discovery.known(scope),
    );
  }

  #connection(remote: Remote | undefined): Connection {
    return remote ?? this.#hub;
  }

  #listWatchesOf(remote: Remote | undefined): ListWatches {
    const connection = this.#connection(remote);
    // Kept alive between two tries, while no watch waits on it.
    const retryUnserved$ = merge(this.#tick$, this.#apiChanges.of(remote)).pipe(
      share({ resetOnRefCountZero: () => interval(60_000) }),
    );
    return new ListWatches(connection, retryUnserved$);
  }

  #open(scope: WatchScope): Observable<CacheChange<KubeObject>> {
    const { remote } = scope;
    if (remote === undefined) return this.#inform(scope, this.#listWatches.of(scope));
    const own = this.#ofRemotes.get(remote) ?? {
      listWatches: this.#listWatchesOf(remote),
      limit: new CacheLimit(),
    };
    this.#ofRemotes.set(remote, own);
    return own.limit
      .around(own.listWatches.of(scope), (counted) => this.#inform(scope, counted))
      .pipe(finalize(remote.retain()));
  }

  #inform(scope: WatchScope, listWatch: ListWatch<KubeObject>): Observable<CacheChange<KubeObject>> {
    this.#count(scope, 'opened');
    return informer(listWatch, this.#informerOptions).pipe(
      tap({ next: (change) => this.#note(scope, change), finalize: () => this.#count(scope, 'closed') }),
    );
  }

  #count(scope: WatchScope, type: 'opened' | 'closed'): void {
    logWatch(this.#log, scope, { type });
    if (isOfHubNamespaces(scope)) this.hubNamespacesChanged$.next();
    if (scope.owner !== undefined) this.secretBudget.count(scope.owner, type === 'opened' ? 1 : -1);
  }

  #note(scope: WatchScope, change: CacheChange<KubeObject>): void {
    logWatch(this.#log, scope, change);
    if (isOfHubNamespaces(scope)) this.hubNamespacesChanged$.next();
    if (change.type === 'renewed') this.#onRestart('Closed');
    if (change.type !== 'broken' || change.error instanceof Unserved) return;
    const { error } = change;
    if (hasStatus(error, 404)) this.#connection(scope.remote).discovery.invalidate(scope);
    this.#onRestart(hasStatus(error, 410) ? 'Expired' : hasStatus(error, 403) ? 'Forbidden' : 'ApiError');
  }
}

function isOfHubNamespaces(scope: WatchScope): boolean {
  return scope.remote === undefined && sameKind(scope, NAMESPACE);
}

function stateOf(view: View<KubeObject>): WatchState {
  if (view.state !== 'broken') return view.state;
  if (view.error instanceof Unserved) return 'unserved';
  // Any connection may drop once. Only a refusal, or a failure of the retry, is a fault.
  const isRefusal = hasStatus(view.error, 403) || view.error instanceof TooMuch;
  return view.failures === 1 && !isRefusal ? 'syncing' : 'failed';
}
