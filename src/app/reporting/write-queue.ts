import { setTimeout as sleep } from 'node:timers/promises';
import { asyncScheduler, mergeMap, Subject, type Observable } from 'rxjs';
import { debouncePerKey } from '../../../streams/debounce-per-key.js';
import { hasStatus, retryAfterOf } from '../../kube/errors.js';

const DEBOUNCE_MS = 500;
const CONCURRENT_WRITES = 2;
const FLUSH_MS = 1000;

/** Writes an object soon after it was touched, however often that was, and tries again with a backoff. */
export class WriteQueue {
  /** Each of these waits for its turn, or for its retry. */
  readonly #pending = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #due = new Subject<string>();

  /** It writes for as long as this is subscribed to. */
  readonly running$: Observable<void> = this.#due.pipe(
    debouncePerKey({ ms: DEBOUNCE_MS, scheduler: asyncScheduler }),
    mergeMap(({ key }) => this.#attempt(key), CONCURRENT_WRITES),
  );

  constructor(
    private readonly write: (key: string) => Promise<void>,
    private readonly failed: (key: string, error: unknown) => void,
    private readonly longestRetryMs: number,
  ) {}

  touch(key: string): void {
    if (this.#pending.has(key)) return;
    this.#pending.add(key);
    this.#due.next(key);
  }

  isFailing(key: string): boolean {
    return this.#failures.has(key);
  }

  /** Writes what is pending, for a controller that is about to stop. */
  async flush(): Promise<void> {
    const deadline = performance.now() + FLUSH_MS;
    const writeAll = async (): Promise<void> => {
      for (const key of [...this.#pending]) if (performance.now() < deadline) await this.#attempt(key);
    };
    await Promise.race([writeAll(), sleep(FLUSH_MS)]);
  }

  async #attempt(key: string): Promise<void> {
    this.#pending.delete(key);
    try {
      await this.write(key);
      this.#failures.delete(key);
    } catch (error) {
      // The watch brings what someone else did first, which touches the object again.
      if (hasStatus(error, 404, 409)) return;
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      this.#pending.add(key);
      const backoffMs = Math.min(1000 * 2 ** failures, this.longestRetryMs);
      setTimeout(() => this.#due.next(key), Math.max(backoffMs, retryAfterOf(error))).unref();
      this.failed(key, error);
    }
  }
}
