/** Which values count as secret. */
import type { HelmSettings } from '../../domain/helm-settings.js';
import { field, isRecord } from '../../domain/json.js';
import type { LiveReader } from '../../domain/reads.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { isLasting } from '../../domain/trace/failure.js';
import { composeValues, readReferences } from '../../flux/attempted-release.js';
import { asServed } from '../dry-run/compare-live.js';
import type { Lookup } from '../render/answers.js';
import type { Manifest } from '../render/manifest.js';
import type { Upgrade } from '../upgrade/upgrade.js';

export interface Secrecy {
  /** The Helm values, old and new, that come from Secrets of `valuesFrom`. */
  readonly secrets: readonly string[];
  /** Set for an edit: the release as it is, rendered without Secrets. Empty if it does not render. */
  readonly unedited?: Manifest;
}

/** Those of a revision's `values` that come from Secrets. An object that cannot be read explains none, so more is masked. */
export async function storedSecrets(
  values: unknown,
  settings: HelmSettings,
  hub: LiveReader,
): Promise<string[]> {
  if (!hasSecrets(settings)) return [];
  return secretValues(values, settings, await readReferences(settings, hub).catch(() => []));
}

/**
 * A Secret may have changed since it gave its values. So every value counts as secret that the spec and the ConfigMaps
 * do not give. `references` are the objects of `valuesFrom`.
 */
export function secretValues(
  values: unknown,
  settings: HelmSettings,
  references: readonly unknown[],
): string[] {
  if (!hasSecrets(settings)) return [];
  const valuesFrom = settings.valuesFrom.map((reference) => ({ ...reference, optional: true }));
  const configMaps = valuesFrom.map(({ kind }, index) => (kind === 'Secret' ? undefined : references[index]));
  let accounted = settings.values;
  try {
    accounted = composeValues({ ...settings, valuesFrom }, configMaps);
  } catch (error) {
    // A ConfigMap that has been damaged since accounts for nothing.
    if (!isLasting(error)) throw error;
  }
  const open = new Set(scalarsOf(accounted));
  return scalarsOf(values).filter((value) => !open.has(value));
}

export function hasSecrets({ valuesFrom }: HelmSettings): boolean {
  return valuesFrom.some(({ kind }) => kind === 'Secret');
}

export function foundSecrets(lookups: readonly Lookup[]): string[] {
  return lookups.flatMap(({ query, objects }) => (sameKind(query, SECRET) ? objects.flatMap(decoded) : []));
}

/** The values of the release's own Secrets: stored, live and to come. */
export function ownSecrets({ trackedObjects, hooks, live }: Upgrade): string[] {
  const objects = [
    ...trackedObjects.flatMap(({ stored, next }) => [stored, next]),
    ...hooks.map(({ hook }) => hook),
  ];
  return objects.flatMap((object) =>
    object && sameKind(object.ref, SECRET)
      ? [asServed(object), live.objects.get(object.id)?.now].flatMap(decoded)
      : [],
  );
}

/** What a chart can copy from the objects other than Secrets that it finds. */
export function foundValues(lookups: readonly Lookup[]): string[] {
  const objects = lookups.flatMap(({ query, objects }) => (sameKind(query, SECRET) ? [] : objects));
  return objects.filter(isRecord).flatMap((object) => {
    const metadata = ['labels', 'annotations'].map((key) => field(object.metadata, key));
    return scalarsOf({ ...object, metadata, apiVersion: undefined, kind: undefined });
  });
}

/** A variable can be cut or rewritten, and can stand in any value or input. So all count as secret, but for switches. */
export function everyValue({ subject, lookups }: Upgrade): string[] {
  const values = [...scalarsOf(subject.release.values), ...foundValues(lookups)];
  return values.filter((text) => text !== 'true' && text !== 'false');
}

/** The texts and numbers in a value, without its keys. A boolean tells too little to count. */
export function scalarsOf(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value === 'number' || typeof value === 'bigint') return [String(value)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(scalarsOf) : [];
}

function decoded(secret: unknown): string[] {
  return scalarsOf(field(secret, 'data')).map((text) => Buffer.from(text, 'base64').toString());
}
