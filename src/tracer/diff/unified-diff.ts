import { isDeepStrictEqual } from 'node:util';
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch } from 'diff';
import { stringify } from 'yaml';
import { describeRef, type Ref } from '../../domain/refs.js';

/** The time to align two texts grows with the square of their differences. */
const MAX_EDITS = 2_000;
const STYLE = { lineWidth: 0, aliasDuplicateObjects: false, compat: 'yaml-1.1' } as const;

/** Either object may be absent. Characters that could control a terminal are escaped. */
export function unifiedDiff(ref: Ref, before: unknown, after: unknown): string {
  const [old = '', next = ''] = [before, after].map((object) =>
    object === undefined ? '' : stringify(object, withoutEmptyMetadata, STYLE),
  );
  const [from = '', to = ''] = [old, next].map((text) => (text ? describeRef(ref) : '/dev/null'));
  const options = { context: 3, maxEditLength: old && next ? MAX_EDITS : Infinity };
  const patch = structuredPatch(from, to, old, next, undefined, undefined, options);
  if (patch === undefined) return unifiedDiff(ref, before, undefined) + unifiedDiff(ref, undefined, after);
  if (patch.hunks.length === 0) return '';
  return formatPatch(patch, FILE_HEADERS_ONLY).replace(/(?![\t\n])[\p{Cc}\p{Cf}\u2028\u2029]/gu, escaped);
}

function withoutEmptyMetadata(key: unknown, value: unknown): unknown {
  return (key === 'labels' || key === 'annotations') && isDeepStrictEqual(value, {}) ? undefined : value;
}

function escaped(character: string): string {
  return `\\u${(character.codePointAt(0) ?? 0).toString(16).padStart(4, '0')}`;
}
