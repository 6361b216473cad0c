/** The one way to alter a value for an experiment. It keeps its form, so that a chart can still parse it. */
import { isRecord, parseJson } from '../../domain/json.js';
import type { Vocabulary } from '../load/vocabulary.js';

/** Hex stays hex, and a number gets no leading zero. */
const WRAPS: Readonly<Record<string, string>> = { 9: '1', f: 'a', F: 'A', z: 'g', Z: 'G' };
/** The colon of `host:port` and the padding of base64 end no key. */
const ENDS_KEY = /^[\w.-]*("\s*:|\s?:(\s|$)|\s?=(?![="]*(,|\}|$)))/;
const STARTS_KEY = /[A-Za-z_][\w.-]*$/;

/** Changes each letter and digit. Punctuation stays, as do the keys that the chart names in a YAML or JSON text. */
export function alterText(text: string, vocabulary: Vocabulary): string {
  const isJson = /^\s*[[{]/.test(text) && parseJson(text) !== undefined;
  const isFile = isJson || /\n\S|: |^\w+=[^=]/.test(text);
  const isKey = (word: string, end: number): boolean =>
    ENDS_KEY.test(text.slice(end, end + 64)) &&
    STARTS_KEY.test(text.slice(Math.max(0, end - 64), end)) &&
    vocabulary.mentions(word);
  const shifted = text.replace(/\\.|[A-Za-z0-9]+|\P{ASCII}/gu, (word, at: number) => {
    // What is off stays off, so that the words of a branch for that do not count as the input's.
    if (word === 'true' || (word === 'false' && isFile)) return word === 'true' ? 'false' : 'null';
    return isFile && (/^(\\.|null)$/.test(word) || isKey(word, at + word.length))
      ? word
      : word
          .replace(/[A-Za-z0-9]/g, (old) => WRAPS[old] ?? String.fromCharCode(old.charCodeAt(0) + 1))
          .replace(/\P{ASCII}/gu, 'x');
  });
  // A letter around a password makes the symbols at its ends part of what has changed.
  return isFile ? shifted : shifted.replace(/^(?=[^A-Za-z0-9\s])|(?<=[^A-Za-z0-9\s=])(?=\n?$)/g, 'q');
}

/** Passes each text, number and boolean to `change` as text, and keeps its type. Undefined drops it. */
export function mapScalars(value: unknown, change: (text: string) => string | undefined): unknown {
  if (Array.isArray(value)) return value.map((item) => mapScalars(item, change));
  if (isRecord(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapScalars(item, change)]));
  if (typeof value === 'string') return change(value);
  if (typeof value !== 'number' && typeof value !== 'bigint' && typeof value !== 'boolean') return value;
  const changed = change(String(value));
  return changed === String(value) ? value : parseJson(changed ?? '');
}

/** The same change, for a value of a Secret's `data`. */
export function throughBase64(change: (text: string) => string | undefined): typeof change {
  return (encoded) => {
    const text = Buffer.from(encoded, 'base64').toString();
    const changed = change(text);
    return changed === text ? encoded : changed && Buffer.from(changed).toString('base64');
  };
}
