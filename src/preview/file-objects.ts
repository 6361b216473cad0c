/** The objects of a file other than its HelmReleases, and which of them would change the cluster. */
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { distinct } from '../domain/distinct.js';
import { groupBy } from '../domain/group-by.js';
import { stringAt } from '../domain/json.js';
import { kindId, kindOf, refId, type Ref } from '../domain/refs.js';
import type { Query } from '../domain/trace/query.js';
import { UsageError } from '../domain/usage-error.js';
import { isBuiltIn } from '../flux/built-in-kinds.js';
import { explain } from '../kube/explain.js';
import { ClusterOverrides, readApplied, type Override } from '../tracer/load/overrides.js';
import type { FileObject } from './release-file.js';
import type { Session } from '../cli/trace-session.js';

export interface FileObjects {
  /** Unset if there is nothing to override. */
  readonly overrides?: ClusterOverrides;
  /** The kinds in the file that the cluster does not serve. */
  readonly unserved: readonly string[];
  /** Of the objects that these queries ask for, those that the file would change. */
  readonly changedAmong: (queries: readonly Query[]) => Promise<Ref[]>;
}

const READS_AT_ONCE = 16;
const API_SERVICE = { apiGroup: 'apiregistration.k8s.io', kind: 'APIService' };

/**
 * An object without content is deleted. Each is read only once a release is found to use it, so a check needs no right
 * to read the others.
 */
export async function resolveFileObjects(
  objects: readonly FileObject[],
  gone: Override | undefined,
  { cluster, options }: Session,
): Promise<FileObjects> {
  const unserved: string[] = [];
  const byKind = [...groupBy(objects, ({ ref }) => kindId(ref))].map(async ([id, group]) => {
    const kind = kindOf(group[0]?.ref ?? { apiGroup: '', kind: '' });
    const resource = await cluster.discovery.resolve(kind).catch((error: unknown) => {
      throw new UsageError(explain(error, { ...kind, verb: 'read' }, undefined).message);
    });
    if (resource === undefined) return (unserved.push(id), []);
    return group.map(({ ref, content }): Override => {
      const namespace = resource.namespaced ? ref.namespace : undefined;
      return { ref: { ...ref, namespace }, plural: resource.plural, manifest: content };
    });
  });
  const all = [...(await Promise.all(byKind)).flat(), ...(gone ? [gone] : [])];
  const overrides = new ClusterOverrides(all);

  const limit = pLimit(READS_AT_ONCE);
  const known = new Map<Override, Promise<boolean>>();
  const isChanged = (override: Override): Promise<boolean> => {
    const answer =
      known.get(override) ??
      limit(() => readApplied(override, options.ports, options.signal)).then(
        ({ before, after }) => !isDeepStrictEqual(before, after),
        // The release's own trace says why the object cannot be read.
        () => true,
      );
    known.set(override, answer);
    return answer;
  };
  const changedAmong = async (queries: readonly Query[]): Promise<Ref[]> => {
    const asked = queries.flatMap((query) => overrides.matching(query));
    const changed = await Promise.all(asked.map(async (each) => ((await isChanged(each)) ? each.ref : [])));
    return distinct(changed.flat(), refId);
  };
  return { overrides: all.length > 0 ? overrides : undefined, unserved: unserved.sort(), changedAmong };
}

/**
 * The objects that an aggregated API serves. It may do anything with a write: Cozystack's makes a HelmRelease of it.
 * Undefined if the APIServices cannot be read.
 */
export async function aggregatedAmong(
  refs: readonly Ref[],
  { options }: Session,
): Promise<Ref[] | undefined> {
  const custom = refs.filter((ref) => !isBuiltIn(ref));
  if (custom.length === 0) return [];
  const listing = await options.ports.read((reader) => reader.list(API_SERVICE, 'full'));
  if (listing.state !== 'present') return undefined;
  const aggregated = listing.items.filter(({ spec }) => stringAt(spec, 'service', 'name'));
  return custom.filter(({ apiGroup }) => aggregated.some(({ spec }) => stringAt(spec, 'group') === apiGroup));
}
