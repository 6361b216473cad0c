/** Helm's `--set` syntax, in which Flux reads a `valuesFrom` that has a `targetPath`. */
import { field, isRecord } from '../domain/json.js';
import { narrow } from './go-yaml/scalars.js';
import type { Values } from './values.js';

type PathPart = string | number;

const MAX_INDEX = 65_536;
const MAX_DEPTH = 31;

/** Changes `values` in place, as Flux does. Returns false where Flux would fail. */
export function setValues(values: Values, path: string, text: string, literal: boolean): boolean {
  if (literal) return assignAll(values, `${path}=${text.replace(/[\\,{]/g, '\\$&')}`, String);
  const quote = /^['"]/.exec(text)?.[0];
  if (quote === undefined || !text.endsWith(quote)) return assignAll(values, `${path}=${text}`, typed);
  let end = text.length;
  while (end > 0 && `'"`.includes(text.charAt(end - 1))) end--;
  return assignAll(values, `${path}=${text.slice(0, end).replace(/^['"]+/, '')}`, String);
}

/** A comma ends a value, and what follows it is another assignment. */
function assignAll(values: Values, text: string, convert: (text: string) => unknown): boolean {
  let at = 0;
  /** The text up to one of `stops`, and that stop, which is empty at the end. */
  const until = (stops: string): [string, string] => {
    let read = '';
    while (at < text.length) {
      const character = text.charAt(at++);
      if (stops.includes(character)) return [read, character];
      read += character === '\\' ? text.charAt(at++) : character;
    }
    return [read, ''];
  };

  while (at < text.length) {
    const path: PathPart[] = [];
    let stop = '.';
    while (stop === '.' || stop === '[') {
      if (stop === '[') {
        const [index] = until(']');
        if (!/^\+?\d+$/.test(index) || Number(index) > MAX_INDEX) return false;
        path.push(Number(index));
      }
      const [key, next] = until('=[,.');
      if ((stop === '.') === (key === '')) return false;
      if (key !== '') path.push(key);
      stop = next;
    }
    if (stop !== '=' || path.filter((step) => typeof step === 'string').length > MAX_DEPTH) return false;

    const cutShort = at === text.length;
    let value: unknown;
    if (text[at] === '{') {
      const items: unknown[] = [];
      for (at++, stop = ','; stop === ',';) {
        const [item, next] = until(',}');
        items.push(convert(item));
        stop = next;
      }
      if (stop === '') return false;
      if (text[at] === ',') at++;
      value = items;
    } else value = convert(until(',')[0]);
    if (!assign(values, path, value, cutShort)) return false;
  }
  return true;
}

function assign(values: Values, path: readonly PathPart[], value: unknown, cutShort: boolean): boolean {
  let parent: object = values;
  for (const [depth, step] of path.entries()) {
    const next = path[depth + 1];
    const old: unknown = Array.isArray(parent) ? parent[Number(step)] : field(parent, String(step));
    // Helm adds no item to a list for the sake of a key whose value is empty.
    if (cutShort && typeof next === 'string' && Array.isArray(parent) && old === undefined) return true;
    if (Array.isArray(parent)) while (parent.length < Number(step)) parent.push(null);
    if (next === undefined) return put(parent, step, value);
    let child: object = typeof next === 'number' ? [] : {};
    if (typeof next === 'number' && Array.isArray(old)) child = old;
    else if (typeof next === 'string' && isRecord(old)) child = old;
    // Only an item of a list can be replaced by a value of another type.
    else if (
      typeof step === 'string' ? old !== undefined : typeof next === 'number' && (old ?? null) !== null
    )
      return false;
    put(parent, step, child);
    parent = child;
  }
  return false;
}

/** A plain assignment would not do for the key `__proto__`. */
function put(parent: object, key: PathPart, value: unknown): boolean {
  return Reflect.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
}

function typed(text: string): unknown {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  if (/^null$/i.test(text)) return null;
  if (!/^(0|[1-9]\d*|[-+]\d+)$/.test(text) || text.length > 99) return text;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value ? narrow(value) : text;
}
