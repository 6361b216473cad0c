import { reasonOf, type Release } from '../helm-release.js';
import { unknown, type Unknown } from '../reads.js';
import type { Reason } from '../reasons.js';
import type { Waiting } from '../verdicts.js';

/** Equal while a HelmRelease has the same spec and revision, and Flux has tried no other chart or values. */
export function basisOf({ uid, generation, newest, attemptedChart, attemptedValues }: Release): string {
  return [uid, generation, newest?.version, newest?.lastDeployed, attemptedChart, attemptedValues].join('/');
}

/** Why a HelmRelease cannot be traced now: what Helm has stored may not be what Flux would upgrade from. */
export function whyNotTraceable(release: Release): Waiting | Unknown | undefined {
  if (release.terminating) return waiting('TargetDeleting', 'the release is being deleted');
  if (release.remote) {
    return waiting('RemoteCluster', 'a release with spec.kubeConfig looks things up in another cluster');
  }
  const is = (type: string, status: 'True' | 'False'): boolean =>
    reasonOf(release, type, status) !== undefined;
  const { newest, attemptedValues: attempted } = release;
  const deployed = newest?.status === 'deployed' && !is('Ready', 'False');
  const idle =
    is('Ready', 'True') && !is('Reconciling', 'True') && release.observedGeneration === release.generation;

  if (release.suspended && !(deployed && idle)) {
    return waiting('Suspended', 'the release is suspended');
  }
  if (!deployed) return waiting('TargetBusy', 'the release is traced once it is Ready');
  if (!idle) return unknown('Tracing', 'the release is traced once Flux has finished with it');
  if (attempted !== undefined && attempted !== (newest.configDigest ?? attempted)) {
    return waiting('TargetBusy', 'the release is traced once Flux has deployed its newest values');
  }
  return undefined;
}

function waiting(reason: Reason, message: string): Waiting {
  return { state: 'waiting', reason, message, missing: [], unserved: [] };
}
