/** Go iterates over a small map in only a few orders, so even several renders may agree on another than the stored one. */
import { hash } from 'node:crypto';
import { isRecord } from '../../domain/json.js';
import { valueAt, type Path } from '../../domain/paths.js';

/** Each changed field of a list asks about the whole list. */
const sortedLists = new WeakMap<object, string>();

/** Whether the field, or a list that it is in, has the same items in another order. A text is a list of lines. */
export function differsOnlyInOrder(stored: unknown, rendered: unknown, path: Path): boolean {
  const lists = path.flatMap((step, index) => (typeof step === 'number' ? [path.slice(0, index)] : []));
  return [path, ...lists].some((at) => sorted(valueAt(stored, at)) === sorted(valueAt(rendered, at)));
}

function sorted(value: unknown): string {
  const join = (items: string[]): string => hash('sha1', items.sort().join('\0'));
  if (typeof value === 'string') return join(value.split('\n').map((line) => join(line.split(/[,; ]/))));
  if (Array.isArray(value)) {
    const list = sortedLists.get(value) ?? join(value.map(sorted));
    sortedLists.set(value, list);
    return list;
  }
  return isRecord(value)
    ? join(Object.entries(value).map(([key, item]) => key + sorted(item)))
    : String(value);
}
