import { setMaxListeners } from 'node:events';
import { resolve } from 'node:path';
import { containerResources, tracesAtOnce } from '../app/concurrency.js';
import { HELM_RELEASE, type Ref } from '../domain/refs.js';
import { matchesLabels } from '../domain/selectors.js';
import { UsageError } from '../domain/usage-error.js';
import type { TraceReport } from '../report/model.js';
import type { Screen } from '../report/screen.js';
import { surveyText } from '../report/survey-text.js';
import { exitCodeOf, worstFirst, type Survey } from '../report/survey.js';
import { textOf } from '../report/trace-text.js';
import type { TraceOptions } from '../tracer/request.js';
import { Scheduler } from '../tracer/worker/scheduler.js';
import { removeAbandonedWorkspaces } from '../tracer/workspace.js';
import { clusterOf, type Cluster, type Environment } from '../app/cluster.js';
import { beforeInterrupt, tracerOf } from '../app/tracing.js';
import type { Arguments, Flag } from './arguments.js';
import { FLAGS } from './flags.js';
import { readInputFile } from './input-file.js';
import { resolveObject, type NamedObject } from './named-object.js';
import { readReleaseFile } from './release-file.js';
import { refuseMisfit } from './release-schema.js';
import { progressOn, screenOf } from './terminal.js';
import { SURVEY_FLAGS } from './trace-flags.js';
import { previewRelease, takesValuesFrom, traceRelease, type Traced, type Wishes } from './trace-one.js';
import { reportOf } from './trace-report.js';
import { scopeOf, type Scope } from './trace-scope.js';
import { reportWithout } from './what-if-report.js';

/** What the traces of one command share. */
interface Session {
  readonly cluster: Cluster;
  readonly options: TraceOptions;
  readonly used?: Ref;
  readonly gone?: Ref;
  /** Runs the traces, a few at a time, and shows how far they are. */
  readonly each: <Item, Result>(
    items: readonly Item[],
    work: (item: Item, wishes: Wishes, options: TraceOptions) => Promise<Result>,
  ) => Promise<Result[]>;
}

interface Output {
  readonly reports: readonly TraceReport[];
  readonly json?: TraceReport | Survey;
  readonly text: (screen: Screen) => string;
}

/** `rendergate trace`: one pass over each release, with the user's own rights. Resolves to the exit code. */
export async function trace(args: Arguments, env: Environment): Promise<number> {
  const scope = scopeOf(args);
  const progress = progressOn(process.stderr, env);
  const session = await startSession(args, env, progress);
  const { reports, json, text } = await outputOf(scope, session).finally(() => progress(''));
  process.stdout.write(
    args.get(FLAGS.output) === 'json'
      ? `${JSON.stringify(json, null, 2)}\n`
      : text(screenOf(process.stdout, env)),
  );
  return exitCodeOf(reports, args.get(SURVEY_FLAGS.failOn));
}

async function startSession(
  args: Arguments,
  env: Environment,
  progress: (text: string) => void,
): Promise<Session> {
  const cluster = clusterOf(args, env);
  const named = async (flag: Flag<Ref | undefined>): Promise<NamedObject | undefined> => {
    const typed = args.get(flag);
    return typed && resolveObject(cluster.api, flag.name, typed, args.get(SURVEY_FLAGS.namespace));
  };
  const [used, gone] = [await named(SURVEY_FLAGS.uses), await named(SURVEY_FLAGS.without)];
  const chart = args.get(FLAGS.chart);
  const abort = new AbortController();
  // Every request and every run of every trace listens to it.
  setMaxListeners(0, abort.signal);
  const options = { ...tracerOf(cluster, args, env), observer: {}, signal: abort.signal };
  const wishes = {
    chart: chart && resolve(chart),
    overrides: gone && [gone],
    diff: args.get(SURVEY_FLAGS.diff),
  };
  const asked = args.get(FLAGS.traces);
  const programs = asked ?? tracesAtOnce(containerResources());
  // Half of a trace is spent waiting for the API server, and it is helm that needs the memory.
  const scheduler = new Scheduler({ traces: asked ?? 2 * programs, programs });
  await removeAbandonedWorkspaces();

  const each: Session['each'] = async (items, work) => {
    const observer = items.length === 1 ? { step: progress } : {};
    let done = 0;
    const traces = items.map((item) =>
      scheduler.run({ key: item, cluster: '', urgency: 'now' }, async (turn) => {
        abort.signal.throwIfAborted();
        if (items.length > 1) progress(`traced ${done} of ${items.length} releases`);
        return work(item, wishes, { ...options, observer, turn }).finally(() => done++);
      }),
    );
    // Each trace must have removed its folder before the process ends.
    const ended = Promise.allSettled(traces);
    beforeInterrupt(() => (abort.abort(), progress(''), ended));
    await ended;
    return Promise.all(traces);
  };
  return { cluster, options, used: used?.ref, gone: gone?.ref, each };
}

function outputOf(scope: Scope, session: Session): Promise<Output> {
  switch (scope.type) {
    case 'release':
      return oneRelease(scope.target, session);
    case 'survey':
      return survey(scope, session);
    case 'preview':
      return preview(scope, session);
  }
}

async function oneRelease(target: Ref, { options, gone, each }: Session): Promise<Output> {
  const read = await options.ports.read((reader) => reader.get(target, 'full'));
  if (read.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (read.state === 'absent')
    throw new UsageError(`there is no HelmRelease ${target.namespace ?? ''}/${target.name}`);
  const found =
    read.state === 'present'
      ? (await each([read.object], traceRelease)).map(({ report }) => report)
      : [reportOf(target, undefined, { conclusion: read, lookups: [] })];
  const reports = found.map((report) => supposing(gone, report));
  return { reports, json: reports[0], text: inFull(reports) };
}

async function survey(
  { everywhere, namespace, selector }: Extract<Scope, { type: 'survey' }>,
  { cluster, options, used, gone, each }: Session,
): Promise<Output> {
  const selection = {
    ...HELM_RELEASE,
    namespace: everywhere ? undefined : (namespace ?? cluster.namespace),
    selector,
  };
  const listing = await options.ports.read((reader) => reader.list(selection, 'full'));
  if (listing.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (listing.state === 'unknown') throw new UsageError(listing.message);
  const all = await each(listing.items, traceRelease);

  const concerns = ({ looksUp, owns }: Traced): boolean =>
    (!used || looksUp(used)) && (!gone || looksUp(gone) || owns(gone));
  const reportsOf = (traced: readonly Traced[]): TraceReport[] =>
    worstFirst(traced.map(({ report }) => supposing(gone, report)));
  const releases = reportsOf(all.filter(concerns));
  const untraced = reportsOf(
    all.filter((one) => !concerns(one) && ['waiting', 'unknown'].includes(one.report.state)),
  );
  const object = used ?? gone;
  const valuesFrom = listing.items
    .filter((release) => object && takesValuesFrom(release, object))
    .map(({ metadata }) => ({ namespace: metadata.namespace, name: metadata.name }));
  const json: Survey = { version: 1, releases, ...(object && { untraced, valuesFrom }) };
  return { reports: [...releases, ...untraced], json, text: (screen) => surveyText(json, screen, object) };
}

async function preview(
  { file, namespace, selector = {} }: Extract<Scope, { type: 'preview' }>,
  { cluster, options, gone, each }: Session,
): Promise<Output> {
  const { bytes, name } = await readInputFile(file);
  const proposals = readReleaseFile(bytes, name, { given: namespace, context: cluster.namespace }).filter(
    ({ labels }) => matchesLabels(selector, labels),
  );
  if (proposals.length === 0) throw new UsageError(`${name}: holds no HelmRelease that --selector matches`);
  for (const proposal of proposals) await refuseMisfit(proposal, options.ports, options.signal);
  const releases = worstFirst(
    (await each(proposals, previewRelease)).map((report) => supposing(gone, report)),
  );
  return { reports: releases, json: { version: 1, releases }, text: inFull(releases) };
}

function inFull(reports: readonly TraceReport[]): Output['text'] {
  return (screen) => reports.map((report) => textOf(report, screen)).join('\n');
}

function supposing(gone: Ref | undefined, report: TraceReport): TraceReport {
  return gone ? reportWithout(report, gone) : report;
}
