import { TooMuch } from './errors.js';

const MIB = 2 ** 20;

/** What a remote cluster may send. Sizes are those of JSON. */
export const REMOTE_LIMITS = {
  /** One answer, or all the pages of one list. */
  answerBytes: 8 * MIB,
  pages: 200,
  /** What its watches cache together. */
  cachedBytes: 8 * MIB,
  /** What its watches bring within `windowMs`. */
  streamedBytes: 16 * MIB,
  windowMs: 10_000,
};

/** The remote cluster is not asked for the same again at once. */
export function tooMuch(what: string, bytes: number): TooMuch {
  return new TooMuch(`${what} more than ${bytes / MIB} MiB`, undefined, REMOTE_LIMITS.windowMs);
}

/** Counts what the watches of one remote cluster bring, so that it cannot keep the process busy. */
export class StreamMeter {
  #since = 0;
  #bytes = 0;

  count(bytes: number): void {
    const { streamedBytes, windowMs } = REMOTE_LIMITS;
    const now = performance.now();
    if (now - this.#since > windowMs) [this.#since, this.#bytes] = [now, 0];
    this.#bytes += bytes;
    if (this.#bytes > streamedBytes)
      throw tooMuch(`within ${windowMs / 1000} s its watches sent`, streamedBytes);
  }
}
