import type { PlanReport, Report, ReleaseReport } from './model.js';
import { holdReportOf } from './plan-summary.js';

interface Details extends Pick<ReleaseReport, 'revision'> {
  readonly plan?: Partial<PlanReport>;
}

export function traceReportOf(report: Report, { revision, plan = {} }: Details): ReleaseReport {
  const { changes = [], sideEffects = [], restarts = [], hooks = [], holds = [], notes = [], dryRun } = plan;
  return {
    version: 1,
    ...report,
    ...{ revision, changes, sideEffects, restarts, hooks },
    ...{ holds: holds.map(holdReportOf), notes, dryRun },
  };
}
