import { idOf } from '../record/requests.js';
import type { Status } from '../report/model.js';
import { BOUNDS } from '../report/schema.js';
import type { Screen } from '../report/screen.js';
import { table } from '../report/table.js';
import { totals } from '../report/survey-text.js';
import { describeOutcome, describePause, lines, textOf, when, type Line } from '../report/status-text.js';
import type { ReleaseScope } from './on-call-flags.js';
import type { StatusReport } from './status-report.js';

/** `isHistory`: list the forces, and not the releases. */
export function statusText(
  report: StatusReport,
  scope: ReleaseScope,
  isHistory: boolean,
  screen: Screen,
): string {
  const { releases, gates = [], pauses, warnings } = report;
  const [first] = releases;
  const where = scope.namespace === undefined ? '' : ` in namespace ${scope.namespace}`;
  const none = isHistory
    ? `No force is recorded${where} for that time.\n`
    : `No release${where} has a ReleaseTrace: none is traced, or no controller with --trace has run.\n`;
  const shown = gates.filter(({ reason }) => reason === 'InvalidGate' || (!where && !isHistory));
  const gateRows = shown.map(({ name, mode, ready, reason, message }) => [
    name,
    mode,
    ready,
    reason,
    message,
  ]);
  const parts =
    first && scope.name !== undefined
      ? [textOf(first, screen)]
      : [
          first ? (isHistory ? forcesTable : releasesTable)(releases, screen) : none,
          shown.length > 0 && table(['GATE', 'MODE', 'READY', 'REASON', 'MESSAGE'], gateRows, screen),
          lines(pauses.map((pause) => `Paused ${describePause(pause)}`)),
        ];
  return [...parts, lines(warnings.map((warning) => `Warning: ${warning}`))].filter(Boolean).join('\n');
}

function releasesTable(releases: readonly Status[], screen: Screen): string {
  const rows = releases.map(({ standing, pauses, outdated, approved, lastForce: last, ...release }) => [
    idOf(release),
    [standing, pauses && 'paused', approved && 'approved', outdated && 'out of date']
      .filter(Boolean)
      .join(', '),
    last && `${when(last.time, Date.now())}, ${last.outcome ?? 'running'}`,
    ...(release.reason === 'Satisfied' ? [] : [release.reason, release.cause ?? release.message]),
  ]);
  return `${table(['RELEASE', 'STATE', 'LAST FORCE', 'REASON', 'CAUSE'], rows, screen)}\n${totals(releases, screen)}\n`;
}

/** The forces of all these releases, the oldest first. */
function forcesTable(releases: readonly Status[], screen: Screen): string {
  const rows = releases
    .flatMap((release) => (release.forces ?? []).map((force) => ({ id: idOf(release), ...force })))
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time))
    .map((it) => [
      it.time.replace(/\.\d+/, ''),
      it.id,
      it.revision?.toString(),
      describeOutcome(it),
      it.cause,
    ]);
  const notes = releases
    .filter(({ forces }) => forces?.length === BOUNDS.history)
    .map((release) => `${idOf(release)} may have had more: only its last ${BOUNDS.history} forces are kept.`);
  return table(['TIME', 'RELEASE', 'REVISION', 'OUTCOME', 'CAUSE'], rows, screen) + lines(notes);
}

/** Prints each text that is set, on a line of its own. */
export function say(...texts: readonly Line[]): void {
  process.stdout.write(lines(texts));
}
