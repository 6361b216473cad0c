const FIRST_MS = 200;
const LONGEST_MS = 15_000;

/** Doubles with each failure in a row. The jitter keeps watches that broke together from returning together. */
export function backoff(failures: number, random: () => number): number {
  return Math.min(FIRST_MS * 2 ** (failures - 1), LONGEST_MS) * (1 - random() / 2);
}
