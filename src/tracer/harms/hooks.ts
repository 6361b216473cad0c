import { field } from '../../domain/json.js';
import { contains } from '../../domain/paths.js';
import type { Harm } from '../../domain/trace/harms.js';
import { queryId } from '../../domain/trace/query.js';
import { asServed } from '../dry-run/compare-live.js';
import { lookupOf } from '../inputs/inputs.js';
import { isMissing } from '../upgrade/effects.js';
import { running } from '../upgrade/settings.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import type { Hook } from '../render/manifest.js';
import { hookMatcher, type Without } from './hook-names.js';

const MAX_EXPERIMENTS = 8;

/** A hook would run that not every upgrade of the chart runs, because a lookup has switched it on. */
export async function runsNewHook(upgrade: Upgrade): Promise<Harm[]> {
  const { hooks, subject, reproduction, lookups, whatIf } = upgrade;
  const all = hooks.map(({ hook }) => hook);
  const without = hookMatcher(upgrade);
  const unstored = await without(all, running(subject.stored.hooks, subject));
  // The stored revision's own mode tells what has been switched on since. It cannot tell of a hook that only an upgrade has.
  const upgradeOnly = await without(unstored, running(reproduction.renders[0]?.hooks ?? [], subject));
  const unconditional = async (): Promise<Hook[]> =>
    lookups.length === 0 ? upgradeOnly : running((await whatIf('empty'))?.hooks ?? [], subject);
  const switchedOn = [
    ...unstored.filter((hook) => !upgradeOnly.includes(hook)),
    ...(upgradeOnly.length === 0 ? [] : await without(upgradeOnly, await unconditional())),
    ...(await switchedOnByAbsence(
      all.filter((hook) => !unstored.includes(hook)),
      upgrade,
      without,
    )),
  ];
  return hooks
    .filter(({ hook }) => switchedOn.includes(hook))
    .map(({ ref, hook }) => ({ code: 'RunNewHook', object: ref, detail: hook.events.join(' and ') }));
}

/**
 * A chart may render a migration only while a marker is absent. The install stores that hook, although it never runs
 * it, so the stored revision does not show it as new. A render with the marker in place does.
 */
async function switchedOnByAbsence(
  hooks: readonly Hook[],
  { subject, lookups, live, whatIf }: Upgrade,
  without: Without,
): Promise<Hook[]> {
  const { stored, release } = subject;
  const lost = stored.objects.filter((object) => {
    const { now } = live.objects.get(object.id) ?? {};
    const isLost =
      isMissing(object, subject.absent) ||
      (now !== undefined && !contains(field(now, 'data'), field(asServed(object), 'data')));
    return isLost && lookupOf(object.ref, lookups);
  });
  const ran = stored.hooks.filter(({ events }) => events.some((event) => /-install$|^test$/.test(event)));
  const neverRan =
    release.mode === 'install' ? hooks.filter(({ id }) => !ran.some((each) => each.id === id)) : [];
  const goneWith = async (
    candidates: readonly Hook[],
    shown: readonly [string, unknown][],
  ): Promise<Hook[]> => {
    const render = candidates.length > 0 && shown.length > 0 ? await whatIf(new Map(shown)) : undefined;
    return render ? without(candidates, running(render.hooks, subject)) : [];
  };
  const found = await goneWith(
    hooks,
    lost.map((object) => [object.id, asServed(object)]),
  );
  // One at a time, as a chart may fail on an object that has no content.
  for (const { query } of lookups.filter(({ objects }) => objects.length === 0).slice(0, MAX_EXPERIMENTS)) {
    const { apiGroup, kind, namespace, name = 'marker' } = query;
    const metadata = { namespace, name, labels: {}, annotations: {} };
    const marker = {
      apiVersion: apiGroup ? `${apiGroup}/v1` : 'v1',
      kind,
      metadata,
      data: {},
      spec: {},
      status: {},
    };
    const left = neverRan.filter((hook) => !found.includes(hook));
    found.push(...(await goneWith(left, [[queryId({ ...query, name }), marker]])));
  }
  return found;
}
