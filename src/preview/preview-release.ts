/** What applying a file would do to one release that stays. */
import { isDeepStrictEqual } from 'node:util';
import { field, isRecord } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import type { Ref } from '../domain/refs.js';
import type { Query } from '../domain/trace/query.js';
import type { Judging } from '../cli/trace-report.js';
import { previewReportOf, whenSuspended, withWarnings } from './report.js';
import type { Recall } from '../record/requests.js';
import type { Status } from '../report/model.js';
import { isInSync } from '../report/standing.js';
import { readApplied } from '../tracer/load/overrides.js';
import { readByFlux, type PullChart } from '../tracer/load/proposal.js';
import type { Request, TraceOptions } from '../tracer/request.js';
import { trace, type Trace } from '../tracer/trace.js';
import type { FileObjects } from './file-objects.js';
import type { FileRelease } from './release-file.js';
import { checkSchema } from './release-schema.js';
import { checkValues } from './values-schema.js';

/** A release of the file, of the cluster, or of both. */
export interface Candidate {
  readonly ref: Ref;
  readonly filed?: FileRelease;
  readonly live?: KubeObject;
}

export interface Check extends FileObjects, Judging {
  readonly onlyChanged: boolean;
  readonly recall: Recall;
  readonly pull?: PullChart;
  readonly asked: Pick<Request, 'diff' | 'isSubstituted' | 'alwaysPlan'>;
  readonly chartOf: (candidate: Candidate, options: TraceOptions) => Promise<string | undefined>;
  /** Whether the object's Kustomization is suspended. */
  readonly isFrozen: (ref: Ref) => boolean;
}

export interface Outcome {
  /** Unset if the release is not affected, and need not be shown. */
  readonly report?: Status;
  /** The release could not be traced, so the file may or may not affect it. */
  readonly whyUntraced?: string;
  /** Its values, its source and its lookups. */
  readonly reads: readonly Query[];
}

const WHEN =
  "Flux reads valuesFrom at the release's next interval, or at once if the object has the label reconcile.fluxcd.io/watch=Enabled";
const KEPT =
  'the HelmRelease would still differ from the file, because of a kustomize.toolkit.fluxcd.io annotation or of fields that someone else has set';

export async function previewRelease(
  candidate: Candidate,
  check: Check,
  options: TraceOptions,
): Promise<Outcome> {
  const { ref, filed, live } = candidate;
  const { overrides, changedAmong, onlyChanged } = check;
  const spec = await appliedSpec(candidate, options);
  if (!isRecord(spec)) return { reads: [] };
  const edit = { ref, spec, labels: filed?.labels, pull: check.pull, checkValues };
  const memory = live && check.recall(ref, live.metadata.uid);
  const request = { ...check.asked, overrides, memory };

  const named = readByFlux(edit);
  const values = named.slice(1);
  const areValuesEdited = (await changedAmong(values)).length > 0;
  const isSpecEdited = !isSameSpec(spec, live?.spec);
  if (filed && isSpecEdited) await checkSchema(filed, options.ports, options.signal);
  const isEdited = isSpecEdited || (await changedAmong(named)).length > 0;
  const chart = filed || isEdited ? await check.chartOf(candidate, options) : undefined;

  const outcomeOf = async (result: Trace, real?: Trace): Promise<Outcome & { report: Status }> => {
    const reads = [
      ...(chart === undefined ? named : values),
      ...hubQueries(result),
      ...(real ? hubQueries(real) : []),
    ];
    const inputs = await changedAmong(reads);
    const action = result.action ?? (real && 'none');
    let report = previewReportOf(ref, live, { ...result, gates: check.gates, action });
    if (live && report.preview?.action === 'upgrade' && report.holds.length > 0)
      report = withWarnings(report, await trace({ release: live, memory, alwaysPlan: true }, options));
    const edits = [...(isSpecEdited ? [ref] : []), ...inputs];
    if (spec.suspend === true || (edits.length > 0 && edits.every(check.isFrozen)))
      report = whenSuspended(report, spec.suspend === true ? 'the release' : 'its Kustomization');
    const notes = [
      ...(filed && !isSameSpec({ ...filed.spec, suspend: spec.suspend }, spec) ? [KEPT] : []),
      ...(areValuesEdited && !isSpecEdited && result.action === 'upgrade' ? [WHEN] : []),
      ...report.notes,
    ];
    const preview = { ...report.preview, ...(inputs.length > 0 && { changedInputs: inputs }) };
    return { report: { ...report, preview, notes }, reads };
  };

  if (live && !isEdited && chart === undefined) {
    // Only a lookup can tie the release to the file, so the release as it is tells whether the file affects it.
    const onlyLookups = !filed || onlyChanged;
    const real = await trace({ release: live, memory, onlyLookups, alwaysPlan: request.alwaysPlan }, options);
    if ((await changedAmong(hubQueries(real))).length > 0)
      return outcomeOf(await trace({ ...request, release: live }, options), real);
    const { conclusion } = real;
    const whyUntraced =
      'reason' in conclusion
        ? `it could not be traced (${conclusion.reason}: ${conclusion.message})`
        : undefined;
    if (onlyLookups) return { whyUntraced, reads: [...named, ...hubQueries(real)] };
    if (conclusion.state === 'fresh') return outcomeOf(real, real);
  }
  const { report, reads } = await outcomeOf(await trace({ ...request, release: live, edit, chart }, options));
  const isUnaffected = !isEdited && isInSync(report) && !report.preview?.changedInputs;
  return onlyChanged && isUnaffected ? { reads } : { report, reads };
}

/** The spec that the cluster would have. A new release has none if it is marked not to be applied. */
async function appliedSpec(
  { ref, filed, live }: Candidate,
  { ports, signal }: TraceOptions,
): Promise<unknown> {
  if (filed === undefined || isSameSpec(filed.spec, live?.spec)) return live?.spec;
  const { after } = await readApplied(
    { ref, plural: 'helmreleases', manifest: filed.content },
    ports,
    signal,
  );
  return field(after, 'spec');
}

/** What a release looks up in a remote cluster is not in the file. */
function hubQueries({ cluster, lookups }: Trace): Query[] {
  return cluster === undefined ? lookups.map(({ query }) => query) : [];
}

function isSameSpec(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(withDefaults(a), withDefaults(b));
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
