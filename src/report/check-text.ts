/** The output of `check`, as text and as JSON. */
import { STANDINGS, type Standing } from '../domain/reasons.js';
import { compareRefs } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import type { GateStatus } from './model.js';
import { pausesIn } from './pauses.js';
import type { Screen } from './screen.js';
import { countStandings, worstFirst } from './standing.js';
import { summarize } from './summary.js';
import { describePause, lines, remarksOn, textOf } from './status-text.js';

const MODE_NOTES = { Force: '', Approve: ' (forces on approval)', Observe: ' (observes only)' };

/** A gate that has a problem may lack targets, and so counts as unknown. */
export function overallStanding(gates: readonly GateStatus[]): Standing {
  const has = (word: Standing): boolean =>
    gates.some(
      ({ problem, targets }) =>
        (problem && word === 'unknown') || targets.some(({ standing }) => standing === word),
    );
  return STANDINGS.find(has) ?? 'in sync';
}

export function describeGate({ mode, problem, targets }: GateStatus): string {
  const counts = countStandings(targets).map(([standing, count]) => `${count} ${standing}`);
  const paused = targets.filter(({ pauses }) => pauses).length;
  const summary = problem
    ? `${problem.reason}: ${problem.message}`
    : counts.join(', ') || 'NoTargets: nothing matches its target, or that kind is not served';
  return oneLine(summary + (paused > 0 ? `; ${paused} paused` : '') + MODE_NOTES[mode]);
}

/** A target that is in sync is only counted, unless there is more to say of it. */
export function textReport(gates: readonly GateStatus[], screen: Screen, now: number): string {
  const sections = gates.flatMap((gate) => [
    `${screen.paint('bold', `${gate.name}: ${describeGate(gate)}`)}\n`,
    ...worstFirst(gate.targets.toSorted(compareRefs))
      .filter((each) => each.standing !== 'in sync' || each.unserved.length + remarksOn(each).length > 0)
      .map((status) => textOf({ ...status, gate: undefined }, screen, now).replace(/^./gm, '  $&')),
  ]);
  const pauses = lines(pausesIn(gates).map((pause) => `Paused ${describePause(pause)}`));
  return [...sections, pauses].filter(Boolean).join('\n');
}

export function jsonReport(gates: readonly GateStatus[]): string {
  const summaries = gates.map(({ name, mode, problem, targets }) => ({
    name,
    mode,
    problem: problem && { reason: problem.reason, message: problem.message },
    targets: worstFirst(targets.toSorted(compareRefs)).map((status) => {
      const { apiGroup, kind, unserved, waveError, outdated } = status;
      return { apiGroup, kind, ...summarize(status), unserved, waveError, outdated };
    }),
  }));
  return `${JSON.stringify({ version: 1, standing: overallStanding(gates), gates: summaries }, null, 2)}\n`;
}
