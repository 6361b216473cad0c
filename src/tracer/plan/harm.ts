import { field, isRecord, stringAt } from '../../domain/json.js';
import type { Cause } from '../../domain/reasons.js';
import { describeRef, kindId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Lookup } from '../render/answers.js';
import { bodyOf } from '../compare/differences.js';
import type { Effect } from './effects.js';
import type { ManifestObject } from '../render/manifest.js';

/** What a force would destroy, if anything. */
export function harmOf(effects: readonly Effect[], lookups: readonly Lookup[]): Cause | undefined {
  const secret = effects.find((effect) => regeneratesSecret(effect, lookups));
  if (secret) return wouldRegenerate(secret.change);

  const volume = effects.find(recreatesVolume);
  if (volume) {
    const message = `a force would create ${describeRef(volume.change)} anew, without its data`;
    return { reason: 'WouldRecreateVolume', message };
  }
  const input = effects.find(({ change }) => change.action === 'Remove' && lookupOf(change, lookups));
  if (input) {
    const message = `a force would delete ${describeRef(input.change)}, which the chart itself looks up`;
    return { reason: 'WouldDeleteInput', message };
  }
  return undefined;
}

export function wouldRegenerate(secret: Ref): Cause {
  const message = `a force would generate new values for ${describeRef(secret)}, which the chart keeps by looking it up`;
  return { reason: 'WouldRegenerateSecret', message };
}

/** Secrets that the stored manifest lacks, and that the chart would make up because it looked for them in vain. */
export function madeUpSecrets(effects: readonly Effect[], lookups: readonly Lookup[]): ManifestObject[] {
  return effects.flatMap(({ change, lineage: { renders, next } }) => {
    if (change.action !== 'Add' || !sameKind(change, SECRET) || next === undefined) return [];
    const missed = lookupOf(change, lookups)?.objects.length === 0;
    return missed && renders.every(({ json }) => json !== next.json) ? next : [];
  });
}

/** The Secret, or a key of it, is gone from the cluster, and would not come back as it was. */
function regeneratesSecret({ lineage: { ref, stored, next } }: Effect, lookups: readonly Lookup[]): boolean {
  const lookup = sameKind(ref, SECRET) ? lookupOf(ref, lookups) : undefined;
  if (!lookup || !stored || !next) return false;
  const live = lookup.objects.find(
    (object) =>
      stringAt(object, 'metadata', 'name') === ref.name &&
      stringAt(object, 'metadata', 'namespace') === ref.namespace,
  );
  const after = dataOf(next);
  return Object.entries(dataOf(stored)).some(
    ([key, value]) =>
      value !== '' && stringAt(live, 'data', key) === undefined && field(after, key) !== value,
  );
}

function recreatesVolume({ change, lineage: { stored, next } }: Effect): boolean {
  if (kindId(change) !== 'PersistentVolumeClaim' || !stored || !next) return false;
  return change.action === 'Restore' || stored.id !== next.id;
}

/** The lookup that asks for the object by name or, failing that, one of a list that would hold it. */
function lookupOf(ref: Ref, lookups: readonly Lookup[]): Lookup | undefined {
  const near = lookups.filter(
    ({ query }) => sameKind(query, ref) && (query.namespace ?? ref.namespace) === ref.namespace,
  );
  return (
    near.find(({ query }) => query.name === ref.name) ?? near.find(({ query }) => query.name === undefined)
  );
}

export function dataOf(secret: ManifestObject): Readonly<Record<string, unknown>> {
  const data = field(bodyOf(secret), 'data');
  return isRecord(data) ? data : {};
}
