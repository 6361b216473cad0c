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
  /** Whether every target has been evaluated. It turns false again while a gate is replaced, as at each chart upgrade. */
  readonly isEvaluated: () => boolean;
  readonly onBug: OnBug;
  readonly scheduler: SchedulerLike;
}

/** Plugs the force policy and the rollouts into the generic sink. */
export function createSink(settings: SinkSettings): ForceSink<Update, TargetState, Job, Step> {
  const { policy, slots, ports, isEvaluated, onBug, scheduler } = settings;
  const rollouts = new Rollouts(isEvaluated);
  const fleet = { policy, rollouts };
  return new ForceSink<Update, TargetState, Job, Step>({
    slots,
    // Each cluster has its own slots, or forces that hang in one would delay repairs in all others.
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
