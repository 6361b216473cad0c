/** From one request to its report. A trace has Secret values, and is dropped here. */
import { parseHelmSettings } from '../domain/helm-settings.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import { HELM_RELEASE, refId, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import type { TraceReport } from '../report/model.js';
import { lookupOf } from '../tracer/inputs/inputs.js';
import type { Request, TraceOptions } from '../tracer/request.js';
import { trace, type Trace } from '../tracer/trace.js';
import type { FileRelease } from './release-file.js';
import { reportOf } from './trace-report.js';
import { previewReportOf } from './what-if-report.js';

/** What the flags add to each request. */
export type Wishes = Omit<Request, 'release' | 'edit'>;

export interface Traced {
  readonly report: TraceReport;
  readonly looksUp: (ref: Ref) => boolean;
  readonly owns: (ref: Ref) => boolean;
}

export async function traceRelease(
  release: KubeObject,
  wishes: Wishes,
  options: TraceOptions,
): Promise<Traced> {
  const result = await trace({ ...wishes, release }, options);
  const report = withDiff(reportOf(refTo(HELM_RELEASE, release), release, result), result);
  return {
    report,
    ...relationsOf(
      report,
      result.objects.map(({ ref }) => refId(ref)),
    ),
  };
}

/** A function of its own, so that no closure keeps the trace alive. */
function relationsOf({ lookups, cluster }: TraceReport, owned: readonly string[]): Omit<Traced, 'report'> {
  // An object of that name in a remote cluster is another.
  if (cluster !== undefined) return { looksUp: () => false, owns: () => false };
  const asked = lookups.map((query) => ({ query, objects: [] }));
  return { looksUp: (ref) => lookupOf(ref, asked) !== undefined, owns: (ref) => owned.includes(refId(ref)) };
}

export async function previewRelease(
  edit: FileRelease,
  wishes: Wishes,
  options: TraceOptions,
): Promise<TraceReport> {
  const read = await options.ports.read((reader) => reader.get(edit.ref, 'full'));
  if (read.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (read.state === 'unknown')
    return previewReportOf(edit.ref, undefined, { conclusion: read, lookups: [] });
  const release = read.state === 'present' ? read.object : undefined;
  const result = await trace({ ...wishes, release, edit }, options);
  return withDiff(previewReportOf(edit.ref, release, result), result);
}

export function takesValuesFrom(object: KubeObject, ref: Ref): boolean {
  const { origin, valuesFrom } = parseHelmSettings(object);
  return valuesFrom.some(
    ({ kind, name }) => refId({ apiGroup: '', kind, namespace: origin.namespace, name }) === refId(ref),
  );
}

function withDiff(report: TraceReport, { diff }: Trace): TraceReport {
  if (diff === undefined) return report;
  return 'text' in diff
    ? { ...report, diff: diff.text }
    : { ...report, notes: [...report.notes, `there is no diff: ${diff.unavailable}`] };
}
