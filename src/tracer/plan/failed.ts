/** A release whose last revision failed is forced when, and only when, that has a better chance than before. */
import { describeRef } from '../../domain/refs.js';
import type { Failed } from '../../flux/release-state.js';
import { compare } from '../compare/differences.js';
import { dependencyOn } from '../dry-run/readiness.js';
import { unappliedPaths } from '../dry-run/compare-live.js';
import type { Manifest } from '../render/manifest.js';
import { leftFailed, stale, withUpgrade, type Assessment } from './assessment.js';
import { failsWaitOf } from './unready.js';
import { anyDiffers, isMissing, withSideEffects } from '../upgrade/effects.js';
import { reproduce } from '../upgrade/reproduce.js';
import type { Subject } from '../upgrade/subject.js';
import type { Upgrade } from '../upgrade/upgrade.js';

const NEVER_READY = /timed? ?out|deadline|not ready|failed early/i;

export async function assessFailed(given: Subject, state: Failed): Promise<Assessment> {
  const {
    isRolledBack,
    mayRetry,
    failed: { description },
  } = state;
  const failed = await given.parse(state.failed);
  const deployed = state.deployed ? (await given.parse(state.deployed)).objects : [];
  const { renders, compared } = await reproduce({ ...given, stored: failed });
  const rendersDifferently = anyDiffers(compared, new Set());
  const subject = {
    ...given,
    stored: {
      objects: isRolledBack ? given.stored.objects : partlyApplied(given, deployed),
      hooks: failed.hooks,
    },
    tried: [failed.objects, deployed],
  };
  const hasLoss = !isRolledBack && subject.stored.objects.some((object) => isMissing(object, subject.absent));
  const isBetter = rendersDifferently || hasLoss;
  const timedOut = isRolledBack && NEVER_READY.test(description) && !description.includes('hooks failed');
  if (!isBetter && (!mayRetry || timedOut)) return leftFailed(subject);

  const reproduction = {
    renders,
    compared: await compare(
      subject.stored.objects,
      renders.map(({ objects }) => objects),
    ),
  };
  return withUpgrade(subject, reproduction, (planned) => {
    const upgrade = withUnapplied(planned);
    // A rollback may have left the release Ready, and as its inputs now want it.
    if (subject.failure === undefined && !upgrade.effects.some(({ due }) => due))
      return { conclusion: { state: 'fresh', unserved: upgrade.unserved } };
    return isBetter || isRolledBack ? stale(upgrade) : retry(upgrade);
  });
}

/** What the cluster has of the release. A failed revision may not have got to create an object, or to delete one. */
function partlyApplied({ stored, absent }: Subject, deployed: Manifest): Manifest {
  const [had, has] = [deployed, stored.objects].map((objects) => new Set(objects.map(({ id }) => id)));
  return [
    ...stored.objects.filter(({ id }) => !absent.has(id) || had?.has(id)),
    ...deployed.filter(({ id }) => !has?.has(id)),
  ];
}

/** A failed revision's manifest does not tell how much of it was applied. The dry run does. */
export function withUnapplied(upgrade: Upgrade): Upgrade {
  const unapplied = upgrade.trackedObjects.flatMap((tracked) =>
    unappliedPaths(upgrade.live.objects.get(tracked.next?.id ?? '') ?? {}).map((path) => ({ tracked, path })),
  );
  return { ...upgrade, effects: withSideEffects(upgrade.effects, unapplied) };
}

/** The same upgrade again can get past an obstacle that has gone. It cannot help an object that it has applied, and that does not start. */
function retry(upgrade: Upgrade): Assessment | Promise<Assessment> {
  const { subject, trackedObjects, effects, live } = upgrade;
  const failsWait = failsWaitOf(subject);
  const unready = trackedObjects.filter((tracked) => {
    const isApplied = !effects.some((effect) => effect.tracked === tracked && effect.due);
    const found = live.objects.get(tracked.next?.id ?? '') ?? {};
    return isApplied && unappliedPaths(found).length === 0 && failsWait(tracked.ref, found.now);
  });
  const [first] = unready;
  if (first === undefined || effects.some(({ action, due }) => due && action === 'Add'))
    return stale(upgrade);
  const { ref } = first;
  subject.log.dependOn(dependencyOn(ref, failsWait));
  return leftFailed(subject, `${describeRef(ref)} is still not ready, although a force would not change it`);
}
