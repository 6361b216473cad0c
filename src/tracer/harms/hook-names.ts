/** A hook may have a new name in each revision: after the revision's number, a random word, or an input. */
import { arrayAt, field } from '../../domain/json.js';
import { kindId } from '../../domain/refs.js';
import { bodyOf, type Hook, type Render } from '../render/manifest.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { alteredAnswers } from './altered.js';

/** The upgrade's `hooks` that are not among `known`. Each known hook accounts for one of them. */
export type Without = (hooks: readonly Hook[], known: readonly Hook[]) => Promise<Hook[]>;

/** A similar name is not enough to be the same hook. Another render must show that the name does change. */
export function hookMatcher({ renders: [next, twin], reproduction, lookups, whatIf }: Upgrade): Without {
  const has = (render: Render, hook: Hook): boolean => render.hooks.some((other) => isLike(hook, other, 0));
  const renames = (render: Render | undefined, hook: Hook): boolean =>
    render !== undefined &&
    !has(render, hook) &&
    render.hooks.some((other) => isLike(hook, other, 1) && !has(next, other));
  let altered: Promise<Render | undefined> | undefined;
  const nameChanges = async (hook: Hook): Promise<boolean> =>
    renames(twin, hook) ||
    renames(reproduction.renders[0], hook) ||
    renames(await (altered ??= whatIf(alteredAnswers(lookups))), hook);

  return async (hooks, known) => {
    const left = new Set(known);
    const find = (hook: Hook, differences: number): Hook | undefined =>
      [...left].find((other) => isLike(hook, other, differences));
    const unnamed = hooks.filter((hook) => {
      const same = find(hook, 0);
      return !(same && left.delete(same));
    });
    const unknown: Hook[] = [];
    for (const hook of unnamed) {
      const similar = find(hook, 1);
      if (similar && (await nameChanges(hook))) left.delete(similar);
      else unknown.push(hook);
    }
    return unknown;
  };
}

/** Their names differ in at most that many words. */
function isLike(hook: Hook, other: Hook, differences: number): boolean {
  const [words = [], others = []] = [hook, other].map(({ ref }) => ref.name.split(/[-.]/));
  const differing = words.filter((word, index) => word !== others[index]);
  return (
    kindId(hook.ref) === kindId(other.ref) &&
    hook.events.every((event) => other.events.includes(event)) &&
    words.length === others.length &&
    differing.length <= differences &&
    // Two hooks that do different things under names such as `db-backup` and `db-drop` are not one.
    (differing.length === 0 || commandsOf(hook) === commandsOf(other))
  );
}

function commandsOf(hook: Hook): string {
  const spec = field(bodyOf(hook), 'spec');
  const containers = arrayAt(field(spec, 'template', 'spec') ?? spec, 'containers');
  return JSON.stringify(
    containers.map((container) => [field(container, 'command'), field(container, 'args')]),
  );
}
