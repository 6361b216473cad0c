import { refTo, type KubeObject } from './objects.js';
import { unknown, type Detail, type Listing, type Selection, type Unknown } from './reads.js';
import {
  describeRef,
  isValidKind,
  isValidName,
  isValidNamespace,
  kindId,
  sameKind,
  SECRET,
  type Kind,
  type Ref,
} from './refs.js';
import { formatSelector, matchesLabels } from './selectors.js';

/** The rules by which the cache and live reads find objects, so that both give the same answers. */

export function refuseInvalid(asked: Selection & { readonly name?: string }): Unknown | undefined {
  const { namespace, name } = asked;
  const valid =
    isValidKind(asked) &&
    (namespace === undefined || isValidNamespace(namespace)) &&
    (name === undefined || isValidName(name));
  return valid ? undefined : unknown('InvalidInput', 'a reference has an invalid kind, namespace or name');
}

/** The ref as its kind's scope wants it. */
export function scoped(ref: Ref, namespaced: boolean): Ref | Unknown {
  const { apiGroup, kind, namespace, name } = ref;
  if (!namespaced) return { apiGroup, kind, name };
  return namespace === undefined
    ? unknown('InvalidInput', `${describeRef(ref)} needs a namespace`)
    : { apiGroup, kind, namespace, name };
}

export function selects({ namespace, selector }: Selection, { metadata }: KubeObject): boolean {
  const within =
    namespace === undefined || metadata.namespace === undefined || metadata.namespace === namespace;
  return within && (selector === undefined || matchesLabels(selector, metadata.labels));
}

/** A target is read whole, so that one watch serves the gate, its list of candidates and the force. */
export function targetDetail(kind: Kind): Detail {
  return sameKind(kind, SECRET) ? 'metadata' : 'full';
}

export function membersOf(kind: Kind, listing: Listing<KubeObject>): Listing<Ref> {
  return listing.state === 'present'
    ? { ...listing, items: listing.items.map((object) => refTo(kind, object)) }
    : listing;
}

export function selectionId(selection: Selection): string {
  return `${kindId(selection)}/${selection.namespace ?? ''}?${selection.selector ? formatSelector(selection.selector) : ''}`;
}

export function nameId({
  namespace = '',
  name,
}: {
  readonly namespace?: string;
  readonly name: string;
}): string {
  return `${namespace}/${name}`;
}

export function sortedByName(objects: readonly KubeObject[]): KubeObject[] {
  const order = (a = '', b = ''): number => Number(a > b) - Number(a < b);
  return objects.toSorted(
    ({ metadata: a }, { metadata: b }) => order(a.namespace, b.namespace) || order(a.name, b.name),
  );
}
