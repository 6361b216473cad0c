import { distinct } from '../../domain/distinct.js';
import { releaseOwning } from '../../domain/force/relations.js';
import { parseRelease, type Release } from '../../domain/helm-release.js';
import { parseHelmSettings } from '../../domain/helm-settings.js';
import { inventoryOf, runsToCompletion } from '../../domain/inventory.js';
import { isWarmUp } from '../../domain/reasons.js';
import { policyFor } from '../../domain/trace/allowances.js';
import { basisOf, whyNotTraceable } from '../../domain/trace/basis.js';
import { detailOf, freshnessOf, readQuery } from '../../domain/trace/freshness.js';
import { holdOf, type Hold } from '../../domain/trace/harms.js';
import { verdictOf } from '../../domain/trace/verdict.js';
import { lookupsOf, type Finding, type Findings } from '../../domain/trace/finding.js';
import type { TracePolicy } from '../../domain/trace/policy.js';
import { isTerminating, type KubeObject } from '../../domain/objects.js';
import { unknown, type Reader } from '../../domain/reads.js';
import { refId, SECRET, type Ref } from '../../domain/refs.js';
import { readerOf } from '../../domain/remote-clusters.js';
import type { Verdict } from '../../domain/verdicts.js';
import { maskRef, maskText } from '../../domain/trace/secret-words.js';

/** A chart that lists more objects than this does not go after all their releases. */
const LONGEST_ORDERING_LIST = 50;

/** The gate's side of tracing. It renders nothing: it says what the latest finding means, if that still holds. */
export function checkFinding(
  findings: Findings,
  object: KubeObject,
  policy: TracePolicy,
  hub: Reader,
): Verdict {
  const release = parseRelease(object);
  const target = release.ref;
  const { remote } = release;
  const reader = readerOf(remote, hub);
  // No trace is asked for while the remote cluster cannot be read, and the end of that is seen at once.
  const storage = remote && reader.get(storageOf(object, release), 'metadata');
  if (storage?.state === 'unknown') return storage;
  const finding = findings.latest(target);
  const freshness = finding ? freshnessOf(finding, release, hub) : 'outdated';
  // A stored finding may name anything, so what cannot be read of it is left to a trace.
  if (typeof freshness === 'object' && (!finding?.isRecalled || isWarmUp(freshness.reason)))
    return { ...freshness, message: maskText(freshness.message, finding?.secretWords) };

  // Flux is busy for a moment at every interval. That puts off a trace, but does not void a finding.
  const obstacle = whyNotTraceable(release);
  if (finding === undefined || freshness === 'outdated' || typeof freshness === 'object') {
    if (obstacle) return obstacle;
    findings.ask(release, isUrgent(object, finding, reader) ? 'now' : 'soon');
    return unknown('Tracing', 'the chart is being rendered');
  }
  if (!obstacle && (freshness === 'noisy' || finding.provisional)) findings.ask(release, 'eventually');

  const verdict = {
    ...verdictOf(target, finding.conclusion, policyFor(object, policy), finding.inputs, finding.deviation),
    ...lookupsIn(finding, reader),
  };
  if (verdict.state !== 'unsatisfied' || verdict.plan === undefined) return verdict;
  const { plan } = verdict;
  const deleted = plan.holds.some(({ code }) => code === 'ObjectTerminating')
    ? undefined
    : terminating(finding, reader, hub);
  const holds = deleted ? [deleted, ...plan.holds] : plan.holds;
  return { ...verdict, hold: holds[0], plan: { ...plan, holds } };
}

function lookupsIn(finding: Finding, reader: Reader): Pick<Verdict, 'lookups' | 'looksUpFrom'> {
  const { conclusion, dependencies } = finding;
  if (conclusion.state !== 'fresh' && (conclusion.state !== 'stale' || conclusion.isDriftCorrection))
    return {};
  const owners = dependencies
    .filter(({ found = 0 }) => found > 0 && found <= LONGEST_ORDERING_LIST)
    .map((lookup) => readQuery(reader, lookup, detailOf(lookup)))
    .flatMap((answer) => (answer.state === 'present' ? answer.items : []))
    .flatMap((object) => releaseOwning(object) ?? []);
  return { lookups: lookupsOf(finding), looksUpFrom: distinct(owners, refId) };
}

/** The Secret of the newest revision, whether or not there is one. */
function storageOf(object: KubeObject, { newest, ref }: Release): Ref {
  const name = `sh.helm.release.v1.${newest?.name ?? ref.name}.v${newest?.version ?? 0}`;
  return { ...SECRET, namespace: parseHelmSettings(object).storageNamespace ?? ref.namespace, name };
}

/** An input has changed, or an object has gone. For a release that has not been traced yet, its inventory shows that. */
function isUrgent(object: KubeObject, finding: Finding | undefined, reader: Reader): boolean {
  // A release that we have just forced holds up its rollout until it has been traced again.
  if (finding) return finding.basis === basisOf(parseRelease(object)) || finding.conclusion.state === 'stale';
  const reads = inventoryOf(object)
    .filter((ref) => !runsToCompletion(ref))
    .map((ref) => reader.get(ref, 'metadata'));
  return reads.some(({ state }) => state === 'absent');
}

/** Helm does not recreate an object that is still terminating, and an input that is will soon be gone. */
function terminating(
  { objects, dependencies, secretWords }: Finding,
  reader: Reader,
  hub: Reader,
): Hold | undefined {
  const named = [
    ...objects.map(({ ref }) => ({ ref, detail: 'metadata' as const, inHub: false })),
    ...dependencies.flatMap((dependency) => {
      const { apiGroup, kind, namespace, name, inHub } = dependency;
      return name === undefined
        ? []
        : { ref: { apiGroup, kind, namespace, name }, detail: detailOf(dependency), inHub };
    }),
  ];
  for (const { ref, detail, inHub } of named) {
    const read = (inHub ? hub : reader).get(ref, detail);
    if (read.state === 'present' && isTerminating(read.object)) {
      return holdOf({ code: 'ObjectTerminating', object: maskRef(ref, secretWords) });
    }
  }
  return undefined;
}
