import type { RolloutEntry } from './ledger.js';
import type { ForcedRelease } from './refusal.js';

/** A force that has ended, or that Flux has left unanswered, as the rollout of one input sees it. */
export interface Result extends Pick<RolloutEntry, 'since' | 'at' | 'final'> {
  readonly release: ForcedRelease;
  readonly version: string;
}

/** Where a rollout starts: a version of the input, and when a release's plan for it was first seen. */
type Start = Pick<Result, 'version' | 'since'>;

const FAILURES_TO_HALT = 2;

/**
 * Whether a force says something about a plan: it met the same version of the input, or was sent when the plan was
 * there already. So last week's successes prove nothing, and an input that is written often still adds up.
 */
export function bearsOn({ version, at }: Pick<Result, 'version' | 'at'>, start: Start): boolean {
  return version === start.version || at >= start.since;
}

/** Counts the results that bear on a plan, without visiting each. */
export class ResultCount {
  readonly #times: readonly number[];
  readonly #timesByVersion = new Map<string, number[]>();

  constructor(results: readonly Result[]) {
    const sorted = results.toSorted((a, b) => a.at - b.at);
    this.#times = sorted.map(({ at }) => at);
    for (const { version, at } of sorted) {
      const times = this.#timesByVersion.get(version) ?? [];
      this.#timesByVersion.set(version, times);
      times.push(at);
    }
  }

  from({ version, since }: Start): number {
    const sameVersion = this.#timesByVersion.get(version) ?? [];
    return this.#times.length - countBefore(this.#times, since) + countBefore(sameVersion, since);
  }
}

function countBefore(sorted: readonly number[], time: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? time) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Whether, counted from any one failure, two have failed and failures outnumber successes. */
export function halts(failures: readonly Result[], successes: ResultCount): boolean {
  const failed = new ResultCount(failures);
  return failures.some((start) => {
    const count = failed.from(start);
    return count >= FAILURES_TO_HALT && count > successes.from(start);
  });
}

/** How many forces may be in flight at once. The sink's slots are the upper bound. */
export function widthOf(start: Start, successes: ResultCount): number {
  return 2 ** successes.from(start);
}
