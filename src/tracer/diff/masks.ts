/** What a diff may show: a line of a value, if a render without Secrets has the same line in the same place. */
import { hash, randomBytes } from 'node:crypto';
import { isRecord, stringAt } from '../../domain/json.js';
import { asText } from '../../domain/paths.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { hasSecretWord, maskRef, type SecretWords } from '../../domain/trace/secret-words.js';
import { bodyOf, type Manifest, type ManifestObject } from '../render/manifest.js';

/** Random, so that no text of a chart is taken for a mark. */
const STEM = `m${randomBytes(8).toString('hex')}`;

export interface Rules {
  /** What the chart renders without Secrets. */
  readonly withoutSecrets: Manifest;
  /** The words of names and keys that come from a Secret. */
  readonly words: SecretWords;
  /** Texts that are masked wherever they stand, as a chart may have a password that no input gives it. */
  readonly literals: readonly string[];
  /** Whether an old value that no render has may be shown. `next` is the unmasked value that takes its place. */
  readonly showsOld: (next: string | undefined) => boolean;
}

/** Masks the values of objects. Equal values get equal marks, so that a diff still shows which have changed. */
export class Masks {
  /** Each line that may be shown, after its place. */
  readonly #open = new Set<string>();

  constructor(private readonly rules: Rules) {
    for (const object of rules.withoutSecrets)
      this.#map(object, bodyOf(object), (text, place) => {
        for (const line of text.split('\n')) this.#open.add(`${place}\n${line}`);
        return text;
      });
  }

  /** The masked bodies of one object, before and after the upgrade. Either may be absent. */
  mask(object: ManifestObject, before: unknown, after: unknown): [unknown, unknown] {
    const [shown, masked] = [new Map<string, string>(), new Set<string>()];
    const next = this.#map(object, after, (text, place) => {
      const result = this.#maskLines(text, place, false);
      if (result !== text) masked.add(place);
      // Items without a name share a place, so none is known to replace another.
      if (!place.includes('[]')) shown.set(place, text);
      return result;
    });
    const old = this.#map(object, before, (text, place) =>
      this.#maskLines(text, place, !masked.has(place) && this.rules.showsOld(shown.get(place))),
    );
    return [old, next];
  }

  #maskLines(text: string, place: string, isOpen: boolean): string {
    const isShown = (line: string): boolean =>
      line.trim() === '' || ((isOpen || this.#open.has(`${place}\n${line}`)) && !this.#hasLiteral(line));
    const lines = text.split('\n');
    return lines.map((line) => (isShown(line) ? line : mark(line))).join('\n');
  }

  #hasLiteral(text: string): boolean {
    return this.rules.literals.some((literal) => text.includes(literal));
  }

  /** Passes each value to `change`, with its place. It masks names, keys and a Secret's data by itself. */
  #map({ id, ref }: ManifestObject, body: unknown, change: (text: string, place: string) => string): unknown {
    const walk = (value: unknown, place: string): unknown => {
      if (Array.isArray(value))
        return value.map((item: unknown) => walk(item, `${place}[${stringAt(item, 'name') ?? ''}]`));
      if (isRecord(value)) {
        const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
        const isData = sameKind(ref, SECRET) && place === `${id}.data`;
        return Object.fromEntries(
          entries.map(([key, item]) => [
            hasSecretWord(key, this.rules.words) || this.#hasLiteral(key) ? mark(key) : key,
            isData ? mark(asText(item)) : walk(item, `${place}.${key}`),
          ]),
        );
      }
      const changed = change(asText(value), place);
      return changed === asText(value) ? value : changed;
    };
    if (!isRecord(body)) return body;
    const { apiVersion, kind, metadata, ...content } = body;
    const { name, namespace } = maskRef(ref, this.rules.words);
    const [described, rest] = [walk(metadata, `${id}.metadata`), walk(content, id)];
    return {
      ...{ apiVersion, kind, metadata: { ...(isRecord(described) && described), name, namespace } },
      ...(isRecord(rest) && rest),
    };
  }
}

/** Makes all marks look alike. */
export function withPlainMarks(text: string): string {
  return text.replace(new RegExp(`${STEM}[0-9a-f]{40}`, 'g'), '(masked)');
}

function mark(text: string): string {
  return STEM + hash('sha1', STEM + text);
}
