import { field, isRecord } from '../../domain/json.js';
import { asText, type Path } from '../../domain/paths.js';
import { fits } from './random-text.js';

/** The places where `stored` differs from its renders by more than they differ from each other. */
export function changedPaths(stored: unknown, renders: readonly unknown[], path: Path = []): Path[] {
  if (isRecord(stored) && renders.every(isRecord)) return changedKeys(stored, renders, path);
  if (Array.isArray(stored) && renders.every((render) => Array.isArray(render))) {
    if (renders.some((render) => render.length !== renders[0]?.length)) return [];
    if (stored.length !== renders[0]?.length) return [path];
    return stored.flatMap((item, index) =>
      changedPaths(
        item,
        renders.map((render): unknown => render[index]),
        [...path, index],
      ),
    );
  }
  const texts = renders.map(asText);
  const stable = texts.every((text) => text === texts[0]);
  if (stable) return typeof stored === typeof renders[0] && asText(stored) === texts[0] ? [] : [path];
  // YAML reads a random word of digits as a number, so the type of what varies says nothing.
  return stored === undefined || !fits(asText(stored), texts) ? [path] : [];
}

/** Keys that only some renders have are random, and stand for as many stored keys that no render has. */
function changedKeys(
  stored: Readonly<Record<string, unknown>>,
  renders: readonly Readonly<Record<string, unknown>>[],
  path: Path,
): Path[] {
  const keys = Object.keys(renders[0] ?? {});
  const stable = keys.filter((key) => renders.every((render) => Object.hasOwn(render, key)));
  const changed = stable.flatMap((key) =>
    changedPaths(
      field(stored, key),
      renders.map((render) => render[key]),
      [...path, key],
    ),
  );
  const random = Math.max(...renders.map((render) => Object.keys(render).length)) - stable.length;
  const gone = Object.keys(stored).filter((key) => renders.every((render) => !Object.hasOwn(render, key)));
  if (gone.length <= random) return changed;
  return [...changed, ...(random === 0 ? gone.map((key) => [...path, key]) : [path])];
}
