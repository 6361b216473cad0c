/** A plan renders the values that Helm stored, while Flux reads `valuesFrom` again for each upgrade. */
import { isDeepStrictEqual } from 'node:util';
import { listFew } from '../../domain/first-few.js';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { isRecord, parseJson } from '../../domain/json.js';
import { describeRef } from '../../domain/refs.js';
import { isLasting } from '../../domain/trace/failure.js';
import { composeValues } from '../../flux/attempted-release.js';
import { toJson } from '../../flux/go-yaml/read.js';
import { mergeValues } from '../../flux/values.js';
import { valuesRefs } from '../load/proposal.js';

/** Why a force would not use the `stored` values, if it would not. `sources` are the objects of `valuesFrom`. */
export function whyValuesDiffer(
  stored: unknown,
  settings: HelmSettings,
  sources: readonly unknown[],
): string | undefined {
  let values: unknown;
  try {
    const kept = settings.upgrade.preserveValues && isRecord(stored) ? stored : {};
    values = mergeValues(kept, composeValues(settings, sources));
  } catch (error) {
    if (!isLasting(error)) throw error;
    return `Flux cannot upgrade it: ${error.message}`;
  }
  // As JSON, which is how Helm stores them: a digest would also depend on our writing YAML exactly as Go does.
  if (isDeepStrictEqual(parseJson(toJson(values)), parseJson(toJson(stored)))) return undefined;
  const from = listFew([...new Set(valuesRefs(settings).map(describeRef))], 3, String) || 'spec.values';
  return `its values (from ${from}) have changed too, and a force would deploy them unchecked; Flux deploys them at its next interval`;
}
