/** An input's value may be a whole file, whose keys can be lost like those of an object. */
import { isDeepStrictEqual } from 'node:util';
import { field, isRecord, parseJson } from '../../domain/json.js';
import { readValues } from '../../flux/values.js';
import { wordsIn } from '../compare/words.js';
import type { Vocabulary } from '../load/vocabulary.js';
import { toJson } from '../../flux/go-yaml/read.js';

const KEY = /(?<![\w/])[A-Za-z_]\w*(?="?[ \t]*(=|:(?![/\d])))/g;
const ASSIGNMENT = /(?<![\w.-])([\w.-]+)[ \t]*=[ \t]*["']?([^\n\r;&"']*)/g;

/** Whether a YAML, JSON or INI text has lost a key that the chart names, the value of any key, or its syntax. */
export function losesKey(before: string, after: string, words: Vocabulary): boolean {
  const keys = new Set(after.match(KEY));
  if (before.match(KEY)?.some((key) => !keys.has(key) && words.mentions(key))) return true;
  if ([jsonIn, readValues].some((read) => !isEmpty(read(before) ?? null) && !read(after))) return true;
  // The padding of base64 looks like an assignment, so there only a key that stays counts.
  const [old, now] = [assignmentsIn(before), assignmentsIn(after)];
  const isBlanked = Object.keys(old).some((key) => old[key] !== '' && now[key] === '');
  return isBlanked || isEmptied(structureOf(before), structureOf(after), words);
}

/** Whether a YAML or JSON text has all that it had, and more. */
export function gainsKey(before: string, after: string): boolean {
  const [old, now] = [before, after].map(structureOf);
  return old !== undefined && !isDeepStrictEqual(old, now) && isPartOf(old, now);
}

/** The map or list that a YAML or JSON text stands for. */
export function structureOf(text: string): unknown {
  return jsonIn(text) ?? readValues(text);
}

/** A YAML or JSON text in which each map has these keys too. Any other text stays as it is. */
export function withEveryKey(text: string, keys: readonly string[], value: string): string {
  const structure = structureOf(text);
  const missing = Object.fromEntries(keys.map((key) => [key, value]));
  const filled = (item: unknown): unknown =>
    isRecord(item)
      ? {
          ...missing,
          ...Object.fromEntries(
            Object.entries(item).flatMap(([key, inner]) => (isEmpty(inner) ? [] : [[key, filled(inner)]])),
          ),
        }
      : item;
  return isRecord(structure) ? toJson(filled(structure)) : text;
}

function jsonIn(text: string): unknown {
  return /^\s*[[{]/.test(text) ? parseJson(text) : undefined;
}

function assignmentsIn(text: string): Record<string, string | undefined> {
  return Object.fromEntries([...text.matchAll(ASSIGNMENT)].map(([, key = '', value]) => [key, value]));
}

function isEmpty(value: unknown): boolean {
  return value === null || value === '' || (typeof value === 'object' && Object.keys(value).length === 0);
}

function isEmptied(old: unknown, now: unknown, words: Vocabulary): boolean {
  if (old === undefined || isEmpty(old)) return false;
  if (isEmpty(now)) return true;
  if (Array.isArray(old) && Array.isArray(now))
    return old.length === now.length && old.some((item, index) => isEmptied(item, now[index], words));
  if (!isRecord(old) || !isRecord(now)) return false;
  const isNamed = (key: string): boolean => wordsIn(key).every((word) => words.mentions(word));
  return Object.keys(old).some((key) => (key in now ? isEmptied(old[key], now[key], words) : isNamed(key)));
}

function isPartOf(old: unknown, now: unknown): boolean {
  if (Array.isArray(old))
    return Array.isArray(now) && old.every((item) => now.some((other) => isDeepStrictEqual(item, other)));
  if (isRecord(old)) return Object.keys(old).every((key) => isPartOf(old[key], field(now, key)));
  return isEmpty(old) || old === now;
}
