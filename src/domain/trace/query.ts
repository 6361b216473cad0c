import { kindId, refId, type Kind } from '../refs.js';

/** What a `lookup` asks for: one object or, without a name, a list. */
export interface Query extends Kind {
  readonly namespace?: string;
  readonly name?: string;
}

/** That of an object is its `refId`. */
export function queryId(query: Query): string {
  return refId({ ...query, name: query.name ?? '' });
}

export function describeQuery(query: Query): string {
  const { kind, namespace, name } = query;
  if (name !== undefined) return [kind, namespace, name].filter(Boolean).join('/');
  return `every ${kindId(query)}${namespace === undefined ? '' : ` in ${namespace}`}`;
}
