/** What the reports on many releases add up to. */
import type { Ref } from '../domain/refs.js';
import type { State } from '../domain/verdicts.js';
import type { TraceReport } from './model.js';

/** `-o json` prints it as it is, so it is public. */
export interface Survey {
  readonly version: 1;
  /** The worst comes first. */
  readonly releases: readonly TraceReport[];
  /** With `--uses` or `--without`, the releases that could not be traced, and so may look the object up too. */
  readonly untraced?: readonly TraceReport[];
  /** With those, the releases that name the object in `valuesFrom`, which is no lookup. */
  readonly valuesFrom?: readonly Pick<Ref, 'namespace' | 'name'>[];
}

/** The worst comes first. */
export const STANDINGS = ['held', 'stale', 'unknown', 'waiting', 'in sync'] as const;
export type Standing = (typeof STANDINGS)[number];

const UNHELD: readonly TraceReport['reason'][] = [
  'ForceDue',
  'InputSettling',
  'WouldInstall',
  'WouldUpgrade',
  'WouldNotUpgrade',
];

export function standingOf({ state, reason }: TraceReport): Standing {
  if (state === 'unsatisfied') return UNHELD.includes(reason) ? 'stale' : 'held';
  return state === 'satisfied' ? 'in sync' : state;
}

/** Reports of equal standing keep their order. */
export function worstFirst(reports: readonly TraceReport[]): TraceReport[] {
  const rank = (report: TraceReport): number => STANDINGS.indexOf(standingOf(report));
  return reports.toSorted((a, b) => rank(a) - rank(b));
}

export const EXIT_CODES: Readonly<Record<State, number>> = {
  satisfied: 0,
  unsatisfied: 1,
  waiting: 1,
  unknown: 2,
};

export type FailOn = 'any' | 'stale' | 'held';

export function exitCodeOf(reports: readonly TraceReport[], failOn: FailOn): number {
  const counts = (report: TraceReport): boolean =>
    failOn === 'any' || isBroken(report) || standingOf(report) === 'held' || standingOf(report) === failOn;
  return reports.filter(counts).reduce((code, { state }) => Math.max(code, EXIT_CODES[state]), 0);
}

/** That an edit cannot be previewed, or that a chart fails without an object, is the very thing that was asked. */
function isBroken({ state, reason, preview, without }: TraceReport): boolean {
  return (
    state === 'unknown' && (preview !== undefined || (without !== undefined && reason === 'RenderFailed'))
  );
}
