import { finished } from 'node:stream/promises';
import type { Ports, Reply } from './ports.js';

/** How long a pass may wait for its spoke in all, while it keeps other clusters' passes waiting. */
const PATIENCE_MS = 2000;

/** Counts the time in which a pass is waiting for a spoke, and aborts once that is too long. */
export class Patience {
  readonly #abort = new AbortController();
  readonly signal = this.#abort.signal;
  #leftMs = PATIENCE_MS;
  #waits = 0;
  #since = 0;
  #timer: NodeJS.Timeout | undefined;

  readonly #spent = new Promise<undefined>((resolve) => {
    this.signal.addEventListener('abort', () => resolve(undefined));
  });

  /** Rejects when patience runs out, even if the work cannot be cancelled. */
  async during<T>(work: Promise<T>): Promise<T> {
    if (this.#waits++ === 0) {
      this.#since = performance.now();
      this.#timer = setTimeout(() => this.#abort.abort(), this.#leftMs).unref();
    }
    try {
      await Promise.race([work, this.#spent]);
      this.signal.throwIfAborted();
      return await work;
    } finally {
      if (--this.#waits === 0) {
        clearTimeout(this.#timer);
        this.#leftMs -= performance.now() - this.#since;
      }
    }
  }

  /** The hub's ports, such that those of a spoke are timed. */
  timing(hub: Ports): Ports {
    const { spoke } = hub;
    return { ...hub, spoke: spoke && ((ref, kubeconfig) => this.#timed(spoke(ref, kubeconfig))) };
  }

  #timed(ports: Ports): Ports {
    const whole = (reply: Promise<Reply>): Promise<Reply> => {
      this.during(reply.then(({ body }) => finished(body))).catch(() => undefined);
      return reply;
    };
    return {
      get: (...request) => whole(ports.get(...request)),
      dryRunApply: (...request) => whole(ports.dryRunApply(...request)),
      read: (view) => this.during(ports.read(view)),
    };
  }
}
