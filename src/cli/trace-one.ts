/** From one request to its report. A trace has Secret values, and is dropped here. */
import { kustomizationOf } from '../domain/kustomization.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import { HELM_RELEASE, refId, type Ref } from '../domain/refs.js';
import type { Status } from '../report/model.js';
import { lookupOf } from '../tracer/inputs/inputs.js';
import type { Request, TraceOptions } from '../tracer/request.js';
import { trace, type Trace } from '../tracer/trace.js';
import { substitutesSecrets } from './substitutions.js';
import { reportOf, type Judging } from './trace-report.js';

export interface Traced {
  readonly report: Status;
  readonly looksUp: (ref: Ref) => boolean;
  readonly owns: (ref: Ref) => boolean;
}

export async function traceRelease(
  request: Request & { readonly release: KubeObject },
  options: TraceOptions,
  { gates }: Judging = {},
): Promise<Traced> {
  const { release } = request;
  const isSubstituted =
    request.diff &&
    (await options.ports.read((reader) => substitutesSecrets([kustomizationOf(release)], reader)));
  const result = await trace({ ...request, isSubstituted }, options);
  const report = reportOf(refTo(HELM_RELEASE, release), release, { ...result, gates });
  return { report, ...relationsOf(result) };
}

/** A function of its own, so that its closures keep only names, and not the trace with its Secret values. */
function relationsOf({ lookups, objects, cluster }: Trace): Omit<Traced, 'report'> {
  // A release in a remote cluster reads and owns no object of this one.
  if (cluster !== undefined) return { looksUp: () => false, owns: () => false };
  const asked = lookups.map(({ query }) => ({ query }));
  const owned = objects.map(({ ref }) => refId(ref));
  return { looksUp: (ref) => lookupOf(ref, asked) !== undefined, owns: (ref) => owned.includes(refId(ref)) };
}
