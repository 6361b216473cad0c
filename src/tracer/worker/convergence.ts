import { LEDGER_ANNOTATION, parseLedger } from '../../domain/force/ledger.js';
import { parseRelease } from '../../domain/helm-release.js';
import { numberAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { refId } from '../../domain/refs.js';
import type { Conclusion } from '../../domain/trace/finding.js';
import type { Forecast } from '../../domain/trace/plan.js';

const MAX_UPGRADES = 3;

/** For each lookup of something outside the release, ids of which at least one stays the same unless it changes. */
export type Outside = ReadonlyMap<string, readonly string[]>;

interface Staleness {
  readonly spec: string;
  readonly revision: number;
  readonly places: ReadonlySet<string>;
  readonly outside: Outside;
  /** Those in a row that left the release stale by themselves, and whether the newest was one. */
  readonly upgrades: number;
  readonly leftover: boolean;
}

/** Tells a release that its own upgrade leaves stale, such as by rendering its own resourceVersion, from one whose input has moved on. */
export class Convergence {
  #last: Staleness | 'fresh' | undefined;

  judge(object: KubeObject, conclusion: Conclusion, outside: Outside): Conclusion {
    if (conclusion.state === 'fresh') this.#last = 'fresh';
    if (conclusion.state !== 'stale' || conclusion.failedRelease) return conclusion;
    const { uid, generation, newest } = parseRelease(object);
    const spec = [uid, generation, newest?.chartVersion, newest?.configDigest].join('/');
    const now = { spec, revision: conclusion.revision, places: placesOf(conclusion), outside };
    const { upgrades, leftover } = (this.#last = { ...now, ...this.#count(object, now) });

    // A lost object is worth a force even so.
    const isHeld =
      leftover && upgrades >= MAX_UPGRADES && !conclusion.changes.some(({ action }) => action === 'Restore');
    const detail = `each of ${MAX_UPGRADES} upgrades in a row has itself left it stale again`;
    return {
      ...conclusion,
      leftover,
      harms: isHeld ? [...conclusion.harms, { code: 'NeverSettles', detail }] : conclusion.harms,
    };
  }

  #count(
    object: KubeObject,
    now: Omit<Staleness, 'upgrades' | 'leftover'>,
  ): Pick<Staleness, 'upgrades' | 'leftover'> {
    const last = this.#last;
    if (last === undefined) {
      const upgrades = now.places.size > 0 ? futileForces(object, now.revision) : 0;
      return { upgrades, leftover: upgrades > 0 };
    }
    if (last === 'fresh' || last.spec !== now.spec) return { upgrades: 0, leftover: false };
    const isSame =
      [...now.places].some((place) => last.places.has(place)) &&
      [...now.outside].every(([id, versions]) =>
        versions.some((version) => last.outside.get(id)?.includes(version)),
      );
    if (last.revision === now.revision) return { upgrades: last.upgrades, leftover: last.leftover && isSame };
    return { upgrades: last.upgrades + Number(isSame), leftover: isSame };
  }
}

/** What a revision did render cannot be left over, so an object that has gone again is not among these. */
function placesOf({ changes }: Forecast): Set<string> {
  return new Set(
    changes.flatMap((change) => {
      if (change.action === 'Restore') return [];
      // An object that is named after what varies is added and removed by turns, each time under another name.
      return change.action === 'Change'
        ? change.fields.map((path) => `${refId(change)} ${path}`)
        : change.kind;
    }),
  );
}

/** What an earlier process had counted, as far as the ledger tells. */
function futileForces({ metadata }: KubeObject, revision: number): number {
  const ledger = parseLedger(metadata.annotations?.[LEDGER_ANNOTATION] ?? '');
  const isCurrent =
    ledger?.generation === metadata.generation && numberAt(ledger?.baseline, 'revision') === revision - 1;
  return isCurrent && ledger?.end?.outcome === 'futile' ? ledger.fruitless : 0;
}
