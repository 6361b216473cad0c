import { groupBy } from '../../domain/group-by.js';
import type { Path } from '../../domain/paths.js';
import { kindId, type Ref } from '../../domain/refs.js';
import type { Manifest, ManifestObject } from '../render/manifest.js';
import { wordsIn } from './words.js';

/** One object as it is stored, and as the upgrade renders it. Its name may differ between the two. */
export interface TrackedObject {
  /** As it is stored, or else as rendered, with `*` for what is random in its name. */
  readonly ref: Ref;
  readonly stored?: ManifestObject;
  readonly next?: ManifestObject;
}

export interface Compared extends TrackedObject {
  /** The differences that are a reason to force. For an object that is added or removed, that is the empty path. */
  readonly due: readonly Path[];
}

/** Matching more renamed objects by their names would hold up the event loop. */
const MOST_RENAMED = 100;
const known = new WeakMap<Manifest, WeakMap<Manifest, Map<ManifestObject, ManifestObject>>>();

/** For each object of `from`, its version in `other`: the one of the same name, or else the likeliest of its kind. */
export function counterparts(from: Manifest, other: Manifest): ReadonlyMap<ManifestObject, ManifestObject> {
  const byOther = known.get(from) ?? new WeakMap<Manifest, Map<ManifestObject, ManifestObject>>();
  const pairs = byOther.get(other) ?? pair(from, other);
  known.set(from, byOther.set(other, pairs));
  return pairs;
}

function pair(from: Manifest, other: Manifest): Map<ManifestObject, ManifestObject> {
  const pairs = new Map<ManifestObject, ManifestObject>();
  // Hooks may share a name.
  const byId = groupBy(other, ({ id }) => id);
  for (const object of from) {
    const same = byId.get(object.id)?.shift();
    if (same) pairs.set(object, same);
  }
  const kindOf = ({ ref }: ManifestObject): string => `${kindId(ref)}/${ref.namespace ?? ''}`;
  const spare = groupBy([...byId.values()].flat(), kindOf);
  const left = from.filter((object) => !pairs.has(object));
  for (const [kind, objects] of groupBy(left, kindOf)) {
    const others = spare.get(kind) ?? [];
    const candidates = objects
      .slice(0, MOST_RENAMED)
      .flatMap((one) =>
        others.slice(0, MOST_RENAMED).map((two) => ({ one, two, score: sharedWords(one, two) })),
      );
    const taken = new Set<ManifestObject>();
    for (const { one, two, score } of candidates.sort((a, b) => b.score - a.score)) {
      if (pairs.has(one) || taken.has(two) || (score === 0 && objects.length !== others.length)) continue;
      pairs.set(one, two);
      taken.add(two);
    }
  }
  return pairs;
}

export function sharedWords(one: ManifestObject, other: ManifestObject): number {
  const words = wordsIn(other.ref.name);
  return wordsIn(one.ref.name).filter((word) => words.includes(word)).length;
}
