import { stringAt } from '../../domain/json.js';
import { sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { bodyOf, RESOURCE_POLICY, type ManifestObject } from '../render/manifest.js';
import { isDataKind } from './data-kinds.js';
import { replacedHooks } from './hook-objects.js';
import { renderedOnlyWhileAbsent } from './once.js';

/** An object would be created again: it was deleted, takes another name, or is a hook. That loses data if it stands for some. */
export async function recreatesData(upgrade: Upgrade): Promise<Harm[]> {
  const recreated = upgrade.effects.flatMap(({ action, lineage: { ref, stored, next } }) =>
    stored && next && (action === 'Restore' || stored.id !== next.id) ? recreationOf({ ...next, ref }) : [],
  );
  const others = [
    ...(await renderedOnlyWhileAbsent(upgrade, ({ ref }) => !sameKind(ref, SECRET))),
    ...replacedHooks(upgrade),
  ];
  return [...recreated, ...others.map(({ ref }) => harmOf(ref, isDataKind(ref)))];
}

export function recreationOf(object: ManifestObject): Harm {
  return harmOf(object.ref, standsForData(object));
}

function harmOf(object: Ref, isData: boolean): Harm {
  return { code: 'RecreateData', object, ...(!isData && { ifDataKind: true }) };
}

/** The chart renders an object only while it is absent, so each upgrade would delete it or bring it back. */
export function deletesInput({ effects, lookups }: Upgrade): Harm[] {
  return effects
    .filter(({ action, lineage }) => action === 'Remove' && lookupOf(lineage.ref, lookups))
    .map(({ lineage }) => ({ code: 'WouldDeleteInput', object: lineage.ref }));
}

function standsForData(object: ManifestObject): boolean {
  const { ref } = object;
  const body = bodyOf(object);
  const annotation = (key: string): string => stringAt(body, 'metadata', 'annotations', key) ?? '';
  // Helm would ignore `Keep`, but it shows what the chart's author meant.
  const isProtected =
    annotation(RESOURCE_POLICY).trim().toLowerCase() === 'keep' ||
    annotation('kustomize.toolkit.fluxcd.io/prune') === 'disabled' ||
    /\b(Prune|Delete)=false\b/.test(annotation('argocd.argoproj.io/sync-options'));
  // A Secret either comes back as it was, or is held as regenerated.
  const canStoreData = !isBuiltIn(ref) || ref.kind === 'ConfigMap';
  return (
    isDataKind(ref) ||
    (isProtected && canStoreData) ||
    stringAt(body, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete'
  );
}
