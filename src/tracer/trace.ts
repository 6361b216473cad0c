import { parseRelease } from '../domain/helm-release.js';
import { runsToCompletion } from '../domain/inventory.js';
import { parseHelmSettings } from '../domain/helm-settings.js';
import { stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { remoteName } from '../domain/remote-clusters.js';
import { basisOf } from '../domain/trace/basis.js';
import type { Finding } from '../domain/trace/finding.js';
import { conclude } from './plan/job.js';
import { Evidence } from './load/read-log.js';
import { isLasting, TraceFailure } from '../domain/trace/failure.js';
import type { Vocabulary } from './load/vocabulary.js';
import { type TracerOptions } from './upgrade/open-subject.js';
import { LIMITS, type Limits } from '../domain/trace/limits.js';
import type { Assessment } from './plan/assessment.js';
import type { Lookup } from './render/answers.js';
import { Refusals } from './load/forbidden.js';
import { Storage } from '../flux/release-state.js';
import type { InSlot } from './worker/run-slots.js';
import { portsOf } from './load/remote-cluster.js';
import { Workspace } from './workspace.js';

export interface PassOptions extends TracerOptions {
  readonly signal: AbortSignal;
  readonly limits?: Limits;
  /** Bounds the runs of helm and kustomize across traces. */
  readonly inSlot?: InSlot;
}

/** One pass by itself. A finding adds what earlier traces have taught. */
export interface Pass extends Omit<Finding, 'inputs'>, Pick<Assessment, 'inputs' | 'shrunk' | 'upgrade'> {
  /** The remote cluster that it read, by the Secret with the kubeconfig. Unset for the hub. */
  readonly cluster?: string;
  /** `dependencies` has all but these. */
  readonly lookups: readonly Lookup[];
  readonly vocabulary: Vocabulary;
  /** Whether the conclusion may hang on what an API group serves. Unset if it hangs on none. */
  readonly concerns?: (group: string) => boolean;
}

/** Traces a HelmRelease that Flux has finished with. It rejects only when the signal aborts. */
export async function runPass(object: KubeObject, options: PassOptions, assess = conclude): Promise<Pass> {
  const { ports, observer, signal, inSlot, limits = LIMITS } = options;
  const release = parseRelease(object);
  const settings = parseHelmSettings(object);
  const evidence = new Evidence(ports);
  const refusals = new Refusals();
  let assessment: Assessment;
  try {
    evidence.ports = refusals.noting(await portsOf(release.remote, ports, evidence.dependOnHub));
    const storage = new Storage(release, settings, evidence.ports, limits);
    const work = (space: Workspace): Promise<Assessment> =>
      assess(object, { release, settings, storage, options, evidence, space });
    assessment = await Workspace.use(limits, signal, work, inSlot);
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof TraceFailure)) observer.crashed?.(error);
    const { reason, message } = error instanceof TraceFailure ? refusals.explain(error) : unexpected(error);
    const state = reason === 'RemoteCluster' ? 'waiting' : 'unknown';
    assessment = { conclusion: { state, reason, message }, provisional: !isLasting(error) };
  }
  const { conclusion, inputs, shrunk, upgrade, provisional = false } = assessment;
  const { dependencies, answers, vocabulary } = evidence;
  return {
    basis: basisOf(release),
    cluster: release.remote && ports.remote && remoteName(release.remote),
    dependencies,
    // That a Job has gone matters only to a force.
    objects: evidence.objects.filter(({ ref }) => conclusion.state === 'stale' || !runsToCompletion(ref)),
    conclusion,
    provisional,
    inputs,
    shrunk,
    upgrade,
    lookups: answers?.lookups ?? [],
    vocabulary,
    concerns: concernsOf(vocabulary.apiGroups, answers?.missedGroups),
  };
}

function concernsOf(
  named: ReadonlySet<string> | undefined,
  missed: ReadonlySet<string> = new Set(),
): Pass['concerns'] {
  if (named === undefined) return () => true;
  return named.size + missed.size === 0 ? undefined : (group) => named.has(group) || missed.has(group);
}

/** Only the code or the type, as a message may quote what was being parsed. */
function unexpected(error: unknown): TraceFailure {
  const what = stringAt(error, 'code') ?? (error instanceof Error ? error.name : 'unknown error');
  return new TraceFailure('InternalError', `tracing failed unexpectedly (${what})`);
}
