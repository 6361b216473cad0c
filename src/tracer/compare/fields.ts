import { field, isRecord } from '../../domain/json.js';
import type { Path } from '../../domain/paths.js';

/** The deepest places at which two values differ. A list that changes its length is one place. */
export function changedPaths(old: unknown, now: unknown, path: Path = []): Path[] {
  if (isRecord(old) && isRecord(now))
    return Object.keys({ ...now, ...old }).flatMap((key) =>
      changedPaths(field(old, key), field(now, key), [...path, key]),
    );
  if (Array.isArray(old) && Array.isArray(now) && old.length === now.length)
    return old.flatMap((item, index) => changedPaths(item, now[index], [...path, index]));
  return old === now ? [] : [path];
}
