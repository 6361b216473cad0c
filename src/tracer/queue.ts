import { URGENCIES, type Urgency } from '../domain/trace/finding.js';

export interface QueueObserver {
  queued?(urgency: Urgency, depth: number): void;
  waited?(urgency: Urgency, seconds: number): void;
}

interface Waiter {
  readonly since: number;
  readonly admit: () => void;
}

/** Lets a few passes run at once: the most urgent first, and otherwise in turn. */
export class PassQueue<Key> {
  readonly #lines = new Map(URGENCIES.map((urgency) => [urgency, new Map<Key, Waiter>()]));
  #running = 0;

  constructor(
    private readonly slots: number,
    private readonly observer: QueueObserver,
  ) {}

  async run<T>(key: Key, urgency: Urgency, work: () => Promise<T>): Promise<T> {
    await new Promise<void>((admit) => {
      this.#lines.get(urgency)?.set(key, { since: performance.now(), admit });
      this.#admit();
    });
    try {
      return await work();
    } finally {
      this.#running--;
      this.#admit();
    }
  }

  /** Moves a pass that is still waiting to a more urgent line. */
  hasten(key: Key, urgency: Urgency): void {
    for (const slower of URGENCIES.slice(URGENCIES.indexOf(urgency) + 1)) {
      const waiter = this.#lines.get(slower)?.get(key);
      if (waiter === undefined) continue;
      this.#lines.get(slower)?.delete(key);
      this.#lines.get(urgency)?.set(key, { ...waiter, since: performance.now() });
      this.#admit();
    }
  }

  #admit(): void {
    for (const [urgency, line] of this.#lines) {
      for (const [key, { since, admit }] of line) {
        if (this.#running >= this.slots) break;
        line.delete(key);
        this.#running++;
        this.observer.waited?.(urgency, (performance.now() - since) / 1000);
        admit();
      }
      this.observer.queued?.(urgency, line.size);
    }
  }
}
