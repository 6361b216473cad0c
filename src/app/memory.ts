const MIB = 2 ** 20;
/** What a controller with a thousand targets needs without any Secret watch, and some room. */
const BASE_BYTES = 64 * MIB;
/** A little more than docs/performance.md measures. */
const SECRET_WATCH_BYTES = 32 * 1024;
const FEWEST_SECRET_WATCHES = 200;

/** How many Secret watches fit the container. A gate that is told no is better than a pod that is killed. */
export function affordableSecretWatches(limitBytes: number | undefined): number {
  if (!limitBytes) return Infinity;
  return Math.max(Math.floor((limitBytes - BASE_BYTES) / SECRET_WATCH_BYTES), FEWEST_SECRET_WATCHES);
}
