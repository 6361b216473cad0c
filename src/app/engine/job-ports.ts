import { randomInt } from 'node:crypto';
import { defer } from 'rxjs';
import type { KubeObject } from '../../domain/objects.js';
import type { Reader } from '../../domain/reads.js';
import type { Ref } from '../../domain/refs.js';
import type { Patch } from '../../domain/force/confirm.js';
import type { Failure, Live, Report } from '../../domain/force/updates.js';
import { formatTime } from '../../domain/time.js';
import type { Gate } from '../../domain/verdicts.js';
import { ApiError, hasStatus, retryAfterOf } from '../../kube/errors.js';
import { explain } from '../../kube/explain.js';
import { annotate } from '../../kube/resources.js';
import { CachedReader } from '../reads/cached-reader.js';
import type { Cluster } from '../cluster.js';
import { evaluate } from './evaluate.js';
import type { JobPorts, LiveResult } from './jobs.js';
import { LiveReads } from '../reads/live-reader.js';
import type { TaskContext } from './tasks.js';

const CONFLICT = {
  reason: 'ForceDue',
  message: 'the target changed before the patch; trying again',
} as const;

/** The sink's I/O on a real cluster. */
export function jobPorts(
  cluster: Cluster,
  { watches, catalog, freeze, onBug }: TaskContext,
  {
    isLeading,
    renewPlan,
  }: { readonly isLeading: () => boolean; readonly renewPlan: (ref: Ref) => Promise<void> },
): JobPorts {
  const { api, discovery } = cluster;

  async function readLive(ref: Ref, gates: readonly Gate[], seen?: KubeObject): Promise<LiveResult> {
    // A read that waited for a retry would leave the others out of date, so the job as a whole is retried.
    const live = new LiveReads(cluster, { retries: false });
    if (seen) live.assume(ref, seen);
    // The target comes first. If an upgrade ends while we read the rest, the patch will meet a 409.
    const target = await live.evaluate((reader) => reader.get(ref, 'full'));
    const verdictOf = async (gate: Gate): Promise<Live['verdicts'][number]> => {
      const evaluation = (reader: Reader): Report => evaluate(gate, ref, reader, freeze.live, onBug);
      live.prefetch(evaluation, new CachedReader(watches, gate));
      const [outdated, report] = await Promise.all([
        live.evaluate((reader) => catalog.whyOutdated(gate, reader)),
        live.evaluate(evaluation),
      ]);
      return outdated ? { gate, verdict: outdated } : report;
    };
    const verdicts = target.state === 'present' ? await Promise.all(gates.map(verdictOf)) : [];
    return { target, verdicts, retryAfterMs: live.retryAfterMs };
  }

  async function send(ref: Ref, { target, annotations }: Patch): Promise<Failure | undefined> {
    const resource = discovery.known(ref);
    try {
      if (resource === undefined) throw new ApiError("the target's API is not served");
      if (!isLeading()) throw new ApiError('this replica no longer holds the Lease');
      await annotate(api, resource, target, annotations);
      return undefined;
    } catch (error) {
      if (hasStatus(error, 409)) return { cause: CONFLICT, routine: true, refused: true };
      const { reason, message } = explain(error, { ...ref, verb: 'patch' }, resource);
      return {
        cause: { reason: reason === 'Forbidden' ? reason : 'ForceRejected', message },
        routine: false,
        retryAfterMs: retryAfterOf(error),
        // A 5xx, like no answer at all, does not say what became of the patch.
        refused: error instanceof ApiError && error.status !== undefined && error.status < 500,
      };
    }
  }

  return {
    renewPlan: (ref) => defer(() => renewPlan(ref)),
    readLive: (ref, gates, seen) => defer(() => readLive(ref, gates, seen)),
    patch: (ref, patch) => defer(() => send(ref, patch)),
    // Random nanoseconds keep tokens apart, even those of two replicas.
    newToken: (now) => formatTime(now).replace('Z', `${String(randomInt(1e6)).padStart(6, '0')}Z`),
    now: Date.now,
  };
}
