import { approveCommand, holdBeyondApproval } from '../domain/force/approval.js';
import { parseRelease } from '../domain/helm-release.js';
import type { KubeObject } from '../domain/objects.js';
import type { Cause } from '../domain/reasons.js';
import type { Ref } from '../domain/refs.js';
import { DEFAULT_POLICY } from '../domain/trace/policy.js';
import { verdictOf } from '../domain/trace/verdict.js';
import type { Unsatisfied, Verdict } from '../domain/verdicts.js';
import { helmRelease } from '../targets/helm-release.js';
import type { Pass } from '../tracer/trace.js';
import type { TraceReport } from '../report/model.js';

export type { TraceReport };

export type PassSummary = Pick<Pass, 'conclusion' | 'lookups' | 'shrunk' | 'cluster'>;

/** It judges as a gate with the default `trace` does. `object` is unset if the release could not be read. */
export function reportOf(
  target: Ref,
  object: KubeObject | undefined,
  { conclusion, lookups, shrunk = [], cluster }: PassSummary,
): TraceReport {
  const verdict = verdictOf(target, conclusion, DEFAULT_POLICY, []);
  const plan = verdict.state === 'unsatisfied' ? verdict.plan : undefined;
  const { changes = [], sideEffects = [], restarts = [], hooks = [], holds = [], notes = [] } = plan ?? {};
  const { reason, message, command, approve } = explain(target, object, verdict, shrunk.length > 0);
  return {
    version: 1,
    namespace: target.namespace,
    name: target.name,
    revision: object && parseRelease(object).newest?.version,
    cluster,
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

function explain(
  target: Ref,
  object: KubeObject | undefined,
  verdict: Verdict,
  hasShrunk: boolean,
): Explanation {
  if (verdict.state === 'satisfied')
    return { reason: 'Satisfied', message: 'the release is in sync with what its chart looks up' };
  if (verdict.state !== 'unsatisfied') return verdict;
  const obstacle = object && helmRelease.obstacle(object, { requestOverdue: true, fixesFailure: true });
  const { reason, message } = causeOf(verdict, hasShrunk);
  if (obstacle?.action === 'hold') {
    const both = { reason, message: `${message}; and ${obstacle.reason}: ${obstacle.message}` };
    return { ...(verdict.hold ? both : obstacle), command: obstacle.command };
  }
  const isApprovable = reason !== 'ForceDue' && holdBeyondApproval(verdict) === undefined;
  const approve = isApprovable && verdict.plan ? approveCommand(target, verdict.plan.id) : undefined;
  return { reason, message, command: helmRelease.forceCommand(target), approve };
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
