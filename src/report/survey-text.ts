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

const COLOURS: Readonly<Record<Standing, Colour>> = {
  failed: 'red',
  held: 'red',
  stale: 'yellow',
  unknown: 'magenta',
  waiting: 'cyan',
  'in sync': 'green',
};
/** The columns before the plan. One that is empty in every row is left out. */
const COLUMNS = [
  { title: 'RELEASE', cellOf: idOf },
  { title: 'CLUSTER', cellOf: ({ cluster = '' }: Status): string => oneLine(cluster) },
  { title: 'STATE', cellOf: stateOf },
  { title: 'LOOKUPS', cellOf: lookupsOf },
];
const GAP = '  ';
/** The last column keeps this much, even if the line then wraps. */
const NARROWEST = 16;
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
          table(releases, screen),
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
      ? [`These were not traced, and may look it up:\n${table(untraced, screen)}`]
      : []),
  ].join('\n');
}

function table(reports: readonly Status[], { width, paint }: Screen): string {
  const widest = (title: string, cellOf: (report: Status) => string): number =>
    reports.reduce((most, report) => Math.max(most, cellOf(report).length), title.length);
  const hasHolds = reports.some((report) => holdOf(report) !== '');
  const columns = COLUMNS.filter(({ cellOf }) => reports.some((report) => cellOf(report) !== ''));
  const widths = columns.map(({ title, cellOf }) => widest(title, cellOf));
  const holdWidth = hasHolds ? widest('HOLD', holdOf) : 0;
  const line = (cells: readonly string[], colours: readonly (Colour | undefined)[]): string =>
    cells
      .slice(0, cells.findLastIndex((cell) => cell !== '') + 1)
      .map((cell, column, { length }) => {
        const colour = colours[column];
        const padding = column === length - 1 ? 0 : (widths[column] ?? holdWidth) - cell.length;
        return (colour ? paint(colour, cell) : cell) + ' '.repeat(padding);
      })
      .join(GAP);
  const room = (used: readonly number[]): number =>
    Math.max(NARROWEST, width - used.reduce((sum, each) => sum + each + GAP.length, 0));
  const planRoom = room(hasHolds ? [...widths, holdWidth] : widths);

  const rows = reports.map((report) => {
    const { standing } = report;
    const start = columns.map(({ cellOf }) => cellOf(report));
    const colours = columns.map(({ cellOf }) => (cellOf === stateOf ? COLOURS[standing] : undefined));
    if (isInSync(report)) return line([...start, holdOf(report)], [...colours, 'yellow']);
    // With no plan to show, the cause takes the last two columns.
    if (!isStale(report))
      return line(
        [...start, oneLine(`${report.reason}: ${report.message}`, room(widths))],
        [...colours, 'dim'],
      );
    const plan = planOf(report, planRoom);
    return hasHolds
      ? line([...start, holdOf(report), plan], [...colours, COLOURS[standing]])
      : line([...start, plan], colours);
  });
  const hasPlans = reports.some(isStale);
  const titles = [
    ...columns.map(({ title }) => title),
    ...(hasHolds ? ['HOLD'] : []),
    hasPlans ? 'A FORCE WOULD' : '',
  ];
  return [paint('bold', line(titles, [])), ...rows, ''].join('\n');
}

export function idOf({ namespace = '', name }: Pick<Ref, 'namespace' | 'name'>): string {
  return `${namespace}/${name}`;
}

function stateOf({ standing, pauses }: Status): string {
  return pauses ? `${standing}, paused` : standing;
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

/** The fullest wording that fits: with names, then with kinds, then with numbers alone. */
export function planOf({ changes, restarts, hooks, preview }: Status, room: number): string {
  const steps: (readonly [string, readonly Ref[]])[] = [
    ...groupBy(changes, ({ action }) => action.toLowerCase()),
    ['restart', restarts],
    ['run hook', hooks],
  ];
  const worded = (describe: (ref: Ref) => string | undefined): string =>
    steps
      .filter(([, refs]) => refs.length > 0)
      .map(([verb, [first, ...more]]) => {
        const what = first && describe(first);
        if (what === undefined)
          return verb === 'run hook' ? `hooks ${more.length + 1}` : `${verb} ${more.length + 1}`;
        return `${verb} ${what}${more.length > 0 ? ` +${more.length}` : ''}`;
      })
      .join(', ');
  const wordings = [worded(({ kind, name }) => `${kind}/${name}`), worded(({ kind }) => kind)];
  return oneLine(
    (wordings.find(({ length }) => length <= room) ?? worded(() => undefined)) ||
      (preview ? 'no object changes' : 'try the upgrade again'),
    room,
  );
}

export function totals(reports: readonly Status[], { paint }: Pick<Screen, 'paint'>): string {
  const parts = countStandings(reports).map(([word, count]) => paint(COLOURS[word], `${count} ${word}`));
  const atRisk = reports.filter((each) => isInSync(each) && each.holds.length > 0).length;
  const warning = atRisk > 0 ? ` (${atRisk} would be held if forced)` : '';
  return `${reports.length} ${reports.length === 1 ? 'release' : 'releases'}: ${parts.join(', ')}${warning}`;
}
