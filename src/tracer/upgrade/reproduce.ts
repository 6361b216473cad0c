import { valueAt, type Path } from '../../domain/paths.js';
import { varianceOf, secondAfter } from '../compare/variance.js';
import { compare, type Compared } from '../compare/differences.js';
import { differsOnlyInOrder } from '../compare/order.js';
import { helmIsMissing } from '../render/helms.js';
import { bodyOf, type ManifestObject, type Render } from '../render/manifest.js';
import { anyDiffers } from './effects.js';
import { explainedByOwnWrites } from './own-writes.js';
import type { Subject } from './subject.js';

/** The stored revision, compared with new renders of the same install or upgrade. */
export interface Reproduction {
  readonly compared: readonly Compared[];
  readonly renders: readonly Render[];
}

/** The further renders that confirm a difference, by their time zones. 14 and -12 are 26 hours apart, so a date differs. */
const ROUNDS = [[14], [-12, undefined], [undefined]];

/** Renders the stored revision again, until every difference has proved random or the rounds are used up. */
export async function reproduce(subject: Subject): Promise<Reproduction> {
  const { release, stored, absent, render, vocabulary, answers, observer } = subject;
  observer.step?.(`rendering revision ${release.revision}`);
  const renders = [await render({ mode: release.mode })];
  const renderedAt = Date.now();
  const variance = varianceOf(vocabulary, answers.lookups);
  const explained = new Set<string>();
  const counts = ({ stored: old, renders: [now] }: Compared, path: Path): boolean => {
    if (old === undefined || now === undefined || explained.has(keyOf(old, path))) return false;
    if (vocabulary.iteratesMaps && differsOnlyInOrder(bodyOf(old), bodyOf(now), path)) return false;
    return !(renders[0]?.byOtherHelm && differsInLastNewline(old, now, path));
  };
  const comparison = async (): Promise<Compared[]> => {
    const all = await compare(
      stored.objects,
      renders.map(({ objects }) => objects),
    );
    return all.map((each) => ({ ...each, paths: each.paths.filter((path) => counts(each, path)) }));
  };
  let compared = await comparison();

  for (const zones of ROUNDS.slice(0, variance === 'none' ? 1 : undefined)) {
    if (!anyDiffers(compared, absent)) break;
    if (variance !== 'none') {
      observer.step?.('rendering it again to see what varies');
      if (variance === 'clock' && zones === ROUNDS.at(-1)) await secondAfter(renderedAt);
      renders.push(...(await Promise.all(zones.map((zone) => render({ mode: release.mode, zone })))));
      compared = await comparison();
    }
    // Early, as what this explains would survive all the rounds.
    const own = zones === ROUNDS[0] ? await explainedByOwnWrites(compared, subject) : [];
    for (const each of own) explained.add(keyOf(each.stored, each.path));
    if (own.length > 0) compared = await comparison();
  }
  const missingHelm = renders[0]?.missingHelm;
  if (missingHelm && anyDiffers(compared, absent)) throw helmIsMissing(missingHelm);
  return { compared, renders };
}

function keyOf({ id }: ManifestObject, path: Path): string {
  return JSON.stringify([id, path]);
}

/** Helm 4.2 drops the last newline of a text that ends a document, which 4.1 keeps. */
function differsInLastNewline(stored: ManifestObject, now: ManifestObject, path: Path): boolean {
  const [one, other] = [stored, now].map((object) => valueAt(bodyOf(object), path));
  return typeof one === 'string' && typeof other === 'string' && one.trimEnd() === other.trimEnd();
}
