import { groupBy } from '../../domain/group-by.js';
import { URGENCIES, type Urgency } from '../../domain/trace/finding.js';

export interface QueueObserver {
  queued?(urgency: Urgency, depth: number): void;
  waited?(urgency: Urgency, seconds: number): void;
}

/** Lets another trace have this one's place for a while. Afterwards both go on, and the next waits the longer. */
export type LendPlace = (until: Promise<void>) => void;

interface Place {
  readonly cluster: string;
  isLent: boolean;
}

interface Waiter {
  readonly place: Place;
  readonly since: number;
  readonly admit: () => void;
}

/** With this many traces waiting for it, a cluster gets no more. That bounds the memory that a slow one ties up. */
const LENT_PER_CLUSTER = 2;

/** Lets a few traces run at once: the most urgent first, and otherwise in turn. */
export class PassQueue<Key> {
  readonly #lines = new Map(URGENCIES.map((urgency) => [urgency, new Map<Key, Waiter>()]));
  readonly #places = new Set<Place>();

  constructor(
    private readonly slots: number,
    private readonly observer: QueueObserver,
  ) {}

  async run<T>(
    key: Key,
    cluster: string,
    urgency: Urgency,
    work: (lend: LendPlace) => Promise<T>,
  ): Promise<T> {
    const place = { cluster, isLent: false };
    const setLent = (isLent: boolean): void => {
      place.isLent = isLent;
      this.#admit();
    };
    await new Promise<void>((admit) => {
      this.#lines.get(urgency)?.set(key, { place, since: performance.now(), admit });
      this.#admit();
    });
    try {
      return await work((until) => {
        setLent(true);
        void until.then(() => setLent(false));
      });
    } finally {
      this.#places.delete(place);
      this.#admit();
    }
  }

  /** Moves a trace that is still waiting to a more urgent line. */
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
    const lent = [...this.#places].filter(({ isLent }) => isLent);
    const lentIn = groupBy(lent, ({ cluster }) => cluster);
    for (const [urgency, line] of this.#lines) {
      for (const [key, { place, since, admit }] of line) {
        if (this.#places.size - lent.length >= this.slots) break;
        if ((lentIn.get(place.cluster)?.length ?? 0) >= LENT_PER_CLUSTER) continue;
        line.delete(key);
        this.#places.add(place);
        this.observer.waited?.(urgency, (performance.now() - since) / 1000);
        admit();
      }
      this.observer.queued?.(urgency, line.size);
    }
  }
}
