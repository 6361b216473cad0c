/** Judges a force by the workloads that it restarted. Flux may not wait for them, and never looks at them again. */
import { arrayAt, field, numberAt, stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import type { Reader } from '../reads.js';
import { describeRefs, type Ref } from '../refs.js';
import { readerOf, remoteOf } from '../remote-clusters.js';
import { formatDuration } from '../time.js';
import { LEDGER_ANNOTATION, parseLedger, type EndedLedger, type RolloutEntry } from './ledger.js';
import { isEnded } from './phase.js';
import { ownEntry, unprovenWorkloads } from './rollout.js';
import type { TargetState } from './state.js';
import { withOutcome } from './throttle.js';

/** One look at the workloads that a ledger has us watch. */
export interface WorkloadStates {
  readonly unready: readonly Ref[];
  /** Changes with the spec of any of them. */
  readonly generations: string;
}

/** What has been seen of them since the force ended. A new leader starts again. */
export interface Readiness extends WorkloadStates {
  /** When all were first ready, and since when they have been without a break. */
  readonly firstReadyAt?: number;
  readonly readySince?: number;
}

/** Reads the workloads that a release's ledger has us watch. Undefined if there are none, or one cannot be read. */
export function readWorkloads(release: KubeObject, hub: Reader): WorkloadStates | undefined {
  const text = stringAt(release.metadata.annotations, LEDGER_ANNOTATION);
  const workloads = text?.includes('"workloads"') ? unprovenWorkloads(parseLedger(text)?.rollout) : [];
  if (workloads.length === 0) return undefined;
  const reader = readerOf(remoteOf(release), hub);
  const reads = workloads.map((ref) => ({ ref, read: reader.get(ref, 'full') }));
  if (reads.some(({ read }) => read.state === 'unknown')) return undefined;
  return {
    unready: reads.flatMap(({ ref, read }) =>
      read.state === 'present' && isRolledOut(read.object) ? [] : ref,
    ),
    generations: reads.map(({ read }) => read.state === 'present' && read.object.metadata.generation).join(),
  };
}

/** Whether every pod that should be new is, and is ready. */
export function isRolledOut({ kind, metadata, spec, status }: KubeObject): boolean {
  // Argo's Rollout gives it as a string.
  if (!(Number(field(status, 'observedGeneration')) >= (metadata.generation ?? 0))) return false;
  const count = (name: string): number => numberAt(status, name) ?? 0;
  if (kind === 'DaemonSet')
    return Math.min(count('updatedNumberScheduled'), count('numberReady')) >= count('desiredNumberScheduled');
  // Knative's Service counts no pods.
  if (kind === 'Service')
    return arrayAt(status, 'conditions').some(
      (each) => stringAt(each, 'type') === 'Ready' && stringAt(each, 'status') === 'True',
    );
  const replicas = numberAt(spec, 'replicas') ?? 1;
  const keptOld = numberAt(spec, 'updateStrategy', 'rollingUpdate', 'partition') ?? 0;
  // The old pods stay ready while the new ones fail to start, so no pod may be unready.
  return (
    count('updatedReplicas') >= replicas - keptOld &&
    count('readyReplicas') >= Math.max(replicas, count('replicas'))
  );
}

export function withReadiness(
  known: TargetState,
  states: WorkloadStates | undefined,
  now: number,
): TargetState {
  const { readiness: last } = known;
  if (states === undefined || !isEnded(known.phase)) return last ? { ...known, readiness: undefined } : known;
  const readySince = states.unready.length === 0 ? (last?.readySince ?? now) : undefined;
  // An autoscaler, or the upgrade of a child release, may start more pods later. Those get their time too.
  const firstReadyAt =
    (last?.generations === states.generations ? last.firstReadyAt : undefined) ?? readySince;
  return { ...known, readiness: { ...states, readySince, firstReadyAt } };
}

export function haveStayedReady(known: TargetState, entry: RolloutEntry, now: number): boolean {
  const since = known.readiness?.readySince;
  return unprovenWorkloads(entry).length === 0 || (since !== undefined && now >= since + minReadyOf(known));
}

/** When the workloads pass or fail, unless they change before. */
export function nextJudgement(known: TargetState, { end, rollout }: EndedLedger): number | undefined {
  const { readiness, protocol, target } = known;
  if (!readiness || !protocol || !target) return undefined;
  if (readiness.readySince !== undefined) return readiness.readySince + minReadyOf(known);
  if (!rollout?.watching) return undefined;
  // Pods get Flux's timeout to start. Once they have, a short dip only restarts the clock.
  const { firstReadyAt } = readiness;
  return firstReadyAt === undefined ? end.at + protocol.timeout(target) : firstReadyAt + minReadyOf(known);
}

/** Gives a force whose workloads are being watched its result, if that is known by now. */
export function withWorkloadsJudged(known: TargetState, ledger: EndedLedger, now: number): EndedLedger {
  const { readiness, protocol, target } = known;
  if (!ledger.rollout?.watching || !readiness || !target) return ledger;
  const rollout = { ...ledger.rollout, watching: undefined };
  const { unready } = readiness;
  // After an edit, such as one that pins the old value, the pods no longer tell whether the input is good.
  if (protocol?.isEditedSince?.(target, ledger.baseline))
    return {
      ...ledger,
      rollout: unready.length > 0 ? { ...rollout, result: 'failed', final: true } : rollout,
    };
  if (now < (nextJudgement(known, ledger) ?? Infinity)) return ledger;
  if (unready.length === 0) return { ...ledger, rollout: { ...rollout, result: 'succeeded' } };
  const failed: EndedLedger = { ...ledger, rollout: { ...rollout, result: 'failed' } };
  const how =
    readiness.firstReadyAt === undefined
      ? 'become ready in time'
      : `stay ready for ${formatDuration(minReadyOf(known))}`;
  const message = `the upgrade succeeded, but ${describeRefs(unready)} did not ${how}`;
  return ownEntry(ledger) ? withOutcome(failed, { outcome: 'failed', at: now, message }) : failed;
}

function minReadyOf({ claims }: TargetState): number {
  return Math.max(0, ...claims.map(({ gate }) => gate.minReadyMs ?? 0));
}
