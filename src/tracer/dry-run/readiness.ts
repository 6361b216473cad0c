import { runsToCompletion } from '../../domain/inventory.js';
import { arrayAt, field, numberAt, stringAt } from '../../domain/json.js';
import { kindId, type Kind, type Ref } from '../../domain/refs.js';
import type { Dependency } from '../../domain/trace/finding.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';

/** Whether Helm's wait would clearly not pass for an object. In doubt, it counts as ready. */
export function isUnready(kind: Kind, object: unknown, isLegacyWait = false): boolean {
  if (object === undefined) return false;
  const status = field(object, 'status');
  const count = (key: string): number => numberAt(status, key) ?? 0;
  const lacks = (wanted: number, ...keys: readonly string[]): boolean =>
    keys.some((key) => count(key) < wanted);
  const replicas = numberAt(object, 'spec', 'replicas') ?? numberAt(status, 'desiredNumberScheduled') ?? 1;
  const oldPods = Math.max(0, count('replicas') - count('updatedReplicas'));
  /** `maxUnavailable`, which is a number or a percentage. */
  const spared = (strategy: string, round: (pods: number) => number): number => {
    const limit = field(object, 'spec', strategy, 'rollingUpdate', 'maxUnavailable') ?? 0;
    return typeof limit === 'string' ? round((parseInt(limit) * replicas) / 100) : Number(limit);
  };
  const has = (type: string, value: string): boolean =>
    arrayAt(status, 'conditions').some(
      (condition) => field(condition, 'type') === type && field(condition, 'status') === value,
    );
  switch (kindId(kind)) {
    case 'Deployment.apps':
      if (field(object, 'spec', 'paused') === true) return false;
      // The old pods stay available while the new ones fail to start.
      if (isLegacyWait) return count('readyReplicas') - oldPods < replicas - spared('strategy', Math.floor);
      return lacks(replicas, 'updatedReplicas', 'availableReplicas') || count('replicas') > replicas;
    case 'StatefulSet.apps':
      return (
        stringAt(object, 'spec', 'updateStrategy', 'type') !== 'OnDelete' && lacks(replicas, 'readyReplicas')
      );
    case 'DaemonSet.apps':
      if (count('desiredNumberScheduled') === 0) return false;
      if (!isLegacyWait) return lacks(replicas, 'updatedNumberScheduled', 'numberAvailable');
      return (
        stringAt(object, 'spec', 'updateStrategy', 'type') !== 'OnDelete' &&
        (lacks(replicas, 'updatedNumberScheduled') ||
          lacks(replicas - spared('updateStrategy', Math.ceil), 'numberReady'))
      );
    case 'Job.batch':
      return !has('Complete', 'True');
    case 'PersistentVolumeClaim':
      return stringAt(status, 'phase') !== 'Bound';
    default:
      return (!isLegacyWait || isBuiltIn(kind)) && has('Ready', 'False') && !hasFinished(kind, object);
  }
}

/** Outdates a trace once `isStill` no longer holds for the object, however often its status changes until then. */
export function dependencyOn(ref: Ref, isStill: (kind: Kind, object: unknown) => boolean): Dependency {
  return { ...ref, version: '', recheck: ([now]) => (isStill(ref, now) ? 'current' : 'outdated') };
}

/** Whether a Job or a Pod has come to its end, well or badly. */
export function hasFinished(kind: Kind, object: unknown): boolean {
  return ['Complete', 'Succeeded', 'Failed'].some((end) => statesOf(kind, object).includes(end));
}

export function hasFailed(kind: Kind, object: unknown): boolean {
  return statesOf(kind, object).includes('Failed');
}

function statesOf(kind: Kind, object: unknown): unknown[] {
  if (!runsToCompletion(kind)) return [];
  const conditions = arrayAt(object, 'status', 'conditions').filter(
    (each) => field(each, 'status') === 'True',
  );
  return [field(object, 'status', 'phase'), ...conditions.map((each) => field(each, 'type'))];
}
