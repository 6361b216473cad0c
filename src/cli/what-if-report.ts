/** Reports on what is not so: a file that was not applied, or an object that was not deleted. */
import type { KubeObject } from '../domain/objects.js';
import type { Cause } from '../domain/reasons.js';
import type { Ref } from '../domain/refs.js';
import type { FluxAction } from '../tracer/plan/edit.js';
import { reportOf, type PassSummary, type TraceReport } from './trace-report.js';

export function reportWithout(report: TraceReport, gone: Ref): TraceReport {
  return { ...unapprovable(report), without: gone };
}

/** `live` is the HelmRelease as the cluster has it. */
export function previewReportOf(
  target: Ref,
  live: KubeObject | undefined,
  { action, ...traced }: PassSummary & { readonly action?: FluxAction },
): TraceReport {
  const report = unapprovable(reportOf(target, live, traced));
  const holds = report.holds.map(asHarm);
  const verdict = (): Partial<TraceReport> => {
    if (report.state === 'satisfied') return { message: 'the file changes nothing that Flux has deployed' };
    if (report.state !== 'unsatisfied') return {};
    if (action === 'install') return { reason: 'WouldInstall', message: 'Flux would install the release' };
    return action === 'none'
      ? {
          reason: 'WouldNotUpgrade',
          message: 'the release would differ from its render until the next upgrade',
        }
      : { reason: 'WouldUpgrade', message: 'Flux would upgrade the release' };
  };
  return { ...report, ...(holds[0] ?? verdict()), holds, preview: { action } };
}

/** An id could be that of a real plan, and a command would act on the cluster as it is. */
function unapprovable(report: TraceReport): TraceReport {
  return { ...report, planId: undefined, command: undefined, approve: undefined };
}

/** No gate stands between a file and Flux, so a hold is only a warning, and its remedy does not apply. */
function asHarm({ reason, message }: Cause): Cause {
  const bare = message
    .replace(/^a force would/, 'Flux would')
    .replace(/, and trace\.allow does not list (\w+)$/, ' ($1)')
    .replace(/, or approve the plan$/, '');
  return { reason, message: bare };
}
