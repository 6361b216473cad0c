import type { PlanReport, Report, TraceReport } from './model.js';
import { holdReportOf } from './plan-summary.js';

interface Details extends Pick<TraceReport, 'revision' | 'lookups'> {
  readonly plan?: Partial<PlanReport>;
}

export function traceReportOf(report: Report, { revision, lookups, plan = {} }: Details): TraceReport {
  const { changes = [], sideEffects = [], restarts = [], hooks = [], holds = [], notes = [], dryRun } = plan;
  return {
    version: 1,
    ...report,
    ...{ revision, lookups, changes, sideEffects, restarts, hooks },
    ...{ holds: holds.map(holdReportOf), notes, dryRun },
  };
}
