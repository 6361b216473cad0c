import { parseRelease } from '../../domain/helm-release.js';
import { whyNotTraceable } from '../../domain/trace/basis.js';
import { freshnessOf } from '../../domain/trace/freshness.js';
import { verdictOf } from '../../domain/trace/verdict.js';
import type { Finding, Findings } from '../../domain/trace/finding.js';
import type { TracePolicy } from '../../domain/trace/policy.js';
import { isTerminating, type KubeObject } from '../../domain/objects.js';
import { unknown, type Reader } from '../../domain/reads.js';
import type { Cause } from '../../domain/reasons.js';
import { describeRef } from '../../domain/refs.js';
import type { Verdict } from '../../domain/verdicts.js';

/** The gate's side of tracing. It renders nothing: it says what the latest finding means, if that still holds. */
export function checkFinding(
  findings: Findings,
  object: KubeObject,
  policy: TracePolicy,
  reader: Reader,
): Verdict {
  const release = parseRelease(object);
  const target = release.ref;
  const finding = findings.latest(target);
  const freshness = finding ? freshnessOf(finding, release, reader) : 'stale';
  if (typeof freshness === 'object') return freshness;

  // Flux is busy for a moment at every interval. That puts off a pass, but does not void a finding.
  const obstacle = whyNotTraceable(release);
  if (finding === undefined || freshness === 'stale') {
    if (obstacle) return obstacle;
    findings.ask(target, 'soon');
    return unknown('Tracing', 'the chart is being rendered');
  }
  if (!obstacle && (freshness === 'drifting' || finding.provisional)) findings.ask(target, 'eventually');

  const verdict = verdictOf(finding.conclusion, policy, finding.inputs);
  return verdict.state === 'unsatisfied'
    ? { ...verdict, hold: verdict.hold ?? terminating(finding, reader) }
    : verdict;
}

/** Helm does not recreate an object that is still terminating, and an input that is will soon be gone. */
function terminating({ objects, dependencies }: Finding, reader: Reader): Cause | undefined {
  const named = [
    ...objects.map(({ ref }) => ({ ...ref, recheck: undefined })),
    ...dependencies.flatMap(({ name, ...rest }) => (name === undefined ? [] : { ...rest, name })),
  ];
  for (const { apiGroup, kind, namespace, name, recheck } of named) {
    const ref = { apiGroup, kind, namespace, name };
    const read = reader.get(ref, recheck ? 'full' : 'metadata');
    if (read.state === 'present' && isTerminating(read.object)) {
      return { reason: 'ObjectTerminating', message: `${describeRef(ref)} is still being deleted` };
    }
  }
  return undefined;
}
