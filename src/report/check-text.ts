import { compareRefs, describeRef, kindId } from '../domain/refs.js';
import type { Flaw } from './model.js';
import type { GateStatus, LastForce, TargetStatus } from './model.js';
import { oneLine } from '../domain/text.js';
import { STATES, type Mode, type State } from '../domain/verdicts.js';

/** The worst comes first. */
const SEVERITY: readonly State[] = ['unknown', 'unsatisfied', 'waiting', 'satisfied'];
/** Beyond this many, satisfied targets are only counted. */
const MAX_SATISFIED_SHOWN = 20;
const MAX_MISSING_SHOWN = 20;
const MODE_NOTES: Readonly<Record<Mode, string>> = {
  Force: '',
  Approve: ' (forces on approval)',
  Observe: ' (observes only)',
};

export function overallState(gates: readonly GateStatus[]): State {
  if (gates.length === 0 || gates.some(({ problem }) => problem)) return 'unknown';
  return (
    SEVERITY.find((state) => gates.some(({ targets }) => targets.some((each) => each.state === state))) ??
    'satisfied'
  );
}

function worstFirst(targets: readonly TargetStatus[]): TargetStatus[] {
  return targets.toSorted(
    (a, b) => SEVERITY.indexOf(a.state) - SEVERITY.indexOf(b.state) || compareRefs(a, b),
  );
}

/** The targets worth a place in a terminal or on the page. */
export function targetsToShow({ targets }: GateStatus): TargetStatus[] {
  const troubled = targets.filter(
    ({ state, approval, notReady }) => state !== 'satisfied' || approval || notReady,
  );
  return worstFirst(targets.length - troubled.length > MAX_SATISFIED_SHOWN ? troubled : targets);
}

export function summaryOf({ mode, problem, targets }: GateStatus): string {
  const counts = STATES.flatMap((state) => {
    const count = targets.filter((each) => each.state === state).length;
    return count > 0 ? `${count} ${state}` : [];
  });
  const summary = problem
    ? `${problem.reason}: ${problem.message}`
    : counts.join(', ') || 'NoTargets: nothing matches its target, or that kind is not served';
  return oneLine(summary + MODE_NOTES[mode]);
}

/** What there is to say of a target, as a label and its lines. The terminal and the page show the same. */
export function factsOf(status: TargetStatus, now: number): [label: string, lines: string[]][] {
  const { state, reason, message, missing, unserved, lastForce, nextAttempt, command } = status;
  const { planId, plan, notReady, approval, approve } = status;
  const otherHolds = plan?.holds.filter((hold) => !message.includes(hold.message)) ?? [];
  const facts: [string, readonly string[]][] = [
    ['cluster', status.cluster === undefined ? [] : [status.cluster]],
    ['missing', flawLines(missing.filter(({ stale }) => !stale))],
    ['stale', flawLines(missing.filter(({ stale }) => stale))],
    ['because', plan?.causes ?? []],
    ['why', state === 'satisfied' ? [] : [`${reason}: ${message}`]],
    ['also held', otherHolds.map((hold) => `${hold.reason}: ${hold.message}`)],
    ['not ready', notReady ? [notReady] : []],
    ['restarts', plan?.restarts ?? []],
    ['hooks', plan?.hooks ?? []],
    ['notes', plan?.notes ?? []],
    ['plan', planId && plan ? [`${planId} (dry run ${plan.dryRun})`] : []],
    ['approval', approval ? [approval] : []],
    ['not served', unserved.map(kindId)],
    ['last force', lastForce ? [describeForce(lastForce, now)] : []],
    ['next attempt', nextAttempt ? [when(nextAttempt, now)] : []],
    ['command', command ? [command] : []],
    ['approve', approve && approve !== command ? [approve] : []],
  ];
  return facts
    .filter(([, lines]) => lines.length > 0)
    .map(([label, lines]) => [label, lines.map((line) => oneLine(line))]);
}

function flawLines(flaws: readonly Flaw[]): string[] {
  const lines = flaws
    .slice(0, MAX_MISSING_SHOWN)
    .map(
      (each) =>
        describeRef(each) + (each.cluster ? ' in the hub' : '') + (each.detail ? ` (${each.detail})` : ''),
    );
  return flaws.length > lines.length ? [...lines, `and ${flaws.length - lines.length} more`] : lines;
}

function describeForce({ time, outcome, approved, because }: LastForce, now: number): string {
  const parts = [
    when(time, now),
    outcome ?? 'not ended',
    approved && 'approved',
    because && `because ${because}`,
  ];
  return parts.filter(Boolean).join(', ');
}

export function when(time: string, now: number): string {
  const seconds = Math.round((Date.parse(time) - now) / 1000);
  const size = Math.abs(seconds);
  const span =
    size < 120
      ? `${size}s`
      : size < 7200
        ? `${Math.round(size / 60)}m`
        : size < 172_800
          ? `${Math.round(size / 3600)}h`
          : `${Math.round(size / 86_400)}d`;
  return `${time.replace(/\.\d+Z$/, 'Z')} (${seconds > 0 ? `in ${span}` : `${span} ago`})`;
}

export function textReport(gates: readonly GateStatus[], now: number): string {
  const sections = gates.map((gate) => [
    `${gate.name}: ${summaryOf(gate)}`,
    ...targetsToShow(gate).flatMap((status) => [
      `  ${status.state.padEnd(12)} ${oneLine(describeRef(status))}`,
      ...factsOf(status, now).flatMap(([label, lines]) =>
        lines.map((line, index) => `    ${(index === 0 ? `${label}:` : '').padEnd(14)}${line}`),
      ),
    ]),
  ]);
  return `${sections.map((lines) => lines.join('\n')).join('\n\n')}\n`;
}

export function jsonReport(gates: readonly GateStatus[]): string {
  const sorted = gates.map(({ name, mode, problem, targets }) => ({
    name,
    mode,
    problem: problem && { reason: problem.reason, message: problem.message },
    targets: worstFirst(targets),
  }));
  return `${JSON.stringify({ version: 1, state: overallState(gates), gates: sorted }, null, 2)}\n`;
}
