import { resumeCommand, type Pause } from '../domain/force/pause.js';
import { groupBy } from '../domain/group-by.js';
import { describeRef, refId } from '../domain/refs.js';
import { formatTime } from '../domain/time.js';
import type { GateStatus, PauseReport, Status } from './model.js';

export function pauseReportOf(pause: Pause): PauseReport {
  const { on, scope, until, understood, signature } = pause;
  return {
    on: describeRef(on),
    scope,
    until: until === undefined ? undefined : formatTime(until),
    invalid: understood ? undefined : true,
    signature,
    resume: resumeCommand(pause),
  };
}

/** Gives a function that adds to a status the pauses that apply, in a time that their number does not change. */
export function pausing(pauses: readonly Pause[]): (status: Status) => Status {
  const keyed = groupBy(
    pauses,
    ({ on, scope }) => ({ target: refId(on), namespace: on.name, everything: '' })[scope],
  );
  return (status) => {
    if (pauses.length === 0) return status;
    const keys = new Set([refId(status), status.namespace ?? '', status.targetNamespace ?? '', '']);
    const found = [...keys].flatMap((key) => keyed.get(key) ?? []).map(pauseReportOf);
    const [first] = found;
    if (first === undefined) return status;
    // `trace` reads the pauses only after it has asked the force policy, which would have said this.
    const paused = {
      reason: 'Paused',
      message: `the force waits for the pause on ${first.on}`,
      command: first.resume,
    } as const;
    return {
      ...status,
      ...(status.reason === 'ForceDue' && paused),
      pauses: [...(status.pauses ?? []), ...found],
    };
  };
}

/** Each pause that applies to some target, with the number of those. */
export function pausesIn(gates: readonly GateStatus[]): (PauseReport & { readonly targets: number })[] {
  const all = gates.flatMap(({ targets }) =>
    targets.flatMap((target) => target.pauses?.map((pause) => ({ pause, id: refId(target) })) ?? []),
  );
  return [...groupBy(all, ({ pause }) => pause.on).values()].flatMap((group) =>
    group[0] ? { ...group[0].pause, targets: new Set(group.map(({ id }) => id)).size } : [],
  );
}
