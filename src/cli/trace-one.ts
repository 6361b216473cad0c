/** From one HelmRelease to its report. A trace holds Secret values, and is dropped here. */
import { isDeepStrictEqual } from 'node:util';
import { parseRelease } from '../domain/helm-release.js';
import { parseHelmSettings } from '../domain/helm-settings.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import { HELM_RELEASE, refId, type Ref } from '../domain/refs.js';
import { whyNotTraceable } from '../domain/trace/basis.js';
import { UsageError } from '../domain/usage-error.js';
import { conclude } from '../tracer/plan/job.js';
import { diffOf } from '../tracer/diff/diff.js';
import { originsOf } from '../tracer/diff/origins.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { lookupOf } from '../tracer/inputs/inputs.js';
import { runPass, type PassOptions } from '../tracer/trace.js';
import { runPreview } from '../tracer/plan/edit.js';
import { asApplied } from '../tracer/load/proposal.js';
import type { FileRelease } from './release-file.js';
import { reportOf, type TraceReport } from './trace-report.js';
import { previewReportOf } from './what-if-report.js';

export interface TraceOptions extends PassOptions {
  readonly diff: boolean;
}

export interface Traced {
  readonly report: TraceReport;
  readonly looksUp: (ref: Ref) => boolean;
  readonly owns: (ref: Ref) => boolean;
}

const UNRELATED = { looksUp: (): boolean => false, owns: (): boolean => false };
const MOVED = {
  state: 'waiting',
  reason: 'RemoteCluster',
  message: 'an edit of spec.kubeConfig is not previewed',
} as const;

export async function traceRelease(object: KubeObject, options: TraceOptions): Promise<Traced> {
  const target = refTo(HELM_RELEASE, object);
  const obstacle = whyNotTraceable(parseRelease(object));
  if (obstacle) {
    const report = reportOf(target, object, { conclusion: obstacle, lookups: [] });
    return { report, ...UNRELATED };
  }
  let makeDiff = (): Promise<string | undefined> => Promise.resolve(undefined);
  const pass = await runPass(object, options, async (release, context) => {
    const assessment = await conclude(release, context);
    const { upgrade } = assessment;
    if (upgrade) makeDiff = async () => diffOf(upgrade, await originsOf(context, upgrade));
    return assessment;
  });
  const plain = reportOf(target, object, pass);
  const report = options.diff ? await withDiff(plain, makeDiff) : plain;
  return {
    report,
    ...relationsOf(
      report,
      pass.objects.map(({ ref }) => refId(ref)),
    ),
  };
}

/** A function of its own, so that no closure keeps the trace alive. */
function relationsOf({ lookups, cluster }: TraceReport, owned: readonly string[]): Omit<Traced, 'report'> {
  // An object of that name in a remote cluster is another.
  if (cluster !== undefined) return UNRELATED;
  const asked = lookups.map((query) => ({ query, objects: [] }));
  return { looksUp: (ref) => lookupOf(ref, asked) !== undefined, owns: (ref) => owned.includes(refId(ref)) };
}

export async function previewRelease(proposal: FileRelease, options: TraceOptions): Promise<TraceReport> {
  const { ref } = proposal;
  const read = await options.ports.read((reader) => reader.get(ref, 'full'));
  if (read.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (read.state === 'unknown') return previewReportOf(ref, undefined, { conclusion: read, lookups: [] });
  const live = read.state === 'present' ? read.object : undefined;
  const applied = parseRelease(asApplied(proposal, live));
  const before = live ? parseRelease(live) : applied;
  const isMoved =
    before.hasKubeConfig !== applied.hasKubeConfig || !isDeepStrictEqual(before.remote, applied.remote);
  const obstacle = isMoved ? MOVED : whyNotTraceable(applied);
  // A release that is not Ready, or is suspended, is just what an edit may fix.
  if (obstacle && obstacle.reason !== 'TargetBusy' && obstacle.reason !== 'Suspended')
    return previewReportOf(ref, live, { conclusion: obstacle, lookups: [] });
  const preview = await runPreview(proposal, live, options);
  const { upgrade, origins } = preview;
  const report = previewReportOf(ref, live, preview);
  return options.diff
    ? withDiff(report, () => Promise.resolve(upgrade && origins && diffOf(upgrade, origins)))
    : report;
}

export function takesValuesFrom(object: KubeObject, ref: Ref): boolean {
  const { origin, valuesFrom } = parseHelmSettings(object);
  return valuesFrom.some(
    ({ kind, name }) => refId({ apiGroup: '', kind, namespace: origin.namespace, name }) === refId(ref),
  );
}

/** Where what is secret cannot be found out, nothing is shown. */
async function withDiff(report: TraceReport, make: () => Promise<string | undefined>): Promise<TraceReport> {
  if (report.state !== 'unsatisfied') return report;
  const lacking = (why: string): TraceReport => ({
    ...report,
    notes: [...report.notes, `there is no diff: ${why}`],
  });
  try {
    const diff = await make();
    return diff === undefined ? lacking('no upgrade was rendered to compare with') : { ...report, diff };
  } catch (error) {
    return lacking(error instanceof TraceFailure ? error.message : 'making it failed unexpectedly');
  }
}
