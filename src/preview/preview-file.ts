/** `trace -f`: what applying a file would do to its own HelmReleases, and to those that read its other objects. */
import { isDeepStrictEqual } from 'node:util';
import type { Environment } from '../app/cluster.js';
import { listFew } from '../domain/first-few.js';
import { field, isRecord } from '../domain/json.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import type { Unknown } from '../domain/reads.js';
import { describeRefs, HELM_RELEASE, refId, type Ref } from '../domain/refs.js';
import { matchesLabels } from '../domain/selectors.js';
import type { Query } from '../domain/trace/query.js';
import { UsageError } from '../domain/usage-error.js';
import { loadRecall, type Recall } from '../record/requests.js';
import type { TraceReport } from '../report/model.js';
import type { Survey } from '../report/survey.js';
import { lookupOf } from '../tracer/inputs/inputs.js';
import type { Override } from '../tracer/load/overrides.js';
import { asApplied, sourceRefOf, type PullChart } from '../tracer/load/proposal.js';
import type { TraceOptions } from '../tracer/request.js';
import { trace, type Trace } from '../tracer/trace.js';
import { resolveFileObjects, type FileObjects } from './file-objects.js';
import { readInputFile } from '../cli/input-file.js';
import { chartFor, readLocalCharts } from '../cli/local-charts.js';
import { chartPuller } from './pull-chart.js';
import { MAX_FILE_BYTES, readReleaseFile, type FileRelease } from './release-file.js';
import { checkSchema } from './release-schema.js';
import { valuesRefs, withDiff } from '../cli/trace-one.js';
import { reportOf } from '../cli/trace-report.js';
import type { Scope } from '../cli/trace-scope.js';
import type { Session } from '../cli/trace-session.js';
import { previewReportOf } from '../cli/what-if-report.js';

/** A release of the file, of the cluster, or of both. */
interface Candidate {
  readonly ref: Ref;
  readonly filed?: FileRelease;
  readonly live?: KubeObject;
  readonly unreadable?: Unknown;
}

interface Check extends FileObjects, Pick<Session, 'asked'> {
  readonly onlyChanged: boolean;
  readonly encrypted: readonly Ref[];
  readonly recall: Recall;
  readonly chartOf: (candidate: Candidate, options: TraceOptions) => Promise<string | undefined>;
  readonly pull?: PullChart;
}

/** `untraced`: the release could not be traced, so the file may or may not affect it. */
interface Outcome {
  readonly report?: TraceReport;
  readonly untraced?: TraceReport;
}

const WHEN =
  "Flux reads valuesFrom at the release's next interval, or at once if the object has the label reconcile.fluxcd.io/watch=Enabled";

export async function previewFile(
  scope: Extract<Scope, { type: 'preview' }>,
  session: Session,
  gone: Override | undefined,
  env: Environment,
): Promise<Survey> {
  const { cluster, asked, each, inFolder } = session;
  const { bytes, name } = await readInputFile(scope.file, MAX_FILE_BYTES);
  const file = readReleaseFile(bytes, name, { given: scope.namespace, context: cluster.namespace });
  const { releases: all, objects, encrypted } = file;
  const selected = all.filter(({ labels }) => matchesLabels(scope.selector ?? {}, labels));
  if (selected.length + objects.length + encrypted.length === 0)
    throw new UsageError(`${name}: contains no HelmRelease that --selector matches`);

  const resolved = await resolveFileObjects(objects, gone, session);
  const { live, note } = objects.length > 0 ? await listReleases(scope, session) : { live: [] };
  const [byId, inFile] = [
    new Map(live.map((one) => [refId(one.ref), one])),
    new Set(all.map(({ ref }) => refId(ref))),
  ];
  const candidates: Candidate[] = [
    ...selected.map((filed) => ({ ...byId.get(refId(filed.ref)), ref: filed.ref, filed })),
    ...live.filter(({ ref }) => !inFile.has(refId(ref))),
  ];
  const namespaces = [...new Set(selected.map(({ ref }) => ref.namespace ?? ''))];
  const recall = await loadRecall(
    cluster.api,
    live.length > 0 && note === undefined ? undefined : namespaces,
  );

  // The only chart is for the only release, whatever their names.
  const charts =
    scope.charts.length === 1 && selected.length === 1
      ? undefined
      : await readLocalCharts(scope.charts, session);
  const unused = new Set(scope.charts);
  const chartOf: Check['chartOf'] = async ({ ref, filed, live: release }, { ports }) => {
    if (charts === undefined || charts.size === 0) return filed && (unused.clear(), scope.charts[0]);
    const spec = filed?.spec ?? release?.spec;
    const sourceRef = sourceRefOf(spec, ref.namespace);
    const read = await ports.read((reader) => reader.get(sourceRef, 'full'));
    const source = resolved.overrides?.matching(sourceRef)[0]?.manifest ?? field(read, 'object');
    const path = chartFor(charts, release, spec, source);
    unused.delete(path ?? '');
    return path;
  };
  const outcomes = await inFolder((space) => {
    const pull = scope.pull ? chartPuller(space, env) : undefined;
    const check = { ...resolved, asked, encrypted, recall, chartOf, pull, onlyChanged: scope.onlyChanged };
    return each(candidates, async (one, options) => preview(await withLive(one, options), check, options));
  });

  const untraced = outcomes.flatMap((outcome) => outcome.untraced ?? []);
  const notes = [
    note,
    resolved.unserved.length > 0 &&
      `objects are not judged if the cluster does not serve their kind: ${listFew(resolved.unserved, 10, String)}`,
    ...[...unused].map((path) => `no release of the file uses --chart ${path}`),
    scope.onlyChanged &&
      untraced.length > 0 &&
      `${untraced.length} of ${candidates.length} releases could not be traced, so the file may affect them too; run without --changed to list them`,
  ].filter((each) => typeof each === 'string');
  return {
    version: 1,
    releases: outcomes.flatMap(({ report }) => report ?? []),
    ...(!scope.onlyChanged && untraced.length > 0 && { untraced }),
    ...(encrypted.length > 0 && { notJudged: encrypted }),
    ...(notes.length > 0 && { notes }),
  };
}

/** A chart can look into any namespace. A user who may not list them all gets those of one, and a note. */
async function listReleases(
  { namespace: given, selector }: Extract<Scope, { type: 'preview' }>,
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

async function withLive(candidate: Candidate, { ports }: TraceOptions): Promise<Candidate> {
  if (candidate.live) return candidate;
  const read = await ports.read((reader) => reader.get(candidate.ref, 'full'));
  if (read.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (read.state === 'unknown') return { ...candidate, unreadable: read };
  return { ...candidate, live: read.state === 'present' ? read.object : undefined };
}

async function preview(candidate: Candidate, check: Check, options: TraceOptions): Promise<Outcome> {
  const { ref, filed, live, unreadable } = candidate;
  const { overrides, changedAmong, onlyChanged } = check;
  if (unreadable) return { report: previewReportOf(ref, undefined, { conclusion: unreadable, lookups: [] }) };
  const edit = { ref, spec: filed?.spec ?? (isRecord(live?.spec) ? live.spec : {}), pull: check.pull };
  const request = { ...check.asked, overrides, memory: live && check.recall(ref, live.metadata.uid) };

  // Flux itself reads these, and so notices when they change.
  const values = valuesRefs(asApplied(edit, live));
  const named = [...values, sourceRefOf(edit.spec, ref.namespace)];
  const areValuesEdited = (await changedAmong(values)).length > 0;
  const isSpecEdited = !isDeepStrictEqual(withDefaults(edit.spec), live && withDefaults(live.spec));
  if (filed && isSpecEdited) await checkSchema(filed, options.ports, options.signal);
  const isEdited = isSpecEdited || (await changedAmong(named)).length > 0;
  const chart = filed || isEdited ? await check.chartOf(candidate, options) : undefined;

  const reported = async (result: Trace, real?: Trace): Promise<TraceReport> => {
    const queries = [...named, ...hubQueries(result), ...(real ? hubQueries(real) : [])];
    const report = withDiff(
      previewReportOf(ref, live, { ...result, action: result.action ?? (real && 'none') }),
      result,
    );
    const [inputs, asked] = [await changedAmong(queries), queries.map((query) => ({ query }))];
    const unread = check.encrypted.filter((secret) => lookupOf(secret, asked));
    const note = `the file's ${describeRefs(unread)} is not judged: it is encrypted with SOPS, so the cluster's is used`;
    return {
      ...report,
      preview: { ...report.preview, ...(inputs.length > 0 && { changedInputs: inputs }) },
      notes: [
        ...(unread.length > 0 ? [note] : []),
        ...(areValuesEdited && !isSpecEdited && result.action === 'upgrade' ? [WHEN] : []),
        ...report.notes,
      ],
    };
  };

  if (live && !isEdited && chart === undefined) {
    // Only a lookup can tie the release to the file, so the release as it is tells whether the file affects it.
    const real = await trace(
      { release: live, memory: request.memory, alwaysPlan: request.alwaysPlan },
      options,
    );
    const { state } = real.conclusion;
    if ((await changedAmong(hubQueries(real))).length > 0) {
      const baseline = state === 'fresh' && real.inputs ? { inputs: real.inputs } : undefined;
      return { report: await reported(await trace({ ...request, release: live, baseline }, options), real) };
    }
    if (!filed || onlyChanged)
      return state === 'fresh' || state === 'stale' ? {} : { untraced: reportOf(ref, live, real) };
    if (state === 'fresh') return { report: await reported(real, real) };
  }
  const report = await reported(await trace({ ...request, release: live, edit, chart }, options));
  const isUnaffected =
    !isEdited && report.standing === 'in sync' && report.preview?.changedInputs === undefined;
  return onlyChanged && isUnaffected ? {} : { report };
}

/** What a release looks up in a remote cluster is not in the file. */
function hubQueries({ cluster, lookups }: Trace): Query[] {
  return cluster === undefined ? lookups.map(({ query }) => query) : [];
}

/** The spec as the API server would store it, as far as Flux's CRD has defaults. */
function withDefaults(spec: unknown): unknown {
  const filled = (value: unknown, defaults: object): unknown =>
    isRecord(value) ? { ...defaults, ...value } : value;
  if (!isRecord(spec)) return spec;
  const template = field(spec, 'chart', 'spec');
  const verify = filled(field(template, 'verify'), { provider: 'cosign' });
  const chart = isRecord(template) && {
    version: '*',
    reconcileStrategy: 'ChartVersion',
    ...template,
    verify,
  };
  const uninstall = filled(spec.uninstall, { deletionPropagation: 'background' });
  const whole = { ...spec, chart: [field(spec, 'chart', 'metadata'), chart], uninstall };
  return Object.fromEntries(Object.entries(whole).filter(([, value]) => (value ?? undefined) !== undefined));
}
