import { isDeepStrictEqual } from 'node:util';
import { asText } from '../../domain/paths.js';

/** One thing that a value has gained or lost. A text of many lines may have several. */
export interface Novelty {
  /** What it has gained. Empty for a loss. */
  readonly text: string;
  /** Whether anything that the value had has made way. */
  readonly loses: boolean;
  /** Whether the same field of another render has gained or lost that too. */
  isIn(other: unknown): boolean;
  /** Whether it has, and is no shorter for it. Fewer items again mean that an input supplies them. */
  isAllOf(other: unknown): boolean;
}

const TOKEN = /[A-Za-z0-9]+|[^]/g;
const LONGEST_LINE = 100_000;

/** Takes a change apart, so that a part which has fallen back is seen beside one that an input still supplies. */
export function noveltiesOf(before: unknown, after: unknown): Novelty[] {
  if (Array.isArray(before) && Array.isArray(after)) return [ofItems(before, after, itemsOf)];
  if (typeof before !== 'string' || typeof after !== 'string')
    return [simple(asText(after), (other) => isDeepStrictEqual(other, after))];
  const [old, lines] = [linesOf(before), linesOf(after)];
  if (old.length !== lines.length) return [ofItems(old, lines, linesOf)];
  return lines.flatMap((line, index) => {
    if (line === old[index]) return [];
    const { text, inPlace } = changedPart(old[index] ?? '', line);
    return simple(text, (other) => {
      const others = linesOf(other);
      return (others.length === lines.length ? others.slice(index, index + 1) : others).some((each) =>
        `\n${each}\n`.includes(inPlace),
      );
    });
  });
}

function simple(text: string, isIn: Novelty['isIn']): Novelty {
  return { text, loses: true, isIn, isAllOf: isIn };
}

function ofItems(
  before: readonly unknown[],
  after: readonly unknown[],
  split: (value: unknown) => readonly unknown[],
): Novelty {
  const [old, now] = [new Set(before.map(asText)), new Set(after.map(asText))];
  const gained = [...now].filter((item) => !old.has(item));
  const lost = [...old].filter((item) => !now.has(item));
  const isIn = (other: unknown): boolean => {
    const items = new Set(split(other).map(asText));
    return gained.every((item) => items.has(item)) && !lost.some((item) => items.has(item));
  };
  return {
    text: gained.join('\n'),
    loses: lost.length > 0,
    isIn,
    isAllOf: (other) => isIn(other) && (gained.length > 0 || split(other).length >= after.length),
  };
}

/** The words in which a line differs, and the same with the character on either side. */
function changedPart(before: string, after: string): { text: string; inPlace: string } {
  if (Math.max(before.length, after.length) > LONGEST_LINE) return { text: after, inPlace: `\n${after}\n` };
  const [old = [], now = []] = [before, after].map((line): string[] => line.match(TOKEN) ?? []);
  const most = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === now[start]) start++;
  while (start + end < most && old.at(-1 - end) === now.at(-1 - end)) end++;
  const text = now.slice(start, now.length - end).join('');
  return { text, inPlace: `${now[start - 1]?.at(-1) ?? '\n'}${text}${now[now.length - end]?.[0] ?? '\n'}` };
}

function linesOf(value: unknown): string[] {
  return value === undefined ? [] : asText(value).split('\n');
}

function itemsOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}
