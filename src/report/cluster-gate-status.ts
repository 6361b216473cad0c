/** A ClusterGate's `.status`, as kstatus reads it. */
import { isDeepStrictEqual } from 'node:util';
import { distinct } from '../domain/distinct.js';
import { arrayAt, numberAt, parseJson, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { STANDINGS, type Cause } from '../domain/reasons.js';
import { compareRefs, describeRef, kindId } from '../domain/refs.js';
import type { GateStatus, Status } from './model.js';
import { isHeld, isInSync, isStale, isUnknown, worstFirst } from './standing.js';
import { summarize } from './summary.js';
import { remarksOn } from './status-text.js';

const FRUITLESS_TO_STALL = 3;
const MAX_TARGETS = 20;
const MAX_LISTED = 10;
export const MAX_UNRECORDED = 100;

/** The whole new status, or undefined if it is the stored one. `status` must stem from this generation's spec. */
export function clusterGateStatus(resource: KubeObject, status: GateStatus, now: number): object | undefined {
  const { mode, problem, targets, unrecorded = [] } = status;
  const troubled = byUrgency(targets.filter((each) => !isInSync(each)));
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
    const stored = conditionOf(resource, type);
    const since = stringAt(stored, 'status') === holds ? stringAt(stored, 'lastTransitionTime') : undefined;
    const lastTransitionTime = since ?? new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
    return { type, status: holds, reason, message, observedGeneration, lastTransitionTime };
  };

  // A halt explains the failures that caused it, so a held target speaks for the gate before a failed one.
  const worst =
    troubled.find((each) => isStuck(each) || isHeld(each)) ?? troubled.find(isStale) ?? troubled[0];
  const trouble = problem ?? (worst && troubleOf(worst, troubled.length, targets.length));
  const isStalled = trouble?.reason === 'InvalidGate' || trouble?.reason === 'FruitlessForces';
  const isKnown = isStalled || (!problem && !troubled.every(isUnknown));
  const conditions = trouble
    ? [
        condition('Ready', isKnown ? 'False' : 'Unknown', trouble),
        condition(isStalled ? 'Stalled' : 'Reconciling', 'True', trouble),
      ]
    : [condition('Ready', 'True', healthOf(targets, unserved))];

  const counts = STANDINGS.map(
    (word) =>
      [
        word === 'in sync' ? 'satisfied' : word,
        targets.filter(({ standing }) => standing === word).length,
      ] as const,
  );
  const next = {
    observedGeneration,
    mode,
    conditions,
    counts: { targets: targets.length, ...Object.fromEntries(counts) },
    targets: first(troubled, MAX_TARGETS)?.map((each) => ({
      ...summarize(each),
      missing: first(each.missing, MAX_LISTED),
      missingCount: each.missing.length,
    })),
    unserved: first(unserved, MAX_LISTED),
    unrecorded: first(unrecorded, MAX_UNRECORDED),
  };
  // The round trip drops unset fields, as storing does.
  return isDeepStrictEqual(parseJson(JSON.stringify(next)), resource.status) ? undefined : next;
}

/** Whether the gate's controller says that it only observes, which `--observe` decides too. */
export function isObserved(resource: KubeObject | undefined): boolean {
  return hasCurrentStatus(resource) && stringAt(resource, 'status', 'mode') === 'Observe';
}

export function hasCurrentStatus(resource: KubeObject | undefined): boolean {
  return numberAt(resource, 'status', 'observedGeneration') === resource?.metadata.generation;
}

export function conditionOf(resource: KubeObject | undefined, type: string): unknown {
  return arrayAt(resource, 'status', 'conditions').find((each) => stringAt(each, 'type') === type);
}

function isStuck({ fruitlessForces = 0 }: Status): boolean {
  return fruitlessForces >= FRUITLESS_TO_STALL;
}

function byUrgency(targets: readonly Status[]): Status[] {
  return worstFirst(targets.toSorted(compareRefs)).sort((a, b) => Number(isStuck(b)) - Number(isStuck(a)));
}

function troubleOf(worst: Status, troubled: number, all: number): Cause {
  const share = all === 1 ? '' : `${troubled} of ${all} targets are not in sync; `;
  const streak = isStuck(worst) ? ` (${worst.fruitlessForces ?? 0} forces in a row repaired nothing)` : '';
  return {
    reason: isStuck(worst) ? 'FruitlessForces' : worst.reason,
    message: `${share}${describeRef(worst)}${streak}: ${worst.message}`,
  };
}

/** A gate without targets is Ready, or whatever waits for it would hang until the first tenant arrives. */
function healthOf(targets: readonly Status[], unserved: readonly string[]): Cause {
  const count = targets.length;
  if (count === 0)
    return { reason: 'NoTargets', message: 'no object matches spec.target, or its kind is not served' };
  const [remarked] = byUrgency(
    targets.filter((each) => each.approval ?? each.allowanceError ?? each.waveError),
  );
  const paused = targets.filter(({ pauses }) => pauses).length;
  const parts = [
    `${count} of ${count} targets are in sync`,
    paused > 0 && `${paused} paused`,
    unserved.length > 0 && `not served: ${unserved.slice(0, MAX_LISTED).join(', ')}`,
    remarked && `${describeRef(remarked)}: ${remarksOn(remarked).join('; ')}`,
  ];
  return { reason: 'Satisfied', message: parts.filter(Boolean).join('; ') };
}

function first<T>(items: readonly T[], count: number): T[] | undefined {
  return items.length === 0 ? undefined : items.slice(0, count);
}
