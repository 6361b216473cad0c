import type { Conclusion } from '../domain/trace/finding.js';
import { LEDGER_ANNOTATION, parseLedger } from '../domain/force/ledger.js';
import type { KubeObject } from '../domain/objects.js';
import { parseRelease } from '../domain/helm-release.js';

const MAX_UPGRADES = 3;

/** Counts upgrades in a row that left a release out of sync. A chart that renders its own resourceVersion always is. */
export class Settling {
  #last: { readonly spec: string; readonly revision?: number; readonly upgrades: number } | undefined;

  judge(release: KubeObject, conclusion: Conclusion): Conclusion {
    if (conclusion.state !== 'traced') return conclusion;
    const { uid, generation, newest } = parseRelease(release);
    const spec = [uid, generation, newest?.chartVersion, newest?.configDigest].join('/');
    if (conclusion.changes.length === 0) {
      this.#last = { spec, upgrades: 0 };
      return conclusion;
    }
    const revision = newest?.version;
    const last = this.#last ?? { spec, revision, upgrades: futileForces(release) };
    const upgraded = last.revision !== undefined && last.revision !== revision;
    const upgrades = last.spec === spec ? last.upgrades + Number(upgraded) : 0;
    this.#last = { spec, revision, upgrades };
    if (upgrades < MAX_UPGRADES || conclusion.harms.length > 0) return conclusion;
    const message = `${MAX_UPGRADES} upgrades in a row have not brought the release in sync`;
    return { ...conclusion, harms: [{ reason: 'NeverSettles', message }] };
  }
}

/** What an earlier process had counted, as far as the ledger tells. */
function futileForces({ metadata }: KubeObject): number {
  const ledger = parseLedger(metadata.annotations?.[LEDGER_ANNOTATION] ?? '');
  return ledger?.end?.outcome === 'futile' && ledger.generation === metadata.generation
    ? ledger.fruitless
    : 0;
}
