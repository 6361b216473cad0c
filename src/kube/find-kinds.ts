import { distinct } from '../domain/distinct.js';
import { arrayAt, field, stringAt, stringsAt } from '../domain/json.js';
import { kindId, type Kind } from '../domain/refs.js';
import type { Api } from './api.js';
import { groupVersionPath, type Resource } from './discovery.js';
import { retryOn429 } from './retry-after.js';

/**
 * The kinds that a person may mean by a kind, a plural or a short name, in any case. Without a group, a kind of the
 * core group wins, and otherwise every group is searched.
 */
export async function findKinds(api: Api, { apiGroup, kind }: Kind): Promise<Resource[]> {
  const ask = (path: string): Promise<unknown> => retryOn429(() => api.json({ method: 'GET', path }));
  const within = async (group: string, apiVersion: string): Promise<Resource[]> =>
    arrayAt(await ask(groupVersionPath(apiVersion)), 'resources').flatMap((entry) => {
      const [plural = '', served = ''] = ['name', 'kind'].map((key) => stringAt(entry, key));
      const names = [plural, served.toLowerCase(), ...stringsAt(entry, 'shortNames')];
      if (plural.includes('/') || !names.includes(kind.toLowerCase())) return [];
      return {
        apiGroup: group,
        kind: served,
        apiVersion,
        plural,
        namespaced: field(entry, 'namespaced') === true,
      };
    });

  const core = apiGroup === '' ? await within('', 'v1') : [];
  if (core.length > 0) return core;
  const searches = arrayAt(await ask('/apis'), 'groups').flatMap((group) => {
    const name = stringAt(group, 'name') ?? '';
    if (apiGroup !== '' && name !== apiGroup) return [];
    return arrayAt(group, 'versions').map((version) => {
      const search = within(name, stringAt(version, 'groupVersion') ?? '');
      // A broken aggregated API must not hide the kinds of the others.
      return apiGroup === '' ? search.catch(() => []) : search;
    });
  });
  return distinct((await Promise.all(searches)).flat().reverse(), kindId);
}
