import type { Ref } from '../refs.js';
import type { RolloutEntry } from './ledger.js';

/** A release, and its part in a rollout. */
export interface ForcedRelease {
  readonly ref: Ref;
  readonly uid: string;
  readonly entry: RolloutEntry;
}

/** A force that has ended, or that Flux has left unanswered, with the version of the rollout's input that it met. */
export type Result = ForcedRelease & Pick<RolloutEntry, 'since' | 'at'> & { readonly version: string };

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

/** Whether so many results bear on a plan. There may be thousands, so it stops once it has found enough. */
export function hasAtLeast(count: number, results: readonly Result[], start: Start): boolean {
  let found = 0;
  return count <= 0 || results.some((result) => bearsOn(result, start) && ++found >= count);
}

/** Whether, counted from any one failure, two have failed and failures outnumber successes. */
export function halts(failures: readonly Result[], successes: readonly Result[]): boolean {
  return failures.some((start) => {
    const count = failures.filter((failure) => bearsOn(failure, start)).length;
    return count >= FAILURES_TO_HALT && !hasAtLeast(count, successes, start);
  });
}

/** Each success doubles the number of forces in flight. The sink's slots are the upper bound. */
export function hasRoom(inFlight: number, successes: readonly Result[], start: Start): boolean {
  return hasAtLeast(Math.log2(inFlight + 1), successes, start);
}
