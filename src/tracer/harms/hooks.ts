import { arrayAt, field } from '../../domain/json.js';
import { kindId } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { running } from '../upgrade/settings.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { bodyOf, type Hook } from '../render/manifest.js';

/** A hook would run that the stored revision does not have, and that not every upgrade of the chart runs. */
export async function runsNewHook({
  hooks,
  subject,
  reproduction,
  lookups,
  whatIf,
}: Upgrade): Promise<Harm[]> {
  const all = hooks.map(({ hook }) => hook);
  const unstored = without(all, running(subject.stored.hooks, subject));
  // The stored revision's own mode tells what has been switched on since. It cannot tell of a hook that only an upgrade has.
  const upgradeOnly = without(unstored, running(reproduction.renders[0]?.hooks ?? [], subject));
  const unconditional = async (): Promise<Hook[]> =>
    lookups.length === 0 ? upgradeOnly : running((await whatIf('empty'))?.hooks ?? [], subject);
  const armed = [
    ...unstored.filter((hook) => !upgradeOnly.includes(hook)),
    ...(upgradeOnly.length === 0 ? [] : without(upgradeOnly, await unconditional())),
  ];
  return hooks
    .filter(({ hook }) => armed.includes(hook))
    .map(({ ref, hook }) => ({
      code: 'RunNewHook',
      object: ref,
      detail: hook.events.join(' and '),
    }));
}

/** Each of `known` accounts for one hook: by its name, or else by a name that differs in one word, such as a digest. */
function without(hooks: readonly Hook[], known: readonly Hook[]): Hook[] {
  const left = new Set(known);
  const take = (hook: Hook, differences: number): boolean => {
    const match = [...left].find((other) => isLike(hook, other, differences));
    return match !== undefined && left.delete(match);
  };
  return hooks.filter((hook) => !take(hook, 0)).filter((hook) => !take(hook, 1));
}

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
