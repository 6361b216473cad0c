/** What a release's lookups found, in a form that is small enough to keep, and holds no value. */
import { createHash } from 'node:crypto';
import { hash } from '../../domain/hash.js';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Input, InputChange } from '../../domain/trace/plan.js';
import { queryId } from '../../domain/trace/query.js';
import type { Lookup } from '../render/answers.js';

interface Found {
  readonly input: Input;
  /** It asks for an object of the release itself. */
  readonly own: boolean;
  /** Of a list, those that are not the release's own. */
  readonly count: number;
  /** Of one object, a hash of the path of each value that is not empty. */
  readonly filled: ReadonlySet<number>;
  /** A hash of who is in a list. */
  readonly members: number;
}

/** By `queryId`. */
export type Inputs = ReadonlyMap<string, Found>;

export interface InputChanges {
  readonly causes: readonly InputChange[];
  /** An object, a value or a whole list may have gone. */
  readonly lost: boolean;
  /** The lengths of the lists that are shorter than they were, and not empty. */
  readonly shrunk: readonly number[];
}

/** `owned` has the ids of the release's objects. */
export function inputsOf(lookups: readonly Lookup[], owned: ReadonlySet<string>): Inputs {
  return new Map(
    lookups.map(({ query, objects }): [string, Found] => {
      const isOwn = (object: unknown): boolean => {
        const [namespace, name] = ['namespace', 'name'].map((key) => stringAt(object, 'metadata', key));
        // Every upgrade adds a Secret to Helm's storage, and drops an old one.
        return (
          owned.has(queryId({ ...query, namespace, name })) || field(object, 'type') === 'helm.sh/release.v1'
        );
      };
      const isList = query.name === undefined;
      const found = isList ? objects.filter((object) => !isOwn(object)) : objects;
      const input = { ...query, version: versionOf(found, sameKind(query, SECRET)) };
      const filled = new Set(isList ? [] : filledPaths(found.map(withoutChurn)[0], 0));
      const members = hash(found.map((object) => stringAt(object, 'metadata', 'uid')).join());
      return [
        queryId(query),
        { input, own: owned.has(queryId(query)), count: found.length, filled, members },
      ];
    }),
  );
}

export function changesSince(before: Inputs, now: Inputs): InputChanges {
  const causes: InputChange[] = [];
  const shrunk: number[] = [];
  let lost = false;
  for (const [id, { input, count, filled, members }] of now) {
    const old = before.get(id);
    // A changed input may point the chart at another, which is not there.
    if (old === undefined) lost ||= count === 0;
    if (old === undefined || old.input.version === input.version) continue;
    const isList = input.name === undefined;
    const change = isList || old.count === count ? 'changed' : count === 0 ? 'deleted' : 'created';
    causes.push({ ...input, change });
    if (!isList) lost ||= [...old.filled].some((path) => !filled.has(path));
    // What changes within a member is not kept, so that may be a loss. One that is replaced is not.
    else if (count === 0 || members === old.members) lost = true;
    else if (count < old.count) shrunk.push(count);
  }
  return { causes, lost, shrunk };
}

/** The lookup that asks for the object by name or, failing that, one of a list that would hold it. */
export function lookupOf(ref: Ref, lookups: readonly Lookup[]): Lookup | undefined {
  const near = lookups.filter(
    ({ query }) => sameKind(query, ref) && (query.namespace ?? ref.namespace) === ref.namespace,
  );
  return (
    near.find(({ query }) => query.name === ref.name) ?? near.find(({ query }) => query.name === undefined)
  );
}

/** A version is published, and a digest of a Secret's data would let anyone test a guess. */
function versionOf(objects: readonly unknown[], areSecrets: boolean): string {
  const digest = createHash('sha256');
  for (const object of objects) {
    const identity = ['uid', 'resourceVersion'].map((key) => stringAt(object, 'metadata', key));
    digest.update(JSON.stringify(areSecrets ? identity : withoutChurn(object)));
  }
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

function filledPaths(value: unknown, path: number): number[] {
  if (typeof value !== 'object') return value === undefined || value === '' ? [] : [path];
  return Object.entries(value ?? {}).flatMap(([key, inner]) => filledPaths(inner, hash(`/${key}`, path)));
}
