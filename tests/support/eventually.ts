import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Thrown by a probe that can no longer succeed, to end the wait at once. */
export class Hopeless extends Error {}

interface Patience {
  timeout?: number;
  interval?: number;
}

/**
 * Retries a probe until it neither throws nor returns `false`, and gives its result. A probe may be a bare
 * `expect`, so `undefined` counts as success: to wait for a value, use `found`.
 */
export async function eventually<T>(
  probe: () => T | Promise<T>,
  { timeout = 45_000, interval }: Patience = {},
): Promise<T> {
  const start = Date.now();
  const deadline = start + timeout;
  const timedOut = new Error(`Not true within ${timeout} ms: ${probe}`);
  for (;;) {
    try {
      const result = await probe();
      if (result !== false) return result;
      throw timedOut;
    } catch (error) {
      if (error instanceof Hopeless || Date.now() > deadline) throw error;
    }
    // Probing less often as the wait grows leaves a busy machine to the work that is awaited.
    await sleep(interval ?? Math.min(50 + (Date.now() - start) / 10, 300));
  }
}

/** Retries a probe until it gives something other than `undefined`. */
export function found<T>(
  probe: () => T | undefined | Promise<T | undefined>,
  options?: Patience,
): Promise<T> {
  const nothing = new Error(`Nothing found by: ${probe}`);
  return eventually(async () => {
    const result = await probe();
    if (result === undefined) throw nothing;
    return result;
  }, options);
}

/** Fails as soon as the probe throws or returns `false`, and succeeds if it never does for the duration. */
export async function consistently(
  probe: () => unknown,
  { duration = 1_000, interval = 100 } = {},
): Promise<void> {
  const end = Date.now() + duration;
  for (;;) {
    if ((await probe()) === false) throw new Error(`No longer true: ${probe}`);
    if (Date.now() > end) return;
    await sleep(interval);
  }
}
