import { setMaxListeners } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { clusterOf, type Cluster, type Environment } from '../app/cluster.js';
import { containerResources, tracesAtOnce } from '../app/concurrency.js';
import { beforeInterrupt, tracerOf } from '../app/tracing.js';
import { LIMITS } from '../domain/trace/limits.js';
import type { Request, TraceOptions } from '../tracer/request.js';
import { Scheduler } from '../tracer/worker/scheduler.js';
import { removeAbandonedWorkspaces, Workspace } from '../tracer/workspace.js';
import type { Arguments } from './arguments.js';
import { FLAGS } from './flags.js';
import { SURVEY_FLAGS } from './trace-flags.js';

/** What the traces of one command share. */
export interface Session {
  readonly cluster: Cluster;
  readonly options: TraceOptions;
  /** What the flags add to every request. */
  readonly asked: Pick<Request, 'diff' | 'alwaysPlan'>;
  /** Runs the traces, a few at a time, and shows how far they are. */
  readonly each: <Item, Result>(
    items: readonly Item[],
    work: (item: Item, options: TraceOptions) => Promise<Result>,
  ) => Promise<Result[]>;
  /** Gives the work a temporary folder, which is removed even if the command is interrupted. */
  readonly inFolder: <Result>(work: (space: Workspace) => Promise<Result>) => Promise<Result>;
}

export async function startSession(
  args: Arguments,
  env: Environment,
  progress: (text: string) => void,
): Promise<Session> {
  // Node 20 optimizes so eagerly that this takes a fifth of a trace's processor time. Later versions lack the flag.
  if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=4000000');
  const cluster = clusterOf(args, env);
  const abort = new AbortController();
  // Every request and every run of every trace listens to it.
  setMaxListeners(0, abort.signal);
  let hasWarned = false;
  const tracer = tracerOf(cluster, args, env, ({ shards, warning }) => {
    if (hasWarned || warning === undefined || shards.length === 0) return;
    hasWarned = true;
    progress('');
    process.stderr.write(`warning: ${warning}\n`);
  });
  const options = { ...tracer, observer: {}, signal: abort.signal };
  const traces = args.get(FLAGS.traces);
  const programs = traces ?? tracesAtOnce(containerResources());
  // Half of a trace is spent waiting for the API server, and it is helm that needs the memory.
  const scheduler = new Scheduler({ traces: traces ?? 2 * programs, programs });
  await removeAbandonedWorkspaces();

  // All work must have removed its folder before the process ends.
  const started: Promise<unknown>[] = [];
  beforeInterrupt(() => (abort.abort(), progress(''), Promise.allSettled(started)));
  const watched = <Result>(work: Promise<Result>): Promise<Result> => (started.push(work), work);

  const each: Session['each'] = async (items, work) => {
    const observer = items.length === 1 ? { step: progress } : {};
    let done = 0;
    const results = items.map((item) =>
      scheduler.run({ key: item, cluster: '', urgency: 'now' }, async (turn) => {
        abort.signal.throwIfAborted();
        if (items.length > 1) progress(`traced ${done} of ${items.length} releases`);
        return work(item, { ...options, observer, turn }).finally(() => done++);
      }),
    );
    await watched(Promise.allSettled(results));
    return Promise.all(results);
  };
  return {
    ...{ cluster, options, each },
    asked: { diff: args.get(SURVEY_FLAGS.diff), alwaysPlan: args.get(SURVEY_FLAGS.alwaysPlan) },
    inFolder: (work) => watched(Workspace.use(LIMITS, abort.signal, work)),
  };
}
