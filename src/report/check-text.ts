/** The output of `check`, as text and as JSON. */
import { compareRefs, describeRef } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import type { Mode, State } from '../domain/verdicts.js';
import { annotationErrors, factsOf } from './facts.js';
import type { GateStatus, TargetStatus } from './model.js';
import { countStandings, worstFirst } from './standing.js';

/** The order of the exit codes and of the JSON, the worst first. */
const SEVERITY: readonly State[] = ['unknown', 'unsatisfied', 'waiting', 'satisfied'];
/** Beyond this many, targets that are in sync are only counted. */
const MAX_IN_SYNC_SHOWN = 20;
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

/** The targets worth a place in a terminal or on the page, the worst first. */
export function targetsToShow({ targets }: GateStatus): TargetStatus[] {
  const notable = targets.filter(
    (each) =>
      each.standing !== 'in sync' ||
      (each.approval ?? each.notReady ?? each.mismatch ?? annotationErrors(each)[0]),
  );
  const shown = targets.length - notable.length > MAX_IN_SYNC_SHOWN ? notable : targets;
  return worstFirst(shown.toSorted(compareRefs));
}

export function summaryOf({ mode, problem, targets }: GateStatus): string {
  const counts = countStandings(targets).map(([standing, count]) => `${count} ${standing}`);
  const paused = targets.filter(({ pauses }) => pauses).length;
  const summary = problem
    ? `${problem.reason}: ${problem.message}`
    : counts.join(', ') || 'NoTargets: nothing matches its target, or that kind is not served';
  return oneLine(summary + (paused > 0 ? `; ${paused} paused` : '') + MODE_NOTES[mode]);
}

export function textReport(gates: readonly GateStatus[], now: number): string {
  const sections = gates.map((gate) => [
    `${gate.name}: ${summaryOf(gate)}`,
    ...targetsToShow(gate).flatMap((status) => [
      `  ${status.standing.padEnd(8)} ${oneLine(describeRef(status))}`,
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
    targets: targets.toSorted(
      (a, b) => SEVERITY.indexOf(a.state) - SEVERITY.indexOf(b.state) || compareRefs(a, b),
    ),
  }));
  return `${JSON.stringify({ version: 1, state: overallState(gates), gates: sorted }, null, 2)}\n`;
}
