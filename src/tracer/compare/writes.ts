/** Splits the difference between two manifests into writes, each of which can be read as a text from any other render. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { isRecord, stringAt } from '../../domain/json.js';
import { asText, type Path } from '../../domain/paths.js';
import { bodyOf, type Manifest, type ManifestObject, type Render } from '../render/manifest.js';
import { counterparts } from './pairing.js';

interface Place {
  /** The keys that lead to it. An item of a list goes by its `name`, since its position may shift. */
  readonly keys: readonly string[];
  /** The same as a plan names it. */
  readonly paths: readonly Path[];
  /** Set if the write adds or drops entries of a map or list. These are the entries that stay. */
  readonly staying?: ReadonlySet<string>;
  /** The write only puts those in another order. */
  readonly isOrder?: true;
}

/** One changed field, the entries that a map gains and loses, or a whole object that comes or goes. */
export interface Write extends Place {
  readonly stored?: ManifestObject;
  readonly next?: ManifestObject;
  readonly before: string;
  readonly after: string;
  /** What another render has in this place. With `around`, the entries that stay are part of that. */
  readonly read: (other: Render, around?: boolean) => string;
}

/** `part` picks the objects or the hooks of a render. */
export async function writesBetween(
  stored: Render,
  rendered: Render,
  part: (render: Render) => Manifest,
): Promise<Write[]> {
  const [olds, nexts] = [part(stored), part(rendered)];
  const pairs = counterparts(nexts, olds);
  const kept = new Set(pairs.values());
  const writes: Write[] = [];
  for (const [old, next] of [
    ...nexts.map((object) => [pairs.get(object), object] as const),
    ...olds.flatMap((object) => (kept.has(object) ? [] : [[object, undefined] as const])),
  ]) {
    if (old?.json === next?.json) continue;
    const versionIn = (other: Render): ManifestObject | undefined =>
      next ? counterparts(nexts, part(other)).get(next) : counterparts(olds, part(other)).get(old);
    for (const place of placesThatDiffer(old && bodyOf(old), next && bodyOf(next), [], []))
      writes.push({
        ...{ ...place, stored: old, next, before: textAt(old, place), after: textAt(next, place) },
        read: (other, around) => textAt(versionIn(other), around ? { ...place, staying: undefined } : place),
      });
    await nextTurn();
  }
  return writes;
}

function* placesThatDiffer(
  old: unknown,
  now: unknown,
  keys: readonly string[],
  path: Path,
): Generator<Place> {
  if (isDeepStrictEqual(old, now)) return;
  const [before, after] = [entriesOf(old), entriesOf(now)];
  if (before === undefined || after === undefined || Array.isArray(old) !== Array.isArray(now)) {
    yield { keys, paths: [path] };
    return;
  }
  const staying = new Set([...after.keys()].filter((key) => before.has(key)));
  for (const [index, [key, value]] of [...after].entries())
    if (staying.has(key))
      yield* placesThatDiffer(
        before.get(key),
        value,
        [...keys, key],
        [...path, Array.isArray(now) ? index : key],
      );
  const others = [...before.keys(), ...after.keys()].filter((key) => !staying.has(key));
  if (others.length > 0)
    yield { keys, staying, paths: Array.isArray(now) ? [path] : others.map((key) => [...path, key]) };
  if (
    Array.isArray(now) &&
    [...before.keys()].filter((key) => staying.has(key)).join() !== [...staying].join()
  )
    yield { keys, staying, paths: [path], isOrder: true };
}

function textAt(object: ManifestObject | undefined, { keys, staying, isOrder }: Place): string {
  const value = keys.reduce((at, key) => entriesOf(at)?.get(key), object && bodyOf(object));
  const entries = staying && entriesOf(value);
  if (staying === undefined || entries === undefined) return textOf(value);
  if (isOrder) return [...entries.keys()].filter((key) => staying.has(key)).join('\n');
  const others = [...entries].filter(([key]) => !staying.has(key));
  return textOf(Array.isArray(value) ? others.map(([, item]) => item) : Object.fromEntries(others));
}

function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).join('\n');
  if (!isRecord(value)) return asText(value);
  const keys = Object.keys(value).sort();
  return keys.map((key) => `${key}: ${textOf(value[key])}`).join('\n');
}

/** Each changed entry of a large map asks for all of them. */
const entries = new WeakMap<object, ReadonlyMap<string, unknown>>();

/** Of a map, or of a list whose items all have names of their own. */
function entriesOf(value: unknown): ReadonlyMap<string, unknown> | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const found =
    entries.get(value) ??
    new Map<string, unknown>(
      Array.isArray(value)
        ? value.map((item) => [stringAt(item, 'name') ?? '', item])
        : Object.entries(value),
    );
  entries.set(value, found);
  return Array.isArray(value) && (found.size < value.length || found.has('')) ? undefined : found;
}
