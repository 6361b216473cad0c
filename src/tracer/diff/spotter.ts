import { isUtf8 } from 'node:buffer';
import { groupBy } from '../../domain/group-by.js';
import { readValues } from '../../flux/values.js';
import { scalarsOf } from './scalars.js';

export type Span = readonly [start: number, end: number];

/** A shorter value turns up inside other words by chance, so it counts only as a word of its own. */
const LONG = 4;
/** Of a line or a field of a value, as the shorter ones of a configuration file are its common words. */
const LONG_PART = 6;
const MAX_PARSED_BYTES = 64 * 1024;
/** A chart may encode what it found encoded, and put that into a file that it encodes. */
const MAX_ENCODINGS = 3;
const WORD = /[A-Za-z0-9]/;
/** Either alphabet, on one line or wrapped as PEM is. */
const BASE64 = /(?:[\w+/-]{60,}\r?\n[ \t]*)*[\w+/-]{2,}={0,2}/g;
/** A checksum of a Secret would let a reader test a guess. That of an image names its algorithm. */
const CHECKSUM = /(?<!sha256:)\b[0-9a-f]{64}\b/g;

/** Finds the values of Secrets in a text: as they are, in part, escaped, or in base64 at any alignment. */
export class Spotter {
  /** Each is bytes, one to a character. The long ones are kept by their start. */
  readonly #long: ReadonlyMap<string, readonly string[]>;
  readonly #short: readonly string[];

  constructor(secrets: readonly Buffer[]) {
    const forms = [...new Set(secrets.flatMap(formsOf))].filter((form) => form.trim() !== '');
    this.#short = forms.filter(({ length }) => length < LONG);
    this.#long = groupBy(
      forms.filter(({ length }) => length >= LONG),
      (form) => form.slice(0, LONG),
    );
  }

  /** The text with `replacement` for each stretch that gives a secret away. */
  replace(text: string, replacement: (stretch: string) => string): string {
    const bytes = toBytes(text);
    const spans = this.#spans(bytes, MAX_ENCODINGS, true).map((span) => wholeWords(bytes, span));
    for (const { 0: digest, index } of this.#long.size + this.#short.length > 0
      ? bytes.matchAll(CHECKSUM)
      : [])
      spans.push([index, index + digest.length]);
    let [result, done] = ['', 0];
    for (const [start, end] of merged(spans)) {
      result += toText(bytes.slice(done, start)) + replacement(bytes.slice(start, end));
      done = end;
    }
    return done === 0 ? text : result + toText(bytes.slice(done));
  }

  /** With `isText`, the bytes are not the noise of a wrong decoding, in which any short value turns up. */
  #spans(bytes: string, encodings: number, isText: boolean): Span[] {
    const spans: Span[] = [];
    for (let at = 0; at + LONG <= bytes.length; at++) {
      for (const form of this.#long.get(bytes.slice(at, at + LONG)) ?? [])
        if (bytes.startsWith(form, at)) spans.push([at, at + form.length]);
    }
    for (const form of isText ? this.#short : []) {
      for (let at = bytes.indexOf(form); at !== -1; at = bytes.indexOf(form, at + 1))
        if (!WORD.test(bytes.charAt(at - 1) + bytes.charAt(at + form.length)))
          spans.push([at, at + form.length]);
    }
    for (const { 0: run, index } of encodings > 0 ? bytes.matchAll(BASE64) : [])
      if (this.#encodes(run.replace(/\s/g, ''), encodings)) spans.push([index, index + run.length]);
    return spans;
  }

  /** The encoded part may begin anywhere in the run, as in a path. */
  #encodes(run: string, encodings: number): boolean {
    return [0, 1, 2, 3].some((skipped) => {
      const decoded = Buffer.from(run.slice(skipped), 'base64');
      const isWhole = skipped === 0 && decoded.toString('base64') === run;
      const isText = isWhole && isUtf8(decoded) && !/[^\P{Cc}\t\r\n]/u.test(decoded.toString());
      const bytes = decoded.toString('latin1');
      return (isWhole && this.#short.includes(bytes)) || this.#spans(bytes, encodings - 1, isText).length > 0;
    });
  }
}

function formsOf(secret: Buffer): string[] {
  const hex = secret.length >= LONG ? [secret.toString('hex')] : [];
  if (!isUtf8(secret)) return [secret.toString('latin1'), toBytes(secret.toString()), ...hex];
  const text = secret.toString();
  const texts = [text, text.trim(), ...partsOf(text).filter(({ length }) => length >= LONG_PART)];
  return [...texts.flatMap(escapesOf).map(toBytes), ...hex];
}

/** What a chart gets with `indent`, `splitList`, `fromJson`, `fromYaml` or `urlParse`. */
function partsOf(text: string): string[] {
  const isStructured = text.length <= MAX_PARSED_BYTES && text.includes(':');
  const lines = [text, ...(isStructured ? scalarsOf(readValues(text)) : [])].flatMap((part) =>
    part.split('\n'),
  );
  return lines.flatMap((line) => [
    line.trim(),
    /^\s*(?:export )?[\w.-]+ ?= ?["']?(.*?)["']?\r?$/.exec(line)?.[1] ?? '',
    /:\/\/[^:/@]*:([^@]*)@/.exec(line)?.[1] ?? '',
  ]);
}

/** As `quote`, `toJson`, `toYaml`, `urlquery` and `html` write it. */
function escapesOf(text: string): string[] {
  if (/^[\w.-]*$/.test(text)) return [text];
  const code = (character: string): string => character.charCodeAt(0).toString(16).padStart(2, '0');
  const json = JSON.stringify(text).slice(1, -1);
  const url = toBytes(text).replace(/[^\w.~-]/g, (byte) => `%${code(byte).toUpperCase()}`);
  const entities: Readonly<Record<string, string>> = {
    '&': 'amp',
    '<': 'lt',
    '>': 'gt',
    '"': '#34',
    "'": '#39',
  };
  return [
    ...[
      text,
      json,
      json.replace(/[<>&]/g, (character) => `\\u00${code(character)}`),
      text.replaceAll("'", "''"),
    ],
    ...[
      url,
      url.replaceAll('%20', '+'),
      text.replace(/[&<>"']/g, (character) => `&${entities[character] ?? ''};`),
    ],
  ];
}

/** What is left of a word would let a reader guess the rest. */
function wholeWords(bytes: string, [from, to]: Span): Span {
  let [start, end] = [from, to];
  while (WORD.test(bytes.charAt(start)) && WORD.test(bytes.charAt(start - 1))) start--;
  while (WORD.test(bytes.charAt(end - 1)) && WORD.test(bytes.charAt(end))) end++;
  return [start, end];
}

function merged(spans: readonly Span[]): Span[] {
  const all: [number, number][] = [];
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    const last = all.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else all.push([start, end]);
  }
  return all;
}

function toBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

function toText(bytes: string): string {
  return Buffer.from(bytes, 'latin1').toString();
}
