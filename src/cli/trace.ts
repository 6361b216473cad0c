import type { Environment } from '../app/cluster.js';
import { LiveReads } from '../app/reads/live-reader.js';
import { parseHelmSettings } from '../domain/helm-settings.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import { HELM_RELEASE, refId, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { loadRecall } from '../record/requests.js';
import { markdownOf } from '../report/markdown.js';
import type { Status } from '../report/model.js';
import { pausing } from '../report/pauses.js';
import type { Screen } from '../report/screen.js';
import { isInSync, isStale, worstFirst } from '../report/standing.js';
import { previewText } from '../report/preview-text.js';
import { surveyText } from '../report/survey-text.js';
import { exitCodeOf, warningOf, type Survey } from '../report/survey.js';
import { textOf } from '../report/status-text.js';
import { ClusterOverrides, type Override } from '../tracer/load/overrides.js';
import { valuesRefs } from '../tracer/load/proposal.js';
import type { Arguments, Flag } from './arguments.js';
import { FLAGS } from './flags.js';
import { chartFor, readLocalCharts } from './local-charts.js';
import { findMounts } from './mounted-by.js';
import { resolveObject } from './named-object.js';
import { readNamespacePauses } from './read-pauses.js';
import { progressOn, screenOf } from './terminal.js';
import { previewFile } from '../preview/preview-file.js';
import { SURVEY_FLAGS } from './trace-flags.js';
import { traceRelease, type Traced } from './trace-one.js';
import { loadTracingGates, reportOf, type Judging } from './trace-report.js';
import { scopeOf, type Scope } from './trace-scope.js';
import { startSession, type Session } from './trace-session.js';
import { reportWithout } from './what-if-report.js';

interface Output {
  readonly survey: Survey;
  readonly text: (screen: Screen) => string;
}

interface Command extends Session, Judging {
  readonly env: Environment;
  /** The objects of `--uses` and `--without`. */
  readonly used?: Override;
  readonly gone?: Override;
  /** Adds to reports what their traces do not know. */
  readonly finish: (reports: readonly Status[]) => Promise<Status[]>;
}

/** `rendergate trace`: traces each release once, with the user's own rights. Resolves to the exit code. */
export async function trace(args: Arguments, env: Environment): Promise<number> {
  const scope = scopeOf(args);
  const progress = progressOn(process.stderr, env);
  const command = await commandOf(args, env, await startSession(args, env, progress));
  const { survey, text } = await outputOf(scope, command).finally(() => progress(''));
  const writers = {
    text: () => text(screenOf(process.stdout, env)),
    json: () => `${JSON.stringify(scope.type === 'release' ? survey.releases[0] : survey, null, 2)}\n`,
    markdown: () => markdownOf(survey, scope.type === 'preview'),
  };
  process.stdout.write(writers[args.get(SURVEY_FLAGS.output)]());

  const failOn = args.get(SURVEY_FLAGS.failOn);
  const reports = [...survey.releases, ...(survey.untraced ?? [])];
  const warning = warningOf(reports, failOn);
  if (warning !== undefined) process.stderr.write(`rendergate: warning: ${warning}\n`);
  return exitCodeOf(reports, failOn);
}

async function commandOf(args: Arguments, env: Environment, session: Session): Promise<Command> {
  const { cluster } = session;
  const named = async (flag: Flag<Ref | undefined>): Promise<Override | undefined> => {
    const typed = args.get(flag);
    return typed && resolveObject(cluster.api, flag.name, typed, args.get(SURVEY_FLAGS.namespace));
  };
  const [used, gone] = [await named(SURVEY_FLAGS.uses), await named(SURVEY_FLAGS.without)];
  const finish: Command['finish'] = async (reports) => {
    if (gone) return worstFirst(reports.map((report) => reportWithout(report, gone.ref)));
    const real = reports.filter(({ preview }) => preview === undefined);
    const own = args.get(FLAGS.controllerNamespace);
    const paused = pausing((await readNamespacePauses(new LiveReads(cluster), real, [own])).pauses);
    return worstFirst(reports.map((each) => (each.preview ? each : paused(each))));
  };
  return { ...session, env, used, gone, finish, gates: await loadTracingGates(cluster) };
}

async function outputOf(scope: Scope, command: Command): Promise<Output> {
  switch (scope.type) {
    case 'release':
      return oneRelease(scope, command);
    case 'survey':
      return manyReleases(scope, command);
    case 'preview': {
      const found = await previewFile(scope, command, command.gone, command.env);
      const survey = { ...found, releases: await command.finish(found.releases) };
      return { survey, text: (screen) => previewText(survey, screen) };
    }
  }
}

async function oneRelease(
  { target, charts }: Extract<Scope, { type: 'release' }>,
  command: Command,
): Promise<Output> {
  const { cluster, options, asked, gone, each, finish } = command;
  const [read, recall] = await Promise.all([
    options.ports.read((reader) => reader.get(target, 'full')),
    loadRecall(cluster.api, [target.namespace ?? ''], target.name),
  ]);
  if (read.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (read.state === 'absent')
    throw new UsageError(`there is no HelmRelease ${target.namespace ?? ''}/${target.name}`);
  const traced = async (release: KubeObject): Promise<Status[]> => {
    const chart = charts.length > 1 ? chartFor(await readLocalCharts(charts, command), release) : charts[0];
    if (charts.length > 0 && chart === undefined) throw new UsageError("no --chart is the release's chart");
    const memory = recall(target, release.metadata.uid);
    const request = { ...asked, release, chart, memory, overrides: gone && new ClusterOverrides([gone]) };
    return (await each([request], (one, own) => traceRelease(one, own, command))).map(({ report }) => report);
  };
  const releases = await finish(
    read.state === 'present'
      ? await traced(read.object)
      : [reportOf(target, undefined, { conclusion: read, lookups: [] })],
  );
  return {
    survey: { version: 1, releases },
    text: (screen) => releases.map((report) => textOf(report, screen)).join(''),
  };
}

async function manyReleases(
  { everywhere, namespace: given, selector }: Extract<Scope, { type: 'survey' }>,
  { cluster, options, asked, used, gone, gates, each, finish }: Command,
): Promise<Output> {
  const namespace = everywhere ? undefined : (given ?? cluster.namespace);
  const [listing, recall] = await Promise.all([
    options.ports.read((reader) => reader.list({ ...HELM_RELEASE, namespace, selector }, 'full')),
    loadRecall(cluster.api, namespace === undefined ? undefined : [namespace]),
  ]);
  if (listing.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (listing.state === 'unknown') throw new UsageError(listing.message);
  const overrides = gone && new ClusterOverrides([gone]);
  const all = await each(listing.items, (release, own) => {
    const memory = recall(refTo(HELM_RELEASE, release), release.metadata.uid);
    return traceRelease({ ...asked, release, memory, overrides }, own, { gates });
  });

  const concerns = ({ looksUp, owns }: Traced): boolean =>
    (!used || looksUp(used.ref)) && (!gone || looksUp(gone.ref) || owns(gone.ref));
  const reportsOf = (traced: readonly Traced[]): Promise<Status[]> =>
    finish(traced.map(({ report }) => report));
  const releases = await reportsOf(all.filter(concerns));
  const untraced = await reportsOf(
    all.filter((one) => !concerns(one) && !isInSync(one.report) && !isStale(one.report)),
  );
  const object = (used ?? gone)?.ref;
  const valuesFrom = listing.items
    .filter(
      (release) =>
        object && valuesRefs(parseHelmSettings(release)).some((ref) => refId(ref) === refId(object)),
    )
    .map(({ metadata }) => ({ namespace: metadata.namespace, name: metadata.name }));
  const mounts = used && (await options.ports.read((reader) => findMounts(used.ref, reader)));
  const survey: Survey = { version: 1, releases, ...(object && { untraced, valuesFrom }), ...mounts };
  return { survey, text: (screen) => surveyText(survey, screen, object) };
}
