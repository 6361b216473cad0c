import { reasonOf, type Release } from '../helm-release.js';
import { unknown, type Unknown } from '../reads.js';
import type { Reason } from '../reasons.js';
import { NO_SECRET_REF } from '../remote-clusters.js';
import type { Waiting } from '../verdicts.js';

/** Flux's reasons for a Helm action that has gone wrong. With any other, such as a missing source, it would not upgrade. */
const FAILURES = /^(Install|Upgrade|Test|Rollback)Failed$|^(Rollback|Uninstall)Succeeded$/;

/** Equal while a HelmRelease has the same spec, revision and health, and Flux has tried no other chart or values. */
export function basisOf(release: Release): string {
  const { uid, generation, newest, attemptedChart, attemptedValues } = release;
  const isFailed = failureOf(release) !== undefined;
  return [
    uid,
    generation,
    newest?.version,
    newest?.lastDeployed,
    attemptedChart,
    attemptedValues,
    isFailed && (newest?.status ?? true),
  ].join('/');
}

/** Flux's reason, if its last install or upgrade has left the release not Ready. */
export function failureOf(release: Release): string | undefined {
  const reason = reasonOf(release, 'Ready', 'False');
  return reason !== undefined && FAILURES.test(reason) ? reason : undefined;
}

/** Why a HelmRelease cannot be traced now: what Helm has stored may not be what Flux would upgrade from. */
export function whyNotTraceable(release: Release): Waiting | Unknown | undefined {
  if (release.terminating) return waiting('TargetDeleting', 'the release is being deleted');
  if (release.hasKubeConfig && release.remote === undefined) return NO_SECRET_REF;
  const { newest, attemptedValues } = release;
  const reconciling = reasonOf(release, 'Reconciling', 'True');
  const notReady = reasonOf(release, 'Ready', 'False');
  const isFailed = failureOf(release) !== undefined;
  // Flux stays `Reconciling` between its retries, but may be about to roll a failed revision back. It writes the
  // conditions of a remediation before the history.
  const isRemediating =
    reconciling === 'Progressing' || reasonOf(release, 'Remediated', 'True') === 'UninstallSucceeded';
  const isIdle = isFailed
    ? !isRemediating || newest?.status !== 'failed'
    : reasonOf(release, 'Ready', 'True') !== undefined &&
      reconciling === undefined &&
      release.observedGeneration === release.generation;

  if (release.suspended && !isIdle) return waiting('Suspended', 'the release is suspended');
  if (!isFailed && (notReady !== undefined || newest?.status !== 'deployed')) {
    return waiting(
      'TargetBusy',
      `the release is traced once it is Ready${notReady ? ` (Flux says ${notReady})` : ''}`,
    );
  }
  if (!isIdle) return unknown('Tracing', 'the release is traced once Flux has finished with it');
  if (
    !isFailed &&
    attemptedValues !== undefined &&
    attemptedValues !== (newest?.configDigest ?? attemptedValues)
  ) {
    return waiting('TargetBusy', 'the release is traced once Flux has deployed its newest values');
  }
  return undefined;
}

function waiting(reason: Reason, message: string): Waiting {
  return { state: 'waiting', reason, message, missing: [], unserved: [] };
}
