/** Masking by experiment: what comes from a Secret is what changes in a render with every Secret altered. */
import { field, isRecord, parseJson } from '../../domain/json.js';
import { refId, sameKind, SECRET } from '../../domain/refs.js';
import { unlessPassing } from '../../domain/trace/failure.js';
import type { RenderMode } from '../../flux/stored-release.js';
import { refOf } from '../inputs/inputs.js';
import type { Vocabulary } from '../load/vocabulary.js';
import type { Lookup } from '../render/answers.js';
import type { Manifest } from '../render/manifest.js';
import type { Subject } from '../upgrade/subject.js';
import { scalarsOf } from './scalars.js';

/** Hex stays hex, and a number gets no leading zero. */
const WRAPS: Readonly<Record<string, string>> = { 9: '1', f: 'a', F: 'A', z: 'g', Z: 'G' };
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function secretLookups(lookups: readonly Lookup[]): Lookup[] {
  return lookups.filter(({ query }) => sameKind(query, SECRET));
}

export function valuesOfSecret(secret: unknown): string[] {
  return scalarsOf(field(secret, 'data')).map((text) => Buffer.from(text, 'base64').toString());
}

export function upgradeMode({ action, release }: Subject): RenderMode {
  return action === 'install' ? 'install' : { upgradeTo: release.revision + 1 };
}

/**
 * The objects and hooks of a render that has no Secret value in it. `isSecret` picks the Helm values, and the values of
 * other inputs, that count as secret too. A chart may refuse altered values, such as a certificate, so it is then
 * rendered without them. Resolves to undefined if it fails both ways.
 */
export async function renderWithoutSecrets(
  { render, answers, release, vocabulary, observer }: Subject,
  mode: RenderMode,
  isSecret: (text: string) => boolean,
): Promise<Manifest | undefined> {
  observer.step?.('rendering it with altered Secrets to see what to mask');
  const attempt = async (change: (text: string) => string | undefined): Promise<Manifest | undefined> => {
    const changePicked = (value: unknown): unknown =>
      mapScalars(value, (text) => (isSecret(text) ? change(text) : text));
    const changeEncoded = (text: string): string | undefined => {
      const changed = change(Buffer.from(text, 'base64').toString());
      return changed && Buffer.from(changed).toString('base64');
    };
    const overrides = answers.lookups.flatMap(({ query, objects }) =>
      objects.filter(isRecord).map((object) => {
        const changed = sameKind(query, SECRET)
          ? {
              data: mapScalars(object.data, changeEncoded),
              metadata: mapScalars(object.metadata, (text, key) => (key === LAST_APPLIED ? undefined : text)),
            }
          : { data: changePicked(object.data), spec: changePicked(object.spec) };
        const isHidden = sameKind(query, SECRET) && change('') === undefined;
        return [refId(refOf(query, object)), isHidden ? undefined : { ...object, ...changed }] as const;
      }),
    );
    // Helm reads values that are passed anew as floats, so they are passed only if they differ.
    const values = scalarsOf(release.values).some(isSecret) ? changePicked(release.values) : undefined;
    const rendered = await render({ mode, values, overrides: new Map(overrides) }).catch(unlessPassing);
    return rendered && [...rendered.objects, ...rendered.hooks];
  };
  return (await attempt((text) => altered(text, vocabulary))) ?? attempt(() => undefined);
}

/** Changes each letter and digit. Punctuation stays, as do the keys that the chart names in a file, so that it still parses. */
function altered(text: string, vocabulary: Vocabulary): string {
  const isJson = /^\s*[[{]/.test(text) && parseJson(text) !== undefined;
  const isFile = isJson || /\n\S|: |^\w+=[^=]/.test(text);
  const isSyntax = (word: string, rest: string): boolean =>
    (isJson && /^(\\.|true|false|null)$/.test(word)) ||
    (isFile && /^[\w.-]*"? ?[:=]/.test(rest) && vocabulary.mentions(word));
  const shifted = text.replace(/\\.|[A-Za-z0-9]+|\P{ASCII}/gu, (word, at: number) =>
    isSyntax(word, text.slice(at + word.length, at + word.length + 64))
      ? word
      : word
          .replace(/[A-Za-z0-9]/g, (old) => WRAPS[old] ?? String.fromCharCode(old.charCodeAt(0) + 1))
          .replace(/\P{ASCII}/gu, 'x'),
  );
  // A letter around a password makes the symbols at its ends part of what has changed.
  return isFile ? shifted : shifted.replace(/^(?=[^A-Za-z0-9\s])|(?<=[^A-Za-z0-9\s=])(?=\n?$)/g, 'q');
}

function mapScalars(
  value: unknown,
  change: (text: string, key: string) => string | undefined,
  key = '',
): unknown {
  if (Array.isArray(value)) return value.map((item) => mapScalars(item, change));
  if (isRecord(value))
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [name, mapScalars(item, change, name)]),
    );
  const [text] = scalarsOf(value);
  const changed = text === undefined ? text : change(text, key);
  return changed === text ? value : typeof value === 'string' ? changed : parseJson(changed ?? '');
}
