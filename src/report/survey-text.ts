import { listFew } from '../domain/first-few.js';
import { groupBy } from '../domain/group-by.js';
import { describeRef, type Ref } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { describeQuery, queryId } from '../domain/trace/query.js';
import type { Standing } from '../domain/reasons.js';
import type { Status } from './model.js';
import type { Colour, Screen } from './screen.js';
import { countStandings, isInSync, isStale } from './standing.js';
import type { Survey } from './survey.js';
import { headingOf, paintedDiff, textOf } from './status-text.js';
import { table, type Cell } from './table.js';

const COLOURS: Readonly<Record<Standing, Colour>> = {
  failed: 'red',
  held: 'red',
  stale: 'yellow',
  unknown: 'magenta',
  waiting: 'cyan',
  'in sync': 'green',
};
const RELEASES_NAMED = 5;

/** `object` is that of `--uses` or `--without`. */
export function surveyText(survey: Survey, screen: Screen, object?: Ref): string {
  const { releases, untraced = [], valuesFrom = [], mountedBy = [], notes = [] } = survey;
  const details = releases.flatMap((report) => {
    if (report.without && !isInSync(report)) return textOf(report, screen);
    return report.diff ? `${oneLine(headingOf(report))}\n${paintedDiff(report.diff, screen)}` : [];
  });
  const named = object && oneLine(describeRef(object));
  const none = named === undefined ? 'No HelmRelease matches.' : `No traced release looks up ${named}.`;
  return [
    ...details,
    ...(releases.length > 0
      ? [
          surveyTable(releases, screen),
          ...emptyLookups(releases),
          ...withoutGate(releases),
          `${totals(releases, screen)}\n`,
        ]
      : [`${none}\n`]),
    ...releases.flatMap((report) =>
      report.allowanceError ? `${oneLine(`${idOf(report)}: ${report.allowanceError}`)}\n` : [],
    ),
    ...(valuesFrom.length > 0 ? [`It is in the valuesFrom of ${valuesFrom.map(idOf).join(', ')}.\n`] : []),
    ...(mountedBy.length > 0
      ? [`${oneLine(`It is mounted by ${mountedBy.map(describeRef).join(', ')}.`)}\n`]
      : []),
    ...notes.map((note) => `${oneLine(`Warning: ${note}`)}\n`),
    ...(untraced.length > 0
      ? [`These were not traced, and may look it up:\n${surveyTable(untraced, screen)}`]
      : []),
  ].join('\n');
}

function surveyTable(reports: readonly Status[], screen: Screen): string {
  const [hasClusters, hasHolds] = [reports.some(({ cluster }) => cluster), reports.some(holdOf)];
  const rows = reports.map((report): Cell[] => {
    const { cluster, standing, pauses, reason, message } = report;
    const state = { text: pauses ? `${standing}, paused` : standing, colour: COLOURS[standing] };
    const start = [idOf(report), ...(hasClusters ? [cluster] : []), state, lookupsOf(report)];
    // With no plan to show, the cause takes the last two columns.
    if (!isStale(report) && !isInSync(report))
      return [...start, { text: `${reason}: ${message}`, colour: 'dim' }];
    const hold = { text: holdOf(report), colour: isStale(report) ? state.colour : 'yellow' };
    return [...start, ...(hasHolds ? [hold] : []), (room) => (isStale(report) ? planOf(report, room) : '')];
  });
  const titles = [
    'RELEASE',
    hasClusters && 'CLUSTER',
    'STATE',
    'LOOKUPS',
    hasHolds && 'HOLD',
    reports.some(isStale) && 'A FORCE WOULD',
  ];
  return table(
    titles.filter((title) => title !== false),
    rows,
    screen,
  );
}

export function idOf({ namespace = '', name }: Pick<Ref, 'namespace' | 'name'>): string {
  return `${namespace}/${name}`;
}

function withoutGate(reports: readonly Status[]): string[] {
  const some = reports.filter(({ traced }) => traced === false);
  const named = some.length === reports.length ? 'these releases' : listFew(some, RELEASES_NAMED, idOf);
  return some.length === 0 ? [] : [`No gate traces ${named}, so rendergate does not force them.\n`];
}

/** How many of the lookups found something. */
function lookupsOf({ lookups = [] }: Status): string {
  return lookups.length === 0 ? '-' : `${lookups.filter(({ count }) => count > 0).length}/${lookups.length}`;
}

/** Each lookup that finds nothing, with the releases that make it. */
function emptyLookups(reports: readonly Status[]): string[] {
  const empty = reports.flatMap((report) => {
    const where = report.cluster === undefined ? '' : ` in cluster ${report.cluster}`;
    return (report.lookups ?? [])
      .filter(({ count }) => count === 0)
      .map((query) => ({ key: queryId(query) + where, text: describeQuery(query) + where, report }));
  });
  const lines = [...groupBy(empty, ({ key }) => key).values()].map((uses) =>
    oneLine(`  ${uses[0]?.text ?? ''}: ${listFew(uses, RELEASES_NAMED, ({ report }) => idOf(report))}`),
  );
  return lines.length === 0 ? [] : [['Lookups that find nothing:', ...lines, ''].join('\n')];
}

/** The gravest hold's code and the number of other codes, or else what delays the force. */
export function holdOf(report: Status): string {
  const { reason, holds, preview } = report;
  const [first, ...more] = new Set(holds.map(({ code }) => code));
  if (first === undefined) return !isStale(report) || reason === 'ForceDue' || preview ? '' : reason;
  return more.length > 0 ? `${first}+${more.length}` : first;
}

/** With names if they fit, and else with kinds alone. */
export function planOf({ changes, restarts, hooks, preview }: Status, room: number): string {
  const steps: (readonly [string, readonly Ref[]])[] = [
    ...groupBy(changes, ({ action }) => action.toLowerCase()),
    ['restart', restarts],
    ['run hook', hooks],
  ];
  const worded = (describe: (ref: Ref) => string): string =>
    steps
      .flatMap(([verb, [first, ...more]]) =>
        first ? `${verb} ${describe(first)}${more.length > 0 ? ` +${more.length}` : ''}` : [],
      )
      .join(', ');
  const named =
    worded(({ kind, name }) => `${kind}/${name}`) ||
    (preview ? 'no object changes' : 'try the upgrade again');
  return oneLine(named.length <= room ? named : worded(({ kind }) => kind), room);
}

export function totals(reports: readonly Status[], { paint }: Pick<Screen, 'paint'>): string {
  const parts = countStandings(reports).map(([word, count]) => paint(COLOURS[word], `${count} ${word}`));
  const atRisk = reports.filter((each) => isInSync(each) && each.holds.length > 0).length;
  const warning = atRisk > 0 ? ` (${atRisk} would be held if forced)` : '';
  return `${reports.length} ${reports.length === 1 ? 'release' : 'releases'}: ${parts.join(', ')}${warning}`;
}
