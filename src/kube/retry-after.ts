import type { IncomingHttpHeaders } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from './errors.js';

const MAX_RETRY_AFTER_MS = 300_000;
/** The limits for one request. Beyond them the 429 is its answer, so that no server can stall a trace. */
const MOST_RETRIES = 3;
const MOST_WAIT_MS = 10_000;

/** Reads a Retry-After header, which has seconds or a date. */
export function retryAfterIn({ 'retry-after': header = '' }: IncomingHttpHeaders): number | undefined {
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.min(Math.max(wait, 0), MAX_RETRY_AFTER_MS);
}

/** Counts the retries of one request that the server answers with 429 and Retry-After. */
export class RetryBudget {
  #retries = 0;
  #waitedMs = 0;

  /** Returns how long to wait before the next try, or undefined if there is to be none. */
  take(status: number | undefined, retryAfterMs: number | undefined): number | undefined {
    if (status !== 429 || retryAfterMs === undefined) return undefined;
    this.#waitedMs += retryAfterMs;
    return ++this.#retries <= MOST_RETRIES && this.#waitedMs <= MOST_WAIT_MS ? retryAfterMs : undefined;
  }
}

export async function retryOn429<T>(read: () => Promise<T>): Promise<T> {
  const budget = new RetryBudget();
  for (;;) {
    try {
      return await read();
    } catch (error) {
      const wait = error instanceof ApiError ? budget.take(error.status, error.retryAfterMs) : undefined;
      if (wait === undefined) throw error;
      await sleep(wait);
    }
  }
}
