/** What the reports on many releases add up to. */
import type { Ref } from '../domain/refs.js';
import type { State } from '../domain/verdicts.js';
import type { ReleaseReport } from './model.js';
import { isHeld } from './standing.js';

export { worstFirst } from './standing.js';

/** `-o json` prints it as it is, so it is public. */
export interface Survey {
  readonly version: 1;
  /** The worst comes first. */
  readonly releases: readonly ReleaseReport[];
  /** With `--uses` or `--without`, the releases that could not be traced, and so may look the object up too. */
  readonly untraced?: readonly ReleaseReport[];
  /** With those, the releases that name the object in `valuesFrom`, which is no lookup. */
  readonly valuesFrom?: readonly Pick<Ref, 'namespace' | 'name'>[];
}

export const EXIT_CODES: Readonly<Record<State, number>> = {
  satisfied: 0,
  unsatisfied: 1,
  waiting: 1,
  unknown: 2,
};

export type FailOn = 'any' | 'stale' | 'held';

export function exitCodeOf(reports: readonly ReleaseReport[], failOn: FailOn): number {
  const counts = (report: ReleaseReport): boolean =>
    failOn === 'any' ||
    isBroken(report) ||
    isHeld(report) ||
    (failOn === 'stale' && report.state === 'unsatisfied');
  return reports.filter(counts).reduce((code, { state }) => Math.max(code, EXIT_CODES[state]), 0);
}

/** An edit that cannot be previewed, or a chart that fails without an object, is what the user asked to find out. */
function isBroken({ state, reason, preview, without }: ReleaseReport): boolean {
  return (
    state === 'unknown' && (preview !== undefined || (without !== undefined && reason === 'RenderFailed'))
  );
}
