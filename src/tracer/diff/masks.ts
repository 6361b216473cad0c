import { randomBytes } from 'node:crypto';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { asText } from '../../domain/paths.js';
import { hunksBetween, tokensOf } from '../compare/words.js';
import { hasSecretWord } from '../../domain/trace/secret-words.js';

const MASK = '(masked)';
/** What is left of a word, or of a run of base64, would let a reader guess the rest. */
const WORD = /[\p{L}\p{N}+/_-]/u;

export interface Rules {
  /** The words of keys that come from a Secret. */
  readonly words: ReadonlySet<string>;
  /** Texts that are masked wherever they stand, as a chart may have a password that no input gives it. */
  readonly literals: readonly string[];
  /**
   * Set if an old line may have come from a Secret. If no render has that line, it is shown only if just a part has
   * changed that one of these lines of other inputs gives now, and so presumably gave before.
   */
  readonly supplied?: readonly string[];
}

/** `place` is the object's kind and the path, and `other` what another version of the object has there. */
type MaskText = (text: string, other: string, place: string) => string;

/** Masks the values of objects. Equal values get equal marks, so that a diff still shows which have changed. */
export class Masks {
  /** Random, so that no text of a chart is taken for a mark. */
  readonly #stem = `m${randomBytes(8).toString('hex')}n`;
  readonly #marks = new Map<string, string>();
  /** How each rendered line is shown, by the line alone and by its place as well. */
  readonly #lines = new Map<string, string>();

  constructor(private readonly rules: Rules) {}

  /** Learns from a rendered object, and from the same object as it was rendered without Secrets. */
  learn(object: unknown, withoutSecrets: unknown): void {
    this.#object(object, withoutSecrets, (text, other, place) => {
      const [lines, others] = [text.split('\n'), other.split('\n')];
      const unmoved = new Set(others);
      for (const [index, line] of lines.entries()) {
        const counterpart = lines.length === others.length ? others[index] : '';
        const shown = this.#masked(line, unmoved.has(line) ? line : (counterpart ?? ''));
        for (const key of [line, `${place}\n${line}`])
          if ((this.#lines.get(key) ?? line) === line) this.#lines.set(key, shown);
      }
      return text;
    });
  }

  /** Masks a rendered object, or a stored one that the upgrade would turn into `next`. */
  mask(object: unknown, next?: unknown): unknown {
    return this.#object(object, next, (text, other, place) => {
      const [lines, nextLines] = [text.split('\n'), other.split('\n')];
      const known = (line: string): string | undefined =>
        this.#lines.get(`${place}\n${line}`) ?? this.#lines.get(line);
      const { supplied } = this.rules;
      const isPlain = (line: string, index: number): boolean => {
        if (lines.length !== nextLines.length)
          return supplied === undefined && nextLines.every((each) => (known(each) ?? each) === each);
        const now = nextLines[index] ?? '';
        return (known(now) ?? now) === now && (supplied === undefined || isSupplied(line, now, supplied));
      };
      return lines
        .map((line, index) => known(line) ?? this.#masked(line, isPlain(line, index) ? line : ''))
        .join('\n');
    });
  }

  /** Makes all marks look alike. */
  finish(text: string): string {
    return text.replace(new RegExp(`${this.#stem}\\d+x`, 'g'), MASK);
  }

  #mark(value: string): string {
    const mark = this.#marks.get(value) ?? `${this.#stem}${this.#marks.size}x`;
    this.#marks.set(value, mark);
    return mark;
  }

  /** Masks from the first to the last character in which the line differs from `other`, or has a literal. */
  #masked(line: string, other: string): string {
    let [start, end] = [line.length, 0];
    if (line !== other) {
      [start, end] = [0, line.length];
      while (start < end && line[start] === other[start]) start++;
      while (end > start && line[end - 1] === other[other.length - 1 - line.length + end]) end--;
    }
    for (const literal of this.rules.literals.filter((each) => line.includes(each)))
      [start, end] = [
        Math.min(start, line.indexOf(literal)),
        Math.max(end, line.lastIndexOf(literal) + literal.length),
      ];
    if (start > end || line.trim() === '') return line;
    while (WORD.test(line.charAt(start - 1)) && !line.endsWith('://', start)) start--;
    while (WORD.test(line.charAt(end)) || line[end] === '=') end++;
    return start === end ? line : line.slice(0, start) + this.#mark(line.slice(start, end)) + line.slice(end);
  }

  #object(object: unknown, other: unknown, mask: MaskText): unknown {
    const walk = (value: unknown, counterpart: unknown, place: string): unknown => {
      if (Array.isArray(value))
        return value.map((item: unknown, index) =>
          walk(item, itemLike(item, index, counterpart), `${place}[]`),
        );
      if (isRecord(value)) {
        // A key that comes from a Secret is another in the counterpart.
        const spare = Object.entries(isRecord(counterpart) ? counterpart : {}).filter(
          ([key]) => !Object.hasOwn(value, key),
        );
        const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
        return Object.fromEntries(
          entries.map(([key, item]) => {
            const isSecret = hasSecretWord(key, this.rules.words);
            const like = field(counterpart, key) ?? (isSecret ? spare.shift()?.[1] : undefined);
            const shown =
              place === 'Secret.data' ? this.#mark(asText(item)) : walk(item, like, `${place}.${key}`);
            return [isSecret ? this.#mark(key) : this.#masked(key, key), shown];
          }),
        );
      }
      const masked = mask(asText(value), asText(counterpart), place);
      return masked === asText(value) ? value : masked;
    };
    if (!isRecord(object)) return object;
    const { apiVersion, kind, metadata, ...content } = object;
    const { name, namespace, ...described } = isRecord(metadata) ? metadata : {};
    // The plan names the object anyway, unless its name comes from a Secret.
    const [shownName, shownNamespace] = [name, namespace].map((text) =>
      typeof text === 'string' && hasSecretWord(text, this.rules.words) ? this.#mark(text) : text,
    );
    const [head, body] = [
      walk(described, field(other, 'metadata'), 'metadata'),
      walk(content, other, String(kind)),
    ];
    return {
      ...{
        apiVersion,
        kind,
        metadata: { name: shownName, namespace: shownNamespace, ...(isRecord(head) && head) },
      },
      ...(isRecord(body) && body),
    };
  }
}

/** The item of another list that has the same name or, failing that, the same position. */
function itemLike(item: unknown, index: number, others: unknown): unknown {
  if (!Array.isArray(others)) return undefined;
  const name = stringAt(item, 'name');
  const isNamesake = (other: unknown): boolean => stringAt(other, 'name') === name;
  return isNamesake(others[index]) ? others[index] : (others.find(isNamesake) ?? others[index]);
}

function isSupplied(old: string, next: string, supplied: readonly string[]): boolean {
  const tokens = tokensOf(next);
  const hunks = hunksBetween(tokensOf(old), tokens) ?? [];
  const changed = tokens.slice(hunks[0]?.to.start ?? 0, hunks.at(-1)?.to.end ?? 0).join('');
  return changed !== '' && supplied.some((value) => value.includes(changed) && next.includes(value));
}
