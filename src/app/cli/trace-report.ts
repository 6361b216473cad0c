import { parseRelease } from '../../domain/helm-release.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Cause } from '../../domain/reasons.js';
import type { Kind, Ref } from '../../domain/refs.js';
import type { Change, HookRun, Plan } from '../../domain/trace/plan.js';
import { DEFAULT_POLICY } from '../../domain/trace/policy.js';
import type { Query } from '../../domain/trace/query.js';
import { verdictOf } from '../../domain/trace/verdict.js';
import type { State, Unsatisfied, Verdict } from '../../domain/verdicts.js';
import { helmRelease } from '../../targets/helm-release.js';
import type { Pass } from '../../tracer/pass.js';

/** `trace -o json` prints it as it is, so it is public. */
export interface TraceReport extends Cause {
  readonly version: 1;
  readonly namespace?: string;
  readonly name: string;
  readonly revision?: number;
  readonly state: State;
  /** `count` is how many objects the lookup found. */
  readonly lookups: readonly (Query & { readonly count: number })[];
  readonly changes: readonly Change[];
  readonly sideEffects: readonly Change[];
  readonly unserved: readonly Kind[];
  readonly planId?: string;
  readonly restarts: readonly Ref[];
  readonly hooks: readonly HookRun[];
  readonly holds: readonly Cause[];
  readonly notes: readonly string[];
  readonly dryRun?: Plan['dryRun'];
  readonly command?: string;
  readonly approve?: string;
}

/** It judges as a gate with the default `trace` does. `object` is unset if the release could not be read. */
export function reportOf(
  target: Ref,
  object: KubeObject | undefined,
  { conclusion, lookups, shrunk = [] }: Pick<Pass, 'conclusion' | 'lookups' | 'shrunk'>,
): TraceReport {
  const verdict = verdictOf(target, conclusion, DEFAULT_POLICY, []);
  const plan = verdict.state === 'unsatisfied' ? verdict.plan : undefined;
  const { changes = [], sideEffects = [], restarts = [], hooks = [], holds = [], notes = [] } = plan ?? {};
  const { reason, message, command, approve } = explain(target, verdict, shrunk.length > 0);
  return {
    version: 1,
    namespace: target.namespace,
    name: target.name,
    revision: object && parseRelease(object).newest?.version,
    state: verdict.state,
    reason,
    message,
    lookups: lookups.map(({ query, objects }) => ({ ...query, count: objects.length })),
    changes,
    sideEffects,
    unserved: verdict.state === 'unknown' ? [] : verdict.unserved,
    planId: plan?.id,
    restarts,
    hooks,
    holds,
    notes,
    dryRun: plan?.dryRun,
    command,
    approve,
  };
}

type Explanation = Pick<TraceReport, 'reason' | 'message' | 'command' | 'approve'>;

function explain(target: Ref, verdict: Verdict, hasShrunk: boolean): Explanation {
  if (verdict.state === 'satisfied')
    return { reason: 'Satisfied', message: 'the release is in sync with what its chart looks up' };
  if (verdict.state !== 'unsatisfied') return verdict;
  return { ...causeOf(verdict, hasShrunk), command: helmRelease.forceCommand(target) };
}

function causeOf({ hold, plan }: Unsatisfied, hasShrunk: boolean): Cause {
  if (hold) return hold;
  if (hasShrunk)
    return {
      reason: 'InputSettling',
      message: 'a looked-up list may have shrunk, so a force would wait for trace.settle',
    };
  return {
    reason: 'ForceDue',
    message: plan?.failedRelease
      ? 'a force has a better chance than the attempt that failed'
      : 'a force would bring the release in sync',
  };
}
