/** The one place where values leave the tracer. */
import { isDeepStrictEqual } from 'node:util';
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch, type StructuredPatch } from 'diff';
import { stringify } from 'yaml';
import { groupBy } from '../../domain/group-by.js';
import { field, isRecord } from '../../domain/json.js';
import { valueAt, withValueAt } from '../../domain/paths.js';
import { describeRef, kindId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import { queryId } from '../../domain/trace/query.js';
import { asServed } from '../dry-run/compare-live.js';
import type { Lookup } from '../render/answers.js';
import { bodyOf, type Manifest } from '../render/manifest.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { renderWithoutSecrets, secretLookups, valuesOfSecret } from './experiment.js';
import { Masks } from './masks.js';
import type { Origins } from './origins.js';
import { linesIn } from './scalars.js';
import { namesIn, secretWords } from './secret-words.js';
import { upgradeMode } from '../upgrade/experiments.js';
import { maskRef, maskText } from '../../domain/trace/secret-words.js';

/** A shorter value turns up in other texts by chance. */
const LONG = 6;
/** The time to align two texts grows with the square of their differences. */
const MAX_EDITS = 2_000;

/** A unified diff of every object that the upgrade would alter. */
export async function diffOf(upgrade: Upgrade, origins: Origins): Promise<string> {
  const { subject, inputs, renders } = upgrade;
  const { secrets, unedited } = origins;
  const lookups = [...upgrade.lookups, ...(unedited?.lookups ?? [])];
  const supplied = suppliedLines(upgrade, lookups, secrets);
  const [real, blind] = [renders[0].objects, await renderBlind(upgrade, secrets)];
  const evidence = { ...origins, subject, inputs, next: real, experiment: () => Promise.resolve(blind) };
  const words = supplied
    ? await secretWords(namesIn([...subject.stored.objects, ...real]), evidence)
    : new Set<string>();
  const found = secretLookups(lookups).flatMap(({ objects }) => objects.flatMap(valuesOfSecret));
  const literals = literalsOf([...secrets, ...found, ...ownSecrets(upgrade)], upgrade, words);
  const masks = new Masks({ words, literals, supplied });
  learn(masks, real, blind ?? []);
  if (unedited?.blind) learn(masks, unedited.real, unedited.blind);
  // The files of `crds/` are no templates.
  for (const { next } of upgrade.crds) if (next) masks.learn(bodyOf(next), bodyOf(next));

  const diffs = [...groupBy(upgrade.effects, ({ tracked }) => tracked)].map(
    ([{ ref, stored, next }, effects]) => {
      const after = next && bodyOf(next);
      const isThere = stored !== undefined && effects.every(({ action }) => action !== 'Restore');
      const live = upgrade.live.objects.get(stored?.id ?? '')?.now;
      // Where the manifests agree, what changes is another writer's value.
      const before = effects
        .flatMap(({ paths }) => paths)
        .reduce(
          (old, path) =>
            isDeepStrictEqual(valueAt(old, path), valueAt(after, path))
              ? withValueAt(old, path, valueAt(live, path))
              : old,
          isThere ? bodyOf(stored) : undefined,
        );
      return unifiedDiff(
        maskRef(ref, words),
        isThere ? masks.mask(before, after) : undefined,
        masks.mask(after),
      );
    },
  );
  return masks.finish(diffs.join(''));
}

/** The upgrade without Secrets. A value that the chart puts into a Secret of its own counts as one, wherever it is from. */
export async function renderBlind(
  upgrade: Upgrade,
  secrets: readonly string[],
): Promise<Manifest | undefined> {
  const { subject, lookups, renders } = upgrade;
  const [own, given] = [ownSecrets(upgrade), new Set(secrets)];
  if (own.length + given.size + secretLookups(lookups).length === 0) return renders[0].objects;
  const isCopied = (text: string): boolean =>
    own.some((value) => value === text || (text.length >= LONG && value.includes(text))) &&
    !isCommon(text, upgrade);
  return renderWithoutSecrets(subject, upgradeMode(subject), (text) => given.has(text) || isCopied(text));
}

function ownSecrets({ trackedObjects, hooks, live }: Upgrade): string[] {
  const objects = [
    ...trackedObjects.flatMap(({ stored, next }) => [stored, next]),
    ...hooks.map(({ hook }) => hook),
  ];
  return objects.flatMap((object) =>
    object && sameKind(object.ref, SECRET)
      ? [asServed(object), live.objects.get(object.id)?.now].flatMap(valuesOfSecret)
      : [],
  );
}

/** A Secret also holds names, such as that of the app or of a database. */
function isCommon(text: string, { subject: { release, vocabulary } }: Upgrade): boolean {
  return (
    [release.name, release.namespace].includes(text) || (/^[a-z]*$/i.test(text) && vocabulary.mentions(text))
  );
}

/** Each long value as it is, and what its base64 has at each of the three alignments. */
function literalsOf(values: readonly string[], upgrade: Upgrade, words: ReadonlySet<string>): string[] {
  const names = upgrade.trackedObjects.map(({ ref }) => maskText(ref.name, words)).join('\n');
  return [...new Set(values.map((value) => value.trim()))]
    .filter((value) => value.length >= LONG && !isCommon(value, upgrade) && !names.includes(value))
    .flatMap((value) => [
      value,
      ...['', '-', '--'].map((pad) =>
        Buffer.from(pad + value)
          .toString('base64')
          .replace(/.=+$/, '')
          .slice(pad ? pad.length + 1 : 0),
      ),
    ]);
}

/** An object whose name comes from a Secret has another name without it, and is paired by its kind. */
function learn(masks: Masks, real: Manifest, blind: Manifest): void {
  const [byId, ids] = [
    new Map(blind.map((object) => [object.id, object])),
    new Set(real.map(({ id }) => id)),
  ];
  const spare = groupBy(
    blind.filter(({ id }) => !ids.has(id)),
    ({ ref }) => kindId(ref),
  );
  for (const object of real) {
    const other = byId.get(object.id) ?? spare.get(kindId(object.ref))?.shift();
    masks.learn(bodyOf(object), other && bodyOf(other));
  }
}

/** The `supplied` of the masks' rules. It is undefined if the stored revision cannot have read a Secret. */
function suppliedLines(
  { subject }: Upgrade,
  lookups: readonly Lookup[],
  secrets: readonly string[],
): string[] | undefined {
  const ofSecrets = secretLookups(lookups);
  // Another input may have switched a lookup of a Secret off.
  const mayLookUp = ofSecrets.length > 0 || (lookups.length > 0 && subject.vocabulary.names('Secret'));
  if (!mayLookUp && secrets.length === 0) return undefined;
  const own = new Set(subject.stored.objects.map(({ id }) => id));
  const foreign = ofSecrets.filter(({ query }) => !own.has(queryId(query)));
  // Once a Secret has gone or is no longer looked up, another input may have taken its place.
  if (mayLookUp && (foreign.length === 0 || foreign.some(({ objects }) => objects.length === 0))) return [];
  const contentOf = (input: unknown): unknown[] => [
    { ...(isRecord(input) && input), apiVersion: undefined, kind: undefined, metadata: undefined },
    ...['name', 'labels', 'annotations'].map((key) => field(input, 'metadata', key)),
  ];
  const inputs = lookups.flatMap(({ query, objects }) => (sameKind(query, SECRET) ? [] : objects));
  return [...new Set(linesIn(inputs.map(contentOf)))];
}

/** Either object may be absent. Characters that could control a terminal are escaped. */
export function unifiedDiff(ref: Ref, before: unknown, after: unknown): string {
  const [old = '', next = ''] = [before, after].map((object) =>
    object === undefined
      ? ''
      : stringify(object, withoutEmptyMetadata, {
          lineWidth: 0,
          aliasDuplicateObjects: false,
          compat: 'yaml-1.1',
        }),
  );
  const [from = '', to = ''] = [before, after].map((object) =>
    object === undefined ? '/dev/null' : describeRef(ref),
  );
  const options = { context: 3, maxEditLength: MAX_EDITS };
  const patch =
    structuredPatch(from, to, old, next, undefined, undefined, options) ?? replacement(from, to, old, next);
  if (patch.hunks.length === 0) return '';
  return formatPatch(patch, FILE_HEADERS_ONLY).replace(/(?![\t\n])[\p{Cc}\p{Cf}\u2028\u2029]/gu, escaped);
}

/** One hunk that removes every old line and adds every new one. */
function replacement(oldFileName: string, newFileName: string, old: string, next: string): StructuredPatch {
  const signed = (sign: string, text: string): string[] =>
    text
      .split('\n')
      .slice(0, -1)
      .map((line) => sign + line);
  const [removed, added] = [signed('-', old), signed('+', next)];
  const hunk = {
    oldStart: 1,
    oldLines: removed.length,
    newStart: 1,
    newLines: added.length,
    lines: [...removed, ...added],
  };
  return { oldFileName, newFileName, oldHeader: undefined, newHeader: undefined, hunks: [hunk] };
}

function withoutEmptyMetadata(key: unknown, value: unknown): unknown {
  return (key === 'labels' || key === 'annotations') && isDeepStrictEqual(value, {}) ? undefined : value;
}

function escaped(character: string): string {
  return `\\u${(character.codePointAt(0) ?? 0).toString(16).padStart(4, '0')}`;
}
