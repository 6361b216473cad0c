import { basisOf } from '../domain/trace/basis.js';
import { versionOf } from '../domain/trace/freshness.js';
import type { Conclusion, Dependency, Finding } from '../domain/trace/finding.js';
import { stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { CRD, describeRef, refId, type Kind } from '../domain/refs.js';
import { Answers, type Lookup } from './render/answers.js';
import { assess } from './plan/assess.js';
import { prepareChart, type Chart } from './fetch/chart.js';
import { download } from './fetch/download.js';
import { runsToCompletion } from './plan/effects.js';
import { isLasting, TraceFailure } from './failure.js';
import { LIMITS, type Limits } from './limits.js';
import type { Manifest } from './render/manifest.js';
import type { Observer, Ports } from './ports.js';
import { makeCertificate } from './render/proxy.js';
import { Renderer } from './render/renderer.js';
import { isDeployed, readSource } from './fetch/source.js';
import { readStoredRelease, type StoredRelease } from './fetch/stored-release.js';
import { Vocabulary } from './fetch/vocabulary.js';
import { Workspace } from './workspace.js';

export interface PassOptions {
  readonly ports: Ports;
  readonly observer: Observer;
  readonly signal: AbortSignal;
  readonly inCluster: boolean;
  /** As helm-controller's flag of that name. */
  readonly defaultServiceAccount?: string;
  /** A chart on disk, to use in place of the artifact. */
  readonly chart?: string;
  readonly limits?: Limits;
}

/** One pass by itself. A finding adds what earlier passes have taught. */
export interface Pass extends Omit<Finding, 'inputs'> {
  /** `dependencies` has all but these. */
  readonly lookups: readonly Lookup[];
  readonly vocabulary: Vocabulary;
}

/** What a pass has seen so far. One that fails depends on that much. */
interface Evidence {
  dependencies: Dependency[];
  objects: Finding['objects'];
  answers?: Answers;
  vocabulary: Vocabulary;
}

/** The served APIs change only when one of these does. */
const API_KINDS: readonly Kind[] = [CRD, { apiGroup: 'apiregistration.k8s.io', kind: 'APIService' }];

/** Traces a HelmRelease that is Ready and idle. It rejects only when the signal aborts. */
export async function runPass(release: KubeObject, options: PassOptions): Promise<Pass> {
  const { ports, signal, limits = LIMITS } = options;
  // Read first, so that an API that arrives during the pass makes it stale.
  const apis = await ports.read((reader) =>
    API_KINDS.map((kind) => ({ ...kind, version: versionOf(reader.list(kind, 'metadata')) })),
  );
  const evidence: Evidence = { dependencies: [], objects: [], vocabulary: new Vocabulary() };
  let conclusion: Conclusion;
  let provisional = false;
  try {
    conclusion = await Workspace.use(limits, signal, (space) => conclude(release, evidence, options, space));
  } catch (error) {
    signal.throwIfAborted();
    const { reason, message } = error instanceof TraceFailure ? error : unexpected(error);
    conclusion = { state: 'unknown', reason, message };
    provisional = !isLasting(error);
  }
  const { dependencies, answers, vocabulary } = evidence;
  // That a Job has gone matters only to a force that would have removed it.
  const wouldForce = conclusion.state === 'traced' && conclusion.changes.length > 0;
  const objects = evidence.objects.filter(({ ref }) => wouldForce || !runsToCompletion(ref));
  // `.Capabilities` leaves no trace in the requests.
  if (answers?.missedApi || vocabulary.names('APIVersions')) dependencies.push(...apis);
  const lookups = answers?.lookups ?? [];
  return { basis: basisOf(release), dependencies, objects, conclusion, provisional, lookups, vocabulary };
}

async function conclude(
  release: KubeObject,
  evidence: Evidence,
  options: PassOptions,
  space: Workspace,
): Promise<Conclusion> {
  const { ports, observer } = options;
  observer.step?.('reading the stored release');
  const stored = await readStoredRelease(release, ports, space.limits);
  observer.step?.('fetching the chart');
  const chart = await (options.chart === undefined
    ? deployedChart(release, stored, evidence, options, space)
    : givenChart(options.chart, stored, space));
  if (chart === undefined) {
    const message = 'the release is traced once Flux has deployed the chart that its source has now';
    return { state: 'waiting', reason: 'TargetBusy', message };
  }
  chart.vocabulary.add(JSON.stringify(stored.values));
  evidence.vocabulary = chart.vocabulary;

  const answers = (evidence.answers = new Answers(ports, userOf(release, options), space));
  const setting = {
    release: stored,
    chartPath: chart.path,
    answers,
    certificate: await makeCertificate(),
    space,
  };
  const renderer = new Renderer(release, setting, observer);
  const manifest = await renderer.stored(stored.manifest);
  evidence.objects = await presenceOf(manifest, ports);
  const absent = new Set(
    evidence.objects.flatMap(({ ref, state }) => (state === 'absent' ? refId(ref) : [])),
  );
  return assess({ release: stored, stored: manifest, absent, renderer, answers, observer });
}

/** Resolves to undefined if the source has moved on to a chart that is not deployed yet. */
async function deployedChart(
  release: KubeObject,
  stored: StoredRelease,
  evidence: Evidence,
  { ports, inCluster }: PassOptions,
  space: Workspace,
): Promise<Chart | undefined> {
  const source = await readSource(release, ports);
  evidence.dependencies.push(source.dependency);
  if (source.artifact === undefined) {
    throw new TraceFailure('ChartUnavailable', `${describeRef(source.ref)} has no artifact`, 'lasting');
  }
  const chart = await prepareChart(
    await download(source.artifact, inCluster, ports, space),
    stored.chart.version,
    space,
  );
  return chart.name === stored.chart.name && isDeployed(release, source, chart.version) ? chart : undefined;
}

async function givenChart(path: string, stored: StoredRelease, space: Workspace): Promise<Chart> {
  const chart = await prepareChart(path, stored.chart.version, space);
  if (chart.name === stored.chart.name) return chart;
  throw new TraceFailure(
    'ChartUnavailable',
    `the release's chart is ${JSON.stringify(stored.chart.name)}, and --chart is another`,
  );
}

/** Flux impersonates an account of the HelmRelease's own namespace, wherever the chart is installed. */
function userOf(release: KubeObject, { defaultServiceAccount }: PassOptions): string | undefined {
  const account = stringAt(release, 'spec', 'serviceAccountName') ?? defaultServiceAccount;
  if (account === undefined) return undefined;
  if (!/^[a-z0-9][-a-z0-9.]{0,252}$/.test(account)) {
    throw new TraceFailure('InvalidInput', 'spec.serviceAccountName is not a valid name', 'lasting');
  }
  return `system:serviceaccount:${release.metadata.namespace ?? ''}:${account}`;
}

async function presenceOf(manifest: Manifest, ports: Ports): Promise<Finding['objects']> {
  const refs = manifest.filter(({ served }) => served).map(({ ref }) => ref);
  const reads = await ports.read((reader) => refs.map((ref) => ({ ref, read: reader.get(ref, 'metadata') })));
  return reads.map(({ ref, read }) => {
    if (read.state === 'unknown') throw new TraceFailure(read.reason, read.message);
    return { ref, state: read.state };
  });
}

/** Only the code or the type, as a message may quote what was being parsed. */
function unexpected(error: unknown): TraceFailure {
  const what = stringAt(error, 'code') ?? (error instanceof Error ? error.name : 'unknown error');
  return new TraceFailure('InternalError', `tracing failed unexpectedly (${what})`);
}
