import { refId } from '../refs.js';
import { Rollouts } from './rollouts.js';
import { step, type Step } from './step.js';
import type { Policy } from './throttle.js';
import type { Report } from './updates.js';

/** One step for each target: what a controller would decide that had just started, and had read these reports. */
export function stepsOf(reports: readonly Report[], policy: Policy, now: number): Step[] {
  let complete = false;
  const rollouts = new Rollouts(() => complete);
  const steps = new Map<string, Step>();
  const advance = (id: string, report?: Report): void => {
    const next = step({ policy, rollouts }, steps.get(id)?.state, report, now, true);
    steps.set(id, next);
    rollouts.take(next);
  };
  for (const report of reports) advance(refId(report.ref), report);
  complete = true;
  for (const id of steps.keys()) advance(id);
  return [...steps.values()];
}
