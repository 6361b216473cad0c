import type { Cause } from '../reasons.js';
import { describeRef, describeRefs, sameKind, type Ref } from '../refs.js';
import type { Forecast, Harm, Plan } from './plan.js';
import { ACTIONS, type TracePolicy } from './policy.js';

type Rule = (forecast: Forecast, policy: TracePolicy) => readonly Harm[];

/** The rules that hang on a gate's `trace`. Those that need the renders are the tracer's. */
const RULES: readonly Rule[] = [({ harms }) => harms, gateData, actions, restarts, hooks];

/** Applies a gate's `trace` to a forecast. */
export function planOf(forecast: Forecast, policy: TracePolicy): Plan {
  const { id, revision, causes, lookups, changes, sideEffects, restarts, hooks, notes, dryRun } = forecast;
  const { leftover, failedRelease, shrunkAt } = forecast;
  const holds = RULES.flatMap((rule) => rule(forecast, policy))
    .filter(({ permit }) => permit === undefined || !policy.allow.includes(permit))
    .map(withRemedy);
  return {
    ...{ id, revision, causes, lookups, changes, sideEffects, restarts, hooks, notes, dryRun },
    ...{ leftover, failedRelease },
    holds: [...new Map(holds.map((hold) => [hold.message, hold])).values()],
    settlesAt: shrunkAt === undefined ? undefined : shrunkAt + policy.settleMs,
  };
}

function withRemedy({ reason, message, permit }: Harm): Cause {
  return { reason, message: permit ? `${message}, and trace.allow does not list ${permit}` : message };
}

export function recreatedData(ref: Ref): Harm {
  const message = `a force would create ${describeRef(ref)} anew, without its data`;
  return { reason: 'ChangeNotAllowed', permit: 'RecreateData', message };
}

function gateData({ changes }: Forecast, { dataKinds }: TracePolicy): Harm[] {
  return changes
    .filter((change) => change.action === 'Restore' && dataKinds.some((kind) => sameKind(kind, change)))
    .map(recreatedData);
}

function actions({ changes, sideEffects }: Forecast): Harm[] {
  return ACTIONS.flatMap((permit): Harm[] => {
    const objects = [...changes, ...sideEffects].filter(({ action }) => action === permit);
    const message = `a force would ${permit.toLowerCase()} ${describeRefs(objects)}`;
    return objects.length === 0 ? [] : [{ reason: 'ChangeNotAllowed', permit, message }];
  });
}

function restarts(forecast: Forecast, { deny }: TracePolicy): Harm[] {
  const message = `a force would restart ${describeRefs(forecast.restarts)}, and trace.deny lists Restart`;
  return deny.includes('Restart') && forecast.restarts.length > 0
    ? [{ reason: 'ChangeNotAllowed', message }]
    : [];
}

function hooks(forecast: Forecast, { deny }: TracePolicy): Harm[] {
  const message = `a force would run the hook ${describeRefs(forecast.hooks)}, and trace.deny lists RunHook`;
  return deny.includes('RunHook') && forecast.hooks.length > 0
    ? [{ reason: 'ChangeNotAllowed', message }]
    : [];
}
