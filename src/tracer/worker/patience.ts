import { finished } from 'node:stream/promises';
import type { Ports, Reply } from '../ports.js';

/** How long a trace may wait for its remote cluster in all, before it makes way for others whenever it waits. */
const PATIENCE_MS = 200;

/** Counts the time in which a trace is waiting for a remote cluster, and has it stand aside once that is too long. */
export class Patience {
  /** Set while the trace stands aside. It resolves when the remote cluster has answered, or has failed to. */
  aside: Promise<void> | undefined;
  #comeBack: (() => void) | undefined;
  #leftMs = PATIENCE_MS;
  #waits = 0;
  #since = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly onStandingAside: (until: Promise<void>) => void) {}

  async during<T>(work: Promise<T>): Promise<T> {
    if (this.#waits++ === 0) {
      this.#since = performance.now();
      this.#timer = setTimeout(() => this.#standAside(), Math.max(this.#leftMs, 0));
    }
    try {
      return await work;
    } finally {
      if (--this.#waits === 0) {
        clearTimeout(this.#timer);
        this.#leftMs -= performance.now() - this.#since;
        this.aside = undefined;
        this.#comeBack?.();
      }
    }
  }

  /** The hub's ports, such that those of a remote cluster are timed. */
  timing(hub: Ports): Ports {
    const { remote } = hub;
    return { ...hub, remote: remote && ((ref, kubeconfig) => this.#timed(remote(ref, kubeconfig))) };
  }

  #standAside(): void {
    this.aside = new Promise((resolve) => (this.#comeBack = resolve));
    this.onStandingAside(this.aside);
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
