/** Compares two texts word by word. */
import { diffArrays } from 'diff';

/** The tokens from `start` up to, but without, `end`. */
export interface Range {
  readonly start: number;
  readonly end: number;
}

/** A place where the texts differ: what the first has there, and what the second has. Either may be empty. */
export interface Hunk {
  readonly from: Range;
  readonly to: Range;
}

/** The body of a certificate or key is one word, however it is indented. */
const TOKEN = /(?<=-----\s{1,64})[A-Za-z\d+/][A-Za-z\d+/=\s]*(?=-----)|[\p{L}\p{N}]+|\s+|[^]/gu;
const WORD = /[\p{L}\p{N}]/u;
/** The time to align two texts grows with the square of their differences. */
const MAX_EDITS = 2_000;

/** Words, white space and single marks. Each of `wholes`, which has the longest first, is one token wherever it stands. */
export function tokensOf(text: string, wholes: readonly string[] = []): string[] {
  const index = wholes.findIndex((whole) => text.includes(whole));
  const whole = wholes[index];
  if (whole === undefined) return text.match(TOKEN) ?? [];
  const shorter = wholes.slice(index + 1);
  return text.split(whole).flatMap((part, at) => [...(at > 0 ? [whole] : []), ...tokensOf(part, shorter)]);
}

export function isWord(token: string): boolean {
  return WORD.test(token);
}

export function wordsIn(text: string): string[] {
  return tokensOf(text).filter(isWord);
}

/** A text as a list, such as its lines, or what stands between its commas. */
export function itemsIn(text: string): string[] {
  return text.split(/[\s,;]+/).filter(isWord);
}

export function haveSameWords(one: string, other: string): boolean {
  return wordsIn(one).sort().join() === wordsIn(other).sort().join();
}

export function indexesIn({ start, end }: Range): number[] {
  return Array.from({ length: end - start }, (_, offset) => start + offset);
}

/** Undefined if they differ in too many places to be aligned. */
export function hunksBetween(old: readonly string[], now: readonly string[]): Hunk[] | undefined {
  const isOneSided = old.length <= 1 || now.length <= 1;
  const changes = diffArrays([...old], [...now], { maxEditLength: MAX_EDITS });
  if (changes === undefined)
    return isOneSided
      ? [{ from: { start: 0, end: old.length }, to: { start: 0, end: now.length } }]
      : undefined;
  const hunks: Hunk[] = [];
  let [from, to] = [0, 0];
  for (const [index, { added, removed, count }] of changes.entries()) {
    const before = changes[index - 1];
    const open =
      (added || removed) && (before?.added === true || before?.removed === true) ? hunks.pop() : undefined;
    const starts = [open?.from.start ?? from, open?.to.start ?? to] as const;
    from += added ? 0 : count;
    to += removed ? 0 : count;
    if (added || removed)
      hunks.push({ from: { start: starts[0], end: from }, to: { start: starts[1], end: to } });
  }
  return hunks;
}

/** For each token of the first text, the range of the second that stands in its place. */
export function placesIn(length: number, hunks: readonly Hunk[]): Range[] {
  const places: Range[] = [];
  const matchUpTo = (end: number, shift: number): void => {
    while (places.length < end) places.push({ start: places.length + shift, end: places.length + shift + 1 });
  };
  let shift = 0;
  for (const { from, to } of hunks) {
    matchUpTo(from.start, shift);
    while (places.length < from.end) places.push(to);
    shift = to.end - from.end;
  }
  matchUpTo(length, shift);
  return places;
}

/**
 * Whether a stored text could have come from the same inputs as `real`. `one` and `other` are pinned renders of it
 * with different seeds: what they share with `real` must be there, and the rest may be anything.
 */
export function couldBeSame(stored: string, real: string, one: string, other: string): boolean {
  if (one === other) return false;
  if (haveSameWords(one, other)) return haveSameWords(stored, real);
  const tokens = tokensOf(one);
  const hunks = [other, real].map((text) => hunksBetween(tokens, tokensOf(text)));
  if (hunks.includes(undefined)) return false;
  const gaps = hunks.flatMap((each) => each ?? []).map(({ from }) => from);
  const [starts, varying] = [new Set(gaps.map(({ start }) => start)), new Set(gaps.flatMap(indexesIn))];
  const pattern = [...tokens, ''].map(
    (token, at) => (starts.has(at) ? '\0' : '') + (varying.has(at) ? '' : token),
  );
  // Only a certificate has more lines than its stand-in. Elsewhere, a gap must not swallow a line that has gone.
  const [lines = [], storedLines = []] = [pattern.join(''), stored].map((text) => text.split('\n'));
  return real.split('\n').length === lines.length && !real.includes('-----BEGIN')
    ? lines.length === storedLines.length && lines.every((line, at) => matches(storedLines[at] ?? '', line))
    : matches(stored, pattern.join(''));
}

/** A NUL in the pattern stands for any text. Base64 has padding or not, by its length. */
function matches(text: string, pattern: string): boolean {
  const [first = '', ...parts] = pattern.split(/\0[\0=]*/);
  const last = parts.pop();
  if (last === undefined) return text === first;
  let at = text.startsWith(first) ? first.length : Infinity;
  for (const part of parts) at = text.includes(part, at) ? text.indexOf(part, at) + part.length : Infinity;
  return text.endsWith(last) && at <= text.length - last.length;
}
