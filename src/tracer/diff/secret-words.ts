/** Which words of the names and keys of a release come from the value of a Secret. */
import { field, isRecord } from '../../domain/json.js';
import { formatPath } from '../../domain/paths.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { queryId } from '../../domain/trace/query.js';
import type { Inputs } from '../inputs/inputs.js';
import { bodyOf, type Manifest } from '../render/manifest.js';
import type { Subject } from '../upgrade/subject.js';
import { foundSecrets, scalarsOf, type Secrecy } from './secrets.js';
import { wordsOfNames } from '../../domain/trace/secret-words.js';

export interface Evidence extends Secrecy {
  readonly subject: Subject;
  readonly inputs: Inputs;
  /** The objects and hooks of the upgrade, if it was rendered. */
  readonly next?: Manifest;
  /** Called only if a word needs it. */
  readonly experiment: () => Promise<Manifest | undefined>;
}

/** The tracer puts these in a manifest, whether or not the chart has them. */
const OURS = 'metadata namespace labels annotations data';

export function namesIn(manifest: Manifest): string[] {
  const keys = manifest.flatMap((object) => keysOf(bodyOf(object)));
  // A path cuts a long key short, perhaps within a word.
  const cut = keys.filter(({ length }) => length > 100).map((key) => formatPath([key]));
  return [...manifest.flatMap(({ ref }) => [ref.name, ref.namespace ?? '']), ...keys, ...cut];
}

/** The words of these names and keys that the chart, its plain values and its other inputs do not explain. */
export function unexplainedWords(
  names: readonly string[],
  subject: Subject,
  secrets: readonly string[],
): string[] {
  const { vocabulary, answers, settings, release, stored } = subject;
  const whole = new Set([...secrets, ...foundSecrets(answers.lookups)].map((text) => text.trim()));
  // Whoever sees the result knows these, although a Secret may have them too.
  for (const known of [release.name, release.namespace]) whole.delete(known);
  const spelled = wordsOfNames([...whole]);
  // A small number is an index or a revision, unless a Secret has it, as in an address.
  const isCommon = (word: string): boolean =>
    /^\d{1,3}$/.test(word) ? !spelled.has(word) : vocabulary.mentions(word);
  const unnamed = [...wordsOfNames(names)].filter((word) => !isCommon(word));
  const long = [...whole].filter((value) => wordsOfNames([value]).size > 1);
  const copied = wordsOfNames([
    ...names.filter((name) => whole.has(name)),
    ...long.filter((value) => names.some((name) => name.includes(value))),
  ]);
  if (unnamed.length === 0) return [...copied];

  const own = new Set(stored.objects.map(({ id }) => id));
  const inputs = answers.lookups.flatMap(({ query, objects }) =>
    objects.filter(isRecord).flatMap(({ metadata, ...content }) => {
      const [name, labels, annotations] = ['name', 'labels', 'annotations'].map((key) =>
        field(metadata, key),
      );
      if (own.has(queryId({ ...query, name: String(name) }))) return [];
      // An object that is looked up by name has whatever name the chart asked for.
      const listed = query.name === undefined ? [name, field(metadata, 'namespace')] : [];
      return sameKind(query, SECRET)
        ? [listed, labels, keysOf(content)]
        : [listed, labels, annotations, content];
    }),
  );
  const plain = [OURS, release.name, release.namespace, settings, inputs, release.values];
  const texts = [...scalarsOf(plain).filter((text) => !whole.has(text.trim())), ...keysOf(plain)];
  const explained = wordsOfNames(texts.map((text) => text.toLowerCase()));
  return [...copied, ...unnamed.filter((word) => !explained.has(word.toLowerCase()))];
}

/** Of the words of `names`, those that come from a Secret, or may have. */
export async function secretWords(names: readonly string[], evidence: Evidence): Promise<Set<string>> {
  const { subject, inputs, secrets, unedited, next, experiment } = evidence;
  const suspects = unexplainedWords(names, subject, secrets);
  if (suspects.length === 0) return new Set();
  const { answers, baseline } = subject;
  const [stored, rendered] = [
    wordsOfNames(namesIn(subject.stored.objects)),
    next && wordsOfNames(namesIn(next)),
  ];
  const asked = wordsOfNames(
    answers.lookups.flatMap(({ query }) => [query.name ?? '', query.namespace ?? '']),
  );
  const isRendered = (word: string): boolean => rendered?.has(word) ?? !asked.has(word);
  const without = suspects.some(isRendered) ? wordsOfNames(namesIn((await experiment()) ?? [])) : new Set();

  // Only an edit has a render that shows where an old name came from. Otherwise it is masked if a Secret has the word,
  // or may have had it.
  const before = unedited && wordsOfNames(namesIn(unedited));
  const own = subject.stored.objects.flatMap((object) =>
    sameKind(object.ref, SECRET) ? scalarsOf(field(bodyOf(object), 'data')) : [],
  );
  const text = [...secrets, ...foundSecrets(answers.lookups), ...own].join('\n').toLowerCase();
  const mayHaveChanged = secretsIn(baseline?.inputs ?? new Map()) !== secretsIn(inputs);
  const isSecret = (word: string): boolean => {
    if (isRendered(word)) return !without.has(word);
    if (!stored.has(word) || asked.has(word)) return asked.has(word);
    return before ? !before.has(word) : mayHaveChanged || text.includes(word.toLowerCase());
  };
  return new Set(suspects.filter(isSecret));
}

/** Equal if the same Secrets of others were found, at the same versions. */
function secretsIn(inputs: Inputs): string {
  const found = [...inputs].filter(([, { input, own }]) => !own && sameKind(input, SECRET));
  return JSON.stringify(found.map(([id, { members }]) => [id, members.map(({ version }) => version)]).sort());
}

function keysOf(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return [...(Array.isArray(value) ? [] : Object.keys(value)), ...Object.values(value).flatMap(keysOf)];
}
