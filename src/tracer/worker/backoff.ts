/** Why a trace is made: the finding is outdated, may be, or rests on something that cannot be watched. */
export type Occasion = 'outdated' | 'noisy' | 'churning' | 'failing';

/** The wait after so many traces in a row that changed nothing, in seconds. The last one repeats. */
const WAITS: Readonly<Record<Occasion, readonly number[]>> = {
  outdated: [0, 0, 0, 0, 0, 1, 2, 5, 10],
  noisy: [1, 4, 15, 60],
  // Among members that come and go, one that matters cannot be told from the rest without a render.
  churning: [1, 4, 5],
  failing: [2, 10, 30, 60, 300, 900],
};
/** A trace that comes this much later than it could have was not part of a flood. */
const CALM_MS = 10_000;

/** How soon another pass over one release is worth making. */
export class Backoff {
  #idle = { outdated: 0, other: 0 };
  #endedAt = 0;

  /** The time before which no trace should start. */
  notBefore(occasion: Occasion): number {
    const waits = WAITS[occasion];
    const idle = this.#idle[occasion === 'outdated' ? occasion : 'other'];
    return this.#endedAt + 1000 * (waits[Math.min(idle, waits.length - 1)] ?? 0);
  }

  record(occasion: Occasion, changedNothing: boolean, startedAt: number, endedAt: number): void {
    if (!changedNothing || startedAt > this.notBefore(occasion) + CALM_MS)
      this.#idle = { outdated: 0, other: 0 };
    if (occasion !== 'outdated') this.#idle.outdated = 0;
    if (changedNothing) this.#idle[occasion === 'outdated' ? occasion : 'other']++;
    this.#endedAt = endedAt;
  }
}
