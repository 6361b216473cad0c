import { digest } from '../domain/force/ledger.js';
import type { Baseline, Progress, Protocol } from '../domain/force/protocol.js';
import { hold, wait, type Refusal } from '../domain/force/refusal.js';
import {
  FORCE_AT,
  notReadyReasonOf,
  parseRelease,
  pendingRequestOf,
  reasonOf,
  REQUESTED_AT,
  type Release,
  type Revision,
} from '../domain/helm-release.js';
import { numberAt, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { HELM_RELEASE, sameKind, type Ref } from '../domain/refs.js';
import { kubectl, shellWord } from '../domain/text.js';
import type { Unsatisfied } from '../domain/verdicts.js';
import { driftWarningOf } from './drift-warning.js';

const DEFAULT_TIMEOUT_MS = 300_000;
/** Flux answers a force in these two stalled states, and in no other. */
const STALLS_THAT_A_FORCE_CLEARS = ['RetriesExceeded', 'MissingRollbackTarget'];
/** The reasons of Ready=False once an attempt is over. While one runs, Ready is Unknown. */
const FAILED_ATTEMPTS = [
  'InstallFailed',
  'UpgradeFailed',
  'TestFailed',
  'RollbackSucceeded',
  'UninstallSucceeded',
];

/** Flux's helm-controller upgrades once when both annotations have the same new token. */
export const helmRelease: Protocol = {
  handles: (kind) => sameKind(kind, HELM_RELEASE),
  pendingRequest: pendingRequestOf,
  obstacle,
  // Flux corrects drift at any reconcile. With a force, it would upgrade if the drift had gone by then.
  annotations: (token, verdicts = []) => ({
    ...(!verdicts.some(({ plan }) => plan?.isDriftCorrection) && { [FORCE_AT]: token }),
    [REQUESTED_AT]: token,
  }),
  withdrawal: {
    annotations: { [FORCE_AT]: null, [REQUESTED_AT]: null },
    isPossible: (target, token) =>
      pendingRequestOf(target) === token && !mayHaveStarted(parseRelease(target), token),
    wasTooLate: (target, token) => hasTaken(parseRelease(target), token),
  },
  baseline: (target) => baseline(parseRelease(target)),
  progress: (target, token, before) => progress(parseRelease(target), token, before),
  failure: (target) => failure(parseRelease(target)),
  notReady: notReadyReasonOf,
  hasFailedSince: (target, before) => hasFailedSince(parseRelease(target), before),
  isEditedSince: (target, before) => isEditedSince(parseRelease(target), before),
  timeout: (target) => parseRelease(target).timeoutMs ?? DEFAULT_TIMEOUT_MS,
  forceCommand: (ref) => `${flux('reconcile', ref)} --force`,
};

function hasTaken({ handledForce, handledRequest }: Release, token: string): boolean {
  return handledForce === token || handledRequest === token;
}

/** Flux says that it is reconciling before it loads the chart, and names the request only afterwards. */
function mayHaveStarted(release: Release, token: string): boolean {
  const isReconciling = reasonOf(release, 'Reconciling', 'True') !== undefined;
  return hasTaken(release, token) || (isReconciling && !isBetweenRetries(release));
}

function baseline(release: Release): Baseline {
  const { newest, failures, generation, handledRequest = '' } = release;
  return {
    revision: newest?.version ?? 0,
    failures,
    generation,
    handled: handledRequest,
    deployed: newest?.lastDeployed ?? '',
    attempted: attemptOf(release),
    config: configOf(release),
  };
}

/** The chart and the values can change without a new generation: in the source, or through `valuesFrom`. */
function configOf({ attemptedChart, attemptedValues }: Release): string {
  return digest([attemptedChart, attemptedValues].join('/'));
}

function isEditedSince(release: Release, { generation, config }: Baseline): boolean {
  return release.generation !== generation || (config !== undefined && config !== configOf(release));
}

/** Flux resets `status.failures` when any of these changes, and when the generation does. */
function attemptOf({ attemptedChart, attemptedValues, handledReset }: Release): string {
  return digest([attemptedChart, attemptedValues, handledReset].join('/'));
}

function failure(release: Release): string | undefined {
  return reasonOf(release, 'Released', 'False') ?? reasonOf(release, 'Ready', 'False');
}

/** The first match wins. */
function obstacle(
  target: KubeObject,
  verdicts: readonly Unsatisfied[],
  requestOverdue = false,
): Refusal | undefined {
  const release = parseRelease(target);
  const { ref } = release;
  const look = kubectl('describe', ref);
  if (release.terminating) return hold('TargetDeleting', 'the release is being deleted', look);
  if (release.suspended) return hold('Suspended', 'the release is suspended', flux('resume', ref));
  const onlyRetries =
    verdicts.some(({ plan }) => plan?.retriesByDefault) &&
    stringAt(target.spec, 'upgrade', 'strategy', 'name') === undefined;
  if (release.uninstallsOnFailure && !onlyRetries) {
    const message =
      'spec.upgrade.remediation.strategy is uninstall, so a failed force would remove a healthy release';
    return hold('WouldUninstall', message, helmRelease.forceCommand(ref));
  }
  if (release.hasKubeConfig && verdicts.some(({ cluster }) => cluster === undefined)) {
    const message =
      'the release has spec.kubeConfig, so its objects are in another cluster; see --remote-clusters';
    return hold('RemoteCluster', message, look);
  }
  if (release.pendingRequest !== undefined && !requestOverdue) {
    return wait('RequestPending', 'Flux has not handled the last reconcile request', look);
  }
  // No Flux has seen it, so there is nothing to disturb.
  if (release.conditions.length === 0) return undefined;
  // Such a plan has a better chance than the attempt that failed.
  if (verdicts.some(({ plan }) => plan?.failedRelease) && isBetweenRetries(release)) return undefined;
  // A patch now could cancel a running health check.
  if (reasonOf(release, 'Reconciling', 'True') !== undefined) {
    const ready = reasonOf(release, 'Ready') ?? 'not set';
    return wait('TargetBusy', `Flux is reconciling the release (Ready: ${ready})`, look);
  }
  const stall = reasonOf(release, 'Stalled', 'True');
  if (stall !== undefined && !STALLS_THAT_A_FORCE_CLEARS.includes(stall)) {
    return hold('TargetStalled', `the release is stalled (${stall})`, look);
  }
  if ((release.observedGeneration ?? -1) < release.generation) {
    return wait('TargetBusy', 'Flux has not finished reconciling the latest spec', look);
  }
  const warning = driftWarningOf(target, release, verdicts);
  return warning === undefined ? undefined : hold('DriftDetectionWarns', warning, look);
}

/**
 * Flux leaves Reconciling=True while it waits to try again: as ProgressingWithRetry, or after a failed render as
 * Progressing. It does not advance `observedGeneration` meanwhile.
 */
function isBetweenRetries(release: Release): boolean {
  const reconciling = reasonOf(release, 'Reconciling', 'True');
  if (reconciling === undefined || release.attemptedGeneration !== release.generation) return false;
  if (reconciling === 'ProgressingWithRetry') return true;
  return !release.remediating && FAILED_ATTEMPTS.includes(reasonOf(release, 'Ready', 'False') ?? '');
}

/** Ready proves nothing here: Flux turns it back to True after a render error or a rollback. */
function progress(release: Release, token: string, before: Baseline): Progress {
  const { handledRequest: handled, newest } = release;
  // Someone may have overwritten our token or stripped it. A view from before our patch also has no pending request.
  const superseded = release.pendingRequest === undefined && (handled ?? '') !== (before.handled ?? '');
  if (handled !== token && !superseded) {
    return { phase: release.handledForce === token ? 'taken' : 'sent' };
  }

  // After an uninstall, revisions start at 1 again.
  const revised =
    (newest?.version ?? 0) !== (before.revision ?? 0) ||
    (before.deployed !== undefined && (newest?.lastDeployed ?? '') !== before.deployed);
  if (revised ? !hasSucceeded(release, before) : release.failures > failuresBefore(release, before)) {
    return {
      phase: 'ended',
      result: 'failed',
      message: `the ${before.revision ? 'upgrade' : 'install'} failed`,
    };
  }
  if (revised)
    return {
      phase: 'ended',
      result: 'futile',
      message: 'the upgrade succeeded, but did not create what was missing',
    };
  return {
    phase: 'ended',
    result: 'swallowed',
    message: `Flux handled the request without upgrading${whySwallowed(release)}`,
  };
}

/** The counter of failures cannot tell, as a test whose failure is ignored raises it too. */
function hasSucceeded(release: Release, before: Baseline): boolean {
  const { newest, history } = release;
  // Older versions of Flux do not say which revision is a rollback.
  const rolledBack =
    newest?.action === undefined &&
    history.some(
      ({ version, status }) => status === 'failed' && version > (numberAt(before, 'revision') ?? 0),
    );
  return (
    newest !== undefined &&
    isSuccess(newest) &&
    !rolledBack &&
    reasonOf(release, 'Ready', 'False') !== 'TestFailed'
  );
}

function isSuccess({ status = 'deployed', action }: Revision): boolean {
  return (status === 'deployed' || status === 'superseded') && action !== 'rollback';
}

function failuresBefore(release: Release, before: Baseline): number {
  const wasReset =
    before.generation !== (release.attemptedGeneration ?? release.generation) ||
    (before.attempted !== undefined && before.attempted !== attemptOf(release));
  return wasReset ? 0 : (numberAt(before, 'failures') ?? 0);
}

function hasFailedSince(release: Release, before: Baseline): boolean {
  const later = release.history.filter(({ version }) => version > (numberAt(before, 'revision') ?? 0));
  const notReady = reasonOf(release, 'Ready', 'False');
  return notReady !== undefined && !later.slice(notReady === 'TestFailed' ? 1 : 0).some(isSuccess);
}

function whySwallowed(release: Release): string {
  if (release.suspended) return ', because the release was suspended';
  const notReady = reasonOf(release, 'Ready', 'False');
  if (notReady !== undefined) return ` (${notReady})`;
  if (release.driftMode === 'enabled') return '; if an object has drifted, Flux corrects that first';
  return release.driftMode === 'warn'
    ? '; with driftDetection.mode: warn, Flux ignores every force while an object has drifted or is deleted'
    : '';
}

function flux(verb: string, { namespace = 'default', name }: Ref): string {
  return `flux ${verb} helmrelease ${shellWord(name)} -n ${shellWord(namespace)}`;
}
