/** Where the text of two manifests may have come from, as far as that decides what a diff may show. */
import { parseRelease } from '../../domain/helm-release.js';
import { parseHelmSettings, type HelmSettings } from '../../domain/helm-settings.js';
import type { KubeObject } from '../../domain/objects.js';
import { isLasting } from '../failure.js';
import { composeValues, readReferences } from '../fetch/attempted-release.js';
import { LIMITS } from '../limits.js';
import type { Upgrade } from '../plan/upgrade.js';
import type { Ports } from '../ports.js';
import type { Lookup } from '../render/answers.js';
import type { Manifest } from '../render/manifest.js';
import { Storage } from '../revisions.js';
import { scalarsOf } from './scalars.js';

export interface Origins {
  /** The Helm values, old and new, that Secrets of `valuesFrom` have given. */
  readonly secrets: readonly string[];
  readonly lookups: readonly Lookup[];
  /** The stored revision, rendered on what the cluster has now. No Secret that has since changed is in it. */
  readonly reproduced: Manifest;
}

/** Those of a force. */
export async function originsOf(object: KubeObject, { lookups }: Upgrade, ports: Ports): Promise<Origins> {
  const settings = parseHelmSettings(object);
  if (!hasSecrets(settings)) return { secrets: [], lookups, reproduced: [] };
  const revisions = await new Storage(parseRelease(object), settings, ports, LIMITS).revisions(
    () => undefined,
  );
  const stored = [
    'deployed' in revisions && revisions.deployed?.values,
    'failed' in revisions && revisions.failed.values,
  ];
  return {
    secrets: secretValues(stored, settings, await readReferences(settings, ports)),
    lookups,
    reproduced: [],
  };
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
