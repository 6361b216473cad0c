import { stringAt } from '../../domain/json.js';
import { refId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { bodyOf, RESOURCE_POLICY, type ManifestObject } from '../render/manifest.js';
import { hasKey, mayOwnClaim } from './claims.js';
import { isDataKind } from './data-kinds.js';
import { replacedHooks } from './hook-objects.js';
import { renderedOnlyWhileAbsent } from './once.js';
import { changedPaths } from '../compare/fields.js';
import { itemsIn } from '../compare/words.js';
import { replacing } from '../inputs/what-if.js';
import { asText, formatPath, valueAt, type Path } from '../../domain/paths.js';
import type { Subject } from '../upgrade/subject.js';

const ASKS_FOR_CLAIM =
  /volumeClaim(Template|Spec)|storageClass|\.storageSize$|^(storage|persistence|volume)\.size$|^requests\.storage$/i;
const MOUNTS_CLAIM = /\.(claimName|volumeClaimTemplates)$/;
const QUANTITY = /^(\d+(?:\.\d+)?)([A-Za-z]{0,2})$/;
const REFERENCE = /(name|ref|class|path)$/i;

/** An object would be created again: it was deleted, takes another name, or is a hook. If it holds data, that is lost. */
export async function recreatesData(upgrade: Upgrade): Promise<Harm[]> {
  const recreated: Harm[] = [];
  for (const {
    action,
    tracked: { ref, stored, next },
  } of upgrade.effects)
    if (stored && next && (action === 'Restore' || stored.id !== next.id))
      recreated.push(await recreationOf({ ...next, ref }, upgrade.subject));
  const others = [
    ...(await renderedOnlyWhileAbsent(upgrade, ({ ref }) => !sameKind(ref, SECRET))),
    ...replacedHooks(upgrade),
  ];
  return [...recreated, ...others.map(({ ref }) => harmOf(ref, isDataKind(ref)))];
}

export async function recreationOf(object: ManifestObject, subject: Subject): Promise<Harm> {
  return harmOf(object.ref, holdsData(object) || (await mayOwnClaim(object, subject)));
}

/** Even a plain copy of an input can lose data: by fewer replicas, a smaller disk, or the name of another claim. */
export function endangersData({ effects }: Upgrade): Harm[] {
  return effects.flatMap(({ paths, tracked: { ref, stored, next } }): Harm[] => {
    if (!stored || !next) return [];
    const valuesAt = (path: Path): unknown[] => [stored, next].map((object) => valueAt(bodyOf(object), path));
    const fields = paths.filter(
      (path) => path[0] === 'spec' && !path.includes('metadata') && path[1] !== 'volumeClaimTemplates',
    );
    const stopped = fields.filter(
      (path) => /replica|instances/i.test(String(path.at(-1))) && valuesAt(path)[1] === 0,
    );
    const risky = fields.filter((path) => stopped.includes(path) || isRisky(path, ...valuesAt(path)));
    const isData = holdsData(stored) || hasKey(bodyOf(stored), MOUNTS_CLAIM);
    return [
      ...(risky.length > 0 ? [{ ...harmOf(ref, isData), paths: risky.map(formatPath) }] : []),
      ...(stopped.length > 0 && !isData
        ? [
            {
              code: 'Unproven',
              object: ref,
              paths: stopped.map(formatPath),
              detail: 'it would scale to 0',
            } as const,
          ]
        : []),
    ];
  });
}

function isRisky(path: Path, old?: unknown, now?: unknown): boolean {
  if (old === undefined) return path.at(-1) === 'subPath';
  const itemsOf = (value: unknown): number => (Array.isArray(value) ? value : itemsIn(asText(value))).length;
  if (itemsOf(now) < itemsOf(old)) return true;
  // A list that grows is one path, although the items that stay may change too.
  if (Array.isArray(old) && Array.isArray(now))
    return old.some((item, index) => {
      const name = stringAt(item, 'name');
      const same: unknown = name === undefined ? item : now.find((other) => stringAt(other, 'name') === name);
      return changedPaths(item, same).some((inner) =>
        isRisky([...path, index, ...inner], valueAt(item, inner), valueAt(same, inner)),
      );
    });
  if (typeof old === 'object' || path.includes('env')) return false;
  // An item that is replaced is dropped, as a database is from a list of them.
  if (typeof path.at(-1) === 'number' && !path.includes('template')) return true;
  const [before, after] = [old, now].map((value) => QUANTITY.exec(asText(value)));
  if (before && after) return before[2] !== after[2] || Number(after[1]) < Number(before[1]);
  return path.slice(-2).some((key) => REFERENCE.test(String(key))) || path.includes('volumes');
}

function harmOf(object: Ref, isData: boolean): Harm {
  return { code: 'RecreateData', object, ...(!isData && { ifDataKind: true }) };
}

/** The chart renders an object only while it is absent, so each upgrade would delete it or bring it back. */
export async function deletesInput({
  effects,
  lookups,
  reproduction: { experiments },
}: Upgrade): Promise<Harm[]> {
  const removed = effects.flatMap(({ action, tracked: { ref } }) =>
    action === 'Remove' && lookupOf(ref, lookups) ? ref : [],
  );
  if (removed.length === 0) return [];
  // A chart that lists a kind finds its own objects too, and mostly skips them.
  const listed = removed.filter((ref) => lookupOf(ref, lookups)?.query.name === undefined);
  const renders = await Promise.all([
    experiments.run(),
    experiments.run(replacing(listed.map((ref) => [refId(ref), undefined]))),
  ]);
  const [real, after] = renders.map((render) => render?.objects.map(({ json }) => json).join());
  const listMatters = real !== after;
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
    (!isBuiltIn(ref) && hasKey(body, ASKS_FOR_CLAIM)) ||
    stringAt(body, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete'
  );
}
