import type { Job, TargetState } from './state.js';
import type { Failure } from './updates.js';

/** What a target needs of the sink. */
export interface Next {
  readonly job?: Job;
  readonly slot?: 'taken' | 'wanted';
  readonly wakeAt?: number;
  readonly urgent?: boolean;
}

const FIRST_RETRY_MS = { routine: 10, fault: 250 };
const LAST_RETRY_MS = { routine: 2000, fault: 15_000 };

export function withRetry(
  known: TargetState,
  { job, cause, routine, retryAfterMs = 0 }: Failure & { readonly job: Job },
  now: number,
): TargetState {
  const failures = known.retry?.job === job ? known.retry.failures + 1 : 1;
  const kind = routine ? 'routine' : 'fault';
  const delay = Math.min(FIRST_RETRY_MS[kind] * 2 ** (failures - 1), LAST_RETRY_MS[kind]);
  return { ...known, retry: { job, failures, cause, routine, at: now + Math.max(delay, retryAfterMs) } };
}

export function whenDue({ retry }: TargetState, job: Job, now: number, notBefore = now): Next {
  const at = Math.max(notBefore, retry?.job === job ? retry.at : now);
  return now < at ? { wakeAt: at } : { job };
}

export function wakingBy(next: Next, time: number | undefined): Next {
  return time === undefined ? next : { ...next, wakeAt: Math.min(next.wakeAt ?? time, time) };
}
