import { describeRef, kindId } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import type { Change } from '../domain/trace/plan.js';
import { describeQuery, type Query } from '../domain/trace/query.js';
import type { Colour, Screen } from './screen.js';
import { commandsOf, describeFound, describeHold, describePause } from './facts.js';
import type { Report, ReleaseReport } from './model.js';
import { describeHook, otherHolds } from './plan-summary.js';

const WHO_HOLDS = {
  flux: 'Flux would go ahead: rendergate holds only its own forces.',
  rendergate: 'Flux would not upgrade the release, and rendergate would hold the force.',
};

/** One release's report, for people. */
export function textOf(report: ReleaseReport, screen: Screen): string {
  const { state, lookups, holds, planId, preview } = report;
  const section = (title: string, rows: readonly string[]): string[] =>
    rows.length === 0 ? [] : ['', `${title}:`, ...rows.map((row) => `  ${row}`)];
  const traced = state === 'satisfied' || state === 'unsatisfied';
  const actor = preview === undefined || preview.action === 'none' ? 'A force' : 'Flux';
  const holdsTitle =
    state === 'satisfied' ? 'A force would be held' : actor === 'Flux' ? 'Further risks' : 'Also held';
  const plan = [
    headingOf(report),
    ...section('Changed by the file', preview?.changedInputs?.map(describeRef) ?? []),
    ...section('Lookups', lookups?.length === 0 && traced ? ['none'] : (lookups ?? []).map(lookupRow)),
    ...section(`${actor} would`, [
      ...report.changes.flatMap(changeRows),
      ...report.restarts.map((ref) => row('restart', describeRef(ref))),
    ]),
    ...section(sideEffectsTitle(report), [
      ...report.sideEffects.flatMap(changeRows),
      ...report.hooks.map((hook) => row('run hook', describeHook(hook))),
    ]),
  ];
  const verdict = [
    ...section('Not served', report.unserved.map(kindId)),
    ...section('Notes', report.notes),
    ...section('Ignored', report.allowanceError ? [report.allowanceError] : []),
    '',
    verdictLine(report),
    ...(preview?.by && holds.length > 0 ? [WHO_HOLDS[preview.by]] : []),
    ...section(holdsTitle, otherHolds(report, holds).map(describeHold)),
  ];
  const next = [
    ...(report.pauses ?? []).map((pause) => `Paused ${describePause(pause)}`),
    ...(planId === undefined ? [] : [`Plan: ${planId}`]),
    ...commandLines(report),
  ];
  const plain = (lines: readonly string[]): string => lines.map((line) => `${oneLine(line)}\n`).join('');
  return (
    plain(plan) + (report.diff ? `\n${paintedDiff(report.diff, screen)}` : '') + plain([...verdict, ...next])
  );
}

export function headingOf({
  namespace = '',
  name,
  revision,
  cluster,
  preview,
  without,
}: ReleaseReport): string {
  return [
    `HelmRelease ${namespace}/${name}`,
    revision !== undefined && `revision ${revision}`,
    cluster !== undefined && `in cluster ${cluster}`,
    preview && 'with the file applied',
    without && `as if ${describeRef(without)} were deleted`,
  ]
    .filter(Boolean)
    .join(', ');
}

const DIFF_COLOURS: readonly (readonly [RegExp, Colour])[] = [
  [/^(---|\+\+\+) \S*\//, 'bold'],
  [/^@@/, 'cyan'],
  [/^-/, 'red'],
  [/^\+/, 'green'],
];

export function paintedDiff(diff: string, { paint }: Screen): string {
  return diff.replace(/^.+$/gm, (line) => {
    const colour = DIFF_COLOURS.find(([pattern]) => pattern.test(line))?.[1];
    return colour ? paint(colour, line) : line;
  });
}

/** These reasons add nothing to the standing and the message. */
const PLAIN_REASONS: readonly Report['reason'][] = [
  'Satisfied',
  'ForceDue',
  'WouldInstall',
  'WouldUpgrade',
  'WouldNotUpgrade',
];

function sideEffectsTitle({ state, preview }: ReleaseReport): string {
  if (state === 'satisfied') return 'Any upgrade would';
  return preview?.action === 'install' ? 'It would also' : 'Like any upgrade, it would also';
}

function verdictLine({ standing, reason, message }: Report): string {
  return `${standing}${PLAIN_REASONS.includes(reason) ? '' : ` (${reason})`}: ${message}`;
}

function commandLines(report: Report): string[] {
  const labels = {
    command: 'First',
    approve: 'To approve this plan',
    force: report.pauses
      ? 'To force it despite the pause'
      : report.reason === 'ForceDue'
        ? 'To force it'
        : 'To force it anyway',
  };
  return commandsOf(report).map(([purpose, command]) => `${labels[purpose]}: ${command}`);
}

function row(label: string, text: string): string {
  return `${label.padEnd(10)} ${text}`;
}

function lookupRow(lookup: Query & { readonly count: number }): string {
  return row(describeFound(lookup, lookup.count), describeQuery(lookup));
}

function changeRows(change: Change): string[] {
  return [
    row(change.action.toLowerCase(), describeRef(change)),
    ...change.fields.map((path) => row('', `  ${path}`)),
  ];
}
