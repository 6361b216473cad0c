/** A ClusterGate's `.status`, as kstatus reads it. */
import { isDeepStrictEqual } from 'node:util';
import { distinct } from '../domain/distinct.js';
import { arrayAt, parseJson, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import type { Cause } from '../domain/reasons.js';
import { compareRefs, describeRef, kindId } from '../domain/refs.js';
import type { GateStatus, TargetStatus } from './model.js';
import { STATES } from '../domain/verdicts.js';
import { isHeld, worstFirst } from './standing.js';

const FRUITLESS_TO_STALL = 3;
const MAX_TARGETS = 20;
const MAX_LISTED = 10;
/** The standings that no state has the name of. */
const COUNTED = ['stale', 'held', 'failed'] as const;

/** The whole new status, or undefined if it is the stored one. `status` must stem from this generation's spec. */
export function clusterGateStatus(resource: KubeObject, status: GateStatus, now: number): object | undefined {
  const { problem, targets } = status;
  const troubled = byUrgency(targets.filter(({ state }) => state !== 'satisfied'));
  const unserved = distinct(
    targets.flatMap((target) => target.unserved),
    kindId,
  ).map(kindId);
  const observedGeneration = resource.metadata.generation;

  const condition = (
    type: string,
    holds: 'True' | 'False' | 'Unknown',
    { reason, message }: Cause,
  ): object => {
    const stored = arrayAt(resource, 'status', 'conditions').find((it) => stringAt(it, 'type') === type);
    const since = stringAt(stored, 'status') === holds ? stringAt(stored, 'lastTransitionTime') : undefined;
    const lastTransitionTime = since ?? new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
    return { type, status: holds, reason, message, observedGeneration, lastTransitionTime };
  };

  // A halt explains the failures that caused it, so a held target speaks for the gate before a failed one.
  const worst =
    troubled.find((each) => isStuck(each) || isHeld(each)) ??
    troubled.find(({ state }) => state === 'unsatisfied') ??
    troubled[0];
  const trouble = problem ?? (worst && troubleOf(worst, troubled.length, targets.length));
  const isStalled = trouble?.reason === 'InvalidGate' || trouble?.reason === 'FruitlessForces';
  const isKnown = isStalled || (!problem && troubled.some(({ state }) => state !== 'unknown'));
  const conditions = trouble
    ? [
        condition('Ready', isKnown ? 'False' : 'Unknown', trouble),
        condition(isStalled ? 'Stalled' : 'Reconciling', 'True', trouble),
      ]
    : [condition('Ready', 'True', healthOf(targets, unserved))];

  const counts = [
    ...STATES.map((word) => [word, targets.filter(({ state }) => state === word).length] as const),
    ...COUNTED.map((word) => [word, targets.filter(({ standing }) => standing === word).length] as const),
  ];
  const next = {
    observedGeneration,
    conditions,
    counts: { targets: targets.length, ...Object.fromEntries(counts) },
    targets: first(troubled, MAX_TARGETS)?.map(rowOf),
    unserved: first(unserved, MAX_LISTED),
  };
  // The round trip drops unset fields, as storing does.
  return isDeepStrictEqual(parseJson(JSON.stringify(next)), resource.status) ? undefined : next;
}

function isStuck({ fruitlessForces }: TargetStatus): boolean {
  return fruitlessForces >= FRUITLESS_TO_STALL;
}

function byUrgency(targets: readonly TargetStatus[]): TargetStatus[] {
  return worstFirst(targets.toSorted(compareRefs)).sort((a, b) => Number(isStuck(b)) - Number(isStuck(a)));
}

function troubleOf(worst: TargetStatus, troubled: number, all: number): Cause {
  const share = all === 1 ? '' : `${troubled} of ${all} targets are not in sync; `;
  const streak = isStuck(worst) ? ` (${worst.fruitlessForces} forces in a row repaired nothing)` : '';
  return {
    reason: isStuck(worst) ? 'FruitlessForces' : worst.reason,
    message: `${share}${describeRef(worst)}${streak}: ${worst.message}`,
  };
}

/** A gate without targets is Ready, or whatever waits for it would hang until the first tenant arrives. */
function healthOf(targets: readonly TargetStatus[], unserved: readonly string[]): Cause {
  const count = targets.length;
  if (count === 0)
    return { reason: 'NoTargets', message: 'no object matches spec.target, or its kind is not served' };
  const remark = (field: 'approval' | 'allowanceError' | 'waveError'): string | undefined => {
    const [target] = byUrgency(targets.filter((each) => each[field]));
    return target && `on ${describeRef(target)}, ${target[field] ?? ''}`;
  };
  const paused = targets.filter(({ pauses }) => pauses).length;
  const parts = [
    `${count} of ${count} targets are in sync`,
    paused > 0 && `${paused} paused`,
    unserved.length > 0 && `not served: ${unserved.slice(0, MAX_LISTED).join(', ')}`,
    remark('approval'),
    remark('allowanceError'),
    remark('waveError'),
  ];
  return { reason: 'Satisfied', message: parts.filter(Boolean).join('; ') };
}

/** A field that the CRD lacks would be pruned, and the status would then be written again and again. */
function rowOf(target: TargetStatus): object {
  const { missing } = target;
  const unlisted = {
    apiGroup: undefined,
    kind: undefined,
    unserved: undefined,
    force: undefined,
    waveError: undefined,
  };
  return { ...target, ...unlisted, missing: first(missing, MAX_LISTED), missingCount: missing.length };
}

function first<T>(items: readonly T[], count: number): T[] | undefined {
  return items.length === 0 ? undefined : items.slice(0, count);
}
