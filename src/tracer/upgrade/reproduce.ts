import { chanceIn, secondAfter } from '../compare/chance.js';
import { compare, type Compared } from '../compare/differences.js';
import { helmIsMissing } from '../render/helms.js';
import type { Render } from '../render/manifest.js';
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
  const chance = chanceIn(vocabulary, answers.lookups);
  const comparison = (): Promise<Compared[]> =>
    compare(
      stored.objects,
      renders.map(({ objects }) => objects),
    );
  let compared = await comparison();

  for (const zones of chance === 'none' ? [] : ROUNDS) {
    if (!anyDiffers(compared, absent)) break;
    observer.step?.('rendering it again to see what varies');
    if (chance === 'clock' && zones === ROUNDS.at(-1)) await secondAfter(renderedAt);
    renders.push(...(await Promise.all(zones.map((zone) => render({ mode: release.mode, zone })))));
    compared = await comparison();
  }
  const explained = new Set((await explainedByOwnWrites(compared, subject)).map(({ path }) => path));
  compared = compared.map((each) => ({ ...each, paths: each.paths.filter((path) => !explained.has(path)) }));
  const missingHelm = renders[0]?.missingHelm;
  if (missingHelm && anyDiffers(compared, absent)) throw helmIsMissing(missingHelm);
  return { compared, renders };
}
