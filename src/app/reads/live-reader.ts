import type { KubeObject } from '../../domain/objects.js';
import type { Listing, Read, Reader, RemoteRef, Unknown } from '../../domain/reads.js';
import type { Ref } from '../../domain/refs.js';
import { fromRemote } from '../../domain/remote-clusters.js';
import { LiveAnswers } from './live-answers.js';
import { NO_REMOTES, type Connection, type Remotes } from './remote-clusters.js';

interface Hub extends Connection {
  readonly remotes?: Pick<Remotes, 'find'>;
}

/** Runs synchronous gates on live reads. Each thing is read once, so one instance serves one evaluation. */
export class LiveReads {
  readonly #hub: Hub;
  readonly #answers = new Map<Connection, LiveAnswers>();
  readonly #retries: boolean;

  /** With `retries`, a read that meets a 429 with Retry-After waits and tries again. */
  constructor(hub: Hub, { retries = true } = {}) {
    this.#hub = hub;
    this.#retries = retries;
  }

  /** The longest Retry-After that any read met. */
  get retryAfterMs(): number {
    return Math.max(0, ...[...this.#answers.values()].map(({ retryAfterMs }) => retryAfterMs));
  }

  /** Calls `work` again each time that the reads it asked for have come, until it asks for no more. */
  async evaluate<T>(work: (reader: Reader) => T): Promise<T> {
    // A remote cluster that closed between two rounds would be asked everything again.
    const retained = new Map<Connection, () => void>();
    try {
      for (;;) {
        const pending: Promise<void>[] = [];
        const result = work(this.#reader(pending, retained));
        if (pending.length === 0) return result;
        await Promise.all(pending);
      }
    } finally {
      for (const release of retained.values()) release();
    }
  }

  /** Answers reads of this object of the hub without a request. */
  assume(ref: Ref, object: KubeObject): void {
    this.#answersOf(this.#hub).assume(ref, object);
  }

  /** Starts all the reads that `work` makes of the cache at once, so that a chain of reads takes one round trip. */
  prefetch(work: (reader: Reader) => unknown, cache: Reader): void {
    // With the cache's kubeconfig. If the live one is another, these answers go unused.
    const live = this.#reader([], undefined, cache);
    work({
      get: (ref, detail, at) => {
        const cached = cache.get(ref, detail, at);
        if (cached.state === 'absent' && !at) this.#answersOf(this.#hub).expectAbsent(cached.ref);
        live.get(ref, detail, at);
        return cached;
      },
      list: (selection, detail, at) => (live.list(selection, detail, at), cache.list(selection, detail, at)),
      members: (selection, at) => cache.members(selection, at),
    });
  }

  #reader(pending: Promise<void>[], retained?: Map<Connection, () => void>, secrets?: Reader): Reader {
    const hub = this.#answersOf(this.#hub).reader(pending);
    const from = <T extends Read | Listing<KubeObject | Ref>>(
      at: RemoteRef | undefined,
      read: (reader: Reader) => T,
    ): T | Unknown => {
      if (at === undefined) return read(hub);
      const remote = this.#hub.remotes?.find(at, secrets ?? hub) ?? NO_REMOTES;
      if ('state' in remote) return remote;
      if (retained?.has(remote) === false) retained.set(remote, remote.retain());
      return fromRemote(at, read(this.#answersOf(remote).reader(pending)));
    };
    return {
      get: (ref, detail, at) => from(at, (reader) => reader.get(ref, detail)),
      list: (selection, detail, at) => from(at, (reader) => reader.list(selection, detail)),
      members: (selection, at) => from(at, (reader) => reader.members(selection)),
    };
  }

  #answersOf(connection: Connection): LiveAnswers {
    const answers = this.#answers.get(connection) ?? new LiveAnswers(connection, this.#retries);
    this.#answers.set(connection, answers);
    return answers;
  }
}
