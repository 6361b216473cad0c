import { arrayAt, field, numberAt, stringAt } from './json.js';
import { isTerminating, type KubeObject } from './objects.js';
import { unknown, type Unknown } from './reads.js';
import type { Reason } from './reasons.js';
import type { Waiting } from './verdicts.js';

/** The newest entry of a HelmRelease's history. */
export function latestSnapshot(release: KubeObject): unknown {
  const version = (snapshot: unknown): number => numberAt(snapshot, 'version') ?? 0;
  return arrayAt(release, 'status', 'history').toSorted((a, b) => version(b) - version(a))[0];
}

/** Equal while a HelmRelease has the same spec and revision, and Flux has tried no other chart or values. */
export function basisOf(release: KubeObject): string {
  const snapshot = latestSnapshot(release);
  return [
    release.metadata.uid,
    release.metadata.generation,
    numberAt(snapshot, 'version'),
    stringAt(snapshot, 'lastDeployed'),
    stringAt(release, 'status', 'lastAttemptedRevision'),
    stringAt(release, 'status', 'lastAttemptedConfigDigest'),
  ].join('/');
}

/** Why a HelmRelease cannot be traced now: what Helm has stored may not be what Flux would upgrade from. */
export function whyNotTraceable(release: KubeObject): Waiting | Unknown | undefined {
  if (isTerminating(release)) return waiting('TargetDeleting', 'the release is being deleted');
  if (field(release, 'spec', 'kubeConfig') !== undefined) {
    return waiting('RemoteCluster', 'a release with spec.kubeConfig looks things up in another cluster');
  }
  const ready = conditionOf(release, 'Ready');
  const busy =
    conditionOf(release, 'Reconciling') === 'True' ||
    numberAt(release, 'status', 'observedGeneration') !== release.metadata.generation;
  const snapshot = latestSnapshot(release);
  const deployed = ready === 'True' && stringAt(snapshot, 'status') === 'deployed';
  const suspended = field(release, 'spec', 'suspend') === true;

  if (suspended && (busy || !deployed)) return waiting('Suspended', 'the release is suspended');
  if (ready !== undefined && ready !== 'False' && busy) {
    return unknown('Tracing', 'the release is traced once Flux has finished with it');
  }
  if (!deployed) return waiting('TargetBusy', 'the release is traced once it is Ready');
  const attempted = stringAt(release, 'status', 'lastAttemptedConfigDigest');
  if (attempted !== undefined && attempted !== (stringAt(snapshot, 'configDigest') ?? attempted)) {
    return waiting('TargetBusy', 'the release is traced once Flux has deployed its newest values');
  }
  return undefined;
}

function conditionOf(release: KubeObject, type: string): string | undefined {
  const conditions = arrayAt(release, 'status', 'conditions');
  return stringAt(
    conditions.find((condition) => stringAt(condition, 'type') === type),
    'status',
  );
}

function waiting(reason: Reason, message: string): Waiting {
  return { state: 'waiting', reason, message, missing: [], unserved: [] };
}
