import type { Environment } from '../app/cluster.js';
import { UsageError } from '../domain/usage-error.js';
import { idOf, loadRecall } from '../record/requests.js';
import type { Status } from '../report/model.js';
import type { Arguments } from './arguments.js';
import { traceRelease } from './trace-one.js';
import { startSession } from './trace-session.js';

/** A record has no values, so this renders each release again. It refuses to show the diff of another plan. */
export async function withDiffs(
  releases: readonly Status[],
  args: Arguments,
  env: Environment,
): Promise<Status[]> {
  const { cluster, each } = await startSession(args, env, () => undefined);
  return each(releases, async (status, options) => {
    const refuse = (why: string): UsageError => new UsageError(`--diff: ${idOf(status)}: ${why}`);
    const read = await options.ports.read((reader) => reader.get(status, 'full'));
    if (read.state !== 'present') throw refuse('cannot read the HelmRelease');
    const recall = await loadRecall(cluster.api, [status.namespace ?? ''], status.name);
    const memory = recall(status, read.object.metadata.uid);
    const { report } = await traceRelease({ release: read.object, memory, diff: true }, options);
    if (report.planId !== status.planId)
      throw refuse(`a new trace does not give the recorded plan (${report.reason}: ${report.message})`);
    if (report.diff === undefined) throw refuse(report.notes.at(-1) ?? 'there is no diff');
    return { ...status, diff: report.diff };
  });
}
