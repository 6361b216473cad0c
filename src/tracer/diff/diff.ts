/** The one place where values leave the tracer. docs/survey.md says what is masked, and what cannot be. */
import { isDeepStrictEqual } from 'node:util';
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch, type StructuredPatch } from 'diff';
import { stringify } from 'yaml';
import { groupBy } from '../../domain/group-by.js';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { valueAt, type Path } from '../../domain/paths.js';
import { describeRef, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import { queryId } from '../../domain/trace/query.js';
import { asServed } from '../dry-run/compare-live.js';
import { bodyOf } from '../render/manifest.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import type { Lookup } from '../render/answers.js';
import { Masks, type Accounts } from './masks.js';
import type { Origins } from './origins.js';
import { linesIn } from './scalars.js';
import { Spotter } from './spotter.js';

/** The time to align two texts grows with the square of their differences. */
const MAX_EDITS = 2_000;

/** A unified diff of every object that the upgrade would alter. */
export function diffOf(upgrade: Upgrade, origins: Origins): string {
  const masks = new Masks(new Spotter(secretsOf(upgrade, origins)), accountsOf(upgrade, origins));
  const diffs = [...groupBy(upgrade.effects, ({ lineage }) => lineage)].map(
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
              ? withValue(old, path, valueAt(live, path))
              : old,
          isThere ? bodyOf(stored) : undefined,
        );
      return unifiedDiff(ref, isThere ? masks.old(before, after) : undefined, masks.next(after));
    },
  );
  return masks.finish(diffs.join(''));
}

function secretsOf({ lineages, hooks, live }: Upgrade, { secrets, lookups }: Origins): Buffer[] {
  const own = [
    ...lineages.flatMap(({ stored, next }) => [stored, next]),
    ...hooks.map(({ hook }) => hook),
  ].flatMap((object) =>
    object && sameKind(object.ref, SECRET) ? [asServed(object), live.objects.get(object.id)?.now] : [],
  );
  const found = lookups.flatMap(({ query, objects }) => (sameKind(query, SECRET) ? objects : []));
  const encoded = [...own, ...found].flatMap((secret) => {
    const data = field(secret, 'data');
    return isRecord(data) ? Object.keys(data).flatMap((key) => stringAt(data, key) ?? []) : [];
  });
  return [
    ...[...new Set(encoded)].map((text) => Buffer.from(text, 'base64')),
    ...secrets.map((text) => Buffer.from(text)),
  ];
}

/** Unset if all that the stored revision can have had from Secrets is known, as it is of the release's own. */
function accountsOf({ lineages, subject }: Upgrade, { lookups, reproduced }: Origins): Accounts | undefined {
  const own = new Map(lineages.map(({ stored }) => [stored?.id, stored]));
  const isAsStored = ({ query, objects: [secret] }: Lookup): boolean => {
    const [stored, data] = [own.get(queryId(query)), field(secret, 'data')];
    const known = stored && field(bodyOf(stored), 'data');
    return isRecord(known) && isRecord(data) && Object.keys(data).every((key) => Object.hasOwn(known, key));
  };
  const ofSecrets = lookups.filter(({ query }) => sameKind(query, SECRET));
  const foreign = ofSecrets.filter((lookup) => !isAsStored(lookup));
  // Another input may have switched a lookup of a Secret off.
  const mayHaveLookedUp = ofSecrets.length === 0 && lookups.length > 0 && subject.vocabulary.names('Secret');
  if (foreign.length === 0 && !mayHaveLookedUp) return undefined;
  const inputs = lookups.flatMap(({ query, objects }) => (sameKind(query, SECRET) ? [] : objects));
  const contentOf = (input: unknown): unknown[] => [
    { ...(isRecord(input) && input), apiVersion: undefined, kind: undefined, metadata: undefined },
    ...['name', 'labels', 'annotations'].map((key) => field(input, 'metadata', key)),
  ];
  // Once a Secret has gone, another input may have taken its place.
  const isWhole = foreign.length > 0 && foreign.every(({ objects }) => objects.length > 0);
  return {
    rendered: new Set(linesIn([...lineages.flatMap(({ next }) => next ?? []), ...reproduced].map(bodyOf))),
    supplied: isWhole ? [...new Set(linesIn(inputs.map(contentOf)))] : [],
  };
}

function withValue(whole: unknown, [step, ...rest]: Path, value: unknown): unknown {
  if (step === undefined) return value;
  if (typeof step === 'number' && Array.isArray(whole))
    return whole.map((item: unknown, index) => (index === step ? withValue(item, rest, value) : item));
  return isRecord(whole) ? { ...whole, [step]: withValue(field(whole, String(step)), rest, value) } : whole;
}

/** Of two objects, either of which may be absent. No character of it can steer a terminal. */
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
