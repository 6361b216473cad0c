import {
  asyncScheduler,
  catchError,
  defer,
  EMPTY,
  ignoreElements,
  mergeMap,
  Subject,
  type Observable,
} from 'rxjs';
import { debouncePerKey } from '../../../streams/debounce-per-key.js';
import type { StatusStore } from '../../report/store.js';
import { CLUSTER_GATE } from '../../domain/refs.js';
import { clusterGateStatus, isObserved } from '../../report/cluster-gate-status.js';
import { hasStatus, retryAfterOf } from '../../kube/errors.js';
import { explain } from '../../kube/explain.js';
import { replaceStatus } from '../../kube/resources.js';
import type { Log } from '../../telemetry/log.js';
import type { Catalog } from '../engine/catalog.js';
import type { Cluster } from '../cluster.js';

const DEBOUNCE_MS = 500;
const RETRY_MS = 10_000;
const CONCURRENT_WRITES = 4;

/** Keeps the status of each ClusterGate in line with the status store. */
export class GateStatusWriter {
  readonly #stale = new Subject<string>();
  /** Gates whose last write failed, and which wait for its retry. */
  readonly #failed = new Set<string>();
  /** By name, the object and generation whose status has been written. */
  readonly #written = new Map<string, string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly store: StatusStore,
    private readonly log: Log,
    private readonly unrecorded: (gate: string) => readonly string[] | undefined,
  ) {}

  touch(name: string): void {
    if (this.catalog.resource(name) && !this.#failed.has(name)) this.#stale.next(name);
  }

  /** Writes for as long as it is subscribed to. */
  run(mayWrite: (gate: string) => boolean): Observable<never> {
    const write = (name: string): Observable<unknown> =>
      defer(() => (mayWrite(name) ? this.#write(name) : EMPTY)).pipe(
        catchError((error: unknown) => {
          // After a conflict, the watch brings the newer gate, which touches it again.
          if (!hasStatus(error, 409, 404)) this.#retryLater(name, error);
          return EMPTY;
        }),
      );
    return this.#stale.pipe(
      debouncePerKey({ ms: DEBOUNCE_MS, scheduler: asyncScheduler }),
      mergeMap(({ key }) => write(key), CONCURRENT_WRITES),
      ignoreElements(),
    );
  }

  async #write(name: string): Promise<void> {
    const { api, discovery } = this.cluster;
    const object = this.catalog.resource(name);
    const gate = this.store.gate(name);
    const resource = discovery.known(CLUSTER_GATE);
    if (!object || !gate || !resource) return;
    // A restart or a reconnect should not show as a gate that is briefly not Ready.
    if ([gate.problem, ...gate.targets].some((cause) => cause?.reason === 'Syncing')) return;
    // If a controller that forces has replaced our status since, one that observes leaves the gate to it.
    const version = `${object.metadata.uid} ${object.metadata.generation ?? 0}`;
    if (gate.mode === 'Observe' && this.#written.get(name) === version && !isObserved(object)) return;
    const status = clusterGateStatus(object, { ...gate, unrecorded: this.unrecorded(name) }, Date.now());
    if (status) await replaceStatus(api, resource, object, status);
    this.#written.set(name, version);
  }

  #retryLater(name: string, error: unknown): void {
    if (this.#failed.has(name)) return;
    this.#failed.add(name);
    const resource = this.cluster.discovery.known(CLUSTER_GATE);
    const { reason, message } = explain(
      error,
      { ...CLUSTER_GATE, verb: 'patch' },
      resource && { ...resource, plural: `${resource.plural}/status` },
    );
    this.log('warn', message, { gate: name, reason });
    setTimeout(
      () => {
        this.#failed.delete(name);
        this.touch(name);
      },
      Math.max(RETRY_MS, retryAfterOf(error)),
    );
  }
}
