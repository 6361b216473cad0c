/** What is known of where a release's text comes from, as far as that decides what is masked. */
import type { HelmSettings } from '../../domain/helm-settings.js';
import type { LiveReader } from '../../domain/reads.js';
import { isLasting } from '../../domain/trace/failure.js';
import { composeValues, readReferences } from '../../flux/attempted-release.js';
import type { Lookup } from '../render/answers.js';
import type { Manifest } from '../render/manifest.js';
import { scalarsOf } from './scalars.js';

export interface Origins {
  /** The Helm values, old and new, that come from Secrets of `valuesFrom`. */
  readonly secrets: readonly string[];
  /** For an edit, the words of the stored names and keys that the release as it is explains without a Secret. */
  readonly explained?: ReadonlySet<string>;
  /** For the diff of an edit, the release as it is: rendered on what the cluster has now, and without Secrets. */
  readonly unedited?: {
    readonly lookups: readonly Lookup[];
    readonly real: Manifest;
    readonly blind?: Manifest;
  };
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
