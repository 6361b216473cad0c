import { arrayAt, field, numberAt, stringAt } from '../domain/json.js';
import { isTerminating, refTo, type KubeObject } from '../domain/objects.js';
import type { Reason } from '../domain/reasons.js';
import { HELM_RELEASE, sameKind, type Ref } from '../domain/refs.js';
import { newestRevision, reasonOf } from '../domain/helm-release.js';
import type { Baseline, Obstacle, Progress, Protocol } from '../domain/force/protocol.js';
import { kubectl, shellWord } from '../domain/text.js';
import { parseDuration } from '../domain/time.js';

const FORCE_AT = 'reconcile.fluxcd.io/forceAt';
const REQUESTED_AT = 'reconcile.fluxcd.io/requestedAt';
const DEFAULT_TIMEOUT_MS = 300_000;
/** Flux answers a force in these two stalled states, and in no other. */
const STALLS_THAT_A_FORCE_CLEARS = ['RetriesExceeded', 'MissingRollbackTarget'];

/** Flux's helm-controller upgrades once when both annotations hold one new token. */
export const helmRelease: Protocol = {
  handles: (kind) => sameKind(kind, HELM_RELEASE),
  pendingRequest,
  obstacle,
  annotations: (token) => ({ [FORCE_AT]: token, [REQUESTED_AT]: token }),
  baseline: (release) => ({
    revision: numberAt(newestRevision(release), 'version') ?? 0,
    failures: numberAt(release, 'status', 'failures') ?? 0,
    generation: release.metadata.generation ?? 0,
    handled: lastHandled(release) ?? '',
  }),
  progress,
  failure: (release) => reasonOf(release, 'Released', 'False') ?? reasonOf(release, 'Ready', 'False'),
  timeout: (release) =>
    parseDuration(
      stringAt(release, 'spec', 'upgrade', 'timeout') ?? stringAt(release, 'spec', 'timeout') ?? '',
    ) ?? DEFAULT_TIMEOUT_MS,
  forceCommand: (ref) => `${flux('reconcile', ref)} --force`,
};

function pendingRequest(release: KubeObject): string | undefined {
  const requested = stringAt(release.metadata.annotations, REQUESTED_AT);
  return requested === lastHandled(release) ? undefined : requested;
}

/** The first match wins. */
function obstacle(release: KubeObject, requestOverdue: boolean): Obstacle | undefined {
  const ref = refTo(HELM_RELEASE, release);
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

  if (isTerminating(release)) return refuse('hold', 'TargetDeleting', 'the release is being deleted');
  if (field(release, 'spec', 'suspend') === true)
    return refuse('hold', 'Suspended', 'the release is suspended', flux('resume', ref));
  if (wouldUninstall(release)) {
    const message =
      'its upgrade remediation is to uninstall, so a failed force would remove a healthy release';
    return refuse('hold', 'WouldUninstall', message, helmRelease.forceCommand(ref));
  }
  if ((field(release, 'spec', 'kubeConfig') ?? undefined) !== undefined) {
    return refuse('hold', 'RemoteCluster', 'it has spec.kubeConfig, so its objects are in another cluster');
  }
  if (pendingRequest(release) !== undefined && !requestOverdue) {
    return refuse('wait', 'RequestPending', 'Flux has not handled the last reconcile request');
  }
  // No Flux has seen it, so there is nothing to disturb.
  if (arrayAt(release, 'status', 'conditions').length === 0) return undefined;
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
  if ((numberAt(release, 'status', 'observedGeneration') ?? -1) < (release.metadata.generation ?? 0)) {
    return refuse('wait', 'TargetBusy', 'Flux has not finished with its latest spec');
  }
  return undefined;
}

function wouldUninstall(release: KubeObject): boolean {
  const upgrade = field(release, 'spec', 'upgrade');
  const remediation = field(upgrade, 'remediation');
  return (
    stringAt(remediation, 'strategy') === 'uninstall' &&
    ((field(remediation, 'retries') ?? 0) !== 0 || field(remediation, 'remediateLastFailure') === true) &&
    stringAt(upgrade, 'strategy', 'name') !== 'RetryOnFailure'
  );
}

/** Ready proves nothing here: Flux turns it back to True after a render error or a rollback. */
function progress(release: KubeObject, token: string, before: Baseline): Progress {
  const handled = lastHandled(release);
  // Someone may have overwritten our token or stripped it. A view from before our patch also has no pending request.
  const superseded = pendingRequest(release) === undefined && (handled ?? '') !== (before.handled ?? '');
  if (handled !== token && !superseded) {
    return { phase: stringAt(release, 'status', 'lastHandledForceAt') === token ? 'taken' : 'sent' };
  }

  const newest = newestRevision(release);
  const revised = (numberAt(newest, 'version') ?? 0) !== (before.revision ?? 0);
  // A new generation resets the counter.
  const failuresBefore =
    before.generation === release.metadata.generation ? (numberAt(before, 'failures') ?? 0) : 0;
  const failedRevision = stringAt(newest, 'status') === 'failed' || stringAt(newest, 'action') === 'rollback';
  if ((numberAt(release, 'status', 'failures') ?? 0) > failuresBefore || (revised && failedRevision)) {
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

function whySwallowed(release: KubeObject): string {
  if (field(release, 'spec', 'suspend') === true) return ', as the release was suspended';
  const notReady = reasonOf(release, 'Ready', 'False');
  if (notReady !== undefined) return ` (${notReady})`;
  return stringAt(release, 'spec', 'driftDetection', 'mode') === 'warn'
    ? '; with driftDetection.mode: warn, it swallows every force while an object has drifted or is deleted'
    : '';
}

function lastHandled(release: KubeObject): string | undefined {
  return stringAt(release, 'status', 'lastHandledReconcileAt');
}

function flux(verb: string, { namespace = 'default', name }: Ref): string {
  return `flux ${verb} helmrelease ${shellWord(name)} -n ${shellWord(namespace)}`;
}
