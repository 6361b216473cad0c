/** Flux's HelmRelease, apart from its `HelmSettings`. A field of the wrong type reads as unset. */
import { arrayAt, field, numberAt, stringAt } from './json.js';
import { isTerminating, refTo, type KubeObject } from './objects.js';
import { HELM_RELEASE, type Ref } from './refs.js';
import type { RemoteRef } from './reads.js';
import { isRemote, remoteOf } from './remote-clusters.js';
import { parseDuration } from './time.js';

export const FORCE_AT = 'reconcile.fluxcd.io/forceAt';
export const REQUESTED_AT = 'reconcile.fluxcd.io/requestedAt';

/** An entry of `status.history`. */
export interface Revision {
  readonly version: number;
  /** Those of the Helm release, which need not be the HelmRelease's. */
  readonly name?: string;
  readonly namespace?: string;
  readonly status?: string;
  readonly action?: string;
  readonly chartVersion?: string;
  readonly configDigest?: string;
  readonly lastDeployed?: string;
}

/** A condition's message is left out, as it can quote Helm values. */
export interface Condition {
  readonly type?: string;
  readonly status?: string;
  readonly reason: string;
}

/** Where a release stands with Flux. */
export interface Release {
  readonly ref: Ref;
  readonly uid: string;
  readonly generation: number;
  readonly observedGeneration?: number;
  readonly terminating: boolean;
  readonly suspended: boolean;
  /** It has `spec.kubeConfig`. */
  readonly hasKubeConfig: boolean;
  /** Set if that names a Secret. */
  readonly remote?: RemoteRef;
  readonly uninstallsOnFailure: boolean;
  readonly driftMode?: string;
  readonly timeoutMs?: number;
  readonly conditions: readonly Condition[];
  /** The newest comes first. */
  readonly history: readonly Revision[];
  readonly newest?: Revision;
  readonly failures: number;
  readonly pendingRequest?: string;
  readonly handledRequest?: string;
  readonly handledForce?: string;
  readonly handledReset?: string;
  /** Flux is in the middle of a rollback or an uninstall. */
  readonly remediating: boolean;
  readonly attemptedGeneration?: number;
  /** The chart version and the digest of the values that Flux tried last. */
  readonly attemptedChart?: string;
  readonly attemptedValues?: string;
}

export function parseRelease(object: KubeObject): Release {
  const { metadata, spec, status } = object;
  const history = arrayAt(status, 'history')
    .map(parseRevision)
    .sort((a, b) => b.version - a.version);
  return {
    ref: refTo(HELM_RELEASE, object),
    uid: metadata.uid,
    generation: metadata.generation ?? 0,
    observedGeneration: numberAt(status, 'observedGeneration'),
    terminating: isTerminating(object),
    suspended: field(spec, 'suspend') === true,
    hasKubeConfig: isRemote(object),
    remote: remoteOf(object),
    uninstallsOnFailure: uninstallsOnFailure(field(spec, 'upgrade')),
    driftMode: stringAt(spec, 'driftDetection', 'mode'),
    timeoutMs: parseDuration(stringAt(spec, 'upgrade', 'timeout') ?? stringAt(spec, 'timeout') ?? ''),
    conditions: arrayAt(status, 'conditions').map(parseCondition),
    history,
    newest: history[0],
    failures: numberAt(status, 'failures') ?? 0,
    pendingRequest: pendingRequestOf(object),
    handledRequest: stringAt(status, 'lastHandledReconcileAt'),
    handledForce: stringAt(status, 'lastHandledForceAt'),
    handledReset: stringAt(status, 'lastHandledResetAt'),
    remediating: /^Running '(rollback|uninstall|unlock)'/.test(
      stringAt(conditionOf(object, 'Reconciling'), 'message') ?? '',
    ),
    attemptedGeneration: numberAt(status, 'lastAttemptedGeneration'),
    attemptedChart: stringAt(status, 'lastAttemptedRevision'),
    attemptedValues: stringAt(status, 'lastAttemptedConfigDigest'),
  };
}

/** The reason of a condition, if the release has it, and with that status. */
export function reasonOf(
  { conditions }: Release,
  type: string,
  status?: 'True' | 'False',
): string | undefined {
  const condition = conditions.find((each) => each.type === type);
  return status === undefined || condition?.status === status ? condition?.reason : undefined;
}

/** Asked at every evaluation of every target, so it does not parse the whole release. */
export function pendingRequestOf({ metadata, status }: KubeObject): string | undefined {
  const requested = stringAt(metadata.annotations, REQUESTED_AT);
  return requested === stringAt(status, 'lastHandledReconcileAt') ? undefined : requested;
}

/** The reason of Ready=False. It does not parse the whole release either. */
export function notReadyReasonOf(object: KubeObject): string | undefined {
  const ready = conditionOf(object, 'Ready');
  return stringAt(ready, 'status') === 'False' ? parseCondition(ready).reason : undefined;
}

function conditionOf({ status }: KubeObject, type: string): unknown {
  return arrayAt(status, 'conditions').find((condition) => stringAt(condition, 'type') === type);
}

export function targetNamespaceOf({ metadata, spec }: KubeObject): string | undefined {
  return stringAt(spec, 'targetNamespace') ?? metadata.namespace;
}

function parseCondition(condition: unknown): Condition {
  return {
    type: stringAt(condition, 'type'),
    status: stringAt(condition, 'status'),
    reason: stringAt(condition, 'reason')?.match(/^\w{1,64}$/)?.[0] ?? 'no reason given',
  };
}

function parseRevision(entry: unknown): Revision {
  return {
    version: numberAt(entry, 'version') ?? 0,
    name: stringAt(entry, 'name'),
    namespace: stringAt(entry, 'namespace'),
    status: stringAt(entry, 'status'),
    action: stringAt(entry, 'action'),
    chartVersion: stringAt(entry, 'chartVersion'),
    configDigest: stringAt(entry, 'configDigest'),
    lastDeployed: stringAt(entry, 'lastDeployed'),
  };
}

function uninstallsOnFailure(upgrade: unknown): boolean {
  const remediation = field(upgrade, 'remediation');
  return (
    stringAt(remediation, 'strategy') === 'uninstall' &&
    ((field(remediation, 'retries') ?? 0) !== 0 || field(remediation, 'remediateLastFailure') === true) &&
    stringAt(upgrade, 'strategy', 'name') !== 'RetryOnFailure'
  );
}
