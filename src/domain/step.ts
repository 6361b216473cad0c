import {
  demandsOf,
  withAttemptApplied,
  withTarget,
  withVerdict,
  type Case,
  type Flight,
  type Job,
} from './case.js';
import { decide, wait, type Decision } from './decide.js';
import { landed, newFlight, standingOf, unrepairedGates } from './flight.js';
import { formatLedger, LEDGER_ANNOTATION } from './ledger.js';
import type { KubeObject } from './objects.js';
import type { Read } from './reads.js';
import type { Cause } from './reasons.js';
import type { Ref } from './refs.js';
import type { Protocol } from './targets.js';
import { backoffEnd, withCleanSlate, type Policy } from './throttle.js';
import type { Gate, Verdict } from './verdicts.js';

/** A gate's verdict from the cache. Without a verdict, the gate no longer has this target. */
export interface Report {
  readonly type: 'report';
  readonly ref: Ref;
  readonly protocol?: Protocol;
  readonly gate: Gate;
  readonly verdict?: Verdict;
  readonly target?: Read;
  readonly triggeredAt?: number;
}

/** The target, and then its gates' verdicts, read from the API server in that order. */
export interface Live {
  readonly target: Read;
  readonly verdicts: readonly { readonly gate: Gate; readonly verdict: Verdict | undefined }[];
}

export type Input =
  | Report
  | { readonly type: 'sending'; readonly flight: Flight }
  | { readonly type: 'sent' }
  | { readonly type: 'judged'; readonly live: Live }
  | { readonly type: 'recorded' }
  /** `routine` is a conflict, or a cache that lags. */
  | {
      readonly type: 'failed';
      readonly job: Job;
      readonly cause: Cause;
      readonly routine: boolean;
      readonly retryAfterMs?: number;
    };

export interface Plan {
  readonly job?: Job;
  readonly slot?: 'held' | 'wanted';
  readonly wakeAt?: number;
  readonly urgent?: boolean;
}

export interface Step {
  readonly before: Case | undefined;
  readonly input: Input | undefined;
  /** Undefined once no gate has the target. */
  readonly state: Case | undefined;
  readonly plan: Plan;
  /** Set while some gate asks for a force. */
  readonly decision?: Decision;
}

/** Watches are not ordered, so the end of a force can be seen before the objects that it made. */
const SETTLE_MS = 1000;
const FIRST_RETRY_MS = { routine: 10, fault: 250 };
const LAST_RETRY_MS = { routine: 2000, fault: 15_000 };

/** One move of a target's state machine: take in the input, let time pass, and say what to do next. */
export function step(
  policy: Policy,
  before: Case | undefined,
  input: Input | undefined,
  now: number,
  slotFree: boolean,
): Step {
  const start =
    before ??
    (input?.type === 'report' ? { ref: input.ref, protocol: input.protocol, claims: [] } : undefined);
  const informed = start && input ? apply(start, input, policy, now) : start;
  if (!informed?.claims.length) return { before, input, state: undefined, plan: {} };

  const [known, following] = follow(informed, policy, now);
  const decision = demandsOf(known).length > 0 ? decide(known, policy, now) : undefined;
  const recording = known.unrecorded && !policy.observe ? whenDue(known, 'record', now) : undefined;
  if (decision?.action !== 'force') {
    // A fault's wait runs its course, as the server may have asked for it.
    const stale = known.retry?.job === 'force' && (known.retry.routine || now >= known.retry.at);
    const state = { ...known, dueSince: undefined, retry: stale ? undefined : known.retry };
    const plan = following ?? recording;
    const wakeAt = Math.min(plan?.wakeAt ?? Infinity, decision?.until ?? Infinity);
    return {
      before,
      input,
      state,
      decision,
      plan: { ...plan, wakeAt: wakeAt === Infinity ? undefined : wakeAt },
    };
  }

  const triggeredAt = input?.type === 'report' ? input.triggeredAt : undefined;
  const state = { ...known, dueSince: known.dueSince ?? triggeredAt ?? now };
  const next = { before, input, state, decision };
  // Recording goes first, so that a target gives up its slot between two forces. It is tried only once.
  if (recording?.job && known.retry === undefined) return { ...next, plan: recording };
  if (known.retry?.job === 'force' && now < known.retry.at) {
    const { cause, at } = known.retry;
    return {
      ...next,
      decision: { action: 'wait', ...cause },
      plan: { wakeAt: at, urgent: known.attempt !== undefined },
    };
  }
  return slotFree
    ? { ...next, plan: { job: 'force', slot: 'held', urgent: known.attempt !== undefined } }
    : { ...next, decision: wait('Queued', 'too many forces are in flight'), plan: { slot: 'wanted' } };
}

function apply(known: Case, input: Input, policy: Policy, now: number): Case {
  switch (input.type) {
    case 'report':
      // The target first: it may bring a ledger, whose force this verdict already speaks of.
      return withVerdict(
        input.target ? withTarget(known, input.target, policy, now) : known,
        input.gate,
        input.verdict,
      );
    case 'sending':
      return { ...known, attempt: input.flight };
    case 'sent':
      return { ...withAttemptApplied(known), retry: undefined };
    case 'judged':
      return judge(known, input.live, policy, now);
    case 'recorded':
      return { ...known, unrecorded: false, retry: undefined };
    case 'failed':
      return withRetry(known, input, now);
  }
}

function withRetry(
  known: Case,
  { job, cause, routine, retryAfterMs = 0 }: Extract<Input, { type: 'failed' }>,
  now: number,
): Case {
  const failures = known.retry?.job === job ? known.retry.failures + 1 : 1;
  const kind = routine ? 'routine' : 'fault';
  const delay = Math.min(FIRST_RETRY_MS[kind] * 2 ** (failures - 1), LAST_RETRY_MS[kind]);
  return { ...known, retry: { job, failures, cause, routine, at: now + Math.max(delay, retryAfterMs) } };
}

function whenDue({ retry }: Case, job: Job, now: number, notBefore = now): Plan {
  const at = Math.max(notBefore, retry?.job === job ? retry.at : now);
  return now < at ? { wakeAt: at } : { job };
}

/** Follows the force in flight, if there is one. The cache may call it repaired; only live reads call it fruitless. */
function follow(known: Case, policy: Policy, now: number): [Case, Plan?] {
  const { flight, protocol, target } = known;
  if (!flight || !protocol || !target) return [forgiven(known, policy, now)];
  const standing = standingOf(flight, protocol, target, policy, now);
  if (!standing.over) {
    return [
      { ...known, flight: { ...flight, overAt: undefined, witnessed: true } },
      { slot: 'held', wakeAt: standing.deadline, urgent: true },
    ];
  }
  const unrepaired = unrepairedGates(flight);
  if (unrepaired.length === 0) return [repaired(known, flight, now)];

  const overAt = flight.overAt ?? now;
  const unsure = known.claims.some(
    ({ gate, verdict }) => verdict.state === 'unknown' && unrepaired.includes(gate.name),
  );
  // A gate that cannot tell gets time, but not for ever: the open force would block the target's other gates.
  const plan = whenDue(
    known,
    'judge',
    now,
    overAt + (unsure ? Math.max(policy.minIntervalMs, SETTLE_MS) : SETTLE_MS),
  );
  return [
    { ...known, flight: { ...flight, overAt } },
    { ...plan, urgent: true },
  ];
}

function judge(known: Case, live: Live, policy: Policy, now: number): Case {
  const { flight, protocol, target, claims } = withLive(known, live, policy, now);
  const again = (cause: Cause): Case =>
    withRetry(known, { type: 'failed', job: 'judge', cause, routine: false }, now);
  if (live.target.state === 'unknown') return again(live.target);
  const standing = flight && protocol && target && standingOf(flight, protocol, target, policy, now);
  if (!flight || !standing?.over || flight.ledger !== known.flight?.ledger) return again(CACHE_BEHIND);

  // A gate that has gone can no longer say that anything is missing.
  const open = claims.filter(({ gate }) => unrepairedGates(flight).includes(gate.name));
  if (open.length === 0) return repaired(known, flight, now);
  const patient = now < (flight.overAt ?? now) + policy.minIntervalMs;
  for (const { verdict } of open) if (verdict.state === 'unknown' && patient) return again(verdict);
  return landed(known, flight, standing.outcome, standing.message, now);
}

function repaired(known: Case, flight: Flight, now: number): Case {
  return landed(known, flight, 'repaired', 'all that was missing has been seen since', now);
}

/** Fruitless forces stop counting once the target is whole and their wait is over. */
function forgiven(known: Case, policy: Policy, now: number): Case {
  const { ledger, claims } = known;
  if (!ledger?.fruitless || now < (backoffEnd(ledger, policy) ?? now)) return known;
  return claims.every(({ verdict }) => verdict.state === 'satisfied')
    ? { ...known, ledger: withCleanSlate(ledger) }
    : known;
}

const CACHE_BEHIND: Cause = {
  reason: 'ForceDue',
  message: 'live reads disagree with the watches; reading again',
};

function withLive(known: Case, live: Live, policy: Policy, now: number): Case {
  const fresh = withTarget({ ...known, claims: [] }, live.target, policy, now);
  return live.verdicts.reduce(
    // A gate that was edited or deleted during the reads has no say.
    (next, { gate, verdict }) =>
      known.claims.some((claim) => claim.gate === gate) ? withVerdict(next, gate, verdict) : next,
    fresh,
  );
}

export interface Patch {
  /** The patch applies only to this version of the target. */
  readonly target: KubeObject;
  readonly annotations: Readonly<Record<string, string>>;
}

/** Puts live reads through the rules that the cache has passed. Only this can justify a patch. */
export function confirm(
  known: Case,
  live: Live,
  token: string,
  policy: Policy,
  now: number,
):
  | { readonly patch: Patch; readonly flight: Flight }
  | { readonly refusal: Extract<Input, { type: 'failed' }> } {
  const fresh = withLive(known, live, policy, now);
  const { protocol, target } = fresh;
  const fault = [live.target, ...live.verdicts.map(({ verdict }) => verdict)].find(
    (read) => read?.state === 'unknown',
  );
  const due =
    live.target.state === 'present' &&
    demandsOf(fresh).length > 0 &&
    decide(fresh, policy, now).action === 'force';
  if (!due || !protocol || !target) {
    return {
      refusal: { type: 'failed', job: 'force', cause: fault ?? CACHE_BEHIND, routine: fault === undefined },
    };
  }
  const flight = newFlight(fresh, protocol, target, token, policy, now);
  const annotations = { ...protocol.annotations(token), [LEDGER_ANNOTATION]: formatLedger(flight.ledger) };
  return { patch: { target, annotations }, flight };
}
