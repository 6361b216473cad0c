import { asyncScheduler, tap, type Observable } from 'rxjs';
import {
  informer,
  WatchCutShort,
  type CacheChange,
  type InformerOptions,
} from '../../../streams/informer.js';
import { SharedWatches, type View } from '../../../streams/shared-watches.js';
import { nameId } from '../../domain/read-rules.js';
import type { KubeObject } from '../../domain/objects.js';
import { unknown, type Unknown } from '../../domain/reads.js';
import { kindId, type Kind } from '../../domain/refs.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import { explain } from '../../kube/explain.js';
import type { Log } from '../../telemetry/log.js';
import type { RestartReason, WatchState } from '../../telemetry/metrics.js';
import type { Cluster } from '../cluster.js';
import { ListWatches, Unserved, type WatchScope } from './list-watches.js';
import { NamespaceIndex } from './namespace-index.js';
import { SecretBudget } from './secret-budget.js';
import { logWatch } from './watch-log.js';

export interface WatchesOptions {
  readonly cluster: Cluster;
  /** When to look again for a kind that is not served. */
  readonly retryUnserved$: Observable<unknown>;
  readonly onRestart: (reason: RestartReason) => void;
  readonly log: Log;
}

/** The watch cache of a cluster, and the state of each watch in it. */
export class Watches {
  readonly shared = new SharedWatches<WatchScope, KubeObject>(
    (scope) => this.#open(scope),
    ({ metadata }) => nameId(metadata),
  );
  readonly namespaces = new NamespaceIndex();
  readonly secretBudget = new SecretBudget(process.constrainedMemory());

  readonly #cluster: Cluster;
  readonly #listWatches: ListWatches;
  readonly #informerOptions: InformerOptions;
  readonly #onRestart: (reason: RestartReason) => void;
  readonly #log: Log;

  constructor({ cluster, retryUnserved$, onRestart, log }: WatchesOptions) {
    const { longestBackoffMs } = cluster.api.timings;
    this.#cluster = cluster;
    this.#listWatches = new ListWatches(cluster, retryUnserved$);
    this.#informerOptions = { scheduler: asyncScheduler, random: Math.random, longestBackoffMs };
    this.#onRestart = onRestart;
    this.#log = log;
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
    this.#count(scope, 'opened');
    return informer(this.#listWatches.of(scope), this.#informerOptions).pipe(
      tap({ next: (change) => this.#note(scope, change), finalize: () => this.#count(scope, 'closed') }),
    );
  }

  #count(scope: WatchScope, type: 'opened' | 'closed'): void {
    logWatch(this.#log, scope, { type });
    if (scope.owner !== undefined) this.secretBudget.count(scope.owner, type === 'opened' ? 1 : -1);
  }

  #note(scope: WatchScope, change: CacheChange<KubeObject>): void {
    logWatch(this.#log, scope, change);
    if (change.type === 'renewed') this.#onRestart('Closed');
    if (change.type !== 'broken' || change.error instanceof Unserved) return;
    const { error } = change;
    if (hasStatus(error, 404)) this.#cluster.discovery.invalidate(scope);
    this.#onRestart(hasStatus(error, 410) ? 'Expired' : hasStatus(error, 403) ? 'Forbidden' : 'ApiError');
  }
}

function stateOf(view: View<KubeObject>): WatchState {
  if (view.state !== 'broken') return view.state;
  if (view.error instanceof Unserved) return 'unserved';
  // Any connection may drop once. Only a refusal, or a failure of the retry, is a fault.
  return view.failures === 1 && !hasStatus(view.error, 403) ? 'syncing' : 'failed';
}
