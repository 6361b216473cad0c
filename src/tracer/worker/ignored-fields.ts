import type { Dependency, Freshness } from '../../domain/trace/finding.js';
import { hash } from '../../domain/hash.js';
import { isRecord, stringAt } from '../../domain/json.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { versionOfAll } from '../../domain/trace/freshness.js';
import { queryId } from '../../domain/trace/query.js';
import type { Lookup } from '../render/answers.js';
import type { Vocabulary } from '../load/vocabulary.js';

/**
 * An input whose status is rewritten all the time would void every finding before it could be used. So the tracer
 * learns which of its fields change to no effect, and a finding survives changes to those alone.
 *
 * A field is a path with `*` for each index and each key that the chart never names. A template can reach such keys
 * only wholesale, so what holds for one holds for its siblings.
 */
type Fields = ReadonlyMap<string, number>;
type FieldsIn = (objects: readonly unknown[]) => Fields;

/** What is known of one lookup. */
export interface Noise {
  readonly fields: Fields;
  /** For each field, the traces in which it had changed to no effect. */
  readonly idle: ReadonlyMap<string, number>;
  readonly dependency: Dependency;
  readonly input: string;
  /** Members of the list have come or gone since the trace before. */
  readonly hasChurn: boolean;
}

/** What differs from the trace before. With another basis, such as a new revision, the two cannot be compared. */
export type Change = 'none' | 'conclusion' | 'basis';

/** A field that the chart names is likely to matter at some value, and is given up on more slowly. */
const TRACES_TO_IGNORE_NAMED = 3;
const MAX_COMPARED_OBJECTS = 1_000;
/** A time or version that the chart never names. Once one has changed to no effect, no later value of it will matter. */
const HEARTBEAT = 'heartbeat/*';
const MEMBERS = '/members/*';
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;
/** A watch has the preferred version of an object, and lacks the last two. */
const UNSEEN = ['apiVersion', 'kind', 'managedFields', 'kubectl.kubernetes.io/last-applied-configuration'];

export function learn(
  before: Noise | undefined,
  lookup: Lookup,
  vocabulary: Vocabulary,
  result: Change,
): Noise {
  const { query, objects } = lookup;
  const version = versionOfAll(objects);
  const input = `${queryId(query)}@${version}`;
  // Secrets are never cached wholesale, and a long list would be hashed on the event loop.
  const isOpaque =
    objects.length > MAX_COMPARED_OBJECTS || (query.name === undefined && sameKind(query, SECRET));
  const fieldsIn = isOpaque ? opaqueFields : summedFields(vocabulary);
  const fields = fieldsIn(objects);
  const changed = before ? changedFields(before.fields, fields) : [];
  const idle = new Map(before?.idle);
  for (const name of idle.keys()) {
    // A field is suspect again if it changed with the conclusion. One that the chart names is also once it rests.
    if (changed.includes(name) ? result === 'conclusion' : isNamed(name)) idle.delete(name);
  }
  if (result === 'none') for (const name of changed) idle.set(name, (idle.get(name) ?? 0) + 1);

  const ignored = new Set(
    [...idle].flatMap(([name, traces]) => (isNamed(name) && traces < TRACES_TO_IGNORE_NAMED ? [] : name)),
  );
  const recheck = ignored.size === 0 ? undefined : tolerate(ignored, fields, fieldsIn);
  const isNews = before === undefined || changed.some((name) => !ignored.has(name));
  return {
    fields,
    idle,
    hasChurn: query.name === undefined && changed.includes(MEMBERS),
    dependency: { ...query, version, recheck, detail: isOpaque ? 'metadata' : 'full', found: objects.length },
    input: isNews ? input : before.input,
  };
}

function tolerate(ignored: ReadonlySet<string>, fields: Fields, fieldsIn: FieldsIn): Dependency['recheck'] {
  return (objects): Freshness => {
    const now = fieldsIn(objects);
    // An input that has been emptied is the one that makes a force destructive.
    const tolerated = (name: string): boolean =>
      ignored.has(name) && (now.has(name) || name.startsWith('/status/'));
    const changed = changedFields(fields, now);
    if (!changed.every(tolerated)) return 'outdated';
    return changed.every((name) => name.endsWith(HEARTBEAT)) ? 'current' : 'noisy';
  };
}

/** Of a list that is watched as metadata, all that shows is who is in it, and that one of them was written. */
function opaqueFields(objects: readonly unknown[]): Fields {
  return sum(objects.map((object) => memberOf(object).set('/writes/*', hash(versionOfAll([object])))));
}

function memberOf(object: unknown): Map<string, number> {
  return new Map([[MEMBERS, hash(stringAt(object, 'metadata', 'uid') ?? '')]]);
}

/** It goes through each object only once. */
function summedFields(vocabulary: Vocabulary): FieldsIn {
  const known = new WeakMap<object, Fields>();
  return (objects) =>
    sum(
      objects.filter(isRecord).map((object) => {
        const own = known.get(object) ?? fieldsOf(object, vocabulary);
        known.set(object, own);
        return own;
      }),
    );
}

function fieldsOf(object: unknown, vocabulary: Vocabulary): Fields {
  const fields = memberOf(object);
  const visit = (value: unknown, name: string, place: number, depth: number): void => {
    if (Array.isArray(value)) {
      value.forEach((item, index) => visit(item, `${name}/*`, hash(`/${index}`, place), depth + 1));
    } else if (isRecord(value)) {
      for (const [key, item] of Object.entries(value)) {
        if (UNSEEN.indexOf(key) >= (depth === 0 ? 0 : 2)) continue;
        const isHeartbeat = key === 'resourceVersion' || (typeof item === 'string' && TIME.test(item));
        const step = depth === 0 || vocabulary.names(key) ? key : isHeartbeat ? HEARTBEAT : '*';
        visit(item, `${name}/${step}`, hash(`/${key}`, place), depth + 1);
      }
    } else {
      fields.set(name, (fields.get(name) ?? 0) + hash(JSON.stringify(value), place));
    }
  };
  visit(object, '', hash(stringAt(object, 'metadata', 'name') ?? ''), 0);
  return fields;
}

function sum(parts: readonly Fields[]): Fields {
  const total = new Map<string, number>();
  for (const part of parts) for (const [name, value] of part) total.set(name, (total.get(name) ?? 0) + value);
  return total;
}

function changedFields(before: Fields, after: Fields): string[] {
  return [...new Set([...before.keys(), ...after.keys()])].filter(
    (name) => before.get(name) !== after.get(name),
  );
}

function isNamed(field: string): boolean {
  return !field.endsWith('/*');
}
