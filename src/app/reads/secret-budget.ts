import { auditTime, mergeMap, Subject, type Observable } from 'rxjs';
import { unknown, type Unknown } from '../../domain/reads.js';

const MIB = 2 ** 20;
/** What a controller needs without any Secret watch. Node's own code can be paged out, and does not count. */
const BASE_BYTES = 32 * MIB;
/** The most that one was measured to take, through reconnects, and a fifth more. */
const WATCH_BYTES = 48 * 1024;
const FEWEST_WATCHES = 200;
const MOST_WATCHES_PER_GATE = 5000;
/** Watches close in bursts, and in the middle of an evaluation. */
const FREED_MS = 50;

/** Counts the Secret watches of ClusterGates. Refusing a gate's watch is better than the pod being killed for its memory. */
export class SecretBudget {
  readonly #byGate = new Map<string, number>();
  readonly #affordable: number;
  readonly #waiting = new Set<string>();
  readonly #freed = new Subject<void>();

  /** The keys that waited for room, once a watch has closed. */
  readonly room$: Observable<string> = this.#freed.pipe(
    auditTime(FREED_MS),
    mergeMap(() => {
      const keys = [...this.#waiting];
      this.#waiting.clear();
      return keys;
    }),
  );

  /** `limitBytes` is the container's memory limit, if it has one. */
  constructor(limitBytes: number | undefined) {
    this.#affordable = limitBytes
      ? Math.max(Math.floor((limitBytes - BASE_BYTES) / WATCH_BYTES), FEWEST_WATCHES)
      : Infinity;
  }

  /** Returns an error if a gate may not open this many more watches. */
  refuse(gate: string, more: number): Unknown | undefined {
    if ((this.#byGate.get(gate) ?? 0) + more > MOST_WATCHES_PER_GATE) {
      return unknown('LimitExceeded', `the gate would watch more than ${MOST_WATCHES_PER_GATE} Secrets`);
    }
    const all = [...this.#byGate.values()].reduce((sum, count) => sum + count, more);
    const message = `the gates would watch more than the ${this.#affordable} Secrets that fit the memory limit; raise the limit`;
    return all > this.#affordable ? unknown('LimitExceeded', message) : undefined;
  }

  awaitRoom(key: string): void {
    this.#waiting.add(key);
  }

  /** `change` is 1 for a watch that opens, and -1 for one that closes. */
  count(gate: string, change: number): void {
    const count = (this.#byGate.get(gate) ?? 0) + change;
    if (count > 0) this.#byGate.set(gate, count);
    else this.#byGate.delete(gate);
    if (change < 0) this.#freed.next();
  }
}
