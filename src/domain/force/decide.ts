import { demandsOf, type TargetState } from './state.js';
import { missingDigests } from './flight.js';
import { certain, isEnded, isInFlight, type Ended } from './phase.js';
import { stringAt } from '../json.js';
import { digest } from './ledger.js';
import type { KubeObject } from '../objects.js';
import type { Reason } from '../reasons.js';
import { describeRef, type Ref } from '../refs.js';
import type { Obstacle } from './protocol.js';
import { kubectl } from '../text.js';
import { backoffEnd, tokenDue, type Policy } from './throttle.js';
import { formatTime, parseTime } from '../time.js';

export const PAUSE_ANNOTATION = 'rendergate.dev/pause';

/** `until` is when the answer changes by itself, if that is known. */
export type Refusal = Obstacle & { readonly until?: number };
export type Decision = { readonly action: 'force' } | Refusal;

/** Whether to force a target for which some gate asks. The first rule that matches wins. */
export function decide(known: TargetState, policy: Policy, now: number): Decision {
  const { ref, protocol, target, request } = known;
  const phase = certain(known.phase);
  if (protocol === undefined) return hold('Observing', `${ref.kind} cannot be forced`);
  if (target === undefined) return hold('TargetMissing', `${describeRef(ref)} does not exist`);

  const paused = pauseOf(ref, target, now);
  if (paused) return paused;

  const overdueAt = request && request.since + policy.minIntervalMs;
  const obstacle = protocol.obstacle(target, overdueAt !== undefined && now >= overdueAt);
  const blocked = obstacle && {
    ...obstacle,
    until: obstacle.reason === 'RequestPending' ? overdueAt : undefined,
  };
  if (blocked?.action === 'hold') return blocked;

  // Our own waits come before the target's, which pass too quickly to alert on.
  if (isInFlight(phase)) return wait('Forcing', `the force of ${formatTime(phase.ledger.at)} has not ended`);
  if (isEnded(phase)) {
    const { ledger } = phase;
    const command = protocol.forceCommand(ref);
    const backoff = backoffEnd(ledger, policy);
    const token = tokenDue(ledger, policy);
    if (backoff !== undefined && now < backoff && !hasChangedSince(phase, known)) {
      const message = `the last force was ${ledger.end.outcome}: ${ledger.end.message}`;
      return { ...wait('BackingOff', message), until: Math.max(backoff, token), command };
    }
    if (now < token) {
      return {
        ...wait('Throttled', 'it was forced too often of late; does something delete its objects?'),
        until: token,
        command,
      };
    }
  }
  if (blocked) return blocked;
  if (policy.observe)
    return {
      ...hold('Observing', 'it would be forced now, but for --observe'),
      command: protocol.forceCommand(ref),
    };
  return { action: 'force' };
}

/** Whether another force has a better chance than the last: a new spec, a new input or another missing object. */
function hasChangedSince({ ledger, awaited }: Ended, known: TargetState): boolean {
  // An input counts only for the gate that waited for it.
  if (demandsOf(known).some(({ gate }) => awaited.includes(gate.name))) return true;
  if (ledger.generation !== undefined && ledger.generation !== known.target?.metadata.generation) return true;
  if (ledger.partial) return false;
  const missing = new Set([...ledger.missing.values()].flat());
  const inputs = new Set(ledger.inputs);
  return demandsOf(known).some(
    ({ verdict }) =>
      missingDigests(verdict).some((id) => !missing.has(id)) ||
      verdict.inputs.some((id) => !inputs.has(digest(id))),
  );
}

function pauseOf(ref: Ref, target: KubeObject, now: number): Refusal | undefined {
  const value = stringAt(target.metadata.annotations, PAUSE_ANNOTATION)?.trim();
  if (!value || value.toLowerCase() === 'false') return undefined;
  const until = parseTime(value);
  if (until !== undefined && until <= now) return undefined;
  // Whoever mistyped the value meant to pause.
  const how =
    until !== undefined
      ? ` until ${formatTime(until)}`
      : value.toLowerCase() === 'true'
        ? ''
        : ', whose value is neither "true" nor an RFC 3339 time';
  const command = kubectl('annotate', ref, `${PAUSE_ANNOTATION}-`);
  return { ...hold('Paused', `paused by ${PAUSE_ANNOTATION}${how}`), until, command };
}

export function hold(reason: Reason, message: string): Obstacle {
  return { action: 'hold', reason, message };
}

export function wait(reason: Reason, message: string): Obstacle {
  return { action: 'wait', reason, message };
}
