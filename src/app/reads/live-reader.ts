import pLimit, { type LimitFunction } from 'p-limit';
import { refTo, type KubeObject } from '../../domain/objects.js';
import {
  membersOf,
  refuseInvalid,
  scoped,
  selectionId,
  sortedByName,
  targetDetail,
} from '../../domain/read-rules.js';
import { unknown, type Detail, type Listing, type Read, type Reader } from '../../domain/reads.js';
import type { RemoteRef, Selection, Unknown } from '../../domain/reads.js';
import { refId, type Ref } from '../../domain/refs.js';
import { fromRemote } from '../../domain/remote-clusters.js';
import type { Resource } from '../../kube/discovery.js';
import { hasStatus, retryAfterOf } from '../../kube/errors.js';
import { explain } from '../../kube/explain.js';
import { getObject, listObjects } from '../../kube/resources.js';
import { retryOn429 } from '../../kube/retry-after.js';
import { NO_REMOTES, type Connection, type Remotes } from './remote-clusters.js';

interface Hub extends Connection {
  readonly remotes?: Pick<Remotes, 'find'>;
}

/** An answer, or the request that will bring it. */
type Answers<T> = Map<string, T | Promise<void>>;

/** What has been read of one cluster. */
interface Seen extends Connection {
  readonly limit: LimitFunction;
  readonly objects: Answers<Read>;
  readonly lists: Answers<Listing<KubeObject>>;
}

const CONCURRENT_READS = 32;
const PENDING = unknown('Syncing', 'waiting for the API server to answer');
const UNSERVED = { state: 'unserved' } as const;

/** Runs synchronous gates on live reads. Each thing is read once, so one instance serves one evaluation. */
export class LiveReads {
  /** The longest Retry-After that any read met. */
  retryAfterMs = 0;
  readonly #hub: Hub;
  readonly #seen = new Map<Connection, Seen>();
  /** By an object of the hub that the watches have seen go, whether its kind is still served. */
  readonly #served = new Map<string, Promise<boolean>>();
  readonly #retry: typeof retryOn429;

  /** With `retries`, a read that meets a 429 with Retry-After waits and tries again. */
  constructor(hub: Hub, { retries = true } = {}) {
    this.#hub = hub;
    this.#retry = retries ? retryOn429 : (read) => read();
  }

  /** Calls `work` again each time that the reads it asked for have come, until it asks for no more. */
  async evaluate<T>(work: (reader: Reader) => T): Promise<T> {
    // A remote cluster that closed between two rounds would be asked everything again.
    const retained = new Map<Connection, () => void>();
    try {
      for (;;) {
        const pending: Promise<void>[] = [];
        const result = work(this.#reader(pending, retained));
        if (pending.length === 0) return result;
        await Promise.all(pending);
      }
    } finally {
      for (const release of retained.values()) release();
    }
  }

  /** Answers reads of this object of the hub without a request. */
  assume(ref: Ref, object: KubeObject): void {
    this.#seenIn(this.#hub).objects.set(`full ${refId(ref)}`, { state: 'present', object });
  }

  /** Starts all the reads that `work` makes of the hub's cache at once, so that a chain of reads takes one round trip. */
  prefetch(work: (reader: Reader) => unknown, cache: Reader): void {
    const live = this.#reader([], new Map());
    work({
      get: (ref, detail, at) => {
        const cached = cache.get(ref, detail, at);
        if (at) return cached;
        if (cached.state === 'absent') this.#expectAbsent(cached.ref);
        live.get(ref, detail);
        return cached;
      },
      list: (selection, detail, at) => {
        if (!at) live.list(selection, detail);
        return cache.list(selection, detail, at);
      },
      members: (selection, at) => cache.members(selection, at),
    });
  }

  /** The watches have seen this object go, so discovery need not wait for the object's own 404. */
  #expectAbsent(ref: Ref): void {
    const { discovery } = this.#hub;
    const resource = discovery.known(ref);
    if (resource === undefined || this.#served.has(refId(ref))) return;
    const served = discovery.confirm(resource);
    // Nobody awaits it if the object turns out to exist.
    served.catch(() => undefined);
    this.#served.set(refId(ref), served);
  }

  /** A read that has no answer yet adds its request to `pending`. */
  #reader(pending: Promise<void>[], retained: Map<Connection, () => void>): Reader {
    const from = <T extends Read | Listing<KubeObject>>(
      at: RemoteRef | undefined,
      read: (seen: Seen) => T | Unknown,
    ): T | Unknown => {
      if (at === undefined) return read(this.#seenIn(this.#hub));
      const remote = this.#hub.remotes?.find(at, reader) ?? NO_REMOTES;
      if ('state' in remote) return remote;
      if (!retained.has(remote)) retained.set(remote, remote.retain());
      return fromRemote(at, read(this.#seenIn(remote)));
    };
    const recall = <T>(answers: Answers<T>, id: string, fetch: () => Promise<T>): T | Unknown => {
      const answer = answers.get(id) ?? fetch().then((fetched) => void answers.set(id, fetched));
      if (!(answer instanceof Promise)) return answer;
      answers.set(id, answer);
      pending.push(answer);
      return PENDING;
    };
    const reader: Reader = {
      get: (ref, asked, at) =>
        from(at, (seen) => {
          const detail = seen.objects.has(`full ${refId(ref)}`) ? 'full' : asked;
          const id = `${detail} ${refId(ref)}`;
          return refuseInvalid(ref) ?? recall(seen.objects, id, () => this.#get(seen, ref, detail));
        }),
      list: (selection, detail, at) =>
        from(at, (seen) => {
          const id = `${detail} ${selectionId(selection)}`;
          return (
            refuseInvalid(selection) ?? recall(seen.lists, id, () => this.#list(seen, selection, detail))
          );
        }),
      members: (selection, at) => membersOf(selection, reader.list(selection, targetDetail(selection), at)),
    };
    return reader;
  }

  #seenIn(cluster: Connection): Seen {
    const { api, discovery } = cluster;
    const seen = this.#seen.get(cluster) ?? {
      api,
      discovery,
      limit: pLimit(CONCURRENT_READS),
      objects: new Map(),
      lists: new Map(),
    };
    this.#seen.set(cluster, seen);
    return seen;
  }

  #get(seen: Seen, asked: Ref, detail: Detail): Promise<Read> {
    return this.#attempt(seen, asked, async (resource): Promise<Read> => {
      const ref = scoped(asked, resource.namespaced);
      if ('state' in ref) return ref;
      const object = await getObject(seen.api, resource, ref, detail);
      if (object) return { state: 'present', object };
      // Asked after the object was seen to be gone: a CRD that is being deleted stops being served before its objects go.
      const early = seen.api === this.#hub.api ? this.#served.get(refId(ref)) : undefined;
      return (await (early ?? seen.discovery.confirm(resource))) ? { state: 'absent', ref } : UNSERVED;
    });
  }

  #list(seen: Seen, selection: Selection, detail: Detail): Promise<Listing<KubeObject>> {
    const { namespace, selector } = selection;
    return this.#attempt(seen, selection, async (resource) => {
      const { items } = await listObjects(seen.api, resource, { namespace, selector, detail });
      for (const object of items) {
        const id = `${detail} ${refId(refTo(selection, object))}`;
        if (!seen.objects.has(id)) seen.objects.set(id, { state: 'present', object });
      }
      return { state: 'present', items: sortedByName(items) };
    });
  }

  #attempt<T>(
    { discovery, limit }: Seen,
    asked: Selection & { readonly name?: string },
    read: (resource: Resource) => Promise<T>,
  ): Promise<T | Unknown | typeof UNSERVED> {
    const attempt = async (): Promise<T | typeof UNSERVED> => {
      const resource = await discovery.resolve(asked);
      return resource ? read(resource) : UNSERVED;
    };
    return limit(this.#retry<T | typeof UNSERVED>, attempt).catch((error: unknown) => {
      if (hasStatus(error, 404)) discovery.invalidate(asked);
      this.retryAfterMs = Math.max(this.retryAfterMs, retryAfterOf(error));
      return explain(error, { ...asked, verb: 'read' }, discovery.known(asked));
    });
  }
}
