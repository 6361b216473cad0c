import { merge } from 'rxjs';
import type { Arguments } from '../../cli/arguments.js';
import { FLAGS } from '../../cli/flags.js';
import { formatSelector } from '../../domain/selectors.js';
import type { ControllerId } from '../../record/format.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { Cluster, Environment } from '../cluster.js';
import { createTracing, type Tracing } from '../tracing.js';
import { Recorder } from './recorder.js';

export interface RecordedTracing extends Tracing {
  readonly recorder: Recorder;
}

/** Tracing for the controller, which starts from the ReleaseTraces. Gates that do not trace never wait for those. */
export async function recordedTracing(
  cluster: Cluster,
  args: Arguments,
  env: Environment,
  log: Log,
  metrics: Metrics,
): Promise<RecordedTracing> {
  const recorder = new Recorder(cluster, controllerIdOf(cluster, args), log);
  const tracing = await createTracing(cluster, args, env, log, metrics, recorder.recall);
  return {
    ...tracing,
    recorder,
    check: (target, ...rest) => recorder.whyNotLoaded(target) ?? tracing.check(target, ...rest),
    published$: merge(tracing.published$, recorder.loaded$),
  };
}

/** Each shard has a Lease of its own. Without leader election, only the gates that it selects tell it from another. */
function controllerIdOf({ namespace }: Cluster, { get }: Arguments): ControllerId {
  const observe = get(FLAGS.observe) || undefined;
  return get(FLAGS.leaderElect)
    ? { namespace, lease: get(FLAGS.leaseName), observe }
    : { namespace, selector: formatSelector(get(FLAGS.selector)) || undefined, observe };
}
