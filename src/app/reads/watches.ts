import { finalize, interval, merge, share, Subject, tap, type Observable } from 'rxjs';
import { WatchCutShort, type CacheChange, type ListWatch } from '../../../streams/informer.js';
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
import { loggedInformer } from './watch-log.js';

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
  readonly #byCluster = new WeakMap<
    Connection,
    { readonly listWatches: ListWatches; readonly limit: CacheLimit }
  >();

  readonly cluster: Cluster;

  constructor(private readonly options: WatchesOptions) {
    this.cluster = options.cluster;
  }

  /** Until the kind has been discovered this is a guess, but then so is every read of it. */
  isNamespaced(kind: Kind, remote: Remote | undefined): boolean {
    return (remote ?? this.cluster).discovery.known(kind)?.namespaced ?? true;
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
    const { discovery } = scope.remote ?? this.cluster;
    return explain(error, { ...scope, name, verb: 'read' }, discovery.known(scope));
  }

  #open(scope: WatchScope): Observable<CacheChange<KubeObject>> {
    const { remote } = scope;
    const connection = remote ?? this.cluster;
    const own = this.#byCluster.get(connection) ?? {
      listWatches: new ListWatches(connection, this.#retryUnserved(remote)),
      limit: new CacheLimit(),
    };
    this.#byCluster.set(connection, own);
    const inform = (listWatch: ListWatch<KubeObject>): Observable<CacheChange<KubeObject>> =>
      loggedInformer(connection.api, scope, listWatch, this.options.log).pipe(
        tap({
          subscribe: () => this.#count(scope, 1),
          next: (change) => this.#note(scope, change),
          finalize: () => this.#count(scope, -1),
        }),
      );
    const listWatch = own.listWatches.of(scope);
    return remote ? own.limit.around(listWatch, inform).pipe(finalize(remote.retain())) : inform(listWatch);
  }

  /** It is kept alive between two tries, while no watch waits on it. */
  #retryUnserved(remote: Remote | undefined): Observable<unknown> {
    const { tick$, apiChanges } = this.options;
    return merge(tick$, apiChanges.of(remote)).pipe(share({ resetOnRefCountZero: () => interval(60_000) }));
  }

  #count(scope: WatchScope, change: 1 | -1): void {
    if (isOfHubNamespaces(scope)) this.hubNamespacesChanged$.next();
    if (scope.owner !== undefined) this.secretBudget.count(scope.owner, change);
  }

  #note(scope: WatchScope, change: CacheChange<KubeObject>): void {
    const { onRestart } = this.options;
    if (isOfHubNamespaces(scope)) this.hubNamespacesChanged$.next();
    if (change.type === 'renewed') onRestart('Closed');
    if (change.type !== 'broken' || change.error instanceof Unserved) return;
    const { error } = change;
    if (hasStatus(error, 404)) (scope.remote ?? this.cluster).discovery.invalidate(scope);
    onRestart(hasStatus(error, 410) ? 'Expired' : hasStatus(error, 403) ? 'Forbidden' : 'ApiError');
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
