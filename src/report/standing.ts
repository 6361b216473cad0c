import { STANDINGS, type Report, type Standing } from './model.js';

/** Why a stale target may go unforced although nothing is wrong with the force. Any other reason needs a person. */
const NOT_HOLDS = new Set<Report['reason']>([
  // These pass by themselves.
  'ForceDue',
  'Forcing',
  'Queued',
  'Throttled',
  'BackingOff',
  'RequestPending',
  'TargetBusy',
  'InputSettling',
  'OutsideWindow',
  'AwaitingDependency',
  'AwaitingWave',
  'ValuesChanged',
  'WorkloadUnready',
  'ApiError',
  'Syncing',
  'Tracing',
  // Someone asked for these.
  'Observing',
  'Paused',
  'WouldInstall',
  'WouldUpgrade',
  'WouldNotUpgrade',
]);

type Verdict = Pick<Report, 'state' | 'reason'>;

export function isHeld({ state, reason }: Verdict): boolean {
  return state === 'unsatisfied' && !NOT_HOLDS.has(reason);
}

/** `hasFailed`: the target's last install or upgrade failed, and it has not recovered. */
export function standingOf(verdict: Verdict, hasFailed = false): Standing {
  const { state, reason } = verdict;
  if (hasFailed || reason === 'ReleaseFailed') return 'failed';
  if (state === 'unsatisfied') return isHeld(verdict) ? 'held' : 'stale';
  return state === 'satisfied' ? 'in sync' : state;
}

/** Reports of equal standing keep their order. */
export function worstFirst<Each extends Pick<Report, 'standing'>>(reports: readonly Each[]): Each[] {
  return reports.toSorted((a, b) => STANDINGS.indexOf(a.standing) - STANDINGS.indexOf(b.standing));
}

/** Each standing that occurs, the worst first. */
export function countStandings(reports: readonly Report[]): (readonly [Standing, number])[] {
  return STANDINGS.map(
    (standing) => [standing, reports.filter((each) => each.standing === standing).length] as const,
  ).filter(([, count]) => count > 0);
}
