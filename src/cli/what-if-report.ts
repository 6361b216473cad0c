/** Reports on a file that has not been applied, or on an object that has not been deleted. */
import type { KubeObject } from '../domain/objects.js';
import type { Ref } from '../domain/refs.js';
import { describeHarm } from '../domain/trace/harms.js';
import type { ReleaseReport, TraceReport } from '../report/model.js';
import { isInSync, isStale, standingOf } from '../report/standing.js';
import { reportOf, type TraceSummary } from './trace-report.js';

type Preview = NonNullable<TraceReport['preview']>;

const UPGRADE = { reason: 'WouldUpgrade', message: 'Flux would upgrade the release' } as const;
const ACTIONS = {
  install: { reason: 'WouldInstall', message: 'Flux would install the release' },
  upgrade: UPGRADE,
  reinstall: UPGRADE,
  uninstall: UPGRADE,
  none: {
    reason: 'WouldNotUpgrade',
    message:
      'Flux would not upgrade the release; rendergate would force this plan if a gate traces the release',
  },
} as const;

export function reportWithout(report: ReleaseReport, gone: Ref): ReleaseReport {
  return { ...withoutCommands(report), without: gone };
}

/** `live` is the HelmRelease as the cluster has it. */
export function previewReportOf(
  target: Ref,
  live: KubeObject | undefined,
  { action, ...traced }: TraceSummary & Preview,
): TraceReport {
  // A hold's remedy is left out: no gate stops Flux, and a plan that is only previewed cannot be approved.
  const report = { ...withoutCommands(reportOf(target, live, traced, describeHarm)), preview: { action } };
  if (isInSync(report)) return { ...report, message: 'the file changes nothing that Flux has deployed' };
  if (!isStale(report)) return report;
  const [hold] = report.holds;
  const { reason, message } = hold ? { ...hold, reason: hold.code } : ACTIONS[action ?? 'upgrade'];
  const by = action === 'none' ? 'rendergate' : 'flux';
  return {
    ...report,
    standing: standingOf({ state: 'unsatisfied', reason }),
    hold: hold?.code,
    reason,
    message,
    preview: { action, by },
  };
}

/** The id could be that of a real plan, and a command would act on the cluster as it is now. */
function withoutCommands<Each extends ReleaseReport>(report: Each): Each {
  const none = {
    planId: undefined,
    command: undefined,
    approve: undefined,
    pauses: undefined,
  };
  return { ...report, ...none };
}
