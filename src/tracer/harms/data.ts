import { stringAt } from '../../domain/json.js';
import { refId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';
import { compare } from '../compare/differences.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { bodyOf, RESOURCE_POLICY, type ManifestObject } from '../render/manifest.js';
import { isDataKind } from './data-kinds.js';
import { replacedHooks } from './hook-objects.js';
import { renderedOnlyWhileAbsent } from './once.js';

/** An object would be created again: it was deleted, takes another name, or is a hook. If it holds data, that is lost. */
export async function recreatesData(upgrade: Upgrade): Promise<Harm[]> {
  const recreated = upgrade.effects.flatMap(({ action, tracked: { ref, stored, next } }) =>
    stored && next && (action === 'Restore' || stored.id !== next.id) ? recreationOf({ ...next, ref }) : [],
  );
  const others = [
    ...(await renderedOnlyWhileAbsent(upgrade, ({ ref }) => !sameKind(ref, SECRET))),
    ...replacedHooks(upgrade),
  ];
  return [...recreated, ...others.map(({ ref }) => harmOf(ref, isDataKind(ref)))];
}

export function recreationOf(object: ManifestObject): Harm {
  return harmOf(object.ref, holdsData(object));
}

function harmOf(object: Ref, isData: boolean): Harm {
  return { code: 'RecreateData', object, ...(!isData && { ifDataKind: true }) };
}

/** The chart renders an object only while it is absent, so each upgrade would delete it or bring it back. */
export async function deletesInput({ effects, lookups, renders, whatIf }: Upgrade): Promise<Harm[]> {
  const removed = effects.flatMap(({ action, tracked: { ref } }) =>
    action === 'Remove' && lookupOf(ref, lookups) ? ref : [],
  );
  if (removed.length === 0) return [];
  // A chart that lists a kind finds its own objects too, and mostly skips them.
  const listed = removed.filter((ref) => lookupOf(ref, lookups)?.query.name === undefined);
  const after =
    listed.length > 0 ? await whatIf(new Map(listed.map((ref) => [refId(ref), undefined]))) : renders[0];
  const compared = await compare(
    after?.objects ?? [],
    renders.map(({ objects }) => objects),
  );
  const listMatters = compared.some(
    ({ stored, renders, paths }) => !stored || renders.length === 0 || paths.length > 0,
  );
  return removed.flatMap((object) =>
    listMatters || !listed.includes(object) ? { code: 'WouldDeleteInput', object } : [],
  );
}

function holdsData(object: ManifestObject): boolean {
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
