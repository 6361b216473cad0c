import { basisOf } from '../domain/trace/basis.js';
import { versionOf } from '../domain/trace/freshness.js';
import type { Conclusion, Dependency, Finding } from '../domain/trace/finding.js';
import { parseRelease, type Release } from '../domain/helm-release.js';
import { parseHelmSettings, type HelmSettings } from '../domain/helm-settings.js';
import { stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { CRD, refId, type Kind } from '../domain/refs.js';
import { Answers, type Lookup } from './render/answers.js';
import { assess } from './plan/assess.js';
import { fetchChart, type ChartOptions } from './fetch/deployed-chart.js';
import { runsToCompletion } from './plan/effects.js';
import { isLasting, TraceFailure } from './failure.js';
import { LIMITS, type Limits } from './limits.js';
import type { Manifest } from './render/manifest.js';
import type { Observer, Ports } from './ports.js';
import { makeCertificate } from './render/proxy.js';
import { Renderer } from './render/renderer.js';
import { readStoredRelease } from './fetch/stored-release.js';
import { Vocabulary } from './fetch/vocabulary.js';
import { Workspace } from './workspace.js';

export interface PassOptions extends ChartOptions {
  readonly observer: Observer;
  readonly signal: AbortSignal;
  /** As helm-controller's flag of that name. */
  readonly defaultServiceAccount?: string;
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
export async function runPass(object: KubeObject, options: PassOptions): Promise<Pass> {
  const release = parseRelease(object);
  const settings = parseHelmSettings(object);
  const { ports, signal, limits = LIMITS } = options;
  // Read first, so that an API that arrives during the pass makes it stale.
  const apis = await ports.read((reader) =>
    API_KINDS.map((kind) => ({ ...kind, version: versionOf(reader.list(kind, 'metadata')) })),
  );
  const evidence: Evidence = { dependencies: [], objects: [], vocabulary: new Vocabulary() };
  let conclusion: Conclusion;
  let provisional = false;
  try {
    conclusion = await Workspace.use(limits, signal, (space) =>
      conclude(release, settings, evidence, options, space),
    );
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
  release: Release,
  settings: HelmSettings,
  evidence: Evidence,
  options: PassOptions,
  space: Workspace,
): Promise<Conclusion> {
  const { ports, observer } = options;
  observer.step?.('reading the stored release');
  const stored = await readStoredRelease(release, settings, ports, space.limits);
  if (stored.status !== 'deployed') {
    throw new TraceFailure(
      'InvalidInput',
      `Helm no longer has revision ${stored.revision} as the deployed one`,
    );
  }
  observer.step?.('fetching the chart');
  const chart = await fetchChart({ release, settings, stored }, options, space, (dependency) =>
    evidence.dependencies.push(dependency),
  );
  if (chart === undefined) {
    const message = 'the release is traced once Flux has deployed the chart that its source has now';
    return { state: 'waiting', reason: 'TargetBusy', message };
  }
  evidence.vocabulary = chart.vocabulary;

  const answers = (evidence.answers = new Answers(ports, userOf(release, settings, options), space));
  const setting = {
    release: stored,
    chartPath: chart.path,
    answers,
    certificate: await (options.caches?.certificate() ?? makeCertificate()),
    space,
  };
  const renderer = new Renderer(settings, setting, observer);
  const manifest = await renderer.stored(stored.manifest);
  evidence.objects = await presenceOf(manifest, ports);
  const absent = new Set(
    evidence.objects.flatMap(({ ref, state }) => (state === 'absent' ? refId(ref) : [])),
  );
  return assess({ release: stored, stored: manifest, absent, renderer, answers, observer });
}

/** Flux impersonates an account of the HelmRelease's own namespace, wherever the chart is installed. */
function userOf(
  { ref }: Release,
  settings: HelmSettings,
  { defaultServiceAccount }: PassOptions,
): string | undefined {
  const account = settings.serviceAccountName ?? defaultServiceAccount;
  if (account === undefined) return undefined;
  if (!/^[a-z0-9][-a-z0-9.]{0,252}$/.test(account)) {
    throw new TraceFailure('InvalidInput', 'spec.serviceAccountName is not a valid name', 'lasting');
  }
  return `system:serviceaccount:${ref.namespace ?? ''}:${account}`;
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
