/** The one table of reasons, from which every view takes a target's state and what to do about it. */
import type { HarmCode } from './trace/harms.js';

/** The states that people see, the worst first. */
export const STANDINGS = ['failed', 'held', 'stale', 'unknown', 'waiting', 'in sync'] as const;
export type Standing = (typeof STANDINGS)[number];

export interface ReasonRow {
  /** `held` needs a person. `stale` is a wait that ends by itself, or that someone asked for. */
  readonly standing: Standing;
  /** It needs a person if it stops a force, although it usually means that there is no verdict. */
  readonly holdsForce?: true;
  /** No alert fires for the single target: the wait was asked for, or has one alert for all that it affects. */
  readonly quiet?: true;
  /** What a person should do. Unset if that is nothing, or if the message says it. */
  readonly remedy?: string;
}

/** docs/runbook.md explains each. The code of a hold is a reason too, and has its row in trace/harms.ts. */
export const REASONS = {
  Satisfied: { standing: 'in sync' },

  Syncing: { standing: 'unknown' },
  Tracing: { standing: 'unknown' },
  Forbidden: { standing: 'unknown', holdsForce: true, remedy: 'grant the RBAC rule in the message' },
  ApiError: { standing: 'unknown', remedy: 'check the API server, webhooks and networkPolicy.egress' },
  InvalidInput: { standing: 'unknown', holdsForce: true, remedy: 'correct what the message names' },
  ExpressionFailed: { standing: 'unknown', remedy: 'correct the expression; use .? for optional fields' },
  LimitExceeded: { standing: 'unknown', remedy: 'narrow the gate, or raise --render-timeout' },
  InternalError: { standing: 'unknown', remedy: 'report a bug, with the log' },
  TracingDisabled: { standing: 'unknown', remedy: "set the chart's trace.enabled, or pass --trace" },
  ChartUnavailable: { standing: 'unknown', remedy: "check the chart's source, and trace.artifactPolicy" },
  RenderFailed: { standing: 'unknown', remedy: 'install or supply what the message names' },
  RecordOutdated: { standing: 'unknown', remedy: "read the controller's log, or run rendergate trace" },
  SpokeUnavailable: { standing: 'unknown', quiet: true, remedy: 'check the cluster and its kubeconfig' },
  InvalidKubeconfig: { standing: 'unknown', quiet: true, remedy: "correct the kubeconfig's Secret" },

  InputMissing: { standing: 'waiting', remedy: 'fix whatever creates the input; do not force by hand' },
  WhenFalse: { standing: 'waiting' },
  ChangedByHand: { standing: 'waiting' },
  ValuesChanged: { standing: 'waiting', remedy: "wait for Flux's next interval, or change the values back" },
  ReleaseFailed: { standing: 'failed', remedy: 'fix the cause that flux events gives' },

  ForceDue: { standing: 'stale' },
  Forcing: { standing: 'stale' },
  Queued: { standing: 'stale' },
  Throttled: { standing: 'stale', remedy: 'find what keeps deleting or changing the objects' },
  BackingOff: { standing: 'stale', remedy: "fix what the target's Events say went wrong" },
  RequestPending: { standing: 'stale', remedy: 'if it lasts, check that helm-controller runs' },
  TargetBusy: { standing: 'stale' },
  WorkloadUnready: { standing: 'stale', remedy: 'fix the workload, or set upgrade.disableWait' },
  ForceRejected: { standing: 'stale', remedy: 'if it lasts, check admission webhooks and policies' },
  Observing: { standing: 'stale' },
  InputSettling: { standing: 'stale', quiet: true },
  OutsideWindow: { standing: 'stale', quiet: true },
  AwaitingDependency: { standing: 'stale', quiet: true },
  AwaitingWave: { standing: 'stale', quiet: true },
  Paused: { standing: 'stale', quiet: true },

  AwaitingApproval: { standing: 'held', quiet: true },
  DependencyNotRestarted: { standing: 'held', remedy: 'restart the pods that the message names' },
  RolloutHalted: {
    standing: 'held',
    quiet: true,
    remedy: 'correct the input; an approval would deploy it to more releases',
  },
  TargetMissing: { standing: 'held', remedy: "correct the name in the gate's target" },
  TargetDeleting: { standing: 'held' },
  Suspended: { standing: 'held' },
  RemoteCluster: {
    standing: 'held',
    remedy: "set the chart's remoteClusters.enabled, or pass --remote-clusters",
  },
  TargetStalled: { standing: 'held', remedy: 'fix what its Stalled condition names' },
  DriftDetectionWarns: { standing: 'held', remedy: 'set driftDetection.mode to enabled or disabled' },
} as const satisfies Record<string, ReasonRow>;

/** The reasons of an Event about a force, and of a gate as a whole. No target has them. */
export const OTHER_REASONS = [
  ...([
    'Forced',
    'ForceWithdrawn',
    'Repaired',
    'ForceFutile',
    'ForceFailed',
    'ForceSwallowed',
    'ForceUnanswered',
  ] as const),
  ...(['PlanMismatch', 'InvalidGate', 'NoTargets', 'FruitlessForces'] as const),
];

/** Only `trace -f` gives these. */
const PREVIEW_REASONS = {
  WouldInstall: { standing: 'stale' },
  WouldUpgrade: { standing: 'stale' },
  WouldNotUpgrade: { standing: 'stale' },
  NotJudged: { standing: 'unknown' },
} as const;

export type Reason =
  keyof typeof REASONS | HarmCode | (typeof OTHER_REASONS)[number] | keyof typeof PREVIEW_REASONS;

/** A reason, and one line for people. The message never holds a Secret value, a Helm value or a token. */
export interface Cause {
  readonly reason: Reason;
  readonly message: string;
}

const ROWS = new Map<string, ReasonRow>(Object.entries({ ...REASONS, ...PREVIEW_REASONS }));

/** A word that is not in the table is the code of a hold, whose message has the remedy. */
export function rowFor(reason: Reason): ReasonRow {
  return ROWS.get(reason) ?? { standing: 'held' };
}

/** Whether a lack of knowledge is expected to pass by itself, and so is no error. */
export function isWarmUp(reason: Reason): boolean {
  return reason === 'Syncing' || reason === 'Tracing';
}

/** Whether the fault is a remote cluster's as a whole, and so has one alert for all its targets. */
export function isRemoteFault(reason: Reason): boolean {
  return reason === 'SpokeUnavailable' || reason === 'InvalidKubeconfig';
}
