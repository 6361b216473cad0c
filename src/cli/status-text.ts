import { oneLine } from '../domain/text.js';
import { LIMITS, type RecordedForce } from '../record/format.js';
import { idOf } from '../record/requests.js';
import { when } from '../report/facts.js';
import type { Screen } from '../report/screen.js';
import { totals } from '../report/survey-text.js';
import { textOf } from '../report/trace-text.js';
import type { ReleaseStatus, StatusReport } from './status-report.js';

/** One release's plan and state. */
export function releaseText(release: ReleaseStatus, screen: Screen, now: number): string {
  const { cause, nextAttempt, approval, outdated } = release;
  const facts = {
    Cause: cause,
    'Next attempt': nextAttempt && when(nextAttempt, now),
    Approval: approval,
    'Out of date': outdated,
  };
  return (
    textOf(release, screen) +
    lines(Object.entries(facts).flatMap(([label, text]) => (text ? `${label}: ${text}` : [])))
  );
}

/** One release's last forces. */
export function historyText({ forces }: ReleaseStatus, now: number): string {
  if (forces.length === 0) return 'No force is recorded.\n';
  const entries = forces.flatMap((force) => {
    const { time, revision, cause, planId, changes = [], message } = force;
    const heading = [
      when(time, now),
      outcomeOf(force),
      revision && `revision ${revision}`,
      planId && `plan ${planId}`,
    ];
    const details = [`because ${cause}`, ...changes, ...(message ? [message] : [])];
    return [`  ${heading.filter(Boolean).join(', ')}`, ...details.map((line) => `    ${line}`)];
  });
  return lines(['Forces:', ...entries]);
}

export function releasesTable(releases: readonly ReleaseStatus[], screen: Screen, now: number): string {
  const rows = releases.map((release) => {
    const {
      standing,
      state,
      reason,
      message,
      hold,
      cause,
      outdated,
      forces: [last],
    } = release;
    return [
      idOf(release),
      [standing, release.pauses && 'paused', outdated && 'out of date'].filter(Boolean).join(', '),
      state === 'satisfied' ? '' : (hold ?? reason),
      last ? `${when(last.time, now)}, ${last.outcome ?? 'running'}` : '',
      cause ?? (state === 'satisfied' ? '' : message),
    ];
  });
  return `${table(['RELEASE', 'STATE', 'REASON', 'LAST FORCE', 'CAUSE'], rows, screen)}\n${totals(releases, screen)}\n`;
}

/** The forces of all these releases, the oldest first. */
export function forcesTable(releases: readonly ReleaseStatus[], screen: Screen): string {
  const rows = releases
    .flatMap((release) => release.forces.map((force) => ({ release, ...force })))
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time))
    .map((force) => [
      force.time.replace(/\.\d+/, ''),
      idOf(force.release),
      String(force.revision ?? ''),
      outcomeOf(force),
      force.cause,
    ]);
  const full = releases.filter(({ forces }) => forces.length === LIMITS.forces);
  return (
    table(['TIME', 'RELEASE', 'REVISION', 'OUTCOME', 'CAUSE'], rows, screen) +
    lines(
      full.map(
        (release) => `${idOf(release)} may have had more: only its last ${LIMITS.forces} forces are kept.`,
      ),
    )
  );
}

export function gatesTable(gates: NonNullable<StatusReport['gates']>, screen: Screen): string {
  const rows = gates.map(({ name, mode = '', ready = '', reason = '', message = '' }) => [
    name,
    mode,
    ready,
    reason,
    message,
  ]);
  return rows.length === 0 ? '' : table(['GATE', 'MODE', 'READY', 'REASON', 'MESSAGE'], rows, screen);
}

export function warningsText({ warnings }: StatusReport): string {
  return lines(warnings.map((warning) => `Warning: ${warning}`));
}

export function lines(texts: readonly string[]): string {
  return texts.map((text) => `${oneLine(text)}\n`).join('');
}

function outcomeOf({ outcome = 'running', approved }: RecordedForce): string {
  return approved ? `${outcome} (approved)` : outcome;
}

/** On a terminal, the last column is cut to fit. */
function table(
  titles: readonly string[],
  rows: readonly (readonly string[])[],
  { width, paint }: Screen,
): string {
  const widths = titles.map((title, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), title.length),
  );
  const line = (cells: readonly string[]): string => {
    const start = cells
      .slice(0, -1)
      .map((cell, column) => oneLine(cell).padEnd((widths[column] ?? 0) + 2))
      .join('');
    return (start + oneLine(cells.at(-1) ?? '', Math.max(width - start.length, 40))).trimEnd();
  };
  return [paint('bold', line(titles)), ...rows.map(line), ''].join('\n');
}
