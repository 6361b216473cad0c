/** `trace -f`: what applying a file would do to its own HelmReleases, and to those that read its other objects. */
import type { Environment } from '../app/cluster.js';
import { readInputFile } from '../cli/input-file.js';
import { chartFor, readLocalCharts } from '../cli/local-charts.js';
import { substitutesSecrets } from '../cli/substitutions.js';
import { reportOf, type Judging } from '../cli/trace-report.js';
import type { Scope } from '../cli/trace-scope.js';
import type { Session } from '../cli/trace-session.js';
import { previewReportOf, whenSuspended } from './report.js';
import { listFew } from '../domain/first-few.js';
import { field } from '../domain/json.js';
import { kustomizationOf } from '../domain/kustomization.js';
import { refTo } from '../domain/objects.js';
import { unknown } from '../domain/reads.js';
import { HELM_RELEASE, refId, sameKind, type Ref } from '../domain/refs.js';
import { matchesLabels } from '../domain/selectors.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { UsageError } from '../domain/usage-error.js';
import { loadRecall } from '../record/requests.js';
import type { Status } from '../report/model.js';
import { isInSync, isStale } from '../report/standing.js';
import type { Survey } from '../report/survey.js';
import type { Override } from '../tracer/load/overrides.js';
import { sourceRefOf } from '../tracer/load/proposal.js';
import type { TraceOptions } from '../tracer/request.js';
import { doubtAbout, findDoubts } from './doubts.js';
import { aggregatedAmong, resolveFileObjects, type FileObjects } from './file-objects.js';
import { specOf } from './kustomizations.js';
import { previewRelease, type Candidate, type Check } from './preview-release.js';
import type { Pruned } from './prune.js';
import { chartPuller } from './pull-chart.js';
import { MAX_FILE_BYTES, readReleaseFile } from './release-file.js';
import { planSync, type Sync } from './sync.js';
import { previewUninstall } from './uninstall.js';

type PreviewScope = Extract<Scope, { type: 'preview' }>;

const AGGREGATED =
  'an aggregated API serves this object, and may install, upgrade or uninstall a release for it';

export async function previewFile(
  scope: PreviewScope,
  session: Session & Judging,
  gone: Override | undefined,
  env: Environment,
): Promise<Survey> {
  const { cluster, options } = session;
  const { bytes, name } = await readInputFile(scope.file, MAX_FILE_BYTES);
  const file = readReleaseFile(bytes, name, { given: scope.namespace, context: cluster.namespace });
  if (file.objects.length + file.encrypted.length === 0 && !file.releases.some(isSelectedBy(scope)))
    throw new UsageError(`${name}: contains no HelmRelease that --selector matches`);
  try {
    // Only a whole build has releases that a change leaves alone, so --changed says that the file is one.
    return await previewSync(await planSync(file, scope.onlyChanged, options), scope, session, gone, env);
  } catch (error) {
    throw error instanceof TraceFailure ? new UsageError(error.message) : error;
  }
}

async function previewSync(
  sync: Sync,
  scope: PreviewScope,
  session: Session & Judging,
  gone: Override | undefined,
  env: Environment,
): Promise<Survey> {
  const { cluster, options, asked, each, inFolder } = session;
  const { objects, encrypted, pruned, moved } = sync;
  const mayAffectOthers = objects.length + encrypted.length + pruned.length + moved.length > 0 || gone;
  const { live, note } = mayAffectOthers ? await listReleases(scope, session) : { live: [] };
  const { candidates, unreadable } = await candidatesOf(sync, live, scope, options);

  // What an uninstall removes is gone for the other releases, so those come second.
  const prunedById = new Map(pruned.map((one) => [refId(one.ref), one]));
  const causeOf = ({ ref }: Candidate): Pruned | undefined =>
    prunedById.get(refId(ref)) ??
    prunedById.get(refId({ apiGroup: '', kind: 'Namespace', name: ref.namespace ?? '' }));
  const suspended = sync.kustomizations.filter((one) => specOf(one, 'suspend') === true);
  const staying = candidates.filter((one) => !causeOf(one));
  const specs = staying.map(({ ref, filed, live }) => ({ ref, spec: (filed ?? live)?.spec }));
  const leaving = candidates.flatMap((one) => {
    const cause = causeOf(one);
    return cause && one.live ? { release: one.live, cause } : [];
  });
  const uninstalls = await each(leaving, async ({ release, cause }, own) => {
    const report = await previewUninstall(release, cause, specs, own);
    return suspended.some(({ ref }) => refId(ref) === refId(cause.by))
      ? whenSuspended(report, 'its Kustomization')
      : report;
  });
  const deleted = [
    ...pruned.map(({ ref }) => ref),
    ...uninstalls.flatMap((report) => (report.cluster === undefined ? report.changes : [])),
  ].map(({ apiGroup, kind, namespace, name }) => ({
    ref: { apiGroup, kind, namespace, name },
    content: undefined,
  }));
  const resolved = await resolveFileObjects([...deleted, ...objects], gone, session);

  const namespaces = [...new Set(staying.map(({ ref }) => ref.namespace ?? ''))];
  const recall = await loadRecall(
    cluster.api,
    live.length > 0 && note === undefined ? undefined : namespaces,
  );
  const { chartOf, unused } = await localChartsFor(staying, resolved, scope);
  const frozen = new Set(suspended.flatMap((one) => one.objects.map(({ ref }) => refId(ref))));
  const appliedOwner = (ref: Ref): unknown =>
    sync.kustomizations.find((one) => refId(one.ref) === refId(ref))?.applied;
  // A release may read a ConfigMap of any Kustomization of the file, so the variables of all of them count.
  const owners = [
    ...sync.kustomizations.map(({ ref }) => ref),
    ...staying.map(({ live }) => kustomizationOf(live)),
  ];
  const isSubstituted =
    asked.diff && (await options.ports.read((reader) => substitutesSecrets(owners, reader, appliedOwner)));
  const outcomes = await inFolder((space) => {
    const check: Check = {
      ...{ ...resolved, recall, chartOf, gates: session.gates, onlyChanged: scope.onlyChanged },
      asked: { ...asked, isSubstituted },
      pull: scope.pull ? chartPuller(space, env) : undefined,
      isFrozen: (ref) => frozen.has(refId(ref)),
    };
    return each(staying, async (one, own) => ({ ...one, ...(await previewRelease(one, check, own)) }));
  });

  const doubts = await findDoubts(
    sync,
    resolved,
    outcomes.flatMap(({ report }) => report ?? []),
  );
  const judged = outcomes.map(({ report, whyUntraced, ...outcome }) => {
    const { why = whyUntraced, isChanged } = doubtAbout(outcome, doubts) ?? {};
    if (why === undefined) return { report };
    const hasFailed = report !== undefined && !isInSync(report) && !isStale(report);
    const status = reportOf(outcome.ref, undefined, {
      conclusion: unknown('NotJudged', hasFailed ? `${why}; ${report.message}` : why),
      lookups: [],
    });
    return {
      report: report && isStale(report) ? report : undefined,
      // With `preview`, it fails the check whatever --fail-on says.
      untraced: isChanged || hasFailed ? { ...status, preview: {} } : status,
    };
  });
  const aggregated = await aggregatedAmong(
    [...pruned, ...objects].map(({ ref }) => ref),
    session,
  );
  const untraced = [
    ...judged.flatMap((outcome) => outcome.untraced ?? []),
    ...(await resolved.changedAmong(aggregated ?? [])).map((ref) => ({
      ...reportOf(ref, undefined, { conclusion: unknown('NotJudged', AGGREGATED), lookups: [] }),
      preview: {},
    })),
  ];
  const notes = [
    note,
    ...sync.notes,
    !aggregated && 'objects of aggregated APIs were not looked for: the APIServices could not be listed',
    resolved.unserved.length > 0 &&
      `objects are not judged if the cluster does not serve their kind: ${listFew(resolved.unserved, 10, String)}`,
    ...[...unused].map((path) => `no release of the file uses --chart ${path}`),
  ].filter((text) => typeof text === 'string');
  return {
    version: 1,
    releases: [...uninstalls, ...unreadable, ...judged.flatMap(({ report }) => report ?? [])],
    ...(untraced.length > 0 && { untraced }),
    ...(encrypted.length > 0 && { notJudged: encrypted.map(({ ref }) => ref) }),
    ...(notes.length > 0 && { notes }),
  };
}

function isSelectedBy({ selector = {} }: PreviewScope): (release: Sync['releases'][number]) => boolean {
  return ({ labels }) => matchesLabels(selector, labels);
}

/** The file's releases, the cluster's, and those that would be deleted, which no selector hides. */
async function candidatesOf(
  sync: Sync,
  listed: readonly Candidate[],
  scope: PreviewScope,
  { ports }: TraceOptions,
): Promise<{ candidates: Candidate[]; unreadable: Status[] }> {
  const byId = new Map(listed.map((one) => [refId(one.ref), one]));
  const filed = new Set(sync.releases.map(({ ref }) => refId(ref)));
  const pruned = sync.pruned.filter(({ ref }) => sameKind(ref, HELM_RELEASE) && !byId.has(refId(ref)));
  const all: Candidate[] = [
    ...sync.releases
      .filter(isSelectedBy(scope))
      .map((one) => ({ ...byId.get(refId(one.ref)), ref: one.ref, filed: one })),
    ...listed.filter(({ ref }) => !filed.has(refId(ref))),
    ...pruned.map(({ ref }) => ({ ref })),
  ];
  const reads = await ports.read((reader) =>
    all.map(({ ref, live }) => (live ? undefined : reader.get(ref, 'full'))),
  );
  const unreadable: Status[] = [];
  const candidates = all.flatMap((one, index) => {
    const read = reads[index];
    if (read?.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
    if (read?.state !== 'unknown') return read?.state === 'present' ? { ...one, live: read.object } : one;
    unreadable.push(previewReportOf(one.ref, undefined, { conclusion: read, lookups: [] }));
    return [];
  });
  return { candidates, unreadable };
}

/** Gives each release its chart of `--chart`. `unused` is what no release has asked for yet. */
async function localChartsFor(
  candidates: readonly Candidate[],
  { overrides }: FileObjects,
  { charts: paths }: PreviewScope,
): Promise<{ chartOf: Check['chartOf']; unused: ReadonlySet<string> }> {
  // The only chart is for the only release, whatever their names.
  const isOnly = paths.length === 1 && candidates.filter(({ filed }) => filed).length === 1;
  const charts = isOnly ? undefined : await readLocalCharts(paths);
  const unused = new Set(paths);
  const chartOf: Check['chartOf'] = async ({ ref, filed, live }, { ports }) => {
    if (charts === undefined || charts.size === 0) return filed && (unused.clear(), paths[0]);
    const spec = filed?.spec ?? live?.spec;
    const sourceRef = sourceRefOf(spec, ref.namespace);
    const read = await ports.read((reader) => reader.get(sourceRef, 'full'));
    const source = overrides?.matching(sourceRef)[0]?.manifest ?? field(read, 'object');
    const path = chartFor(charts, live, spec, source);
    unused.delete(path ?? '');
    return path;
  };
  return { chartOf, unused };
}

/** A chart can look into any namespace. A user who may not list them all gets those of one, and a note. */
async function listReleases(
  { namespace: given, selector }: PreviewScope,
  { cluster, options }: Session,
): Promise<{ live: Candidate[]; note?: string }> {
  const [listing, namespace] = await options.ports.read((reader) => {
    const all = reader.list({ ...HELM_RELEASE, selector }, 'full');
    const within =
      all.state === 'unknown' && all.reason === 'Forbidden' ? (given ?? cluster.namespace) : undefined;
    return [
      within ? reader.list({ ...HELM_RELEASE, selector, namespace: within }, 'full') : all,
      within,
    ] as const;
  });
  if (listing.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (listing.state === 'unknown' && listing.reason !== 'Forbidden') throw new UsageError(listing.message);
  const items = listing.state === 'present' ? listing.items : [];
  const checked = listing.state === 'present' ? `the file and of namespace ${namespace ?? ''}` : 'the file';
  return {
    live: items.map((live) => ({ ref: refTo(HELM_RELEASE, live), live })),
    note:
      namespace &&
      `only the releases of ${checked} were checked: this user may not list HelmReleases in all namespaces`,
  };
}
