import { arrayAt, field, numberAt, stringAt } from '../../domain/json.js';
import { kindId, type Kind } from '../../domain/refs.js';

/** Whether an object plainly is not what Helm waits for. Where that cannot be told, it counts as ready. */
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
        lacks(replicas, 'updatedReplicas', 'availableReplicas') ||
        (numberAt(status, 'replicas') ?? 0) > replicas
      );
    case 'StatefulSet.apps':
      return lacks(replicas, 'readyReplicas');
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
      return has('Ready', 'False');
  }
}
