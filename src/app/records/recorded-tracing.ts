import { merge } from 'rxjs';
import type { Arguments } from '../../cli/arguments.js';
import { FLAGS } from '../../cli/flags.js';
import { formatSelector } from '../../domain/selectors.js';
import { refTo } from '../../domain/objects.js';
import { unknown } from '../../domain/reads.js';
import { HELM_RELEASE } from '../../domain/refs.js';
import { recallFrom, type ControllerId } from '../../record/format.js';
import { idOf } from '../../record/requests.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { Cluster, Environment } from '../cluster.js';
import { createTracing, type Tracing } from '../tracing.js';
import { RecordStore } from './store.js';

export interface RecordedTracing extends Tracing {
  readonly records: RecordStore;
  readonly controller: ControllerId;
}

/** Tracing for the controller, which starts from the ReleaseTraces. Gates that do not trace never wait for those. */
export async function recordedTracing(
  cluster: Cluster,
  args: Arguments,
  env: Environment,
  log: Log,
  metrics: Metrics,
): Promise<RecordedTracing> {
  const records = new RecordStore(cluster, log);
  const tracing = await createTracing(cluster, args, env, log, metrics, (release, uid) =>
    recallFrom(records.content(idOf(release)), uid),
  );
  return {
    ...tracing,
    records,
    controller: controllerIdOf(cluster, args),
    // The tracer recalls a release only once, so it must not be asked before the records are there.
    check: (target, ...rest) =>
      records.hasLoaded(refTo(HELM_RELEASE, target))
        ? tracing.check(target, ...rest)
        : unknown('Syncing', 'the ReleaseTraces are being listed'),
    published$: merge(tracing.published$, records.loaded$),
  };
}

/** Each shard has a Lease of its own. Without leader election, only the gates that it selects tell it from another. */
function controllerIdOf({ namespace }: Cluster, { get }: Arguments): ControllerId {
  const observe = get(FLAGS.observe) || undefined;
  return get(FLAGS.leaderElect)
    ? { namespace, lease: get(FLAGS.leaseName), observe }
    : { namespace, selector: formatSelector(get(FLAGS.selector)) || undefined, observe };
}
