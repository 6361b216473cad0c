import { field, numberAt, stringAt } from '../json.js';
import { isTerminating, type KubeObject } from '../objects.js';
import { unknown, type Unknown } from '../reads.js';
import type { Reason } from '../reasons.js';
import { newestRevision, reasonOf } from '../helm-release.js';
import type { Waiting } from '../verdicts.js';

/** Equal while a HelmRelease has the same spec and revision, and Flux has tried no other chart or values. */
export function basisOf(release: KubeObject): string {
  const snapshot = newestRevision(release);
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
  const is = (type: string, status: 'True' | 'False'): boolean =>
    reasonOf(release, type, status) !== undefined;
  const snapshot = newestRevision(release);
  const deployed = stringAt(snapshot, 'status') === 'deployed' && !is('Ready', 'False');
  const idle =
    is('Ready', 'True') &&
    !is('Reconciling', 'True') &&
    numberAt(release, 'status', 'observedGeneration') === release.metadata.generation;

  if (field(release, 'spec', 'suspend') === true && !(deployed && idle)) {
    return waiting('Suspended', 'the release is suspended');
  }
  if (!deployed) return waiting('TargetBusy', 'the release is traced once it is Ready');
  if (!idle) return unknown('Tracing', 'the release is traced once Flux has finished with it');
  const attempted = stringAt(release, 'status', 'lastAttemptedConfigDigest');
  if (attempted !== undefined && attempted !== (stringAt(snapshot, 'configDigest') ?? attempted)) {
    return waiting('TargetBusy', 'the release is traced once Flux has deployed its newest values');
  }
  return undefined;
}

function waiting(reason: Reason, message: string): Waiting {
  return { state: 'waiting', reason, message, missing: [], unserved: [] };
}
