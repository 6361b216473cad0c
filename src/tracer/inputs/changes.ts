/** What has happened to each input since the stored revision: by the baseline, or else by the object's own times. */
import { isDeepStrictEqual } from 'node:util';
import { arrayAt, field, isRecord, parseJson, stringAt } from '../../domain/json.js';
import { formatPath, valueAt, type Path } from '../../domain/paths.js';
import { describeRef, refId, sameKind, SECRET } from '../../domain/refs.js';
import { describeQuery, queryId, type Query } from '../../domain/trace/query.js';
import { versionOfAll } from '../../domain/trace/freshness.js';
import { itemsIn } from '../compare/words.js';
import type { Vocabulary } from '../load/vocabulary.js';
import type { Lookup } from '../render/answers.js';
import { memberId, refOf, type Baseline } from './inputs.js';
import { gainsKey, losesKey } from './text-keys.js';

/** `shrunk`: an array, or a text that is a list, has lost some of its items. One that only gains some has `arrived`. */
export interface FieldChange {
  readonly path: Path;
  readonly type: 'changed' | 'arrived' | 'shrunk' | 'lost';
}

/** An object that a lookup finds, or once found, and that is not known to be as it was. */
export interface ChangedInput {
  readonly query: Query;
  /** Its `refId`. Empty for a lost member of a list whose content is unknown. */
  readonly id: string;
  /** `absent`: it is not found, and whether it once was is unknown. */
  readonly state: 'changed' | 'arrived' | 'lost' | 'absent';
  readonly isOwn: boolean;
  /** False if the state is only a guess from times that lie close together. */
  readonly isCertain: boolean;
  readonly now?: unknown;
  /** These two are set while the old content is in memory. */
  readonly old?: unknown;
  readonly fields?: readonly FieldChange[];
}

export interface History {
  readonly baseline?: Baseline;
  readonly deployedAt?: number;
  /** The ids of the release's objects and hooks. */
  readonly owned: ReadonlySet<string>;
  readonly vocabulary: Vocabulary;
}

/** Helm notes its time only after it has rendered, and an object's times are cut to the second. */
const RENDER_MS = 5_000;
const UNREAD = ['managedFields', 'kubectl.kubernetes.io/last-applied-configuration', 'apiVersion', 'kind'];

export function changedInputs(lookups: readonly Lookup[], history: History): ChangedInput[] {
  const { baseline, owned, vocabulary } = history;
  return lookups.flatMap(({ query, objects }): ChangedInput[] => {
    const before = baseline?.inputs.get(queryId(query))?.members;
    const gone = new Map(before?.map((member) => [member.id, member]));
    const found = objects.flatMap((now): ChangedInput[] => {
      const id = refId(refOf(query, now));
      const base = { query, id, now, isOwn: owned.has(id), isCertain: true };
      const member = gone.get(memberId(id));
      gone.delete(memberId(id));
      if (field(now, 'type') === 'helm.sh/release.v1' || member?.version === versionOfAll([now])) return [];
      if (member === undefined) {
        const isKnown = before !== undefined && !(base.isOwn && query.name === undefined);
        return isKnown ? [{ ...base, state: 'arrived' }] : byItsTimes(base, history);
      }
      const old = parseJson(member.content ?? '');
      const fields = old === undefined ? undefined : fieldChanges(old, now, [], query, vocabulary);
      return [{ ...base, state: 'changed', old, fields }];
    });
    const named = query.name === undefined ? '' : queryId(query);
    const missing = { query, id: named, isOwn: owned.has(named), isCertain: before !== undefined };
    if (before === undefined) return objects.length === 0 ? [{ ...missing, state: 'absent' }] : found;
    const lost = [...gone.values()].map(({ content = '' }): ChangedInput => {
      const old = parseJson(content);
      return { ...missing, state: 'lost', old, id: old === undefined ? named : refId(refOf(query, old)) };
    });
    return [...found, ...lost];
  });
}

function byItsTimes(
  base: Pick<ChangedInput, 'query' | 'id' | 'now' | 'isOwn'>,
  { deployedAt = 0, baseline }: History,
): ChangedInput[] {
  const timeOf = (text: string | undefined): number => Date.parse(text ?? '') || 0;
  const created = timeOf(stringAt(base.now, 'metadata', 'creationTimestamp'));
  const writes = arrayAt(base.now, 'metadata', 'managedFields').map((each) => timeOf(stringAt(each, 'time')));
  const written = Math.max(created, ...writes);
  if (!base.isOwn && created + RENDER_MS > deployedAt)
    return [{ ...base, state: 'arrived', isCertain: created > deployedAt }];
  // Where there is a baseline, this is an object that the chart has only now been pointed at.
  const mayHaveChanged =
    (baseline !== undefined && !base.isOwn) || writes.length === 0 || written + RENDER_MS > deployedAt;
  return mayHaveChanged ? [{ ...base, state: 'changed', isCertain: written > deployedAt }] : [];
}

function fieldChanges(
  old: unknown,
  now: unknown,
  path: Path,
  query: Query,
  words: Vocabulary,
): FieldChange[] {
  if (isDeepStrictEqual(old, now)) return [];
  if (isRecord(old ?? {}) && isRecord(now ?? {})) {
    const keys = Object.keys({ ...(isRecord(old) && old), ...(isRecord(now) && now) });
    const isRead = (key: string): boolean => !UNREAD.includes(key) || path.length > 2;
    const changes = keys
      .filter(isRead)
      .flatMap((key) => fieldChanges(field(old, key), field(now, key), [...path, key], query, words));
    // A key that gives way to another, as a load balancer's `ip` does to `hostname`, is replaced and not lost.
    const isSwap = typeof path.at(-1) === 'number' && changes.some(({ type }) => type === 'arrived');
    return isSwap ? [{ path, type: 'changed' }] : changes;
  }
  if (Array.isArray(old) && Array.isArray(now) && old.length === now.length)
    return old.flatMap((item, index) => fieldChanges(item, now[index], [...path, index], query, words));
  const [before = '', after = ''] = [old, now].map((value) => textOf(value, path, query));
  if (now === undefined || (after.trim() === '' && before.trim() !== '')) return [{ path, type: 'lost' }];
  if (old === undefined || before === '') return [{ path, type: 'arrived' }];
  if (typeof now === 'string' && losesKey(before, after, words)) return [{ path, type: 'lost' }];
  if (typeof now === 'string' && gainsKey(before, after)) return [{ path, type: 'arrived' }];
  const [had = [], has = []] = [old, now].map((value) =>
    Array.isArray(value) ? value.map((item) => JSON.stringify(item)) : itemsIn(textOf(value, path, query)),
  );
  const left = new Set(has);
  if (has.length > had.length && had.every((item) => left.has(item))) return [{ path, type: 'arrived' }];
  return [{ path, type: has.length < had.length ? 'shrunk' : 'changed' }];
}

/** A value as the chart reads it, so that of a Secret decoded. */
export function textOf(value: unknown, path: Path, query: Query): string {
  if (value === undefined || value === null || isDeepStrictEqual(value, [])) return '';
  if (typeof value !== 'string') return JSON.stringify(value);
  return isEncoded(path, query) ? Buffer.from(value, 'base64').toString() : value;
}

export function isEncoded(path: Path, query: Query): boolean {
  return sameKind(query, SECRET) && path[0] === 'data';
}

/** What has gone, or may have. A key is named only if the chart names it, since the others are not the reader's to see. */
export function describeLosses(changes: readonly ChangedInput[], vocabulary: Vocabulary): string[] {
  const losses = changes.flatMap(({ query, state, isOwn, isCertain, now, fields }) => {
    if (state === 'lost' || state === 'absent') {
      if (query.name === undefined) return `the list of ${describeQuery(query)} is shorter or empty`;
      return isOwn ? [] : `${describeQuery(query)} ${state === 'lost' ? 'is missing' : 'is not found'}`;
    }
    if (fields === undefined) {
      const mayLack = state === 'changed' && isCertain && !isOwn && query.name !== undefined;
      return mayLack ? `${describeQuery(query)} has changed, and may have lost a key` : [];
    }
    const lost = fields.filter(({ type }) => type === 'lost');
    return lost.map(({ path }) => {
      const isNamed = vocabulary.names(String(path.at(-1)));
      const key = isNamed ? `key \`${formatPath(path).replace(/^data\./, '')}\`` : 'a key';
      const object = describeRef(refOf(query, now));
      return valueAt(now, path) === undefined
        ? `${key} is missing from ${object}`
        : `${key} of ${object} has lost a value`;
    });
  });
  return [...new Set(losses)];
}
