/** What a release's lookups found, in a form that can be compared with what they find later. */
import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { hash } from '../../domain/hash.js';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { kindOf, refId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import { versionOfAll } from '../../domain/trace/freshness.js';
import type { Input, InputChange } from '../../domain/trace/plan.js';
import { queryId, type Query } from '../../domain/trace/query.js';
import type { Lookup } from '../render/answers.js';
import { fieldsOf, type Fields } from './fields.js';

/** One object that a lookup found. */
export interface Member {
  /** A digest of its kind, namespace and name. */
  readonly id: string;
  /** Changes with each write. It is not derived from the content. */
  readonly version: string;
  readonly fields: Fields;
  /** The object as JSON, which may hold Secret values. Unset once it is no longer in memory. */
  readonly content?: string;
}

export interface Found {
  readonly input: Input;
  /** It asks for an object of the release itself, which is no input. */
  readonly own: boolean;
  /** Of a list, those that are not the release's own. */
  readonly members: readonly Member[];
}

/** By `queryId`. */
export type Inputs = ReadonlyMap<string, Found>;

/** What the lookups found when the release was last in sync. */
export interface Baseline {
  readonly inputs: Inputs;
  /** By the id of a loss since then, whether an earlier trace found that it matters. */
  readonly decisions?: Readonly<Record<string, boolean>>;
}

const OBJECTS_PER_TURN = 100;
/** A trace asks for its inputs more than once, and a list may be long. */
const summaries = new WeakMap<Lookup, Promise<Member[]>>();

/** `owned` has the ids of the release's objects. */
export async function inputsOf(lookups: readonly Lookup[], owned: ReadonlySet<string>): Promise<Inputs> {
  const inputs = new Map<string, Found>();
  for (const lookup of lookups) {
    const { query, objects } = lookup;
    const summary = summaries.get(lookup) ?? membersOf(lookup);
    summaries.set(lookup, summary);
    // Every upgrade adds a Secret to Helm's storage, and drops an old one.
    const isOwn = (object: unknown): boolean =>
      owned.has(refId(refOf(query, object))) || field(object, 'type') === 'helm.sh/release.v1';
    const members = (await summary).filter((_, index) => query.name !== undefined || !isOwn(objects[index]));
    const input = { ...query, version: contentVersion(members, sameKind(query, SECRET)) };
    if (objects.length > OBJECTS_PER_TURN) await nextTurn();
    inputs.set(queryId(query), { input, own: owned.has(queryId(query)), members });
  }
  return inputs;
}

async function membersOf({ query, objects }: Lookup): Promise<Member[]> {
  const members: Member[] = [];
  // The members of a list mostly have the same fields, and share them.
  const known = new Map<string, Fields>();
  for (const object of objects) {
    const plain = withoutChurn(object);
    const own = fieldsOf(plain);
    const key = JSON.stringify(own);
    const fields = known.get(key) ?? own;
    known.set(key, fields);
    const id = hash(refId(refOf(query, object))).toString(36);
    members.push({ id, version: versionOfAll([object]), fields, content: JSON.stringify(plain) });
    if (members.length % OBJECTS_PER_TURN === 0) await nextTurn();
  }
  return members;
}

export function withoutContent(inputs: Inputs): Inputs {
  const strip = ({ id, version, fields }: Member): Member => ({ id, version, fields });
  return new Map([...inputs].map(([id, found]) => [id, { ...found, members: found.members.map(strip) }]));
}

export function causesSince(before: Inputs, now: Inputs): InputChange[] {
  const versionsOf = ({ members }: Found): string => members.map(({ version }) => version).join();
  return [...now].flatMap(([id, found]) => {
    const { input, members } = found;
    const old = before.get(id);
    if (old === undefined) return [];
    // A stored baseline has no version of the content, so there any write counts.
    if (old.input.version ? old.input.version === input.version : versionsOf(old) === versionsOf(found))
      return [];
    const isSameCount = input.name === undefined || old.members.length === members.length;
    return { ...input, change: isSameCount ? 'changed' : members.length === 0 ? 'deleted' : 'created' };
  });
}

/** The lookup that asks for the object by name or, failing that, one of a list that would hold it. */
export function lookupOf<Each extends Pick<Lookup, 'query'>>(
  ref: Ref,
  lookups: readonly Each[],
): Each | undefined {
  const near = lookups.filter(
    ({ query }) => sameKind(query, ref) && (query.namespace ?? ref.namespace) === ref.namespace,
  );
  return (
    near.find(({ query }) => query.name === ref.name) ?? near.find(({ query }) => query.name === undefined)
  );
}

/** The ref of an object that the query found. */
export function refOf(query: Query, object: unknown): Ref {
  const [namespace, name = ''] = ['namespace', 'name'].map((key) => stringAt(object, 'metadata', key));
  return { ...kindOf(query), namespace, name };
}

/** This version is published, and a digest of a Secret's data would let anyone test a guess. */
function contentVersion(members: readonly Member[], areSecrets: boolean): string {
  const digest = createHash('sha256');
  for (const { content = '', version } of members) digest.update(areSecrets ? version : content);
  return digest.digest('hex').slice(0, 12);
}

function withoutChurn(object: unknown): unknown {
  const metadata = field(object, 'metadata');
  if (!isRecord(object) || !isRecord(metadata)) return object;
  return {
    ...object,
    metadata: { ...metadata, resourceVersion: undefined, generation: undefined, managedFields: undefined },
  };
}
