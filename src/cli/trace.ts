import type { Environment } from '../app/cluster.js';
import { LiveReads } from '../app/reads/live-reader.js';
import { parseHelmSettings } from '../domain/helm-settings.js';
import { refTo } from '../domain/objects.js';
import { HELM_RELEASE, refId, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { loadRecall } from '../record/requests.js';
import { markdownOf } from '../report/markdown.js';
import type { Status } from '../report/model.js';
import { pausing } from '../report/pauses.js';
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
import { loadTracingGates, reportOf, withoutCommands, type Judging } from './trace-report.js';
import { scopeOf, type Scope } from './trace-scope.js';
import { startSession, type Session } from './trace-session.js';

interface Command extends Session, Judging {
  readonly env: Environment;
  /** The objects of `--uses` and `--without`. */
  readonly used?: Override;
  readonly gone?: Override;
  readonly controllerNamespace?: string;
}

/** `rendergate trace`: traces each release once, with the user's own rights. Resolves to the exit code. */
export async function trace(args: Arguments, env: Environment): Promise<number> {
  const scope = scopeOf(args);
  const progress = progressOn(process.stderr, env);
  const command = await commandOf(args, env, await startSession(args, env, progress));
  const survey = await surveyOf(scope, command).finally(() => progress(''));
  const screen = screenOf(process.stdout, env);
  const texts = {
    release: () => survey.releases.map((report) => textOf(report, screen)).join(''),
    survey: () => surveyText(survey, screen, (command.used ?? command.gone)?.ref),
    preview: () => previewText(survey, screen),
  };
  const writers = {
    text: texts[scope.type],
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
  const controllerNamespace = args.get(FLAGS.controllerNamespace);
  return { ...session, env, used, gone, controllerNamespace, gates: await loadTracingGates(cluster) };
}

async function surveyOf(scope: Scope, command: Command): Promise<Survey> {
  const found = await (scope.type === 'preview'
    ? previewFile(scope, command, command.gone, command.env)
    : scope.type === 'release'
      ? oneRelease(scope, command)
      : manyReleases(scope, command));
  const { cluster, gone, controllerNamespace } = command;
  const finish = async (reports: readonly Status[]): Promise<Status[]> => {
    if (gone) return worstFirst(reports.map((report) => ({ ...withoutCommands(report), without: gone.ref })));
    const real = reports.filter(({ preview }) => preview === undefined);
    const paused = pausing(
      (await readNamespacePauses(new LiveReads(cluster), real, [controllerNamespace])).pauses,
    );
    return worstFirst(reports.map((each) => (each.preview ? each : paused(each))));
  };
  const untraced = scope.type === 'survey' && found.untraced ? await finish(found.untraced) : found.untraced;
  return { ...found, releases: await finish(found.releases), untraced };
}

async function oneRelease(
  { target, charts }: Extract<Scope, { type: 'release' }>,
  command: Command,
): Promise<Survey> {
  const { cluster, options, asked, gone, each } = command;
  const [read, recall] = await Promise.all([
    options.ports.read((reader) => reader.get(target, 'full')),
    loadRecall(cluster.api, [target.namespace ?? ''], target.name),
  ]);
  if (read.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (read.state === 'absent')
    throw new UsageError(`there is no HelmRelease ${target.namespace ?? ''}/${target.name}`);
  if (read.state === 'unknown')
    return { version: 1, releases: [reportOf(target, undefined, { conclusion: read, lookups: [] })] };
  const release = read.object;
  const chart = charts.length > 1 ? chartFor(await readLocalCharts(charts), release) : charts[0];
  if (charts.length > 0 && chart === undefined) throw new UsageError("no --chart is the release's chart");
  const memory = recall(target, release.metadata.uid);
  const request = { ...asked, release, chart, memory, overrides: gone && new ClusterOverrides([gone]) };
  const traced = await each([request], (one, own) => traceRelease(one, own, command));
  return { version: 1, releases: traced.map(({ report }) => report) };
}

async function manyReleases(
  { everywhere, namespace: given, selector }: Extract<Scope, { type: 'survey' }>,
  { cluster, options, asked, used, gone, gates, each }: Command,
): Promise<Survey> {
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
  const releases = all.filter(concerns).map(({ report }) => report);
  const untraced = all.flatMap((one) =>
    concerns(one) || isInSync(one.report) || isStale(one.report) ? [] : one.report,
  );
  const object = (used ?? gone)?.ref;
  const valuesFrom = listing.items
    .filter(
      (release) =>
        object && valuesRefs(parseHelmSettings(release)).some((ref) => refId(ref) === refId(object)),
    )
    .map(({ metadata }) => ({ namespace: metadata.namespace, name: metadata.name }));
  const mounts = used && (await options.ports.read((reader) => findMounts(used.ref, reader)));
  return { version: 1, releases, ...(object && { untraced, valuesFrom }), ...mounts };
}
