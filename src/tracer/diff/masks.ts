import { randomBytes } from 'node:crypto';
import { field, isRecord } from '../../domain/json.js';
import { asText } from '../../domain/paths.js';
import { frameOf } from '../compare/random-text.js';
import type { Spotter } from './spotter.js';

const MASK = '(masked)';
/** A shorter key is a word of the API's, which a Secret's value equals only by chance. */
const LONG_KEY = 12;

/**
 * What is known of old text, where it may hold what a Secret held before it changed or went. Nobody knows that
 * value now, so an old line is shown only if something else accounts for it.
 */
export interface Accounts {
  /** The lines that a render has now. */
  readonly rendered: ReadonlySet<string>;
  /** The lines of the inputs that are no Secrets. */
  readonly supplied: readonly string[];
}

/** Masks the values of objects. Equal values get equal marks, so that a diff still shows which have changed. */
export class Masks {
  /** Random, so that no text of a chart's is taken for a mark. */
  readonly #stem = `m${randomBytes(8).toString('hex')}n`;
  readonly #marks = new Map<string, string>();

  constructor(
    private readonly spotter: Spotter,
    private readonly accounts?: Accounts,
  ) {}

  /** Masks an object of the upgrade. */
  next(object: unknown): unknown {
    return this.#object(object, undefined, (text) => this.#spotted(text));
  }

  /** Masks a stored object, which the upgrade would turn into `next`. */
  old(object: unknown, next: unknown): unknown {
    return this.#object(object, next, (text, counterpart) => this.#accountedFor(text, asText(counterpart)));
  }

  /** Makes all marks look alike. */
  finish(text: string): string {
    return text.replace(new RegExp(`${this.#stem}\\d+x`, 'g'), MASK);
  }

  readonly #mark = (value: string): string => {
    const mark = this.#marks.get(value) ?? `${this.#stem}${this.#marks.size}x`;
    this.#marks.set(value, mark);
    return mark;
  };

  #spotted(text: string): string {
    return this.spotter.replace(text, this.#mark);
  }

  #object(object: unknown, next: unknown, mask: (text: string, counterpart: unknown) => string): unknown {
    const walk = (value: unknown, counterpart: unknown): unknown => {
      if (Array.isArray(value))
        return value.map((item, index) =>
          walk(item, Array.isArray(counterpart) ? counterpart[index] : undefined),
        );
      if (isRecord(value)) return this.#map(value, (item, key) => walk(item, field(counterpart, key)));
      if (typeof value !== 'string' && typeof value !== 'number') return value;
      const masked = mask(String(value), counterpart);
      return masked === String(value) ? value : masked;
    };
    if (!isRecord(object)) return object;
    const { apiVersion, kind, metadata, ...content } = object;
    // The plan names the object anyway.
    const { name, namespace, ...described } = isRecord(metadata) ? metadata : {};
    const walkIn = (part: Readonly<Record<string, unknown>>, counterpart: unknown): object =>
      this.#map(part, (item, key) => walk(item, field(counterpart, key)));
    const data = kind === 'Secret' && isRecord(content.data) ? content.data : undefined;
    return {
      apiVersion,
      kind,
      metadata: { name, namespace, ...walkIn(described, field(next, 'metadata')) },
      ...walkIn({ ...content, ...(data && { data: {} }) }, next),
      ...(data && { data: this.#map(data, (value) => this.#mark(asText(value))) }),
    };
  }

  #map(record: Readonly<Record<string, unknown>>, change: (item: unknown, key: string) => unknown): object {
    const entries = Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
    return Object.fromEntries(
      entries.map(([key, item]) => [key.length < LONG_KEY ? key : this.#spotted(key), change(item, key)]),
    );
  }

  #accountedFor(old: string, next: string): string {
    const { accounts } = this;
    if (accounts === undefined || old === next) return this.#spotted(old);
    const [lines, nextLines] = [old.split('\n'), next.split('\n')];
    const isComparable = lines.length === nextLines.length && this.#spotted(next) === next;
    const isShown = (line: string, index: number): boolean =>
      line.trim() === '' ||
      accounts.rendered.has(line) ||
      (isComparable && isSupplied(line, nextLines[index] ?? '', accounts.supplied));
    // Neighbours are searched together, as a secret may span lines.
    const parts: string[] = [];
    let shown: string[] = [];
    const flush = (): void => {
      if (shown.length > 0) parts.push(this.#spotted(shown.join('\n')));
      shown = [];
    };
    for (const [index, line] of lines.entries()) {
      if (isShown(line, index)) shown.push(line);
      else {
        flush();
        parts.push(this.#mark(`old ${line}`));
      }
    }
    flush();
    return parts.join('\n');
  }
}

/** Whether all that has changed in a line is a value that another input now gives, and so presumably gave before. */
function isSupplied(old: string, next: string, supplied: readonly string[]): boolean {
  const { prefix, suffix } = frameOf([old, next]);
  const changed = next.slice(prefix.length, next.length - suffix.length);
  return changed !== '' && supplied.some((value) => value.includes(changed) && next.includes(value));
}
