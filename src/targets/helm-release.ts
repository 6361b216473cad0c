import type { Baseline, Obstacle, Progress, Protocol } from '../domain/force/protocol.js';
import {
  FORCE_AT,
  parseRelease,
  pendingRequestOf,
  reasonOf,
  REQUESTED_AT,
  type Release,
} from '../domain/helm-release.js';
import { numberAt } from '../domain/json.js';
import type { Reason } from '../domain/reasons.js';
import { HELM_RELEASE, sameKind, type Ref } from '../domain/refs.js';
import { kubectl, shellWord } from '../domain/text.js';

const DEFAULT_TIMEOUT_MS = 300_000;
/** Flux answers a force in these two stalled states, and in no other. */
const STALLS_THAT_A_FORCE_CLEARS = ['RetriesExceeded', 'MissingRollbackTarget'];

/** Flux's helm-controller upgrades once when both annotations hold one new token. */
export const helmRelease: Protocol = {
  handles: (kind) => sameKind(kind, HELM_RELEASE),
  pendingRequest: pendingRequestOf,
  obstacle: (target, requestOverdue) => obstacle(parseRelease(target), requestOverdue),
  annotations: (token) => ({ [FORCE_AT]: token, [REQUESTED_AT]: token }),
  baseline: (target) => baseline(parseRelease(target)),
  progress: (target, token, before) => progress(parseRelease(target), token, before),
  failure: (target) => failure(parseRelease(target)),
  timeout: (target) => parseRelease(target).timeoutMs ?? DEFAULT_TIMEOUT_MS,
  forceCommand: (ref) => `${flux('reconcile', ref)} --force`,
};

function baseline({ newest, failures, generation, handledRequest = '' }: Release): Baseline {
  return { revision: newest?.version ?? 0, failures, generation, handled: handledRequest };
}

function failure(release: Release): string | undefined {
  return reasonOf(release, 'Released', 'False') ?? reasonOf(release, 'Ready', 'False');
}

/** The first match wins. */
function obstacle(release: Release, requestOverdue: boolean): Obstacle | undefined {
  const { ref } = release;
  const refuse = (
    action: Obstacle['action'],
    reason: Reason,
    message: string,
    command = kubectl('describe', ref),
  ): Obstacle => ({
    action,
    reason,
    message,
    command,
  });

  if (release.terminating) return refuse('hold', 'TargetDeleting', 'the release is being deleted');
  if (release.suspended) return refuse('hold', 'Suspended', 'the release is suspended', flux('resume', ref));
  if (release.uninstallsOnFailure) {
    const message =
      'its upgrade remediation is to uninstall, so a failed force would remove a healthy release';
    return refuse('hold', 'WouldUninstall', message, helmRelease.forceCommand(ref));
  }
  if (release.remote) {
    return refuse('hold', 'RemoteCluster', 'it has spec.kubeConfig, so its objects are in another cluster');
  }
  if (release.pendingRequest !== undefined && !requestOverdue) {
    return refuse('wait', 'RequestPending', 'Flux has not handled the last reconcile request');
  }
  // No Flux has seen it, so there is nothing to disturb.
  if (release.conditions.length === 0) return undefined;
  // A patch now could cancel a running health check.
  if (reasonOf(release, 'Reconciling', 'True') !== undefined) {
    return refuse(
      'wait',
      'TargetBusy',
      `Flux is reconciling it (Ready: ${reasonOf(release, 'Ready') ?? 'not set'})`,
    );
  }
  const stall = reasonOf(release, 'Stalled', 'True');
  if (stall !== undefined && !STALLS_THAT_A_FORCE_CLEARS.includes(stall)) {
    return refuse('hold', 'TargetStalled', `the release is stalled (${stall})`);
  }
  if ((release.observedGeneration ?? -1) < release.generation) {
    return refuse('wait', 'TargetBusy', 'Flux has not finished with its latest spec');
  }
  return undefined;
}

/** Ready proves nothing here: Flux turns it back to True after a render error or a rollback. */
function progress(release: Release, token: string, before: Baseline): Progress {
  const { handledRequest: handled, newest } = release;
  // Someone may have overwritten our token or stripped it. A view from before our patch also has no pending request.
  const superseded = release.pendingRequest === undefined && (handled ?? '') !== (before.handled ?? '');
  if (handled !== token && !superseded) {
    return { phase: release.handledForce === token ? 'taken' : 'sent' };
  }

  const revised = (newest?.version ?? 0) !== (before.revision ?? 0);
  // A new generation resets the counter.
  const failuresBefore = before.generation === release.generation ? (numberAt(before, 'failures') ?? 0) : 0;
  const failedRevision = newest?.status === 'failed' || newest?.action === 'rollback';
  if (release.failures > failuresBefore || (revised && failedRevision)) {
    return { phase: 'ended', result: 'failed', message: 'the upgrade failed' };
  }
  if (revised)
    return {
      phase: 'ended',
      result: 'futile',
      message: 'the upgrade succeeded, but did not bring what was missing',
    };
  return {
    phase: 'ended',
    result: 'swallowed',
    message: `Flux took the request and did not upgrade${whySwallowed(release)}`,
  };
}

function whySwallowed(release: Release): string {
  if (release.suspended) return ', as the release was suspended';
  const notReady = reasonOf(release, 'Ready', 'False');
  if (notReady !== undefined) return ` (${notReady})`;
  return release.driftMode === 'warn'
    ? '; with driftDetection.mode: warn, it swallows every force while an object has drifted or is deleted'
    : '';
}

function flux(verb: string, { namespace = 'default', name }: Ref): string {
  return `flux ${verb} helmrelease ${shellWord(name)} -n ${shellWord(namespace)}`;
}
