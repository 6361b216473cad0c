import { LIMITS } from './limits.js';

/**
 * Shares the event loop out. Every evaluation gets a short time, so that one target's values cannot stop a gate for
 * the rest. Longer ones draw on the gate's overtime, so that a thousand slow targets cannot stop other gates.
 */
export class Overtime {
  #left: number = LIMITS.overtime;
  #asOf: number;
  /** Keyed by the version of a target, so that a fixed target starts afresh. */
  readonly #overran = new WeakSet<object>();
  readonly #now: () => number;

  constructor(now: () => number = () => performance.now()) {
    this.#now = now;
    this.#asOf = now();
  }

  /** The milliseconds that the next evaluation for this target may take. */
  allowance(target: object): number {
    const now = this.#now();
    this.#left = Math.min(LIMITS.overtime, this.#left + (now - this.#asOf) * LIMITS.overtimeRate);
    this.#asOf = now;
    if (this.#left >= LIMITS.longestTime) return LIMITS.longestTime;
    return this.#overran.has(target) ? 0 : LIMITS.grantedTime;
  }

  charge(target: object, spent: number, overran: boolean): void {
    if (overran) this.#overran.add(target);
    if (spent > LIMITS.grantedTime) this.#left = Math.max(0, this.#left - spent);
  }
}
