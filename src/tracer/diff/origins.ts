/** Where the text of two manifests may have come from, as far as that decides what a diff may show. */
import type { HelmSettings } from '../../domain/helm-settings.js';
import { isLasting } from '../../domain/trace/failure.js';
import { composeValues, readReferences } from '../../flux/attempted-release.js';
import type { ReleaseState } from '../../flux/release-state.js';
import type { Context } from '../request.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import type { Lookup } from '../render/answers.js';
import type { Manifest } from '../render/manifest.js';
import { scalarsOf } from './scalars.js';

export interface Origins {
  /** The Helm values, old and new, that Secrets of `valuesFrom` have given. */
  readonly secrets: readonly string[];
  readonly lookups: readonly Lookup[];
  /** The stored revision, rendered on what the cluster has now. No Secret that has since changed is in it. */
  readonly reproduced: Manifest;
}

/** Where the text of a force's plan comes from. An edit works out its own. */
export async function originsOf(
  { lookups }: Upgrade,
  state: ReleaseState,
  { settings, sources }: Context,
): Promise<Origins> {
  if (!hasSecrets(settings)) return { secrets: [], lookups, reproduced: [] };
  const stored = [
    'deployed' in state && state.deployed?.values,
    state.type === 'failed' && state.failed.values,
  ];
  const secrets = secretValues(stored, settings, await readReferences(settings, sources.hub));
  return { secrets, lookups, reproduced: [] };
}

/**
 * A Secret may have changed since it gave its values. So all count as its own that the spec and the ConfigMaps do not
 * account for. `references` are the objects of `valuesFrom`.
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

function hasSecrets({ valuesFrom }: HelmSettings): boolean {
  return valuesFrom.some(({ kind }) => kind === 'Secret');
}
