import { kindId } from '../domain/refs.js';
import type { Api } from './api.js';
import type { Resource } from './discovery.js';
import { ApiError } from './errors.js';
import { currentVersion, type Scope } from './resources.js';

/**
 * Tells whether a store has been restored to a version before that of a watch. The API server does not: it opens a
 * watch from a version that it has not reached, and sends nothing until it gets there.
 */
export class StoreVersions {
  readonly #api: Api;
  /** By kind, since kinds may live in different stores. */
  readonly #asked = new Map<string, { readonly at: number; readonly version: Promise<string> }>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Rejects with a 410 unless the store has reached `version`. Any request made after `since` serves all of a kind. */
  async verify(resource: Resource, scope: Scope, version: string, since: number): Promise<void> {
    const ask = (): Promise<string> => {
      const asked = { at: Date.now(), version: currentVersion(this.#api, resource, scope) };
      this.#asked.set(kindId(resource), asked);
      return asked.version;
    };
    const shared = this.#asked.get(kindId(resource));
    // Another watch's request may have failed for lack of a right that this one has.
    const current = await (shared && shared.at > since ? shared.version.catch(ask) : ask());
    // An aggregated API may have versions that cannot be compared.
    const comparable = [current, version].every((each) => /^\d+$/.test(each));
    if (!comparable || BigInt(current) < BigInt(version))
      throw new ApiError("the API server has not reached the watch's version", 410);
  }
}
