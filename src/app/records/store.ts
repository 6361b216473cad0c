import { asyncScheduler, merge, mergeMap, Subject, type Observable } from 'rxjs';
import { informer, type CacheChange } from '../../../streams/informer.js';
import { parseJson, stringAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Ref } from '../../domain/refs.js';
import { logBug, type Log } from '../../telemetry/log.js';
import { grant } from '../../domain/rbac.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import { headOf, isSameController, RELEASE_TRACE, type ControllerId } from '../../record/format.js';
import { idOf, RECORDS } from '../../record/requests.js';
import type { Cluster } from '../cluster.js';
import { ListWatches, Unserved } from '../reads/list-watches.js';

export interface StoredRecord {
  readonly namespace?: string;
  readonly name: string;
  readonly resourceVersion: string;
  readonly controller?: ControllerId;
  readonly gate?: string;
  /** Its `spec` and `status`. Text takes a fraction of the memory that objects do. */
  readonly json: string;
}

const RECORD_VERBS = 'get, list, watch, create, update, delete';

/** The ReleaseTraces of the watched namespaces, whichever controller keeps them. */
export class RecordStore {
  readonly #records = new Map<string, StoredRecord>();
  /** By the namespace of each watch, which is unset for the whole cluster. It has no entry while it first loads. */
  readonly #isCurrent = new Map<string | undefined, boolean>();
  readonly #waiting = new Map<string, Ref>();
  readonly #warned = new Set<unknown>();
  /** Releases that had to wait for the records, and need not any longer. */
  readonly loaded$ = new Subject<Ref>();

  constructor(
    private readonly cluster: Cluster,
    private readonly log: Log,
  ) {}

  get(id: string): StoredRecord | undefined {
    return this.#records.get(id);
  }

  content(id: string): unknown {
    return parseJson(this.#records.get(id)?.json ?? 'null');
  }

  keptBy(id: ControllerId): string[] {
    return [...this.#records.values()].filter(({ controller }) => isSameController(controller, id)).map(idOf);
  }

  /** Whether the records of its namespace have been listed, or have turned out to be unavailable. If not, it waits. */
  hasLoaded(release: Ref): boolean {
    const hasLoaded = this.#isCurrent.has(this.cluster.watched && release.namespace);
    if (!hasLoaded) this.#waiting.set(idOf(release), release);
    return hasLoaded;
  }

  isCurrent(namespace: string | undefined): boolean {
    return this.#isCurrent.get(this.cluster.watched && namespace) === true;
  }

  /** Emits the id of a record that has changed, or undefined if any may have. `retry$` looks for the CRD and the right. */
  follow(retry$: Observable<unknown>): Observable<string | undefined> {
    const listWatches = new ListWatches(this.cluster, retry$);
    const { longestBackoffMs } = this.cluster.api.timings;
    const follow = (namespace: string | undefined): Observable<string | undefined> => {
      const source = listWatches.of({ ...RELEASE_TRACE, namespace, detail: 'full' });
      return informer(
        { ...source, retryAfter: (error) => (hasStatus(error, 403) ? retry$ : source.retryAfter(error)) },
        { scheduler: asyncScheduler, random: Math.random, longestBackoffMs },
      ).pipe(mergeMap((change) => this.#take(namespace, change)));
    };
    return merge(...(this.cluster.watched ?? [undefined]).map(follow));
  }

  writeFailed(id: string, error: unknown): void {
    if (!(error instanceof ApiError)) logBug(this.log, error);
    if (!(error instanceof ApiError) || hasStatus(error, 404, 409)) return;
    const namespace = this.cluster.watched && id.split('/')[0];
    const remedy = hasStatus(error, 403) ? `; ${grant({ ...RECORDS, namespace }, RECORD_VERBS)}` : '';
    this.#warnOnce(error.status, `cannot write the ReleaseTrace ${id}: ${error.message}${remedy}`);
  }

  #take(namespace: string | undefined, change: CacheChange<KubeObject>): (string | undefined)[] {
    switch (change.type) {
      case 'renewed':
        return [];
      case 'put':
        return [this.#put(change.item)];
      case 'delete':
        this.#records.delete(idOf(change.item.metadata));
        return [idOf(change.item.metadata)];
      case 'broken':
        this.#broken(namespace, change.error);
        return [];
      case 'synced':
        for (const [id, record] of this.#records)
          if (namespace === undefined || record.namespace === namespace) this.#records.delete(id);
        for (const item of change.items) this.#put(item);
        break;
      case 'resumed':
        break;
    }
    this.#setCurrent(namespace, true);
    return [undefined];
  }

  #broken(namespace: string | undefined, error: unknown): void {
    if (hasStatus(error, 404)) this.cluster.discovery.invalidate(RELEASE_TRACE);
    const why =
      error instanceof Unserved
        ? 'the cluster does not serve them; install the CRD from the chart'
        : hasStatus(error, 403)
          ? `forbidden; ${grant({ ...RECORDS, namespace }, RECORD_VERBS)}`
          : undefined;
    // After any other error, the records may yet be read. Until then, their releases are unknown.
    if (why !== undefined) this.#warnOnce('read', `cannot read ReleaseTraces: ${why}`);
    if (why !== undefined || this.#isCurrent.has(namespace)) this.#setCurrent(namespace, false);
  }

  #setCurrent(namespace: string | undefined, isCurrent: boolean): void {
    this.#isCurrent.set(namespace, isCurrent);
    for (const [id, ref] of this.#waiting)
      if (this.hasLoaded(ref) && this.#waiting.delete(id)) this.loaded$.next(ref);
  }

  #warnOnce(topic: unknown, problem: string): void {
    this.log(this.#warned.has(topic) ? 'debug' : 'warn', `${problem}; working from memory meanwhile`);
    this.#warned.add(topic);
  }

  #put({ metadata, spec, status }: KubeObject): string {
    const { namespace, name, resourceVersion } = metadata;
    this.#records.set(idOf(metadata), {
      namespace,
      name,
      resourceVersion,
      controller: headOf({ status }).controller,
      gate: stringAt(status, 'gate'),
      json: JSON.stringify({ spec, status }),
    });
    return idOf(metadata);
  }
}
