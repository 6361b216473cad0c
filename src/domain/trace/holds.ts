import { distinct } from '../distinct.js';
import { kindOf, refId, sameKind, type Ref } from '../refs.js';
import { gravestFirst, holdOf, type Harm } from './harms.js';
import type { Forecast, Plan } from './plan.js';
import type { TracePolicy } from './policy.js';

/** Applies a gate's `trace` to a forecast. */
export function planOf(forecast: Forecast, policy: TracePolicy): Plan {
  const { id, revision, causes, lookups, changes, sideEffects, restarts, hooks, notes, dryRun } = forecast;
  const { leftover, failedRelease, shrunkAt } = forecast;
  return {
    ...{ id, revision, causes, lookups, changes, sideEffects, restarts, hooks, notes, dryRun },
    ...{ leftover, failedRelease },
    holds: gravestFirst(harmsIn(forecast).filter((harm) => isHeld(harm, policy))).map(holdOf),
    settlesAt: shrunkAt === undefined ? undefined : shrunkAt + policy.settleMs,
  };
}

/** All that a policy may object to: what the tracer's rules found, and each change, restart and hook. */
function harmsIn({ harms, changes, sideEffects, restarts, hooks }: Forecast): Harm[] {
  const plain = (ref: Ref): Ref => ({ ...kindOf(ref), namespace: ref.namespace, name: ref.name });
  const actions = distinct([...sideEffects, ...changes], (change) => `${change.action} ${refId(change)}`);
  return [
    ...harms,
    ...actions.map((change) => ({ code: change.action, object: plain(change), paths: change.fields })),
    ...restarts.map((object) => ({ code: 'Restart', object }) as const),
    ...hooks.map((hook) => ({ code: 'RunHook', object: plain(hook) }) as const),
  ];
}

function isHeld({ code, object, ifDataKind }: Harm, { allow, deny, dataKinds }: TracePolicy): boolean {
  if (code === 'Restart' || code === 'RunHook') return deny.includes(code);
  if (ifDataKind && !dataKinds.some((kind) => object && sameKind(kind, object))) return false;
  return !allow.some((word) => word === code);
}
