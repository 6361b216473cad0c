/** Hooks that would run although not every upgrade of the chart runs them. */
import { field } from '../../domain/json.js';
import { contains } from '../../domain/paths.js';
import type { Harm } from '../../domain/trace/harms.js';
import { queryId } from '../../domain/trace/query.js';
import { counterparts, sharedWords } from '../compare/pairing.js';
import type { Write } from '../compare/writes.js';
import { asServed } from '../dry-run/compare-live.js';
import type { ChangedInput } from '../inputs/changes.js';
import { lookupOf } from '../inputs/inputs.js';
import { replacing, withLossesUndone } from '../inputs/what-if.js';
import type { Hook } from '../render/manifest.js';
import { isMissing } from '../upgrade/effects.js';
import { OTHER_SEED, type Experiment } from '../upgrade/experiments.js';
import { running } from '../upgrade/settings.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import type { Trials } from './trials.js';

/** Whether the write brings a hook that the stored revision lacks, or one under another name. */
export function namesHook({ stored, next, keys }: Write): boolean {
  return next !== undefined && 'events' in next && (stored === undefined || keys.join() === 'metadata,name');
}

/** Such a hook is safe if its name merely varies, or if any upgrade has it and no missing input would change it. */
export async function verdictOnNewHook(
  write: Write,
  { subject, reproduction: { experiments } }: Upgrade,
  { altered, lossesUndone }: Trials,
): Promise<'safe' | 'FallBack' | 'RunNewHook'> {
  const { stored, before, after } = write;
  const textIn = (experiment?: Experiment): Promise<string | undefined> =>
    experiments.textIn(write, experiment);
  const pinned = write.read(await experiments.require());
  if (stored) {
    if (before.replace(/\d+/g, '') === after.replace(/\d+/g, '')) return 'safe';
    for (const experiment of [OTHER_SEED, ...altered.slice(0, 2)])
      if (![undefined, '', before, pinned].includes(await textIn(experiment))) return 'safe';
    return (await textIn({ findsNothing: true })) === pinned ? 'safe' : 'RunNewHook';
  }
  const isUpgradeOnly = (await textIn({ mode: subject.release.mode })) === '';
  if (!isUpgradeOnly || !(await textIn({ findsNothing: true }))) return 'RunNewHook';
  const undone = write.read(await experiments.require(lossesUndone));
  if (undone === '') return 'RunNewHook';
  return undone === pinned ? 'safe' : 'FallBack';
}

/** A hook, such as a backup, must not be skipped because its input has gone. */
export async function verdictOnDroppedHook(
  write: Write,
  { reproduction: { experiments } }: Upgrade,
  { anyLossUndone, own }: Trials,
): Promise<'safe' | 'FallBack' | 'Unproven'> {
  const { stored, read } = write;
  const render = await experiments.run(anyLossUndone());
  // Without that render, it is enough that today's inputs give the hook until the release's own objects exist.
  if (!render) return (await experiments.textIn(write, own.beforeCreated)) ? 'safe' : 'Unproven';
  if (!stored || read(render) === '') return 'safe';
  // Made-up keys may switch another hook on.
  return render.hooks.some((hook) => sharedWords(hook, stored) > 0) ? 'FallBack' : 'safe';
}

/**
 * A chart may render a migration only while a marker is absent. The install stores that hook, although it never runs
 * it, so the stored revision does not show it as new. A render with the marker in place does.
 */
export async function switchedOnByAbsence(upgrade: Upgrade): Promise<Harm[]> {
  const { subject, lookups, live, refs, reproduction } = upgrade;
  const { stored, release, vocabulary } = subject;
  const { experiments } = reproduction;
  const all = running(experiments.real.hooks, subject);
  const goneIn = async (experiment: Experiment, candidates: readonly Hook[]): Promise<Hook[]> => {
    if (candidates.length === 0 || !experiment.objects?.size) return [];
    const left = counterparts(all, running((await experiments.require(experiment)).hooks, subject));
    return candidates.filter((hook) => !left.has(hook));
  };
  const known = all.filter((hook) => counterparts(all, running(stored.hooks, subject)).has(hook));
  const lost = stored.objects.filter((object) => {
    const { now } = live.objects.get(object.id) ?? {};
    const lacksData = now !== undefined && !contains(field(now, 'data'), field(asServed(object), 'data'));
    return (isMissing(object, subject.absent) || lacksData) && lookupOf(object.ref, lookups);
  });
  const found = await goneIn(replacing(lost.map((object) => [object.id, asServed(object)])), known);

  const ran = stored.hooks.filter(({ events }) => events.some((event) => /-install$|^test$/.test(event)));
  const neverRan =
    release.mode === 'install' ? known.filter(({ id }) => !ran.some((each) => each.id === id)) : [];
  const markers = lookups.flatMap(({ query: asked, objects }): ChangedInput[] => {
    const query = { ...asked, name: asked.name ?? 'marker' };
    return objects.length > 0
      ? []
      : [{ query, id: queryId(query), state: 'absent', isOwn: false, isCertain: false }];
  });
  const left = neverRan.filter((hook) => !found.includes(hook));
  found.push(...(await goneIn(withLossesUndone(markers, vocabulary), left)));
  return found.map((hook) => ({
    code: 'RunNewHook',
    object: refs.get(hook) ?? hook.ref,
    detail: hook.events.join(' and '),
  }));
}
