/** What the baseline has and the cluster now lacks. */
import { distinct } from '../../domain/distinct.js';
import { groupBy } from '../../domain/group-by.js';
import { parseJson } from '../../domain/json.js';
import { describeRef, refId, sameKind } from '../../domain/refs.js';
import { describeQuery, queryId, type Query } from '../../domain/trace/query.js';
import { lostFields, putBack } from './fields.js';
import { refOf, type Found, type Inputs, type Member } from './inputs.js';

export interface Loss {
  /** The same in every process. */
  readonly id: string;
  /** `never-found`: a new lookup finds nothing. `member` is of a list, and `item` of an array. */
  readonly type: 'object' | 'never-found' | 'value' | 'member' | 'item';
  readonly query: Query;
  /** What was there. For a new lookup, it is what another of its kind found, which the chart no longer makes. */
  readonly old?: Member;
  /** These two are set for a value or an item. */
  readonly now?: Member;
  readonly path?: string;
}

export function lossesOf(before: Inputs, now: Inputs): Loss[] {
  const dropped = [...before].flatMap(([id, found]) =>
    now.has(id) || found.own || found.members.length === 0 ? [] : found,
  );
  const losses = [...now].flatMap(([id, { input: query, own, members }]): Loss[] => {
    const old = before.get(id);
    if (own || old?.own) return [];
    if (old) return lostMembers(query, old.members, members);
    if (members.length > 0) return [];
    // A changed input may point the chart at another, which is not there.
    const isList = query.name === undefined;
    const other = dropped.find(
      ({ input }) => sameKind(input, query) && (input.name === undefined) === isList,
    );
    return isList && !other
      ? []
      : [{ id, type: 'never-found', query, old: isList ? undefined : other?.members[0] }];
  });
  // A list and a lookup by name may have lost the same object, and the second is the graver loss.
  return distinct(
    losses.toSorted((a, b) => Number(b.type === 'member') - Number(a.type === 'member')),
    ({ id }) => id,
  );
}

function lostMembers(query: Query, before: readonly Member[], members: readonly Member[]): Loss[] {
  const byId = new Map(members.map((member) => [member.id, member]));
  return before.flatMap((old): Loss[] => {
    const now = byId.get(old.id);
    if (now === undefined)
      return [{ id: old.id, type: query.name === undefined ? 'member' : 'object', query, old }];
    if (old.content !== undefined && old.content === now.content) return [];
    return lostFields(old.fields, now.fields).map(({ path, isItem }) => ({
      ...{ query, old, now, path },
      id: `${old.id} ${path}`,
      type: isItem ? 'item' : 'value',
    }));
  });
}

/** The members of a list that the baseline does not have. */
export function newMembers({ input, members }: Found, before: Inputs): Member[] {
  const old = new Set(before.get(queryId(input))?.members.map(({ id }) => id));
  return members.filter(({ id }) => !old.has(id));
}

export function idOfMember(query: Query, { content = '' }: Member): string {
  return refId(refOf(query, parseJson(content)));
}

/** By `refId`, the objects that undo these losses and nothing else. Their old content must be known. */
export function undoing(losses: readonly Loss[]): Map<string, unknown> {
  const idOf = ({ query, old }: Loss): string =>
    query.name === undefined && old ? idOfMember(query, old) : queryId(query);
  return new Map(
    [...groupBy(losses, idOf)].map(([id, group]) => {
      const [old, now] = [group[0]?.old, group[0]?.now].map((member) => parseJson(member?.content ?? ''));
      return [
        id,
        now === undefined
          ? old
          : putBack(
              old,
              now,
              group.flatMap(({ path }) => path ?? []),
            ),
      ];
    }),
  );
}

export function describeLoss({ type, query, now, path }: Loss): string {
  if (path === undefined) {
    if (type === 'member')
      return `no member that the chart uses is left in the list of ${describeQuery(query)}`;
    return `${describeQuery(query)} ${type === 'object' ? 'is missing' : 'is not found'}`;
  }
  const input = describeRef(refOf(query, parseJson(now?.content ?? '')));
  return `key \`${path.replace(/^data\.|\[]$/g, '')}\` is missing from ${input}`;
}
