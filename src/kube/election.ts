import { setTimeout as sleep } from 'node:timers/promises';
import { field, isRecord, numberAt, stringAt } from '../domain/json.js';
import type { Api } from './api.js';
import { ApiError, hasStatus } from './errors.js';
import type { Timings } from './timings.js';

/** As in client-go. */
const JITTER = 1.2;
const RELEASE_MS = 2000;

export interface ElectionOptions {
  readonly api: Api;
  readonly namespace: string;
  readonly name: string;
  readonly identity: string;
  /** Called after each attempt that found the Lease taken. */
  readonly onStandby: (holder: string) => void;
  readonly onError: (error: unknown) => void;
}

/** Leader election on a Lease. As in client-go, a Lease expires by our own clock, from when we last saw it change. */
export class Election {
  readonly #options: ElectionOptions;
  readonly #timings: Timings;
  readonly #collection: string;
  readonly #path: string;
  #lease: unknown;
  #seenSpec = '';
  #changedAt = 0;
  #hasWritten = false;
  #renewed: { readonly steady: number; readonly wall: number } | undefined;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#timings = options.api.timings;
    this.#collection = `/apis/coordination.k8s.io/v1/namespaces/${encodeURIComponent(options.namespace)}/leases`;
    this.#path = `${this.#collection}/${encodeURIComponent(options.name)}`;
  }

  /** Ask before each write: a process that was frozen wakes up before its timers can tell it. */
  isLeading(): boolean {
    return this.#timeLeft() > 0;
  }

  /** Resolves when we lead, or when the signal ends the wait. */
  async acquire(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && (await this.#attempt(signal, this.#timings.renewDeadlineMs)) !== 'won') {
      await pause(this.#timings.leaseRetryMs * (1 + JITTER * Math.random()), signal);
    }
  }

  /** Renews the Lease. Resolves when it is lost, or when the signal ends the work. */
  async keepRenewing(signal: AbortSignal): Promise<void> {
    for (;;) {
      await pause(Math.min(this.#timings.leaseRetryMs, this.#timeLeft()), signal);
      if (signal.aborted || !this.isLeading()) return;
      if ((await this.#attempt(signal, this.#timeLeft())) === 'taken') {
        this.#renewed = undefined;
        return;
      }
    }
  }

  /** Lets a standby take over at its next attempt. */
  async release(): Promise<void> {
    this.#renewed = undefined;
    const signal = AbortSignal.timeout(RELEASE_MS);
    // A write that the shutdown cut short may have made us the holder all the same, or may land meanwhile.
    while (this.#hasWritten) {
      try {
        await this.#read(signal);
        if (this.#holder() === this.#options.identity)
          await this.#write({ holderIdentity: '', leaseDurationSeconds: 1 }, signal);
        return;
      } catch (error) {
        if (hasStatus(error, 409)) continue;
        this.#options.onError(error);
        return;
      }
    }
  }

  #timeLeft(): number {
    if (this.#renewed === undefined) return 0;
    // The steady clock stands still while a machine is suspended.
    return (
      this.#timings.renewDeadlineMs -
      Math.max(performance.now() - this.#renewed.steady, Date.now() - this.#renewed.wall)
    );
  }

  async #attempt(stop: AbortSignal, timeoutMs: number): Promise<'won' | 'taken' | 'failed'> {
    // Not AbortSignal.any, which would leave an entry on `stop` at every renewal.
    const abort = new AbortController();
    const { signal } = abort;
    const cancel = (): void => abort.abort(new ApiError('the API server did not answer in time'));
    const timeout = setTimeout(cancel, timeoutMs);
    stop.addEventListener('abort', cancel);
    const { identity, onStandby, onError } = this.#options;
    const leaseSeconds = this.#timings.leaseMs / 1000;
    const started = { steady: performance.now(), wall: Date.now() };
    try {
      // A leader knows the Lease's version, and saves the read.
      if (!this.isLeading() || this.#lease === undefined) await this.#read(signal);
      const holder = this.#holder();
      const seconds = numberAt(this.#lease, 'spec', 'leaseDurationSeconds') ?? leaseSeconds;
      if (
        holder !== undefined &&
        holder !== identity &&
        performance.now() < this.#changedAt + seconds * 1000
      ) {
        onStandby(holder);
        return 'taken';
      }
      const transitions =
        this.#lease === undefined ? 0 : (numberAt(this.#lease, 'spec', 'leaseTransitions') ?? 0) + 1;
      const takeover = holder === identity ? {} : { acquireTime: microTime(), leaseTransitions: transitions };
      await this.#write(
        { holderIdentity: identity, leaseDurationSeconds: leaseSeconds, ...takeover },
        signal,
      );
      this.#renewed = started;
      return 'won';
    } catch (error) {
      this.#lease = undefined;
      if (!hasStatus(error, 409) && !stop.aborted) onError(error);
      return 'failed';
    } finally {
      clearTimeout(timeout);
      stop.removeEventListener('abort', cancel);
    }
  }

  #holder(): string | undefined {
    return stringAt(this.#lease, 'spec', 'holderIdentity');
  }

  async #read(signal: AbortSignal): Promise<void> {
    this.#lease = await this.#options.api
      .json({ method: 'GET', path: this.#path, signal })
      .catch((error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
      });
    const spec = JSON.stringify(field(this.#lease, 'spec') ?? null);
    if (spec !== this.#seenSpec) this.#changedAt = performance.now();
    this.#seenSpec = spec;
  }

  async #write(changes: object, signal: AbortSignal): Promise<void> {
    const { api, name } = this.#options;
    const old = field(this.#lease, 'spec');
    const body = JSON.stringify({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: field(this.#lease, 'metadata') ?? { name },
      spec: { ...(isRecord(old) && old), renewTime: microTime(), ...changes },
    });
    this.#hasWritten = true;
    const exists = this.#lease !== undefined;
    this.#lease = await api.json({
      method: exists ? 'PUT' : 'POST',
      path: exists ? this.#path : this.#collection,
      body,
      signal,
    });
  }
}

function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(Math.max(ms, 0), undefined, { signal }).catch(() => undefined);
}
