import { describeRef, kindId } from '../../domain/refs.js';
import { oneLine } from '../../domain/text.js';
import type { Change } from '../../domain/trace/plan.js';
import { describeQuery } from '../../domain/trace/query.js';
import type { TraceReport } from './trace-report.js';

/** One release's report, for people. */
export function textOf(report: TraceReport): string {
  const { namespace = '', name, revision, state, reason, message, lookups, holds, planId } = report;
  const section = (title: string, rows: readonly string[]): string[] =>
    rows.length === 0 ? [] : ['', `${title}:`, ...rows.map((row) => `  ${row}`)];
  const traced = state === 'satisfied' || state === 'unsatisfied';
  return [
    `HelmRelease ${namespace}/${name}${revision === undefined ? '' : `, revision ${revision}`}`,
    ...section('Lookups', lookups.length === 0 && traced ? ['none'] : lookups.map(lookupRow)),
    ...section('A force would', [
      ...report.changes.flatMap(changeRows),
      ...report.restarts.map((ref) => row('restart', describeRef(ref))),
    ]),
    ...section('Like any upgrade, it would also', [
      ...report.sideEffects.flatMap(changeRows),
      ...report.hooks.map((hook) => row('run hook', `${describeRef(hook)} (${hook.events.join(', ')})`)),
    ]),
    ...section('Not served', report.unserved.map(kindId)),
    ...section('Notes', report.notes),
    ...section(
      'Also held',
      holds.slice(1).map((hold) => `${hold.reason}: ${hold.message}`),
    ),
    '',
    `${state} (${reason}): ${message}`,
    ...(planId === undefined ? [] : [`Plan: ${planId}`]),
    ...commandLines(report),
    '',
  ]
    .map((line) => oneLine(line))
    .join('\n');
}

function commandLines({ reason, command, approve }: TraceReport): string[] {
  const purpose = !command?.endsWith('--force')
    ? 'First'
    : reason === 'ForceDue'
      ? 'To force it'
      : 'To force it all the same';
  return [
    ...(approve === undefined ? [] : [`To have rendergate force this plan: ${approve}`]),
    ...(command === undefined ? [] : [`${purpose}: ${command}`]),
  ];
}

function row(label: string, text: string): string {
  return `${label.padEnd(10)} ${text}`;
}

function lookupRow({ count, ...query }: TraceReport['lookups'][number]): string {
  return row(
    query.name === undefined ? `${count} found` : count > 0 ? 'found' : 'not found',
    describeQuery(query),
  );
}

function changeRows(change: Change): string[] {
  return [
    row(change.action.toLowerCase(), describeRef(change)),
    ...change.fields.map((path) => row('', `  ${path}`)),
  ];
}
