import { distinct } from './distinct.js';
import { nameId } from './read-rules.js';
import { worse, type Listing, type Reader, type Selection } from './reads.js';

/** Those of `--watch-namespaces`, sorted. Undefined stands for all. */
export type WatchedNamespaces = readonly string[] | undefined;

export function isWatched(namespaces: WatchedNamespaces, namespace: string | undefined): boolean {
  return namespaces === undefined || namespace === undefined || namespaces.includes(namespace);
}

/** A reader to which "every namespace" means these. It is for gates: a chart's lookup must never get a part for the whole. */
export function selectingIn(namespaces: WatchedNamespaces, reader: Reader): Reader {
  if (namespaces === undefined) return reader;
  const parts = (selection: Selection): Selection[] =>
    selection.namespace === undefined
      ? namespaces.map((namespace) => ({ ...selection, namespace }))
      : [selection];
  return {
    get: (ref, detail) => reader.get(ref, detail),
    list: (selection, detail) =>
      union(
        parts(selection).map((part) => reader.list(part, detail)),
        ({ metadata }) => nameId(metadata),
      ),
    members: (selection) =>
      union(
        parts(selection).map((part) => reader.members(part)),
        nameId,
      ),
  };
}

/** The objects of a cluster-scoped kind are in every part. */
function union<T>(parts: readonly Listing<T>[], idOf: (item: T) => string): Listing<T> {
  const unknowns = parts.filter((part) => part.state === 'unknown');
  if (unknowns.length > 0) return unknowns.reduce(worse);
  const items = parts.flatMap((part) => (part.state === 'present' ? part.items : []));
  return (
    parts.find(({ state }) => state === 'unserved') ?? { state: 'present', items: distinct(items, idOf) }
  );
}
