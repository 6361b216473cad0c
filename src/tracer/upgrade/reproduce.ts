import { parseJson } from '../../domain/json.js';
import { valueAt, type Path } from '../../domain/paths.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import { chanceIn, secondAfter } from '../compare/chance.js';
import { compare, type Compared } from '../compare/differences.js';
import { changedPaths } from '../compare/fields.js';
import { isLasting } from '../../domain/trace/failure.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Overrides } from '../render/answers.js';
import { helmIsMissing } from '../render/helms.js';
import { bodyOf, type Manifest, type ManifestObject, type Render } from '../render/manifest.js';
import { anyDiffers } from './effects.js';
import { isWorkload } from './restarts.js';
import type { Subject } from './subject.js';

/** The stored revision beside its renders in its own mode. */
export interface Reproduction {
  readonly compared: readonly Compared[];
  readonly renders: readonly Render[];
}

/** The renders that a difference must survive, by their time zones. 14 and -12 are 26 hours apart, so a date differs. */
const ROUNDS = [[14], [-12, undefined], [undefined]];

/** Renders the stored revision again, as often as it takes to put every difference down to chance, or to give up. */
export async function reproduce(subject: Subject): Promise<Reproduction> {
  const { release, stored, absent, render, vocabulary, answers, observer } = subject;
  observer.step?.(`rendering revision ${release.revision}`);
  const renders = [await render({ mode: release.mode })];
  const renderedAt = Date.now();
  const chance = chanceIn(vocabulary, answers.lookups);
  let installs: Manifest[] | undefined;
  const comparison = (): Promise<Compared[]> =>
    compare(
      stored.objects,
      renders.map(({ objects }) => objects),
      installs,
    );
  let compared = await comparison();

  for (const zones of chance === 'none' ? [] : ROUNDS) {
    if (!anyDiffers(compared, absent)) break;
    observer.step?.('rendering it again to see what varies');
    if (chance === 'clock' && zones === ROUNDS.at(-1)) await secondAfter(renderedAt);
    renders.push(...(await Promise.all(zones.map((zone) => render({ mode: release.mode, zone })))));
    compared = await comparison();
    if (installs === undefined && compared.some(({ hasDigests }) => hasDigests)) {
      installs = await renderInstalls(subject);
      compared = await comparison();
    }
  }
  compared = [...(await withoutEchoes(compared, subject))];
  const missingHelm = renders[0]?.missingHelm;
  if (missingHelm && anyDiffers(compared, absent)) throw helmIsMissing(missingHelm);
  return { compared, renders };
}

async function renderInstalls({ stored, render, observer }: Subject): Promise<Manifest[]> {
  observer.step?.('rendering a first install to see which digests are random');
  const overrides = new Map(stored.objects.map(({ id }) => [id, undefined]));
  const install = (): Promise<Render | undefined> => unlessItFails(render({ mode: 'install', overrides }));
  const [first, second] = await Promise.all([install(), install()]);
  return first && second ? [first.objects, second.objects] : [];
}

/**
 * A chart may read its own Deployment to learn which version it is leaving. That answer changes with the very upgrade
 * that asked, and calls for no other. Such a field is as stored when the chart is shown its objects as they were before
 * that upgrade, and as it is now when shown only what the upgrade wrote. An address that came later is not.
 */
async function withoutEchoes(compared: readonly Compared[], subject: Subject): Promise<readonly Compared[]> {
  const { release, stored, render, answers } = subject;
  const read = stored.objects.filter(({ ref }) => !sameKind(ref, SECRET) && lookupOf(ref, answers.lookups));
  if (read.length === 0 || compared.every(({ paths }) => paths.length === 0)) return compared;
  const previous = release.mode === 'install' ? { objects: [], otherChart: false } : await subject.previous();
  const had = new Map(previous?.objects.map((object) => [object.id, object]));
  const own = read.filter(({ id, ref }) => isWorkload(ref) || (previous?.otherChart && had.has(id)));
  if (previous === undefined || own.length === 0) return compared;

  const shown = async (
    version: (object: ManifestObject) => ManifestObject | undefined,
  ): Promise<Manifest | undefined> => {
    const overrides: Overrides = new Map(
      own.map((object) => [object.id, parseJson(version(object)?.applied ?? '')]),
    );
    return (await unlessItFails(render({ mode: release.mode, overrides })))?.objects;
  };
  const [before, written] = await Promise.all([shown(({ id }) => had.get(id)), shown((object) => object)]);
  return compared.map((lineage) => {
    const {
      stored: old,
      renders: [now],
      paths,
    } = lineage;
    const [then, since] = [before, written].map((objects) => objects?.find(({ id }) => id === old?.id));
    if (paths.length === 0 || !old || !now || !then || !since) return lineage;
    const agree = (a: ManifestObject, b: ManifestObject, path: Path): boolean =>
      changedPaths(valueAt(bodyOf(a), path), [valueAt(bodyOf(b), path)]).length === 0;
    return {
      ...lineage,
      paths: paths.filter((path) => !(agree(old, then, path) && agree(now, since, path))),
    };
  });
}

/** A chart need not cope with a cluster that we made up. */
export function unlessItFails(rendering: Promise<Render>): Promise<Render | undefined> {
  return rendering.catch((error: unknown) => {
    if (!isLasting(error)) throw error;
    return undefined;
  });
}
