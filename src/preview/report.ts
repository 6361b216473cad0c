/** Reports on a file that has not been applied. */
import type { KubeObject } from '../domain/objects.js';
import { refId, type Ref } from '../domain/refs.js';
import { describeHarm, isApprovable } from '../domain/trace/harms.js';
import type { Status } from '../report/model.js';
import { isHeld, isInSync, isStale, standingOf } from '../report/standing.js';
import { reportOf, withoutCommands, type TraceSummary } from '../cli/trace-report.js';

const UPGRADE = { reason: 'WouldUpgrade', message: 'Flux would upgrade the release' } as const;
const ACTIONS = {
  install: { reason: 'WouldInstall', message: 'Flux would install the release' },
  upgrade: UPGRADE,
  reinstall: UPGRADE,
  none: {
    reason: 'WouldNotUpgrade',
    message:
      'Flux would not upgrade the release; rendergate would force this plan if a gate traces the release',
  },
} as const;

/** `live` is the HelmRelease as the cluster has it. */
export function previewReportOf(
  target: Ref,
  live: KubeObject | undefined,
  { action, ...traced }: TraceSummary & { readonly action?: keyof typeof ACTIONS },
): Status {
  // No gate stops Flux. A hold's remedy is left out, as a plan that is only previewed cannot be approved.
  const judged = { ...traced, gates: action === 'none' ? traced.gates : undefined };
  const report = { ...withoutCommands(reportOf(target, live, judged, describeHarm)), preview: { action } };
  if (isInSync(report)) return { ...report, message: 'the file changes nothing that Flux has deployed' };
  if (!isStale(report)) return report;
  const by = action === 'none' ? 'rendergate' : 'flux';
  return { ...report, ...verdictOn(report.holds, action ?? 'upgrade'), preview: { action, by } };
}

/** Nothing happens now, but the plan is what resuming would do. `what` is suspended. */
export function whenSuspended(report: Status, what: string): Status {
  if (report.preview?.by !== 'flux') return report;
  const message = `${what} is suspended, so Flux does nothing now; this plan is for when it is resumed`;
  const said = isHeld(report)
    ? { notes: [message, ...report.notes] }
    : ({ reason: 'WouldNotUpgrade', message } as const);
  return { ...report, ...said, preview: { ...report.preview, suspended: true } };
}

/**
 * What every upgrade of a release does, such as making new certificates, is not the file's fault. The trace is that of
 * a force of the release as it is.
 */
export function withWarnings(report: Status, { conclusion }: TraceSummary): Status {
  const usual = (conclusion.state === 'fresh' && conclusion.ifForced?.harms) || [];
  const isUsual = ({ code, object, paths }: Status['holds'][number]): boolean =>
    isApprovable(code) &&
    usual.some(
      (harm) =>
        harm.code === code &&
        (harm.object && refId(harm.object)) === (object && refId(object)) &&
        paths.every((path) => harm.paths?.includes(path)),
    );
  const warnings = report.holds.filter(isUsual);
  if (warnings.length === 0) return report;
  const holds = report.holds.filter((hold) => !isUsual(hold));
  return { ...report, ...verdictOn(holds, 'upgrade'), holds, preview: { ...report.preview, warnings } };
}

function verdictOn(
  [hold]: Status['holds'],
  action: keyof typeof ACTIONS,
): Pick<Status, 'standing' | 'hold' | 'reason' | 'message'> {
  const { reason, message } = hold ? { reason: hold.code, message: hold.message } : ACTIONS[action];
  return { standing: standingOf({ state: 'unsatisfied', reason }), hold: hold?.code, reason, message };
}
