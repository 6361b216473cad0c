import { verdictOf } from '../../domain/trace/verdict.js';
import type { Conclusion } from '../../domain/trace/finding.js';
import type { Change } from '../../domain/trace/plan.js';
import { DEFAULT_POLICY } from '../../domain/trace/policy.js';
import { describeQuery, type Query } from '../../domain/trace/query.js';
import type { Cause } from '../../domain/reasons.js';
import { describeRef, kindId, type Kind, type Ref } from '../../domain/refs.js';
import { oneLine } from '../../domain/text.js';
import type { State, Verdict } from '../../domain/verdicts.js';
import { helmRelease } from '../../targets/helm-release.js';
import type { Lookup } from '../../tracer/render/answers.js';

/** `trace -o json` prints it as it is, so it is public. */
export interface TraceReport extends Cause {
  readonly version: 1;
  readonly namespace?: string;
  readonly name: string;
  readonly revision?: number;
  readonly state: State;
  /** `count` is how many objects the lookup found. */
  readonly lookups: readonly (Query & { readonly count: number })[];
  readonly changes: readonly Change[];
  readonly sideEffects: readonly Change[];
  readonly unserved: readonly Kind[];
  readonly command?: string;
}

/** It judges as a gate with the default `allow` does. */
export function reportOf(
  target: Ref,
  revision: number | undefined,
  conclusion: Conclusion,
  lookups: readonly Lookup[],
): TraceReport {
  const verdict = verdictOf(conclusion, DEFAULT_POLICY, []);
  const { reason, message } = causeOf(verdict);
  const { changes = [], sideEffects = [], unserved = [] } = conclusion.state === 'traced' ? conclusion : {};
  return {
    version: 1,
    namespace: target.namespace,
    name: target.name,
    revision,
    state: verdict.state,
    reason,
    message,
    lookups: lookups.map(({ query, objects }) => ({ ...query, count: objects.length })),
    changes,
    sideEffects,
    unserved,
    command: verdict.state === 'unsatisfied' ? helmRelease.forceCommand(target) : undefined,
  };
}

function causeOf(verdict: Verdict): Cause {
  switch (verdict.state) {
    case 'satisfied':
      return { reason: 'Satisfied', message: 'the release is in sync with what its chart looks up' };
    case 'unsatisfied':
      return verdict.hold ?? { reason: 'ForceDue', message: 'a force would bring the release in sync' };
    default:
      return verdict;
  }
}

export function textOf(report: TraceReport): string {
  const { namespace = '', name, revision, state, reason, message, lookups, command } = report;
  const section = (title: string, rows: readonly string[]): string[] =>
    rows.length === 0 ? [] : ['', `${title}:`, ...rows.map((row) => `  ${row}`)];
  const traced = state === 'satisfied' || state === 'unsatisfied';
  return [
    `HelmRelease ${namespace}/${name}${revision === undefined ? '' : `, revision ${revision}`}`,
    ...section('Lookups', lookups.length === 0 && traced ? ['none'] : lookups.map(lookupRow)),
    ...section('A force would', report.changes.flatMap(changeRows)),
    ...section('Like any upgrade, it would also', report.sideEffects.flatMap(changeRows)),
    ...section('Not served', report.unserved.map(kindId)),
    '',
    `${state} (${reason}): ${message}`,
    ...(command === undefined
      ? []
      : [`To force it${reason === 'ForceDue' ? '' : ' all the same'}: ${command}`]),
    '',
  ]
    .map((line) => oneLine(line))
    .join('\n');
}

function lookupRow({ count, ...query }: TraceReport['lookups'][number]): string {
  const answer = query.name === undefined ? `${count} found` : count > 0 ? 'found' : 'not found';
  return `${answer.padEnd(10)} ${describeQuery(query)}`;
}

function changeRows(change: Change): string[] {
  const { action, fields } = change;
  return [
    `${action.toLowerCase().padEnd(10)} ${describeRef(change)}`,
    ...fields.map((path) => `${' '.repeat(13)}${path}`),
  ];
}
