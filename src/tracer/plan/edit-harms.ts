/**
 * A fall back and a newly armed hook are the work of lookups, and look just like what an edit does on purpose. So they
 * are sought in an upgrade of the release as it is, and count where the edited release would do the same.
 */
import { isDeepStrictEqual } from 'node:util';
import { valueAt, type Path } from '../../domain/paths.js';
import { sameKind } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { queryId } from '../../domain/trace/query.js';
import { noveltiesOf } from '../compare/novelty.js';
import { fallsBack } from '../harms/fall-back.js';
import { harmsOf } from '../harms/harms.js';
import { runsNewHook } from '../harms/hooks.js';
import type { Effect } from '../upgrade/effects.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { bodyOf, type ManifestObject } from '../render/manifest.js';

/** `unedited` is unset for an install, and where the release does not render as it is. */
export async function harmsOfEdit(edited: Upgrade, unedited: Upgrade | undefined): Promise<Harm[]> {
  // That another Helm rendered the stored revision is a reason to doubt a force, and no harm of an edit.
  const harms = (await harmsOf(edited)).filter(
    ({ code }) => !['FallBack', 'RunNewHook', 'OtherHelm'].includes(code),
  );
  if (unedited === undefined) return harms;
  const stillRun = new Set(edited.hooks.map(({ hook }) => hook.id));
  return [
    ...harms,
    ...(await fallsBack({ ...unedited, effects: shared(unedited.effects, edited) })),
    ...(await fallsBack({ ...edited, effects: await forWantOfInput(edited, unedited) })),
    ...(await runsNewHook({
      ...unedited,
      hooks: unedited.hooks.filter(({ hook }) => stillRun.has(hook.id)),
    })),
  ];
}

/** The effects that the edit does not undo. */
function shared(effects: readonly Effect[], { lineages }: Upgrade): Effect[] {
  const edited = new Map(lineages.map(({ next }) => [next?.id, next]));
  return narrowed(effects, ({ stored, next }, path) => {
    const other = next && edited.get(next.id);
    if (other === undefined || path === undefined) return other !== undefined;
    return noveltiesOf(at(stored, path), at(next, path)).some((novelty) => novelty.isIn(at(other, path)));
  });
}

/** An edit may point the chart at an input that is not there. What hangs on that shows when it is given the old one. */
async function forWantOfInput(edited: Upgrade, unedited: Upgrade): Promise<Effect[]> {
  const only = (one: Upgrade, other: Upgrade): Upgrade['lookups'] =>
    one.lookups.filter(({ query }) => query.name !== undefined && !other.inputs.has(queryId(query)));
  const dropped = only(unedited, edited);
  const standIns = only(edited, unedited).flatMap(({ query, objects }) => {
    const old = dropped.find((lookup) => sameKind(lookup.query, query) && lookup.objects.length > 0);
    return objects.length === 0 && old ? [[queryId(query), old.objects[0]] as const] : [];
  });
  const supplied = standIns.length > 0 ? await edited.whatIf(new Map(standIns)) : undefined;
  return narrowed(edited.effects, ({ next }, path) => {
    const other = supplied?.objects.find(({ id }) => id === next?.id);
    return other !== undefined && path !== undefined && !isDeepStrictEqual(at(other, path), at(next, path));
  });
}

/** `keeps` is asked of each path, and without one of an effect on a whole object. */
function narrowed(
  effects: readonly Effect[],
  keeps: (lineage: Effect['lineage'], path?: Path) => boolean,
): Effect[] {
  return effects.flatMap((effect) => {
    const paths = effect.paths.filter((path) => keeps(effect.lineage, path));
    return paths.length > 0 || (effect.paths.length === 0 && keeps(effect.lineage))
      ? [{ ...effect, paths }]
      : [];
  });
}

function at(object: ManifestObject | undefined, path: Path): unknown {
  return object && valueAt(bodyOf(object), path);
}
