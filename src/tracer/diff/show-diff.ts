/** The one place where values leave the tracer. */
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../domain/group-by.js';
import { valueAt, withValueAt, type Path } from '../../domain/paths.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { queryId } from '../../domain/trace/query.js';
import { maskRef, maskText, type SecretWords } from '../../domain/trace/secret-words.js';
import { bodyOf, type Manifest } from '../render/manifest.js';
import type { Context } from '../request.js';
import { upgradeMode } from '../upgrade/experiments.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { Masks, withPlainMarks, type Rules } from './masks.js';
import { namesIn, secretWords } from './secret-words.js';
import {
  everyValue,
  foundSecrets,
  foundValues,
  hasSecrets,
  ownSecrets,
  storedSecrets,
  type Secrecy,
} from './secrets.js';
import { unifiedDiff } from './unified-diff.js';
import { renderWithoutSecrets } from './without-secrets.js';

/** A unified diff with Secret values masked, or why there is none. */
export type Diff = { readonly text: string } | { readonly unavailable: string };

/** A shorter value turns up in other texts by chance. */
const LONG = 6;

/** Nothing is shown if it cannot be found out what is secret. */
export async function showDiff(
  { upgrade, secrecy }: { readonly upgrade?: Upgrade; readonly secrecy?: Secrecy },
  { settings, sources, request }: Pick<Context, 'settings' | 'sources' | 'request'>,
): Promise<Diff> {
  if (upgrade === undefined) return { unavailable: 'no upgrade was rendered to compare with' };
  try {
    const { values } = upgrade.subject.release;
    const known = secrecy ?? { secrets: await storedSecrets(values, settings, sources.hub) };
    return { text: await diffOf(upgrade, known, request.isSubstituted) };
  } catch (error) {
    return { unavailable: error instanceof TraceFailure ? error.message : 'it failed unexpectedly' };
  }
}

/** A unified diff of every object that the upgrade would alter. */
export async function diffOf(upgrade: Upgrade, secrecy: Secrecy, isSubstituted = false): Promise<string> {
  const { subject, inputs, lookups, renders, crds, live } = upgrade;
  const next = renders[0].objects;
  const secrets = [...secrecy.secrets, ...(isSubstituted ? everyValue(upgrade) : [])];
  const blind = await renderBlind(upgrade, secrecy.secrets, isSubstituted);
  // The old values of an edit may come from Secrets that only the old chart reads.
  const showsOld = isSubstituted ? () => false : ruleForOldValues(upgrade, secrecy.unedited !== undefined);
  const evidence = { ...secrecy, secrets, subject, inputs, next, experiment: () => Promise.resolve(blind) };
  const words = showsOld(undefined)
    ? new Set<string>()
    : await secretWords(namesIn([...subject.stored.objects, ...next]), evidence);
  const masks = new Masks({
    // The files of `crds/` are no templates.
    withoutSecrets: [...blind, ...(secrecy.unedited ?? []), ...crds.flatMap((crd) => crd.next ?? [])],
    literals: literalsOf(
      [...secrecy.secrets, ...foundSecrets(lookups), ...ownSecrets(upgrade)],
      upgrade,
      words,
    ),
    ...{ words, showsOld },
  });

  const diffs = [...groupBy(upgrade.effects, ({ tracked }) => tracked)].map(([tracked, effects]) => {
    const { ref, stored, next: object = stored } = tracked;
    const after = tracked.next && bodyOf(tracked.next);
    const isThere = stored !== undefined && effects.every(({ action }) => action !== 'Restore');
    const now = live.objects.get(stored?.id ?? '')?.now;
    // Where the manifests agree, what changes is another writer's value.
    const withLive = (old: unknown, path: Path): unknown =>
      isDeepStrictEqual(valueAt(old, path), valueAt(after, path))
        ? withValueAt(old, path, valueAt(now, path))
        : old;
    const before = isThere
      ? effects.flatMap(({ paths }) => paths).reduce(withLive, bodyOf(stored))
      : undefined;
    return object ? unifiedDiff(maskRef(ref, words), ...masks.mask(object, before, after)) : '';
  });
  return withPlainMarks(diffs.join(''));
}

/**
 * The upgrade without Secrets, or nothing if it cannot be rendered so. A value that the chart puts into a Secret of its
 * own counts as one, wherever it is from.
 */
export async function renderBlind(
  upgrade: Upgrade,
  secrets: readonly string[],
  isSubstituted = false,
): Promise<Manifest> {
  const { subject, lookups, renders } = upgrade;
  const { postRenderers, commonMetadata } = subject.settings;
  // A variable may stand in these too, and no render alters them.
  if (isSubstituted && (postRenderers.length > 0 || commonMetadata !== undefined)) return [];
  const own = ownSecrets(upgrade);
  const given = new Set([...secrets, ...(isSubstituted ? everyValue(upgrade) : [])]);
  if (own.length + given.size + foundSecrets(lookups).length === 0) return renders[0].objects;
  const isCopied = (text: string): boolean =>
    own.some((value) => value === text || (text.length >= LONG && value.includes(text))) &&
    !isCommon(text, upgrade);
  const isSecret = (text: string): boolean => given.has(text) || isCopied(text);
  return (await renderWithoutSecrets(subject, upgradeMode(subject), isSecret)) ?? [];
}

/** An old value may come from a Secret that has changed since. If so, it is shown only where another input is copied. */
function ruleForOldValues({ subject, lookups }: Upgrade, isEdit: boolean): Rules['showsOld'] {
  const { settings, stored, vocabulary } = subject;
  const ofSecrets = lookups.filter(({ query }) => sameKind(query, SECRET));
  // Another input may have switched a lookup of a Secret off.
  const mayLookUp = ofSecrets.length > 0 || (lookups.length > 0 && vocabulary.names('Secret'));
  if (!mayLookUp && !isEdit && !hasSecrets(settings)) return () => true;
  const own = new Set(stored.objects.map(({ id }) => id));
  const foreign = ofSecrets.filter(({ query }) => !own.has(queryId(query)));
  // Once a Secret has gone or is no longer looked up, another input may have taken its place.
  const mayBeLost =
    mayLookUp && (foreign.length === 0 || foreign.some(({ objects }) => objects.length === 0));
  const copies = new Set(mayBeLost || isEdit ? [] : foundValues(lookups));
  return (next) => !!next && copies.has(next);
}

/** A Secret also holds names, such as that of the app or of a database. */
function isCommon(text: string, { subject: { release, vocabulary } }: Upgrade): boolean {
  return (
    [release.name, release.namespace].includes(text) || (/^[a-z]*$/i.test(text) && vocabulary.mentions(text))
  );
}

/** Each long value as it is, and what its base64 has at each of the three alignments. */
function literalsOf(values: readonly string[], upgrade: Upgrade, words: SecretWords): string[] {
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
