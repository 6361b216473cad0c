import { runsToCompletion } from '../../domain/inventory.js';
import { arrayAt, field, numberAt, stringAt } from '../../domain/json.js';
import { kindId, type Kind, type Ref } from '../../domain/refs.js';
import type { Dependency } from '../../domain/trace/finding.js';

/** Whether Helm's wait would clearly not pass for an object. In doubt, it counts as ready. */
export function isUnready(kind: Kind, object: unknown): boolean {
  if (object === undefined) return false;
  const status = field(object, 'status');
  const lacks = (wanted: number, ...counts: readonly string[]): boolean =>
    counts.some((count) => (numberAt(status, count) ?? 0) < wanted);
  const replicas = numberAt(object, 'spec', 'replicas') ?? 1;
  const has = (type: string, value: string): boolean =>
    arrayAt(status, 'conditions').some(
      (condition) => field(condition, 'type') === type && field(condition, 'status') === value,
    );
  switch (kindId(kind)) {
    case 'Deployment.apps':
      // The old pods stay available while the new ones fail to start.
      return (
        field(object, 'spec', 'paused') !== true &&
        (lacks(replicas, 'updatedReplicas', 'availableReplicas') ||
          (numberAt(status, 'replicas') ?? 0) > replicas)
      );
    case 'StatefulSet.apps':
      return (
        stringAt(object, 'spec', 'updateStrategy', 'type') !== 'OnDelete' && lacks(replicas, 'readyReplicas')
      );
    case 'DaemonSet.apps':
      return lacks(
        numberAt(status, 'desiredNumberScheduled') ?? 0,
        'updatedNumberScheduled',
        'numberAvailable',
      );
    case 'Job.batch':
      return !has('Complete', 'True');
    case 'PersistentVolumeClaim':
      return stringAt(status, 'phase') !== 'Bound';
    default:
      return has('Ready', 'False') && !hasFinished(kind, object);
  }
}

/** Outdates a trace once `isStill` no longer holds for the object, however often its status changes until then. */
export function dependencyOn(ref: Ref, isStill: (kind: Kind, object: unknown) => boolean): Dependency {
  return { ...ref, version: '', recheck: ([now]) => (isStill(ref, now) ? 'current' : 'outdated') };
}

/** Whether a Job or a Pod has come to its end, well or badly. */
export function hasFinished(kind: Kind, object: unknown): boolean {
  const conditions = arrayAt(object, 'status', 'conditions').filter(
    (each) => field(each, 'status') === 'True',
  );
  const states = [field(object, 'status', 'phase'), ...conditions.map((each) => field(each, 'type'))];
  return runsToCompletion(kind) && ['Complete', 'Succeeded', 'Failed'].some((end) => states.includes(end));
}
