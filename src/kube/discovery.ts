import { Subject, type Observable } from 'rxjs';
import { groupVersionPath, parseGroups, parseKinds, type ServedKind } from '../domain/discovery.js';
import { stringAt } from '../domain/json.js';
import { kindId, kindOf, type Kind } from '../domain/refs.js';
import type { Api } from './api.js';
import { ApiError, hasStatus } from './errors.js';

/** Where a kind is served. */
export interface Resource extends Kind {
  readonly apiVersion: string;
  readonly plural: string;
  readonly namespaced: boolean;
}

const MAX_VERSIONS = 50;

/** Finds the resource of a kind. It asks for one group at a time, so a broken aggregated API harms no other. */
export class Discovery {
  readonly #api: Api;
  readonly #served = new Map<string, Resource>();
  readonly #invalidated = new Set<string>();
  readonly #asking = new Map<string, Promise<unknown>>();
  readonly #lost = new Subject<Kind>();

  /** Kinds that `confirm` found to be no longer served. */
  readonly lost$: Observable<Kind> = this.#lost;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Where the kind was last served, without asking. */
  known(kind: Kind): Resource | undefined {
    return this.#served.get(kindId(kind));
  }

  /** Resolves to undefined if the kind is not served. That answer is never cached. */
  async resolve(kind: Kind): Promise<Resource | undefined> {
    const known = this.known(kind);
    if (known && !this.#invalidated.has(kindId(kind))) return known;
    for (const apiVersion of await this.#versions(kind.apiGroup)) {
      const resource = await this.#find(kind, apiVersion);
      if (resource) {
        this.#served.set(kindId(kind), resource);
        this.#invalidated.delete(kindId(kind));
        return resource;
      }
    }
    return undefined;
  }

  /** Asks the server whether a resource is still served. */
  async confirm(resource: Resource): Promise<boolean> {
    // Only a CRD or an aggregated API can go away, and their groups have a dot.
    if (!resource.apiGroup.includes('.') || (await this.#find(resource, resource.apiVersion))) return true;
    this.invalidate(resource);
    this.#lost.next(resource);
    return false;
  }

  /** Makes the next `resolve` ask again. */
  invalidate(kind: Kind): void {
    this.#invalidated.add(kindId(kind));
  }

  /** The server lists the preferred version first. */
  async #versions(apiGroup: string): Promise<readonly string[]> {
    if (apiGroup === '') return ['v1'];
    const group = parseGroups(await this.#ask('/apis', 'APIGroupList')).find(({ name }) => name === apiGroup);
    return group?.versions.slice(0, MAX_VERSIONS).map(({ version }) => `${apiGroup}/${version}`) ?? [];
  }

  async #kinds(apiGroup: string, apiVersion: string): Promise<readonly ServedKind[]> {
    try {
      return parseKinds(await this.#ask(groupVersionPath(apiVersion), 'APIResourceList'));
    } catch (error) {
      // A proxy with no backend answers 404 too. "Not served" passes for healthy, so only the server's own answer counts.
      if (!hasStatus(error, 404) || (await this.#versions(apiGroup)).includes(apiVersion)) throw error;
      return [];
    }
  }

  async #find(kind: Kind, apiVersion: string): Promise<Resource | undefined> {
    const served = (await this.#kinds(kind.apiGroup, apiVersion)).find((each) => each.kind === kind.kind);
    // A CRD that is being deleted loses `create` first. Its objects then go, and are not missing.
    if (!served || (served.verbs.includes('delete') && !served.verbs.includes('create'))) return undefined;
    return { ...kindOf(kind), apiVersion, plural: served.plural, namespaced: served.namespaced };
  }

  /** Callers that ask at the same time share one request. */
  #ask(path: string, kind: string): Promise<unknown> {
    let answer = this.#asking.get(path);
    if (answer === undefined) {
      answer = this.#api
        .json({ method: 'GET', path })
        .then((body) => {
          if (stringAt(body, 'kind') !== kind) throw new ApiError('the API server sent garbled discovery');
          return body;
        })
        .finally(() => this.#asking.delete(path));
      this.#asking.set(path, answer);
    }
    return answer;
  }
}
