import { stringAt } from '../../domain/json.js';
import { describeRef, kindId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import { recreatedData } from '../../domain/trace/holds.js';
import type { Harm } from '../../domain/trace/plan.js';
import { bodyOf } from '../compare/differences.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import type { ManifestObject } from '../render/manifest.js';
import { isDataKind } from './data-kinds.js';
import { renderedOnlyWhileAbsent } from './once.js';

/** An object that stands for data would be made anew: it was deleted, takes another name, or is a hook. */
export async function recreatesData(upgrade: Upgrade): Promise<Harm[]> {
  const { effects, hooks, live } = upgrade;
  const anew = effects.flatMap(({ action, lineage: { ref, stored, next } }) =>
    stored && next && (action === 'Restore' || stored.id !== next.id) && standsForData(next) ? ref : [],
  );
  const once = await renderedOnlyWhileAbsent(upgrade, ({ ref }) => isDataKind(ref));
  const replaced = hooks.filter(
    ({ hook }) => isDataKind(hook.ref) && live.objects.get(hook.id)?.now !== undefined,
  );
  return [...anew, ...[...once, ...replaced].map(({ ref }) => ref)].map(harmTo);
}

/** The chart renders an object only while it is absent, so each upgrade would delete it or bring it back. */
export function deletesInput({ effects, lookups }: Upgrade): Harm[] {
  return effects
    .filter(({ action, lineage }) => action === 'Remove' && lookupOf(lineage.ref, lookups))
    .map(({ lineage }) => ({
      reason: 'WouldDeleteInput',
      message: `a force would delete ${describeRef(lineage.ref)}, which the chart itself looks up; mend the chart, or approve the plan`,
    }));
}

function harmTo(ref: Ref): Harm {
  const harm = recreatedData(ref);
  return kindId(ref) === 'PersistentVolumeClaim' ? { ...harm, reason: 'WouldRecreateVolume' } : harm;
}

function standsForData(object: ManifestObject): boolean {
  const body = bodyOf(object);
  const annotation = (key: string): string => stringAt(body, 'metadata', 'annotations', key) ?? '';
  const isPrecious =
    object.kept ||
    annotation('kustomize.toolkit.fluxcd.io/prune') === 'disabled' ||
    /\b(Prune|Delete)=false\b/.test(annotation('argocd.argoproj.io/sync-options'));
  return (
    isDataKind(object.ref) ||
    // A Secret either comes back as it was, or is another rule's matter.
    (isPrecious && !sameKind(object.ref, SECRET)) ||
    stringAt(body, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete'
  );
}
