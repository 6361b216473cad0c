/** The steps of a trace, in order. */
import { parseRelease } from '../domain/helm-release.js';
import { parseHelmSettings } from '../domain/helm-settings.js';
import { runsToCompletion } from '../domain/inventory.js';
import { stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { remoteName } from '../domain/remote-clusters.js';
import { basisOf } from '../domain/trace/basis.js';
import { isLasting, TraceFailure } from '../domain/trace/failure.js';
import type { Finding } from '../domain/trace/finding.js';
import { LIMITS } from '../domain/trace/limits.js';
import { releaseStateOf } from '../flux/release-state.js';
import { showDiff, type Diff } from './diff/show-diff.js';
import type { Baseline, Inputs } from './inputs/inputs.js';
import { parseMemory, recalledBaseline, type Outline } from './inputs/memory.js';
import { controllerOf, findFlux } from './load/find-flux.js';
import { withOverrides } from './load/overrides.js';
import { asApplied } from './load/proposal.js';
import { ReadLog } from './load/read-log.js';
import { portsOf } from './load/remote-cluster.js';
import type { Vocabulary } from './load/vocabulary.js';
import { inputsFor, type Assessment } from './plan/assessment.js';
import { withChildren } from './plan/children.js';
import { refuseMove } from './plan/edit-job.js';
import { assess, jobOf, type Job } from './plan/job.js';
import { withNamesMasked } from './plan/mask-names.js';
import { checkForce, outlineOf } from './plan/outline.js';
import type { Lookup } from './render/answers.js';
import type { Context, Request, TraceOptions } from './request.js';
import { openSubject } from './upgrade/open-subject.js';
import type { Subject } from './upgrade/subject.js';
import { diskFailure, Workspace } from './workspace.js';
import { Experiments } from './upgrade/experiments.js';
import { claimOwnersOf } from './harms/claims.js';

/** The result of a request, with all that it read. Its lookups have Secret values, so it must not be kept. */
export interface Trace
  extends
    Omit<Finding, 'inputs'>,
    Pick<Assessment, 'shrunk' | 'tolerated' | 'proven' | 'action' | 'failedOnTheseInputs'> {
  /** What the lookups found. Unset if the trace failed, or had nothing to render. */
  readonly inputs?: Inputs;
  readonly claimOwners?: Baseline['claimOwners'];
  /** The remote cluster that it read, by the Secret with the kubeconfig. */
  readonly cluster?: string;
  /** `dependencies` has all but these. */
  readonly lookups: readonly Lookup[];
  /** Unset if the trace ended before it had the chart. */
  readonly vocabulary?: Vocabulary;
  /** The API groups whose kinds may change the conclusion. `any` if the chart's text does not tell. */
  readonly apiGroups: readonly string[] | 'any';
  readonly diff?: Diff;
  /** Of a stale release, what its plan would write. */
  readonly outline?: Outline;
}

type PartialTrace = Assessment & Partial<Trace>;

/** It changes nothing in the cluster, and rejects only when the signal aborts. */
export async function trace(request: Request, options: TraceOptions): Promise<Trace> {
  const { limits = LIMITS, signal, turn } = options;
  const object = request.edit ? asApplied(request.edit, request.release) : request.release;
  const release = parseRelease(object);
  const log = new ReadLog();
  const baseline = request.baseline ?? (await baselineOf(request, options));
  const work = (space: Workspace): Promise<PartialTrace> =>
    steps(object, { ...request, baseline }, options, log, space);
  const result = await Workspace.use(limits, signal, work, turn).catch((error: unknown): PartialTrace =>
    failed(error, options),
  );
  // The upgrade has every Secret of the release, and is of no use from here on.
  const { conclusion, objects = [], ...rest } = { ...result, upgrade: undefined, secrecy: undefined };
  return {
    ...{ provisional: false, lookups: [], apiGroups: [], ...rest, conclusion },
    basis: basisOf(release),
    cluster: release.remote && options.ports.remote && remoteName(release.remote),
    dependencies: log.dependencies,
    // That a Job has gone matters only to a force.
    objects: objects.filter(({ ref }) => conclusion.state === 'stale' || !runsToCompletion(ref)),
  };
}

/** Where the request supposes another cluster, the real one is the baseline, if the release is in sync with that. */
async function baselineOf(
  { release, memory, overrides }: Request,
  options: TraceOptions,
): Promise<Baseline | undefined> {
  const real = release && overrides ? await trace({ release, memory }, options) : undefined;
  if (real?.inputs && real.conclusion.state === 'fresh')
    return { inputs: real.inputs, tolerated: real.tolerated, claimOwners: real.claimOwners };
  return release && recalledBaseline(parseMemory(memory), parseRelease(release).newest?.version ?? 0);
}

async function steps(
  object: KubeObject,
  request: Request,
  options: TraceOptions,
  log: ReadLog,
  space: Workspace,
): Promise<PartialTrace> {
  const { inCluster, caches, observer, turn } = options;
  const flux = await (caches?.flux(options.ports, options) ?? findFlux(options.ports, options));
  const [release, settings] = [
    parseRelease(object),
    parseHelmSettings(object, controllerOf(object, flux, options)),
  ];
  const refusal = request.edit && request.release && refuseMove(parseRelease(request.release), release);
  if (refusal) return refusal;
  const hub = withOverrides(options.ports, request.overrides);
  const cluster = await portsOf(release.remote, hub, log.dependOnHub, turn);
  const sources = { hub, inCluster, cache: caches?.charts, space, dependOn: log.dependOnHub };
  const context = { request, options, release, settings, cluster, sources, log, space };

  observer.step?.('reading the stored release');
  const storage = { cluster, limits: space.limits, dependOn: log.dependOn };
  const state = await releaseStateOf(object, request.edit !== undefined, storage);

  observer.step?.('fetching the chart');
  const job = await jobOf(state, context);
  if ('conclusion' in job) return job;
  const subject = await openSubject(job, context);

  const judged = await judge(job, subject, context).catch((error: unknown): PartialTrace =>
    failed(diskFailure(error) ?? error, options),
  );
  const result = await withNamesMasked(judged, subject, context);
  const { conclusion, upgrade } = result;
  const { objects, vocabulary, answers } = subject;
  const apiGroups = vocabulary.apiGroups && [...new Set([...vocabulary.apiGroups, ...answers.missedGroups])];
  return {
    ...result,
    objects,
    vocabulary,
    lookups: answers.lookups,
    outline:
      conclusion.state === 'stale' ? upgrade && outlineOf(conclusion, upgrade.renders, subject) : undefined,
    apiGroups: apiGroups ?? 'any',
  };
}

async function judge(job: Job, subject: Subject, context: Context): Promise<PartialTrace> {
  const { forced, diff, onlyLookups } = context.request;
  if (onlyLookups) {
    if (subject.vocabulary.readsCluster) await Experiments.start(subject);
    return { conclusion: { state: 'fresh', unserved: [] } };
  }
  const assessment = await withChildren(await assess(job, subject, context), context, trace);
  return {
    ...assessment,
    inputs: await inputsFor(subject),
    claimOwners: await claimOwnersOf(subject),
    deviation: forced && (await checkForce(forced, job.rendered, subject)),
    diff: assessment.conclusion.state === 'stale' && diff ? await showDiff(assessment, context) : undefined,
  };
}

function failed(error: unknown, { signal, observer }: TraceOptions): Assessment {
  signal.throwIfAborted();
  if (error instanceof TraceFailure) {
    const { reason, message } = error;
    const state = reason === 'RemoteCluster' ? 'waiting' : 'unknown';
    return { conclusion: { state, reason, message }, provisional: !isLasting(error) };
  }
  observer.crashed?.(error);
  // Only the code or the type, as a message may quote what was being parsed.
  const what = stringAt(error, 'code') ?? (error instanceof Error ? error.name : 'unknown error');
  const message = `tracing failed unexpectedly (${what})`;
  return { conclusion: { state: 'unknown', reason: 'InternalError', message }, provisional: true };
}
