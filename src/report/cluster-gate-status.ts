/** A ClusterGate's `.status`, as kstatus reads it. */
import { isDeepStrictEqual } from 'node:util';
import { distinct } from '../domain/distinct.js';
import { arrayAt, parseJson, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import type { Cause } from '../domain/reasons.js';
import { compareRefs, describeRef, kindId } from '../domain/refs.js';
import type { GateStatus, TargetStatus } from './model.js';
import { STATES, type State } from '../domain/verdicts.js';

const FRUITLESS_TO_STALL = 3;
const MAX_TARGETS = 20;
const MAX_LISTED = 10;

/** The whole new status, or undefined if it is the stored one. `status` must stem from this generation's spec. */
export function clusterGateStatus(resource: KubeObject, status: GateStatus, now: number): object | undefined {
  const { problem, targets } = status;
  const troubled = targets.filter(({ state }) => state !== 'satisfied').sort(byUrgency);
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

  const [worst] = troubled;
  const trouble = problem ?? (worst && troubleOf(worst, troubled.length, targets.length));
  const isStalled = trouble?.reason === 'InvalidGate' || trouble?.reason === 'FruitlessForces';
  const isKnown = isStalled || (!problem && troubled.some(({ state }) => state !== 'unknown'));
  const conditions = trouble
    ? [
        condition('Ready', isKnown ? 'False' : 'Unknown', trouble),
        condition(isStalled ? 'Stalled' : 'Reconciling', 'True', trouble),
      ]
    : [condition('Ready', 'True', healthOf(targets, unserved))];

  const counts = STATES.map((state): [State, number] => [
    state,
    targets.filter((it) => it.state === state).length,
  ]);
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

const URGENCY: Readonly<Record<State, number>> = { unsatisfied: 3, unknown: 2, waiting: 1, satisfied: 0 };

function byUrgency(a: TargetStatus, b: TargetStatus): number {
  return Number(isStuck(b)) - Number(isStuck(a)) || URGENCY[b.state] - URGENCY[a.state] || compareRefs(a, b);
}

function troubleOf(worst: TargetStatus, troubled: number, all: number): Cause {
  const share = all === 1 ? '' : `${troubled} of ${all} targets not satisfied; `;
  const streak = isStuck(worst) ? ` (${worst.fruitlessForces} fruitless forces in a row)` : '';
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
  const [stray] = targets.filter(({ approval }) => approval).sort(byUrgency);
  const parts = [
    `${count} of ${count} targets satisfied`,
    unserved.length > 0 && `not served: ${unserved.slice(0, MAX_LISTED).join(', ')}`,
    stray?.approval && `on ${describeRef(stray)}, ${stray.approval}`,
  ];
  return { reason: 'Satisfied', message: parts.filter(Boolean).join('; ') };
}

function rowOf(target: TargetStatus): object {
  const { namespace, name, state, reason, message, missing, lastForce, fruitlessForces } = target;
  const { nextAttempt, command, approve, planId, plan, notReady, approval, cluster } = target;
  return {
    namespace,
    name,
    cluster,
    state,
    reason,
    message,
    missing: first(missing, MAX_LISTED),
    missingCount: missing.length,
    lastForce,
    fruitlessForces,
    nextAttempt,
    command,
    approve,
    planId,
    plan,
    notReady,
    approval,
  };
}

function first<T>(items: readonly T[], count: number): T[] | undefined {
  return items.length === 0 ? undefined : items.slice(0, count);
}
