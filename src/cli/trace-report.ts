/** Judges a trace as the controller would. */
import type { Cluster } from '../app/cluster.js';
import { canForce } from '../app/engine/protocols.js';
import { LiveReads } from '../app/reads/live-reader.js';
import { pauseOn } from '../domain/force/pause.js';
import { stepsOf } from '../domain/force/survey.js';
import type { KubeObject } from '../domain/objects.js';
import { unknown, type Reader } from '../domain/reads.js';
import { CLUSTER_GATE, HELM_RELEASE, sameKind, type Ref } from '../domain/refs.js';
import { policyFor } from '../domain/trace/allowances.js';
import type { Conclusion } from '../domain/trace/finding.js';
import type { Hold } from '../domain/trace/harms.js';
import { DEFAULT_POLICY, type TracePolicy } from '../domain/trace/policy.js';
import { verdictOf } from '../domain/trace/verdict.js';
import type { Gate, Verdict } from '../domain/verdicts.js';
import { compileGate } from '../gates/cluster-gate/compile.js';
import { parseSpec, targetKind, tracePolicyOf } from '../gates/cluster-gate/spec.js';
import { isObserved } from '../report/cluster-gate-status.js';
import { describeClaim, describePlan } from '../report/describe.js';
import type { Status } from '../report/model.js';
import { pausing } from '../report/pauses.js';
import { worstOf } from '../report/standing.js';
import { helmRelease } from '../targets/helm-release.js';
import type { Trace } from '../tracer/trace.js';
import { maskRef } from '../domain/trace/secret-words.js';

export interface TracingGate {
  readonly gate: Gate;
  readonly policy: TracePolicy;
  readonly covers: (release: KubeObject) => boolean;
}

export interface Judging {
  /** Unset if they may not be read. */
  readonly gates?: readonly TracingGate[];
}

export type TraceSummary = Pick<
  Trace,
  'conclusion' | 'lookups' | 'secretWords' | 'shrunk' | 'cluster' | 'diff'
> &
  Judging;

const NO_THROTTLE = { burst: 1, minIntervalMs: 0, maxIntervalMs: 0, observe: false };
const NOT_READ = unknown('Syncing', 'only the release is read');

/** For a release that no gate is known to trace. */
const DEFAULT_GATE: Omit<TracingGate, 'covers'> = {
  gate: {
    name: '',
    mode: 'Force',
    watchByName: false,
    traces: true,
    candidates: () => NOT_READ,
    check: () => NOT_READ,
  },
  policy: DEFAULT_POLICY,
};

/** The valid ClusterGates that trace HelmReleases. Undefined if they may not be listed. */
export async function loadTracingGates(cluster: Cluster): Promise<TracingGate[] | undefined> {
  const listing = await new LiveReads(cluster).evaluate((reader) => reader.list(CLUSTER_GATE, 'full'));
  if (listing.state === 'unknown') return undefined;
  return (listing.state === 'present' ? listing.items : []).flatMap(
    (resource) => tracingGateOf(resource) ?? [],
  );
}

export function tracingGateOf(resource: KubeObject): TracingGate | undefined {
  const compiled = compileGate(resource.metadata.name, resource.spec, { canForce });
  if (!('gate' in compiled)) return undefined;
  const { target, trace } = parseSpec(resource.spec);
  if (trace === undefined || !sameKind(targetKind(target), HELM_RELEASE)) return undefined;
  const gate: Gate = isObserved(resource) ? { ...compiled.gate, mode: 'Observe' } : compiled.gate;
  // Compiled without a tracer, the gate reads only the release, and has a verdict only if it selects that.
  const covers = (object: KubeObject): boolean => {
    const { namespace, name } = object.metadata;
    const reader: Reader = {
      get: () => ({ state: 'present', object }),
      list: () => NOT_READ,
      members: () => NOT_READ,
    };
    const isNamed = (target.namespace ?? namespace) === namespace && (target.name ?? name) === name;
    return isNamed && gate.check({ ...HELM_RELEASE, namespace, name }, reader) !== undefined;
  };
  return { gate, policy: tracePolicyOf(trace), covers };
}

/** `object` is unset if the release could not be read. */
export function reportOf(
  target: Ref,
  object: KubeObject | undefined,
  { conclusion, lookups, secretWords, shrunk = [], cluster, gates, diff }: TraceSummary,
  word = (hold: Hold): string => hold.message,
): Status {
  const now = Date.now();
  const covering = object && gates?.filter(({ covers }) => covers(object));
  const timed =
    conclusion.state === 'stale' && shrunk.length > 0 ? { ...conclusion, shrunkAt: now } : conclusion;
  const judgedBy = ({ gate, policy }: typeof DEFAULT_GATE): Status => {
    const judge = (found: Conclusion): Verdict => ({
      ...verdictOf(target, found, policyFor(object, policy), []),
      cluster,
    });
    const verdict = judge(timed);
    // A release that is in sync has a plan only if one was asked for.
    const planned =
      conclusion.state === 'fresh' && conclusion.ifForced ? judge(conclusion.ifForced) : verdict;
    const plan = planned.state === 'unsatisfied' ? planned.plan : undefined;
    const holds = plan?.holds.map((hold) => ({ ...hold, message: word(hold) })) ?? [];
    return { ...decided(target, object, gate, verdict, now), ...(plan && describePlan({ ...plan, holds })) };
  };
  const status = worstOf(covering?.map(judgedBy) ?? []) ?? { ...judgedBy(DEFAULT_GATE), gate: undefined };
  // Without a gate, no controller would act on an approval.
  const isUntraced = covering?.length === 0;
  const pause = object && pauseOn(target, object, now);
  return pausing(pause ? [pause] : [])({
    ...status,
    ...(diff &&
      ('text' in diff
        ? { diff: diff.text }
        : { notes: [...status.notes, `there is no diff: ${diff.unavailable}`] })),
    traced: covering && !isUntraced,
    ...(isUntraced && status.approve && { approve: undefined, command: helmRelease.forceCommand(target) }),
    // That an input changed "before rendergate looked" is true only of a controller.
    cause: status.causes?.length ? status.cause : undefined,
    lookups: lookups.map(({ query, objects }) => ({ ...maskRef(query, secretWords), count: objects.length })),
  });
}

/** Asks the force policy. The annotations are left out, so that no earlier force, approval or pause changes the answer. */
function decided(
  ref: Ref,
  release: KubeObject | undefined,
  gate: Gate,
  verdict: Verdict,
  now: number,
): Status {
  const object = release && { ...release, metadata: { ...release.metadata, annotations: undefined } };
  const target = object && ({ state: 'present', object } as const);
  const [step] = stepsOf(
    [{ type: 'report', ref, protocol: helmRelease, gate, verdict, target }],
    NO_THROTTLE,
    now,
  );
  if (step?.state === undefined) throw new Error('a report left no state');
  // Flux is busy only for moments, and a person reads the answer later.
  const decision =
    step.decision?.action === 'wait' && step.decision.reason === 'TargetBusy' ? undefined : step.decision;
  return describeClaim(step.state, { gate, verdict }, decision);
}

/** The id could be that of a real plan, and a command would act on the cluster as it is now. */
export function withoutCommands(report: Status): Status {
  const none = {
    planId: undefined,
    command: undefined,
    approve: undefined,
    pauses: undefined,
  };
  return { ...report, ...none };
}
