/**
 * A lookup that falls back to a default, or switches a hook on, looks like what an edit does on purpose. So those harms
 * are looked for in an upgrade of the unedited release, and count only if the edited release would do the same.
 */
import { valueAt, type Path } from '../../domain/paths.js';
import type { Harm } from '../../domain/trace/harms.js';
import { judgeLosses } from '../harms/fall-back.js';
import { harmsOf } from '../harms/harms.js';
import { runsNewHook } from '../harms/hooks.js';
import { hasSameChange } from '../harms/no-baseline.js';
import { bodyOf, type ManifestObject } from '../render/manifest.js';
import type { Effect } from '../upgrade/effects.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** `unedited` is unset for an install, and where the release does not render as it is. */
export async function harmsOfEdit(edited: Upgrade, unedited: Upgrade | undefined): Promise<Harm[]> {
  const harms = (await harmsOf(edited)).filter(({ code }) => code !== 'RunNewHook');
  // An edit may point the chart at an input that is not there, so the lookups before the edit are a baseline too.
  const baseline = edited.subject.baseline ?? (unedited && { inputs: unedited.inputs });
  if (baseline) harms.push(...(await judgeLosses(edited, baseline, true)).harms);
  if (unedited === undefined) return harms;

  if (edited.subject.baseline === undefined)
    harms.push(
      ...(await judgeLosses({ ...unedited, effects: shared(unedited.effects, edited) })).harms.filter(
        isNewTo(harms),
      ),
    );
  const stillRun = new Set(edited.hooks.map(({ hook }) => hook.id));
  const hooks = unedited.hooks.filter(({ hook }) => stillRun.has(hook.id));
  return [...harms, ...(await runsNewHook({ ...unedited, hooks }))];
}

function isNewTo(known: readonly Harm[]): (harm: Harm) => boolean {
  const seen = new Set(known.map((harm) => JSON.stringify(harm)));
  return (harm) => !seen.has(JSON.stringify(harm));
}

/** The effects that the edit does not undo. */
function shared(effects: readonly Effect[], { trackedObjects }: Upgrade): Effect[] {
  const edited = new Map(trackedObjects.map(({ next }) => [next?.id, next]));
  return effects.flatMap((effect) => {
    const { stored, next } = effect.tracked;
    const other = next && edited.get(next.id);
    const paths = effect.paths.filter((path) =>
      hasSameChange(at(stored, path), at(next, path), at(other, path)),
    );
    return other && (paths.length > 0 || effect.paths.length === 0) ? { ...effect, paths } : [];
  });
}

function at(object: ManifestObject | undefined, path: Path): unknown {
  return object && valueAt(bodyOf(object), path);
}
