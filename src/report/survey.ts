/** What the reports on many releases add up to. */
import type { Ref } from '../domain/refs.js';
import type { Status } from './model.js';
import { exitCodeFor, isHeld, isStale, isUnknown } from './standing.js';

/** `-o json` prints it as it is, so it is public. */
export interface Survey {
  readonly version: 1;
  /** The worst comes first. */
  readonly releases: readonly Status[];
  /** With `--uses`, `--without` or `-f`, the releases that could not be judged, and so may be affected too. */
  readonly untraced?: readonly Status[];
  /** With `--uses` or `--without`, the releases that name the object in `valuesFrom`, which is no lookup. */
  readonly valuesFrom?: readonly Pick<Ref, 'namespace' | 'name'>[];
  /** With `--uses`, the workloads whose pods mount the object or take variables from it. */
  readonly mountedBy?: readonly Ref[];
  /** With `-f`, the objects of the file that SOPS has encrypted. */
  readonly notJudged?: readonly Ref[];
  readonly notes?: readonly string[];
}

export const FAIL_ON = ['any', 'stale', 'held', 'failed', 'waiting', 'unknown'] as const;
export type FailOn = (typeof FAIL_ON)[number];

/** Reads a list such as `stale,unknown`. */
export function parseFailOn(text: string): FailOn[] | undefined {
  const words = text.split(',').map((typed) => FAIL_ON.find((word) => word === typed.trim()));
  return words.every((word) => word !== undefined) ? words : undefined;
}

export function exitCodeOf(reports: readonly Status[], failOn: readonly FailOn[]): number {
  const failing = reports.filter((report) => fails(report, failOn));
  return failing.reduce((code, report) => Math.max(code, exitCodeFor(report)), 0);
}

/** A line for standard error, if the exit code ignores releases that could not be traced. */
export function warningOf(reports: readonly Status[], failOn: readonly FailOn[]): string | undefined {
  const ignored = reports.filter((report) => isUnknown(report) && !fails(report, failOn));
  if (ignored.length === 0) return undefined;
  const reasons = [...new Set(ignored.map(({ reason }) => reason))].join(', ');
  return (
    `${ignored.length} of ${reports.length} releases could not be traced (${reasons}), and the exit code ignores them; ` +
    `to count them, use --fail-on=${[...failOn, 'unknown'].join(',')}`
  );
}

function fails(report: Status, failOn: readonly FailOn[]): boolean {
  const matches: Record<FailOn, boolean> = {
    any: true,
    stale: isStale(report),
    held: isHeld(report),
    failed: report.standing === 'failed',
    waiting: report.standing === 'waiting' || (report.reason === 'ReleaseFailed' && !isStale(report)),
    unknown: isUnknown(report),
  };
  return isBroken(report) || failOn.some((word) => matches[word]);
}

/** An edit that cannot be previewed, or a chart that fails without an object, is what the user asked to find out. */
function isBroken(report: Status): boolean {
  const { reason, preview, without } = report;
  return isUnknown(report) && (preview !== undefined || (without !== undefined && reason === 'RenderFailed'));
}
