/** Writes YAML byte for byte as go-yaml 2 does, with sorted keys. Flux's digest of a release's values is over that. */
import { isRecord } from '../../domain/json.js';
import { resolvePlain, timestampOf } from './scalars.js';

/** A line is folded at the first space past this column. */
const WIDTH = 80;
const MAX_SIMPLE_KEY_BYTES = 128;
const BREAK = /[\n\u2028\u2029]/;
const UNPRINTABLE = /[^\n\x20-\x7e\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;
const NOT_PLAIN = /^(---|\.\.\.|[ #,[\]{}&*!|>'"%@`]|[-?]( |$))|:( |$)| #| $/;
const BASE_60 = /^[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?$/;
const NEEDS_ESCAPE = /["\\\n\u2028\u2029]/;
const ESCAPED = '\0\x07\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029';
const ESCAPES = '0abtnvfre"\\N_LP';

export function writeYaml(value: unknown): string {
  const writer = new Writer();
  writer.node(value, -2, 'item');
  writer.newLine(0);
  return writer.text;
}

class Writer {
  text = '';
  #column = 0;
  /** Whether the line has nothing but indentation and the marks of items so far. */
  #fresh = true;

  /** `indent` is that of the collection which holds the node. */
  node(value: unknown, indent: number, place: 'item' | 'value'): void {
    if (Array.isArray(value) && value.length > 0) {
      const inner = place === 'value' ? indent : indent + 2;
      for (const item of value) this.#marked('-', item, inner);
    } else if (isRecord(value) && Object.keys(value).length > 0) {
      const keys = Object.keys(value).sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
      for (const key of keys) this.#pair(key, value[key], indent + 2);
    } else {
      if (this.#column > 0) this.#put(' ');
      if (typeof value === 'string') this.#string(value, indent + 2, true);
      else
        this.#put(
          typeof value === 'number'
            ? numberText(value)
            : typeof value === 'bigint'
              ? String(value)
              : JSON.stringify(value),
        );
    }
  }

  newLine(indent: number): void {
    if (!this.#fresh || this.#column > indent) this.#break('\n');
    this.#put(' '.repeat(indent - this.#column));
    this.#fresh = true;
  }

  #pair(key: string, value: unknown, indent: number): void {
    if (Buffer.byteLength(key) > MAX_SIMPLE_KEY_BYTES || /[\r\x85]/.test(key) || BREAK.test(key)) {
      this.#marked('?', key, indent);
      this.#marked(':', value, indent);
      return;
    }
    this.newLine(indent);
    this.#string(key, indent, false);
    this.#put(':');
    this.node(value, indent, 'value');
  }

  #marked(mark: string, value: unknown, indent: number): void {
    this.newLine(indent);
    this.#put(mark);
    this.#fresh = true;
    this.node(value, indent, 'item');
  }

  #string(text: string, indent: number, folds: boolean): void {
    const odd = UNPRINTABLE.test(text) || / [\n\u2028\u2029]/.test(text);
    if (text.includes('\n')) {
      if (odd || text.endsWith(' ')) this.#flow(text, '"', indent, folds);
      else this.#literal(text, indent);
    } else if (odd || /[\u2028\u2029] /.test(text) || readsAsOther(text))
      this.#flow(text, '"', indent, folds);
    else this.#flow(text, NOT_PLAIN.test(text) || BREAK.test(text) ? "'" : '', indent, folds);
  }

  #flow(text: string, quote: string, indent: number, folds: boolean): void {
    const characters = Array.from(text);
    // go-yaml looks for a byte order mark at the start of the text, wherever in it it is.
    const escapesAll = text.startsWith('\ufeff');
    this.#put(quote);
    characters.forEach((character, index) => {
      const [before, after] = [characters[index - 1], characters[index + 1]];
      const mayFold =
        folds && character === ' ' && before !== undefined && before !== ' ' && after !== undefined;
      if (escapesAll) this.#put(escaped(character));
      else if (mayFold && this.#column > WIDTH && (after !== ' ' || quote === '"')) {
        this.newLine(indent);
        if (after === ' ') this.#put('\\');
      } else if (quote === '"')
        this.#put(
          NEEDS_ESCAPE.test(character) || UNPRINTABLE.test(character) ? escaped(character) : character,
        );
      else if (BREAK.test(character)) this.#break(character);
      else {
        if (this.#column === 0 && index > 0) this.newLine(indent);
        this.#put(character === quote ? "''" : character);
      }
    });
    this.#put(quote);
  }

  #literal(text: string, indent: number): void {
    const endsIn = (back: number): boolean => BREAK.test(text.at(-back) ?? '\n');
    const chomping = endsIn(1) ? (endsIn(2) ? '+' : '') : '-';
    this.#put(`|${/^[ \n\u2028\u2029]/.test(text) ? '2' : ''}${chomping}`);
    this.#break('\n');
    for (const piece of text.split(/([\n\u2028\u2029])/)) {
      if (BREAK.test(piece)) this.#break(piece);
      else if (piece !== '') this.#put(' '.repeat(indent) + piece);
    }
  }

  #put(text: string): void {
    if (text === '') return;
    this.text += text;
    this.#column += text.length;
    this.#fresh = false;
  }

  #break(character: string): void {
    this.text += character;
    this.#column = 0;
    this.#fresh = true;
  }
}

function readsAsOther(text: string): boolean {
  return resolvePlain(text, 'helm') !== text || timestampOf(text) !== undefined || BASE_60.test(text);
}

function escaped(character: string): string {
  if (ESCAPED.includes(character)) return `\\${ESCAPES.charAt(ESCAPED.indexOf(character))}`;
  const hex = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
  const [letter, digits] = hex.length <= 2 ? ['x', 2] : hex.length <= 4 ? ['u', 4] : ['U', 8];
  return `\\${letter}${hex.padStart(digits, '0')}`;
}

/** A whole number that fits 64 bits has all its digits. Any other is as Go's `%g` has it. */
function numberText(value: number): string {
  if (Number.isInteger(value) && value >= -(2 ** 63) && value < 2 ** 64) return BigInt(value).toString();
  const [digits = '', exponent = ''] = value.toExponential().split('e');
  if (Number(exponent) >= -4 && Number(exponent) < 6) return String(value);
  return `${digits}e${exponent.charAt(0)}${exponent.slice(1).padStart(2, '0')}`;
}
