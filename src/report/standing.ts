import { rowFor, STANDINGS, type Reason, type Standing } from '../domain/reasons.js';
import type { State } from '../domain/verdicts.js';
import type { Status } from './model.js';

type Stated = Pick<Status, 'standing' | 'reason' | 'planId'>;

/** `hasFailed`: the target's last install or upgrade failed, and it has not recovered. */
export function standingOf({ state, reason }: { state: State; reason: Reason }, hasFailed = false): Standing {
  const { standing, holdsForce } = rowFor(reason);
  if (hasFailed || standing === 'failed') return 'failed';
  if (state === 'unsatisfied') return standing === 'held' || holdsForce ? 'held' : 'stale';
  return state === 'satisfied' ? 'in sync' : state;
}

/** A failed target may also be held, stale, unknown or in sync, and its reason tells which. */
function standingBesideFailure({ standing, reason, planId }: Stated): Standing {
  if (reason === 'ReleaseFailed' && planId !== undefined) return 'held';
  return standing === 'failed' ? rowFor(reason).standing : standing;
}

export function isHeld(report: Stated): boolean {
  return standingBesideFailure(report) === 'held';
}

/** Whether a force would repair it, be that held or not. */
export function isStale(report: Stated): boolean {
  return isHeld(report) || standingBesideFailure(report) === 'stale';
}

export function isInSync(report: Stated): boolean {
  return standingBesideFailure(report) === 'in sync';
}

export function isUnknown(report: Stated): boolean {
  return standingBesideFailure(report) === 'unknown';
}

/** For `trace` and `check`. */
export function exitCodeFor(report: Stated): 0 | 1 | 2 {
  return isUnknown(report) ? 2 : report.standing === 'in sync' ? 0 : 1;
}

/** Reports of equal standing keep their order. */
export function worstFirst<Each extends Pick<Status, 'standing'>>(reports: readonly Each[]): Each[] {
  return reports.toSorted((a, b) => STANDINGS.indexOf(a.standing) - STANDINGS.indexOf(b.standing));
}

/** Each standing that occurs, the worst first. */
export function countStandings(reports: readonly Stated[]): (readonly [Standing, number])[] {
  return STANDINGS.map(
    (standing) => [standing, reports.filter((each) => each.standing === standing).length] as const,
  ).filter(([, count]) => count > 0);
}

/** Of what several gates say of one target, the worst and, of equals, one that can be approved. */
export function worstOf(statuses: readonly Status[]): Status | undefined {
  const rank = ({ standing, approve }: Status): number => 2 * STANDINGS.indexOf(standing) + (approve ? 0 : 1);
  return statuses.toSorted((a, b) => rank(a) - rank(b) || ((a.gate ?? '') < (b.gate ?? '') ? -1 : 1))[0];
}
