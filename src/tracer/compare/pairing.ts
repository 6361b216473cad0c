import { groupBy } from '../../domain/group-by.js';
import { kindId, type Ref } from '../../domain/refs.js';
import type { Manifest, ManifestObject } from '../render/manifest.js';
import { frameOf, likenessTo } from './random-text.js';

/** The versions of one object: as stored, as rendered again, and as the upgrade renders it. Its name may differ in each. */
export interface TrackedObject {
  /** As it is stored, or else as rendered, with `*` for what is random in its name. */
  readonly ref: Ref;
  readonly stored?: ManifestObject;
  /** One from each render in the stored revision's mode, or none. */
  readonly renders: readonly ManifestObject[];
  /** As the upgrade would have it. */
  readonly next?: ManifestObject;
}

/** Objects with a stable name are matched by it, and the others of their kind by count. */
export function pair(stored: Manifest, renders: readonly Manifest[]): TrackedObject[] {
  const indexes = renders.map(indexById);
  const unmatched = indexById(stored);
  const isStable = ({ id }: ManifestObject): boolean => indexes.every((index) => index.has(id));
  const trackedObjects = (renders[0] ?? []).filter(isStable).map(({ id, ref }): TrackedObject => {
    return { ref, stored: take(unmatched, id), renders: indexes.flatMap((index) => index.get(id) ?? []) };
  });

  const random = renders.map((manifest) => groupByKind(manifest.filter((object) => !isStable(object))));
  const candidates = groupByKind([...unmatched.values()]);
  for (const [kind, objects] of random[0] ?? []) {
    objects.forEach(({ ref }, position) => {
      const versions = random.flatMap((groups) => groups.get(kind)?.[position] ?? []);
      if (versions.length < renders.length) return;
      const names = namesOf(versions);
      const isLike = likenessTo(names);
      const match = candidates.get(kind)?.find((old) => isLike(old.ref.name) && unmatched.has(old.id));
      const { prefix, suffix } = frameOf(names);
      const shown = match?.ref ?? { ...ref, name: `${prefix}*${suffix}` };
      trackedObjects.push({ ref: shown, stored: match && take(unmatched, match.id), renders: versions });
    });
  }
  for (const old of unmatched.values()) {
    // If any render has it, it comes and goes at random.
    const seen = indexes.flatMap((index) => index.get(old.id) ?? []).length > 0;
    trackedObjects.push({ ref: old.ref, stored: old, renders: seen ? [old] : [] });
  }
  return trackedObjects;
}

/** Finds each object in the upgrade's manifest, where a name may be random again or hold the next revision. */
export function follow(trackedObjects: readonly TrackedObject[], upgrade: Manifest): TrackedObject[] {
  const unmatched = indexById(upgrade);
  const byName = trackedObjects.map((tracked) => {
    const object = tracked.renders[0] ?? tracked.stored;
    return { ...tracked, next: object && take(unmatched, object.id) };
  });
  const candidates = groupByKind([...unmatched.values()]);
  const numbered = groupBy([...unmatched.values()], withoutDigits);
  const followed = byName.map((tracked) => {
    const [first] = tracked.renders;
    if (tracked.next || first === undefined) return tracked;
    const isLike = likenessTo(namesOf(tracked.renders));
    const isFree = ({ id }: ManifestObject): boolean => unmatched.has(id);
    const match =
      candidates.get(kindAndNamespace(first))?.find((next) => isLike(next.ref.name) && isFree(next)) ??
      numbered.get(withoutDigits(first))?.find(isFree);
    return { ...tracked, next: match && take(unmatched, match.id) };
  });
  return [...followed, ...[...unmatched.values()].map((next) => ({ ref: next.ref, renders: [], next }))];
}

function indexById(manifest: Manifest): Map<string, ManifestObject> {
  return new Map(manifest.map((object) => [object.id, object]));
}

function take(index: Map<string, ManifestObject>, id: string): ManifestObject | undefined {
  const object = index.get(id);
  index.delete(id);
  return object;
}

function groupByKind(objects: Manifest): Map<string, ManifestObject[]> {
  return groupBy(objects, kindAndNamespace);
}

function kindAndNamespace({ ref }: ManifestObject): string {
  return `${kindId(ref)}/${ref.namespace ?? ''}`;
}

function namesOf(objects: Manifest): string[] {
  return objects.map(({ ref }) => ref.name);
}

function withoutDigits(object: ManifestObject): string {
  return `${kindAndNamespace(object)}/${object.ref.name.replace(/\d+/g, '0')}`;
}
