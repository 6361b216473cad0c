/** Gardener's extension resources. Their controllers remove the operation annotation, and only then reconcile. */
import { numberAt, stringAt } from '../domain/json.js';
import { isTerminating, type KubeObject } from '../domain/objects.js';
import type { Protocol } from '../domain/force/protocol.js';
import { hold, wait, type Refusal } from '../domain/force/refusal.js';
import { kubectl } from '../domain/text.js';

const OPERATION = 'gardener.cloud/operation';
const RECONCILE = 'reconcile';
/** Extensions state no deadline. Most reconcile in seconds, and a Worker can take this long. */
const TIMEOUT = 10 * 60_000;

function operation(target: KubeObject): string | undefined {
  return stringAt(target, 'metadata', 'annotations', OPERATION);
}

/** The description is left alone: a provider's error can quote credentials. */
function last(target: KubeObject, key: 'type' | 'state' | 'lastUpdateTime'): string | undefined {
  return stringAt(target, 'status', 'lastOperation', key);
}

function failure(target: KubeObject): string | undefined {
  const state = last(target, 'state');
  return state === 'Error' || state === 'Failed' ? state : undefined;
}

function obstacle(target: KubeObject, requestOverdue = false): Refusal | undefined {
  if (isTerminating(target)) return hold('TargetDeleting', 'the target is being deleted');
  const requested = operation(target);
  // However long it stays: `migrate`, `restore` and `wait-for-state` steer a move between seeds.
  if (requested !== undefined && requested !== RECONCILE)
    return wait('TargetBusy', `${OPERATION} asks for another operation`);
  if (last(target, 'type') === 'Migrate') return hold('Suspended', 'the target is migrating to another seed');
  if (requested === RECONCILE && !requestOverdue)
    return wait('RequestPending', 'its controller has not handled the last reconcile request');
  const state = last(target, 'state');
  if (state === 'Processing') return wait('TargetBusy', 'its controller is reconciling it');
  if (state === 'Error') return wait('TargetBusy', 'its controller is retrying after an error');
  return undefined;
}

export const gardener: Protocol = {
  // A Cluster only carries data for the others: nothing reconciles it.
  handles: ({ apiGroup, kind }) => apiGroup === 'extensions.gardener.cloud' && kind !== 'Cluster',

  // The annotation has no token. The last operation's time tells one request from the next.
  pendingRequest: (target) =>
    operation(target) === RECONCILE ? `after ${last(target, 'lastUpdateTime') ?? 'creation'}` : undefined,

  obstacle: (target, _verdicts, requestOverdue) => obstacle(target, requestOverdue),
  annotations: () => ({ [OPERATION]: RECONCILE }),
  baseline: (target) => ({ lastUpdateTime: last(target, 'lastUpdateTime') ?? '' }),

  progress(target, _token, baseline) {
    if (operation(target) === RECONCILE) return { phase: 'sent' };
    const isObserved =
      (numberAt(target, 'status', 'observedGeneration') ?? 0) >= (target.metadata.generation ?? 0);
    if (!isObserved || (last(target, 'lastUpdateTime') ?? '') === baseline.lastUpdateTime)
      return { phase: 'taken' };
    if (last(target, 'state') === 'Succeeded') {
      return { phase: 'ended', result: 'futile', message: 'the reconciliation succeeded' };
    }
    const state = failure(target);
    if (state === undefined) return { phase: 'taken' };
    return { phase: 'ended', result: 'failed', message: `the reconciliation ended in state ${state}` };
  },

  failure,
  notReady: failure,
  // Its status keeps no history, so a failure is taken for the same one.
  hasFailedSince: (target) => failure(target) !== undefined,
  timeout: () => TIMEOUT,
  forceCommand: (target) => kubectl('annotate', target, `${OPERATION}=${RECONCILE}`),
};
