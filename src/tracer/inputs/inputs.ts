/** What a release's lookups found, in a form that can be compared with what they find later. */
import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { hash } from '../../domain/hash.js';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { kindOf, refId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import { readQuery, versionOfAll } from '../../domain/trace/freshness.js';
import type { Input, InputChange } from '../../domain/trace/plan.js';
import { queryId, type Query } from '../../domain/trace/query.js';
import type { Lookup } from '../render/answers.js';
import { KUBERNETES, type Vocabulary } from '../load/vocabulary.js';
import type { LiveReader } from '../../domain/reads.js';

/** One object that a lookup found. */
export interface Member {
  /** A digest of its kind, namespace and name. */
  readonly id: string;
  /** Changes with each write. It is not derived from the content. */
  readonly version: string;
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

/** What is known from when the release was last in sync. It can show a write to be safe, and is never needed to hold one. */
export interface Baseline {
  readonly inputs: Inputs;
  /** By API group, a digest of what it served. It is kept in memory only. */
  readonly apis?: ReadonlyMap<string, string>;
  /** The differences from the stored manifest that had no cause, as digests. */
  readonly tolerated?: Readonly<Record<string, string>>;
  /** The kinds of the release's custom resources that have owned a claim. Unset if that is unknown. */
  readonly claimOwners?: readonly string[];
  /** A later plan whose writes were shown to be safe, perhaps by old content that is no longer known. */
  readonly proven?: { readonly planId: string; readonly shrunk: readonly string[] };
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
  for (const object of objects) {
    const id = memberId(refId(refOf(query, object)));
    members.push({ id, version: versionOfAll([object]), content: JSON.stringify(withoutChurn(object)) });
    if (members.length % OBJECTS_PER_TURN === 0) await nextTurn();
  }
  return members;
}

export function memberId(id: string): string {
  return hash(id).toString(36);
}

/** A record has no content. This reads that of each object again, as far as the object has not been written since. */
export async function withContent(recalled: Inputs, cluster: LiveReader): Promise<Inputs> {
  const answers = await cluster.read((reader) =>
    [...recalled.values()].map(({ input }) => readQuery(reader, input, 'full')),
  );
  const inputs = new Map<string, Found>();
  for (const [index, [id, found]] of [...recalled].entries()) {
    const answer = answers[index];
    const now = await membersOf({
      query: found.input,
      objects: answer?.state === 'present' ? answer.items : [],
    });
    const known = new Map(now.map((member) => [member.id + member.version, member]));
    inputs.set(id, {
      ...found,
      members: found.members.map((member) => known.get(member.id + member.version) ?? member),
    });
  }
  return inputs;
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

/** The API groups that the chart may ask about, and the version of Kubernetes, where those have changed. Undefined if unknown. */
export function changedApis(
  baseline: Baseline | undefined,
  now: Baseline['apis'],
  { apiGroups }: Vocabulary,
): InputChange[] | undefined {
  const before = baseline?.apis;
  if (before === undefined || now === undefined) return undefined;
  return [...(apiGroups ?? new Set([...before.keys(), ...now.keys()]))].flatMap((group) => {
    if (before.get(group) === now.get(group)) return [];
    const change = !before.has(group) ? 'created' : now.has(group) ? 'changed' : 'deleted';
    const [kind, name] = group === KUBERNETES ? [KUBERNETES, 'version'] : ['APIGroup', group];
    return { apiGroup: '', kind, name, version: now.get(group)?.slice(0, 12) ?? '', change };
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
