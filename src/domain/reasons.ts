/** Every word that metrics, status, Events and JSON may give as a reason. docs/runbook.md explains each. */
export const REASONS = [
  // Healthy.
  'Satisfied',
  // The gate cannot conclude.
  'Syncing',
  'Forbidden',
  'ApiError',
  'InvalidInput',
  'ExpressionFailed',
  'LimitExceeded',
  'InternalError',
  'TracingDisabled',
  'Tracing',
  'ChartUnavailable',
  'RenderFailed',
  'SpokeUnavailable',
  'InvalidKubeconfig',
  // The gate waits.
  'InputMissing',
  'WhenFalse',
  'ReleaseFailed',
  'ChangedByHand',
  'ValuesChanged',
  // A force is due, under way, or has to wait its turn.
  'ForceDue',
  'Forcing',
  'Queued',
  'Throttled',
  'BackingOff',
  'RequestPending',
  'TargetBusy',
  'InputSettling',
  'OutsideWindow',
  'WorkloadUnready',
  'AwaitingDependency',
  'AwaitingWave',
  'ForceRejected',
  // A force is held until someone changes something.
  'Observing',
  'Paused',
  'AwaitingApproval',
  'RolloutHalted',
  'TargetMissing',
  'TargetDeleting',
  'Suspended',
  'WouldUninstall',
  'RemoteCluster',
  'TargetStalled',
  'ObjectTerminating',
  'ChangeNotAllowed',
  'WouldRegenerateSecret',
  'WouldRecreateVolume',
  'WouldDeleteInput',
  'WouldFail',
  'ChartChanged',
  'NeverSettles',
  'DriftDetectionWarns',
  // What became of a force.
  'Forced',
  'Repaired',
  'ForceFutile',
  'ForceFailed',
  'ForceSwallowed',
  'ForceUnanswered',
  'PlanMismatch',
  // A gate as a whole.
  'InvalidGate',
  'NoTargets',
  'FruitlessForces',
] as const;

export type Reason = (typeof REASONS)[number];

/** A reason, and one line for people. The message never holds a Secret value, a Helm value or a token. */
export interface Cause {
  readonly reason: Reason;
  readonly message: string;
}

/** Whether a lack of knowledge is expected to pass by itself, and so is no error. */
export function isWarmUp(reason: Reason): boolean {
  return reason === 'Syncing' || reason === 'Tracing';
}

/** Whether the fault is a remote cluster's as a whole, and so has one alert for all its targets. */
export function isRemoteFault(reason: Reason): boolean {
  return reason === 'SpokeUnavailable' || reason === 'InvalidKubeconfig';
}
