import type { SchedulerLike } from 'rxjs';
import { ForceSink } from '../../../streams/force-sink.js';
import { clusterOf } from '../../domain/force/claim.js';
import { Rollouts } from '../../domain/force/rollouts.js';
import type { Job, TargetState } from '../../domain/force/state.js';
import { step, type Step } from '../../domain/force/step.js';
import type { Policy } from '../../domain/force/throttle.js';
import type { Update } from '../../domain/force/updates.js';
import type { OnBug } from './evaluate.js';
import { runJob, type JobPorts } from './jobs.js';

export interface SinkSettings {
  readonly policy: Policy;
  readonly slots: number;
  readonly ports: JobPorts;
  /** Whether every target has been evaluated. */
  readonly isSettled: () => boolean;
  readonly onBug: OnBug;
  readonly scheduler: SchedulerLike;
}

/** Finding out visits every task. No render is as quick as this. */
const SETTLED_FOR_MS = 50;

/** Plugs the force policy and the rollouts into the generic sink. */
export function createSink(settings: SinkSettings): ForceSink<Update, TargetState, Job, Step> {
  const { policy, slots, ports, isSettled, onBug, scheduler } = settings;
  // Not once and for all: a gate that is deleted and made again, as the chart's is, takes its ledgers away for a while.
  let last = { at: -Infinity, settled: false };
  const rollouts = new Rollouts(() => {
    const now = scheduler.now();
    if (Math.abs(now - last.at) >= SETTLED_FOR_MS) last = { at: now, settled: isSettled() };
    return last.settled;
  });
  const fleet = { policy, rollouts };
  return new ForceSink<Update, TargetState, Job, Step>({
    slots,
    // Each cluster has its own slots, or forces that hang in one would hold up the repair of all.
    poolOf: (state, update) =>
      (update?.type === 'report' ? update.verdict?.cluster : undefined) ??
      clusterOf(state?.claims ?? []) ??
      '',
    step: (state, update, now, slotFree) => step(fleet, state, update, now, slotFree),
    affected: (output) => rollouts.take(output),
    run: (job, latest) => runJob(ports, fleet, job, latest),
    onError: onBug,
    scheduler,
  });
}
