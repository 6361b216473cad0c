/** A chart may use a Secret's value as a name or a key. Wherever such a word would be shown, `*` is. */
import type { Query } from './query.js';

export type SecretWords = ReadonlySet<string>;

/** The position in a list, as a path has it, is no word. */
const WORD = /(?<![\p{L}\p{N}])(?!(?<=\[)\d+\])[\p{L}\p{N}]+/gu;

export function wordsOfNames(names: readonly string[]): Set<string> {
  return new Set(names.flatMap((name) => name.match(WORD) ?? []));
}

export function hasSecretWord(text: string, words: SecretWords): boolean {
  return words.size > 0 && (text.match(WORD) ?? []).some((word) => words.has(word));
}

export function maskText(text: string, words: SecretWords = new Set()): string {
  if (words.size === 0) return text;
  return text.replace(WORD, (word) => (words.has(word) ? '*' : word)).replace(/\*(?:[-_]+\*)+/g, '*');
}

export function maskRef<Each extends Query>(ref: Each, words?: SecretWords): Each {
  return mapNames(ref, (name) => maskText(name, words));
}

export function mapNames<Each extends Query>(ref: Each, change: (name: string) => string): Each {
  const { name, namespace } = ref;
  return {
    ...ref,
    ...(name !== undefined && { name: change(name) }),
    ...(namespace !== undefined && { namespace: change(namespace) }),
  };
}
