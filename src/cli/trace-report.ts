import { pauseOn } from '../domain/force/pause.js';
import { stepsOf } from '../domain/force/survey.js';
import { parseRelease } from '../domain/helm-release.js';
import type { KubeObject } from '../domain/objects.js';
import type { Ref } from '../domain/refs.js';
import { policyFor } from '../domain/trace/allowances.js';
import type { Conclusion } from '../domain/trace/finding.js';
import type { Hold } from '../domain/trace/harms.js';
import { DEFAULT_POLICY } from '../domain/trace/policy.js';
import { verdictOf } from '../domain/trace/verdict.js';
import type { Gate, Verdict } from '../domain/verdicts.js';
import { reportOn } from '../report/describe.js';
import type { Report, TraceReport } from '../report/model.js';
import { pauseReportOf } from '../report/pauses.js';
import { traceReportOf } from '../report/trace-report.js';
import { helmRelease } from '../targets/helm-release.js';
import type { Trace } from '../tracer/trace.js';

export type TraceSummary = Pick<Trace, 'conclusion' | 'lookups' | 'shrunk' | 'cluster'>;

const NO_THROTTLE = { burst: 1, minIntervalMs: 0, maxIntervalMs: 0, observe: false };

/** Judges as a gate with the default `trace` does. `object` is unset if the release could not be read. */
export function reportOf(
  target: Ref,
  object: KubeObject | undefined,
  { conclusion, lookups, shrunk = [], cluster }: TraceSummary,
  word = (hold: Hold): string => hold.message,
): TraceReport {
  const now = Date.now();
  const timed =
    conclusion.state === 'stale' && shrunk.length > 0 ? { ...conclusion, shrunkAt: now } : conclusion;
  const judge = (found: Conclusion): Verdict => ({
    ...verdictOf(target, found, policyFor(object, DEFAULT_POLICY), []),
    cluster,
  });
  const verdict = judge(timed);
  // A release that is in sync has a plan only if one was asked for.
  const planned = conclusion.state === 'fresh' && conclusion.ifForced ? judge(conclusion.ifForced) : verdict;
  const plan = planned.state === 'unsatisfied' ? planned.plan : undefined;
  const report = traceReportOf(decided(target, object, verdict, now), {
    revision: object && parseRelease(object).newest?.version,
    plan: plan && { ...plan, holds: plan.holds.map((hold) => ({ ...hold, message: word(hold) })) },
  });
  const pause = object && pauseOn(target, object, now);
  return {
    ...report,
    ...(pause && { pauses: [pauseReportOf(pause)] }),
    lookups: lookups.map(({ query, objects, shownName = query.name }) => ({
      ...query,
      name: shownName,
      count: objects.length,
    })),
  };
}

/** Asks the force policy. The annotations are left out, so that no earlier force, approval or pause changes the answer. */
function decided(ref: Ref, release: KubeObject | undefined, verdict: Verdict, now: number): Report {
  const gate: Gate = {
    ...{ name: 'trace', mode: 'Force', watchByName: false, traces: true },
    candidates: () => ({ state: 'present', items: [ref] }),
    check: () => verdict,
  };
  const object = release && { ...release, metadata: { ...release.metadata, annotations: undefined } };
  const target = object && ({ state: 'present', object } as const);
  const [step] = stepsOf(
    [{ type: 'report', ref, protocol: helmRelease, gate, verdict, target }],
    NO_THROTTLE,
    now,
  );
  if (step?.state === undefined) throw new Error('a report left no state');
  // Flux is busy only for moments, and a person reads the answer later.
  const decision =
    step.decision?.action === 'wait' && step.decision.reason === 'TargetBusy' ? undefined : step.decision;
  return reportOn(step.state, { gate, verdict }, decision);
}
