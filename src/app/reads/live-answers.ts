import pLimit from 'p-limit';
import {
  membersOf,
  refuseInvalid,
  scoped,
  selectionId,
  sortedByName,
  targetDetail,
} from '../../domain/read-rules.js';
import { refTo, type KubeObject } from '../../domain/objects.js';
import {
  unknown,
  type Detail,
  type Listing,
  type Read,
  type Reader,
  type Selection,
  type Unknown,
} from '../../domain/reads.js';
import { kindId, refId, type Kind, type Ref } from '../../domain/refs.js';
import type { Resource } from '../../kube/discovery.js';
import { hasStatus, retryAfterOf } from '../../kube/errors.js';
import { explain } from '../../kube/explain.js';
import { getObject, listObjects } from '../../kube/resources.js';
import { retryOn429 } from '../../kube/retry-after.js';
import type { Connection } from './remote-clusters.js';

const CONCURRENT_READS = 32;
const PENDING = unknown('Syncing', 'waiting for the API server to answer');
const UNSERVED = { state: 'unserved' } as const;

/** An answer, or the request that will bring it. */
type Answers<T> = Map<string, T | Promise<void>>;

/** The live reads of one cluster for one evaluation. Each thing is read once. */
export class LiveAnswers {
  /** The longest Retry-After that any read met. */
  retryAfterMs = 0;
  readonly #cluster: Connection;
  readonly #limit = pLimit(CONCURRENT_READS);
  readonly #objects: Answers<Read> = new Map();
  readonly #lists: Answers<Listing<KubeObject>> = new Map();
  readonly #resources = new Map<string, Promise<Resource | undefined>>();
  readonly #served = new Map<string, Promise<boolean>>();
  readonly #retry: typeof retryOn429;

  constructor(cluster: Connection, retries: boolean) {
    this.#cluster = cluster;
    this.#retry = retries ? retryOn429 : (read) => read();
  }

  assume(ref: Ref, object: KubeObject): void {
    this.#objects.set(`full ${refId(ref)}`, { state: 'present', object });
  }

  /** The watches have seen this object go, so discovery need not wait for the object's own 404. */
  expectAbsent(ref: Ref): void {
    const { discovery } = this.#cluster;
    const resource = discovery.known(ref);
    if (resource === undefined || this.#served.has(refId(ref))) return;
    const served = discovery.confirm(resource);
    // Nobody awaits it if the object turns out to exist.
    served.catch(() => undefined);
    this.#served.set(refId(ref), served);
  }

  /** A read that has no answer yet adds its request to `pending`. */
  reader(pending: Promise<void>[]): Reader {
    const recall = <T>(answers: Answers<T>, id: string, fetch: () => Promise<T>): T | Unknown => {
      const answer = answers.get(id) ?? this.#limit(fetch).then((fetched) => void answers.set(id, fetched));
      if (!(answer instanceof Promise)) return answer;
      answers.set(id, answer);
      pending.push(answer);
      return PENDING;
    };
    const list: Reader['list'] = (selection, detail) =>
      refuseInvalid(selection) ??
      recall(this.#lists, `${detail} ${selectionId(selection)}`, () => this.#list(selection, detail));
    return {
      get: (ref, asked) => {
        const detail = this.#objects.has(`full ${refId(ref)}`) ? 'full' : asked;
        return (
          refuseInvalid(ref) ?? recall(this.#objects, `${detail} ${refId(ref)}`, () => this.#get(ref, detail))
        );
      },
      list,
      members: (selection) => membersOf(selection, list(selection, targetDetail(selection))),
    };
  }

  #get(asked: Ref, detail: Detail): Promise<Read> {
    const { api, discovery } = this.#cluster;
    return this.#attempt(asked, async (resource): Promise<Read> => {
      const ref = scoped(asked, resource.namespaced);
      if ('state' in ref) return ref;
      const object = await getObject(api, resource, ref, detail);
      if (object) return { state: 'present', object };
      // Asked after the object was seen to be gone: a CRD that is being deleted stops being served before its objects go.
      const isServed = await (this.#served.get(refId(ref)) ?? discovery.confirm(resource));
      return isServed ? { state: 'absent', ref } : UNSERVED;
    });
  }

  #list(selection: Selection, detail: Detail): Promise<Listing<KubeObject>> {
    const { namespace, selector } = selection;
    return this.#attempt(selection, async (resource) => {
      const { items } = await listObjects(this.#cluster.api, resource, { namespace, selector, detail });
      for (const object of items) {
        const id = `${detail} ${refId(refTo(selection, object))}`;
        if (!this.#objects.has(id)) this.#objects.set(id, { state: 'present', object });
      }
      return { state: 'present', items: sortedByName(items) };
    });
  }

  async #attempt<T>(
    asked: Selection & { readonly name?: string },
    read: (resource: Resource) => Promise<T>,
  ): Promise<T | Unknown | typeof UNSERVED> {
    let resource: Resource | undefined;
    try {
      const found = (resource = await this.#resolve(asked));
      return found ? await this.#retry(() => read(found)) : UNSERVED;
    } catch (error) {
      if (hasStatus(error, 404)) this.#cluster.discovery.invalidate(asked);
      this.retryAfterMs = Math.max(this.retryAfterMs, retryAfterOf(error));
      return explain(error, { ...asked, verb: 'read' }, resource);
    }
  }

  #resolve(kind: Kind): Promise<Resource | undefined> {
    const resource =
      this.#resources.get(kindId(kind)) ?? this.#retry(() => this.#cluster.discovery.resolve(kind));
    this.#resources.set(kindId(kind), resource);
    return resource;
  }
}
