import { URGENCIES, type Urgency } from '../domain/trace/finding.js';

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
    private readonly admitted: (urgency: Urgency, waitedMs: number) => void,
  ) {}

  depth(urgency: Urgency): number {
    return this.#lines.get(urgency)?.size ?? 0;
  }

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
    }
  }

  #admit(): void {
    for (const [urgency, line] of this.#lines) {
      for (const [key, { since, admit }] of line) {
        if (this.#running >= this.slots) return;
        line.delete(key);
        this.#running++;
        this.admitted(urgency, performance.now() - since);
        admit();
      }
    }
  }
}
