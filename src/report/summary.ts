/** A status with its plan cut down to a few lines, as `check -o json` and a ClusterGate's status have it. */
import { firstFew } from '../domain/first-few.js';
import { groupBy } from '../domain/group-by.js';
import { describeRef } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { describeCauses } from '../domain/trace/plan.js';
import type { HoldReport, Status } from './model.js';
import { describeHook } from './status-text.js';

const MAX_LINES = 10;
const MAX_HOLDS = 20;
const MAX_LENGTH = 600;
const MAX_PATHS = 5;
const MAX_PATH_LENGTH = 160;

/** It has only what the ClusterGate's CRD has. Any other field would be pruned, and so be written again and again. */
export function summarize(status: Status): object {
  const { namespace, name, cluster, standing, reason, message, command, approve, nextAttempt, missing } =
    status;
  const { planId, haltedBy, notReady, approval, allowanceError, mismatch, fruitlessForces = 0 } = status;
  const { time, outcome, planId: forcedPlan, cause, approved, leftFailing } = status.lastForce ?? {};
  const plan = planId && {
    causes: status.causes?.length
      ? few(status.causes, (each) => describeCauses([{ ...each, version: '' }]))
      : [status.cause],
    holds: fewHolds(status.holds),
    restarts: few(status.restarts, describeRef),
    hooks: few(status.hooks, describeHook),
    notes: few(status.notes, String),
    dryRun: status.dryRun,
  };
  return {
    ...{ namespace, name, cluster, standing, reason, message, command, approve, nextAttempt, missing },
    ...{ planId, plan, haltedBy, notReady, approval, allowanceError, mismatch, fruitlessForces },
    lastForce: time && { time, outcome, planId: forcedPlan, cause, approved, leftFailing },
    pauses: status.pauses?.map((pause) => ({ ...pause, signature: undefined })),
  };
}

/** Many holds of one code must not push another code out. */
export function fewHolds(holds: readonly HoldReport[]): HoldReport[] {
  const examples = [...groupBy(holds, ({ code }) => code).values()].map(([first]) => first);
  const kept = new Set([...new Set([...examples, ...holds])].slice(0, MAX_HOLDS));
  return holds
    .filter((hold) => kept.has(hold))
    .map((hold) => ({
      ...hold,
      message: oneLine(hold.message, MAX_LENGTH),
      paths: firstFew(hold.paths, MAX_PATHS, (path) => oneLine(path, MAX_PATH_LENGTH)),
    }));
}

function few<T>(items: readonly T[], describe: (item: T) => string): string[] {
  return firstFew(items, MAX_LINES, (item) => oneLine(describe(item), MAX_LENGTH));
}
