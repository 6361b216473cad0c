/** A release whose last revision failed is forced when, and only when, that has a better chance than before. */
import { describeRef } from '../../domain/refs.js';
import type { Failed } from '../../flux/release-state.js';
import { dependencyOn } from '../dry-run/readiness.js';
import { unappliedPaths } from '../dry-run/compare-live.js';
import type { Manifest } from '../render/manifest.js';
import { blocked, describeFailure, leftFailed, stale, withUpgrade, type Assessment } from './assessment.js';
import { failedInWait, mayCure } from './cure.js';
import { failsWaitOf } from './unready.js';
import { isMissing, withSideEffects } from '../upgrade/effects.js';
import { reproduce } from '../upgrade/reproduce.js';
import type { Subject } from '../upgrade/subject.js';
import type { Upgrade } from '../upgrade/upgrade.js';

export async function assessFailed(given: Subject, state: Failed): Promise<Assessment> {
  const {
    isRolledBack,
    mayRetry,
    failed: { description },
  } = state;
  const failed = await given.parse(state.failed);
  const deployed = state.deployed && (await given.parse(state.deployed));
  const release = { ...given.release, mode: state.failed.mode, deployedAt: state.failed.deployedAt };
  const sinceFailure = await reproduce({ ...given, release, stored: failed, absent: new Set() });
  const rendersDifferently = sinceFailure.due.size > 0;
  const subject = {
    ...{ ...given, release, hasFailed: true },
    stored: {
      objects: isRolledBack ? given.stored.objects : partlyApplied(given, deployed?.objects ?? []),
      hooks: failed.hooks,
    },
  };
  const hasLoss = !isRolledBack && subject.stored.objects.some((object) => isMissing(object, subject.absent));
  if (!rendersDifferently && !hasLoss && !isRolledBack && !mayRetry) return leftFailed(subject);
  const hookWrites = rendersDifferently
    ? sinceFailure.writes.filter(({ next }) => next && 'events' in next)
    : [];
  const isBetter =
    hasLoss || mayCure([...sinceFailure.due, ...hookWrites], { failed, deployed, description, isRolledBack });

  // The failed revision has the same chart and values, so it shows what the inputs change. Going back is the fix.
  const writes = sinceFailure.writes.filter((write) => !deployed || write.read(deployed) !== write.after);
  const reproduction = { ...(await reproduce(subject, sinceFailure.experiments)), writes };
  return withUpgrade(subject, reproduction, async (planned) => {
    const upgrade = withUnapplied(planned);
    // A rollback may have left the release Ready, and as its inputs now want it.
    if (subject.failure === undefined && !upgrade.effects.some(({ due }) => due))
      return { conclusion: { state: 'fresh', unserved: upgrade.unserved } };
    const assessment = await stale(upgrade);
    if (isBetter) return assessment;
    const unchanged = rendersDifferently
      ? 'what has changed since does not touch what failed'
      : 'a force would render the same again';
    const isHopeless = !mayRetry || (isRolledBack && failedInWait({ description }));
    const why = isHopeless ? unchanged : isRolledBack ? undefined : whyRetryWouldFail(upgrade);
    if (why === undefined) return assessment;
    return {
      ...blocked(assessment, 'ReleaseFailed', describeFailure(subject, why)),
      failedOnTheseInputs: !rendersDifferently,
    };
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
function whyRetryWouldFail({ subject, trackedObjects, effects, live }: Upgrade): string | undefined {
  const failsWait = failsWaitOf(subject);
  const unready = trackedObjects.filter((tracked) => {
    const isApplied = !effects.some((effect) => effect.tracked === tracked && effect.due);
    const found = live.objects.get(tracked.next?.id ?? '') ?? {};
    return isApplied && unappliedPaths(found).length === 0 && failsWait(tracked.ref, found.now);
  });
  const [first] = unready;
  if (first === undefined || effects.some(({ action, due }) => due && action === 'Add')) return undefined;
  const { ref } = first;
  subject.log.dependOn(dependencyOn(ref, failsWait));
  return `${describeRef(ref)} is still not ready, although a force would not change it`;
}
