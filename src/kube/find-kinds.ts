import { groupVersionPath, parseGroups, parseKinds } from '../domain/discovery.js';
import { distinct } from '../domain/distinct.js';
import { kindId, type Kind } from '../domain/refs.js';
import type { Api } from './api.js';
import type { Resource } from './discovery.js';
import { retryOn429 } from './retry-after.js';

/**
 * The kinds that a person may mean by a kind, a plural or a short name, in any case. Without a group, a kind of the
 * core group wins, and otherwise every group is searched.
 */
export async function findKinds(api: Api, { apiGroup, kind }: Kind): Promise<Resource[]> {
  const ask = (path: string): Promise<unknown> => retryOn429(() => api.json({ method: 'GET', path }));
  const within = async (group: string, apiVersion: string): Promise<Resource[]> =>
    parseKinds(await ask(groupVersionPath(apiVersion))).flatMap(
      ({ kind: served, plural, namespaced, shortNames }) =>
        [plural, served.toLowerCase(), ...shortNames].includes(kind.toLowerCase())
          ? { apiGroup: group, kind: served, apiVersion, plural, namespaced }
          : [],
    );

  const core = apiGroup === '' ? await within('', 'v1') : [];
  if (core.length > 0) return core;
  const searches = parseGroups(await ask('/apis')).flatMap(({ name, versions }) => {
    if (apiGroup !== '' && name !== apiGroup) return [];
    return versions.map(({ version }) => {
      const search = within(name, `${name}/${version}`);
      // A broken aggregated API must not hide the kinds of the others.
      return apiGroup === '' ? search.catch(() => []) : search;
    });
  });
  return distinct((await Promise.all(searches)).flat().reverse(), kindId);
}
