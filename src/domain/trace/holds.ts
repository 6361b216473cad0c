import { distinct } from '../distinct.js';
import { kindOf, refId, sameKind, type Ref } from '../refs.js';
import { isAllowed, type ReleasePolicy } from './allowances.js';
import { gravestFirst, holdOf, type Harm } from './harms.js';
import type { Change, Forecast, Plan } from './plan.js';

/** Applies a gate's `trace` to a forecast. */
export function planOf(forecast: Forecast, policy: ReleasePolicy): Plan {
  const { id, revision, causes, lookups, changes, sideEffects, restarts, hooks, notes, dryRun } = forecast;
  const { leftover, failedRelease, deletedDrift, shrunkAt } = forecast;
  const { changedDrift, isDriftCorrection, blocker, isRevert, retriesByDefault } = forecast;
  return {
    ...{ id, revision, causes, lookups, changes, sideEffects, restarts, hooks, notes, dryRun },
    ...{ leftover, failedRelease, deletedDrift },
    ...{ changedDrift, isDriftCorrection, blocker, isRevert, retriesByDefault },
    holds: gravestFirst(harmsIn(forecast).filter((harm) => isHeld(harm, policy))).map(holdOf),
    settlesAt: shrunkAt === undefined ? undefined : shrunkAt + policy.settleMs,
  };
}

/** All that a policy may object to: what the tracer's rules found, and each change, restart and hook. */
function harmsIn({ harms, changes, sideEffects, restarts, hooks, finished = [] }: Forecast): Harm[] {
  const plain = (ref: Ref): Ref => ({ ...kindOf(ref), namespace: ref.namespace, name: ref.name });
  const actions = distinct([...sideEffects, ...changes], (change) => `${change.action} ${refId(change)}`);
  // Removing a Job that has finished takes nothing away.
  const isTidying = (change: Change): boolean =>
    change.action === 'Remove' && finished.some((ref) => refId(ref) === refId(change));
  return [
    ...harms,
    ...actions
      .filter((change) => !isTidying(change))
      .map((change) => ({ code: change.action, object: plain(change), paths: change.fields })),
    ...restarts.map((object) => ({ code: 'Restart', object }) as const),
    ...hooks.map((hook) => ({ code: 'RunHook', object: plain(hook) }) as const),
  ];
}

export function isHeld(harm: Harm, policy: ReleasePolicy): boolean {
  const { code, object, ifDataKind } = harm;
  if (code === 'Restart' || code === 'RunHook') return policy.deny.includes(code);
  if (ifDataKind && !policy.dataKinds.some((kind) => object && sameKind(kind, object))) return false;
  return !isAllowed(harm, policy);
}
