/** An input's value may be a whole file, whose keys can be lost like those of an object. */
import { isRecord } from '../../domain/json.js';
import { readValues } from '../../flux/values.js';
import type { Vocabulary } from '../load/vocabulary.js';

const KEY = /(?<![\w/])[A-Za-z_]\w*(?="?[ \t]*(=|:(?![/\d])))/g;
const ASSIGNMENT = /(?<![\w.-])([\w.-]+)[ \t]*=[ \t]*["']?([^\n\r;&"']*)/g;

/** Whether a YAML, JSON or INI text has lost a key that the chart names, or the value of any key. */
export function losesKey(before: string, after: string, words: Vocabulary): boolean {
  const keys = new Set(after.match(KEY));
  if (before.match(KEY)?.some((key) => !keys.has(key) && words.mentions(key))) return true;
  return [readValues, assignmentsIn].some((read) => isEmptied(read(before), read(after)));
}

function assignmentsIn(text: string): unknown {
  return Object.fromEntries([...text.matchAll(ASSIGNMENT)].map(([, key = '', value]) => [key, value]));
}

function isEmptied(old: unknown, now: unknown): boolean {
  const isEmpty = (value: unknown): boolean =>
    value === null || value === '' || (typeof value === 'object' && Object.keys(value).length === 0);
  const hasEmptied = (before: unknown, after: unknown): boolean =>
    (isEmpty(after) && !isEmpty(before)) || isEmptied(before, after);
  if (Array.isArray(old) && Array.isArray(now))
    return old.length === now.length && old.some((item, index) => hasEmptied(item, now[index]));
  return isRecord(old) && isRecord(now) && Object.keys(old).some((key) => hasEmptied(old[key], now[key]));
}
