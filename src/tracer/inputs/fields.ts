/** Which fields of an input have a value, which of them it has lost, and how to put those back. */
import { field, isRecord } from '../../domain/json.js';
import { formatPath } from '../../domain/paths.js';

/**
 * By path, 2 for a value and 1 for a key whose value is empty, as that of a role label is. `[]` stands for every item
 * of an array, and their weights add up. The path of the items themselves has their number.
 */
export type Fields = Readonly<Record<string, number>>;

export interface LostField {
  readonly path: string;
  /** An array has fewer items, and some are left. */
  readonly isItem: boolean;
}

/** Every object has these, or has them only in some answers. */
const NO_VALUES = new Set([
  ...[
    'apiVersion',
    'kind',
    'metadata.name',
    'metadata.namespace',
    'metadata.uid',
    'metadata.creationTimestamp',
  ],
  'metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]',
]);

export function fieldsOf(object: unknown): Fields {
  const fields = new Map<string, number>();
  const add = (path: string, weight: number): unknown => fields.set(path, (fields.get(path) ?? 0) + weight);
  const visit = (value: unknown, path: string): void => {
    if (value === undefined || NO_VALUES.has(path)) return;
    if (Array.isArray(value)) {
      if (value.length > 0) add(`${path}[]`, value.length);
      for (const item of value) if (isRecord(item) || Array.isArray(item)) visit(item, `${path}[]`);
    } else if (isRecord(value)) {
      for (const [key, inner] of Object.entries(value)) visit(inner, pathTo(path, key));
    } else add(path, value === '' || value === null ? 1 : 2);
  };
  visit(object, '');
  return Object.fromEntries(fields);
}

/** What an array has lost with an item is not listed beside the array. */
export function lostFields(before: Fields, now: Fields): LostField[] {
  if (before === now) return [];
  const weightOf = (path: string): number => (Object.hasOwn(now, path) ? (now[path] ?? 0) : 0);
  const lost = Object.entries(before).flatMap(([path, weight]) => (weightOf(path) < weight ? path : []));
  const arrays = lost.filter((path) => path.endsWith('[]'));
  return lost
    .filter((path) => !arrays.some((array) => path !== array && path.startsWith(array)))
    .map((path) => ({ path, isItem: path.endsWith('[]') && weightOf(path) > 0 }));
}

/** The object as it is `now`, but with what `old` had at the `lost` paths. */
export function putBack(old: unknown, now: unknown, lost: readonly string[], path = ''): unknown {
  if (!lost.some((each) => each.startsWith(path))) return now;
  if (Array.isArray(old)) {
    if (lost.includes(`${path}[]`)) return old;
    return Array.isArray(now) ? now.map((item, index) => putBack(old[index], item, lost, `${path}[]`)) : now;
  }
  if (!isRecord(old)) return lost.includes(path) && (now ?? '') === '' ? (old ?? now) : now;
  const restored = Object.entries(old)
    .map(([key, inner]) => [key, putBack(inner, field(now, key), lost, pathTo(path, key))] as const)
    .filter(([, value]) => value !== undefined);
  return restored.length > 0 ? { ...(isRecord(now) && now), ...Object.fromEntries(restored) } : now;
}

function pathTo(parent: string, key: string): string {
  const step = formatPath([key]);
  return parent === '' || step.startsWith('[') ? parent + step : `${parent}.${step}`;
}
