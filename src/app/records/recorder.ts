import { setTimeout as sleep } from 'node:timers/promises';
import { asyncScheduler, exhaustMap, interval, merge, mergeMap, Subject, tap, type Observable } from 'rxjs';
import { debouncePerKey } from '../../../streams/debounce-per-key.js';
import type { Step } from '../../domain/force/step.js';
import { isTerminating, refTo, type KubeObject } from '../../domain/objects.js';
import { grant } from '../../domain/rbac.js';
import { unknown, type Unknown } from '../../domain/reads.js';
import { HELM_RELEASE, sameKind, type Ref } from '../../domain/refs.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import { isSameController, recallFrom, type ControllerId, type RecordedForce } from '../../record/format.js';
import { withLastForce } from '../../record/history.js';
import { deleteRecord, idOf, RECORDS, type Recall } from '../../record/requests.js';
import { isPassing, tracingClaims, verdictToRecord, type Judged } from '../../record/verdict.js';
import { logBug, type Log } from '../../telemetry/log.js';
import type { Cluster } from '../cluster.js';
import type { ApiChanges } from '../reads/api-changes.js';
import type { Tracing } from '../tracing.js';
import { RECORD_VERBS, RecordStore } from './store.js';
import { RecordWriter } from './writer.js';

/** What the recorder needs of the running controller. */
export interface RecorderPorts {
  readonly tickMs: number;
  readonly apiChanges: ApiChanges;
  readonly worker: Pick<Tracing['worker'], 'forget' | 'memoryOf'>;
  readonly isLeading: () => boolean;
  /** Whether a release that this gate once traced, and none traces now, is really no longer wanted. */
  readonly isUnwanted: (gate: string) => boolean;
}

interface TracedRelease {
  readonly ref: Ref;
  readonly uid?: string;
  readonly writer: RecordWriter;
  judged?: Judged;
  forces: readonly RecordedForce[];
  /** Failed writes in a row, and when to try again. */
  failures: number;
  retryAt: number;
}

const DEBOUNCE_MS = 500;
const CONCURRENT_WRITES = 2;
const FLUSH_MS = 1000;
const LONGEST_RETRY_MS = 600_000;

/** Keeps a ReleaseTrace for each traced release, and drops it and the tracer's memory once none is needed. */
export class Recorder {
  readonly #store: RecordStore;
  readonly #releases = new Map<string, TracedRelease>();
  readonly #pending = new Set<string>();
  readonly #touched = new Subject<string>();
  readonly #waiting = new Map<string, Ref>();
  readonly #loaded = new Subject<Ref>();
  readonly #warned = new Set<unknown>();
  /** The releases, and the records of ours, that no gate traces. */
  readonly #untracedSince = new Map<string, number>();
  #ports: RecorderPorts | undefined;

  /** Releases that had to wait for the records, and need not any longer. */
  readonly loaded$: Observable<Ref> = this.#loaded;

  constructor(
    private readonly cluster: Cluster,
    private readonly controller: ControllerId,
    private readonly log: Log,
  ) {
    this.#store = new RecordStore(cluster, (why) =>
      this.#warnOnce('read', `cannot read ReleaseTraces: ${why}`),
    );
  }

  readonly recall: Recall = (release, uid) => recallFrom(this.#store.content(idOf(release)), uid);

  /** The tracer recalls a release only once, so it must not be asked before the records are there. */
  whyNotLoaded(release: KubeObject): Unknown | undefined {
    if (this.#store.hasLoaded(release.metadata.namespace)) return undefined;
    this.#waiting.set(idOf(release.metadata), refTo(HELM_RELEASE, release));
    return unknown('Syncing', 'the ReleaseTraces are being listed');
  }

  /** It is on the path of every force, so it only takes notes. */
  stepped(step: Step): void {
    const { state, before, decision, deferrals } = step;
    const ref = (state ?? before)?.ref;
    if (ref === undefined || !sameKind(ref, HELM_RELEASE)) return;
    const id = idOf(ref);
    const known = this.#releases.get(id);
    if (state === undefined || tracingClaims(state).length === 0) {
      if (known) this.#untrace(id);
      return;
    }
    const uid = state.target?.metadata.uid;
    const release = known && known.uid === uid ? known : this.#newRelease(ref, uid);
    this.#releases.set(id, release);
    const judged = { state, decision, deferrals };
    if (!isPassing(judged, release.judged)) release.judged = judged;
    release.forces = withLastForce(release.forces, step);
    this.#untracedSince.delete(id);
    this.#touch(id);
  }

  /** It works for as long as this is subscribed to. */
  run(ports: RecorderPorts): Observable<unknown> {
    this.#ports = ports;
    return merge(
      this.#touched.pipe(
        debouncePerKey({ ms: DEBOUNCE_MS, scheduler: asyncScheduler }),
        mergeMap(({ key }) => this.#write(key, ports), CONCURRENT_WRITES),
      ),
      this.#store
        .follow(merge(ports.apiChanges.of(), interval(ports.tickMs)))
        .pipe(tap((id) => this.#changed(id))),
      interval(this.cluster.api.timings.untracedGraceMs / 4).pipe(exhaustMap(() => this.#sweep(ports))),
    );
  }

  /** Writes what is pending, for a controller that is about to stop. */
  async flush(): Promise<void> {
    const ports = this.#ports;
    if (ports === undefined) return;
    const deadline = performance.now() + FLUSH_MS;
    const write = async (): Promise<void> => {
      for (const id of this.#pending) if (performance.now() < deadline) await this.#write(id, ports);
    };
    await Promise.race([write(), sleep(FLUSH_MS)]);
  }

  #newRelease(ref: Ref, uid: string | undefined): TracedRelease {
    const writer = new RecordWriter(this.cluster.api, this.#store);
    return { ref, uid, writer, forces: [], failures: 0, retryAt: 0 };
  }

  #changed(id: string | undefined): void {
    for (const each of id === undefined ? this.#releases.keys() : [id]) this.#touch(each);
    for (const [each, ref] of this.#waiting) {
      if (this.#store.hasLoaded(ref.namespace) && this.#waiting.delete(each)) this.#loaded.next(ref);
    }
  }

  #touch(id: string): void {
    if (this.#pending.has(id) || !this.#releases.has(id)) return;
    this.#pending.add(id);
    this.#touched.next(id);
  }

  async #write(id: string, { isLeading, worker }: RecorderPorts): Promise<void> {
    this.#pending.delete(id);
    const release = this.#releases.get(id);
    const target = release?.judged?.state.target;
    if (!release?.judged || !target || this.#untracedSince.has(id) || isTerminating(target)) return;
    const { ref, judged, forces } = release;
    if (!isLeading() || !this.#store.isCurrent(ref.namespace) || performance.now() < release.retryAt) return;
    try {
      const { uid } = target.metadata;
      const [verdict, memory] = [verdictToRecord(judged), worker.memoryOf(ref, uid)];
      await release.writer.write(target, {
        releaseUID: uid,
        controller: this.controller,
        verdict,
        forces,
        memory,
      });
      release.failures = 0;
    } catch (error) {
      if (!hasStatus(error, 409))
        release.retryAt = performance.now() + Math.min(1000 * 2 ** release.failures++, LONGEST_RETRY_MS);
      this.#failed(error, ref);
    }
  }

  /** A chart upgrade deletes the gate and creates it again, so nothing is dropped at once. */
  async #sweep({ isLeading, isUnwanted, worker }: RecorderPorts): Promise<void> {
    const { api } = this.cluster;
    for (const [id, { failures }] of this.#releases) if (failures > 0) this.#touch(id);
    for (const id of this.#store.keptBy(this.controller)) if (!this.#releases.has(id)) this.#untrace(id);
    for (const [id, since] of this.#untracedSince) {
      if (performance.now() - since < api.timings.untracedGraceMs) continue;
      const [release, record] = [this.#releases.get(id), this.#store.get(id)];
      this.#releases.delete(id);
      if (release) void worker.forget(release.ref);
      if (!record || !isSameController(record.controller, this.controller)) this.#untracedSince.delete(id);
      else if (isLeading() && this.#store.isCurrent(record.namespace) && isUnwanted(record.gate ?? ''))
        await deleteRecord(api, record).catch((error: unknown) => this.#failed(error, record));
    }
  }

  #untrace(id: string): void {
    if (!this.#untracedSince.has(id)) this.#untracedSince.set(id, performance.now());
  }

  #failed(error: unknown, record: Pick<Ref, 'namespace' | 'name'>): void {
    if (!(error instanceof ApiError)) logBug(this.log, error);
    // After a 404 or a 409, the watch brings what someone else did first, which touches the release again.
    if (!(error instanceof ApiError) || hasStatus(error, 404, 409)) return;
    const namespace = this.cluster.watched && record.namespace;
    const remedy = hasStatus(error, 403) ? `; ${grant({ ...RECORDS, namespace }, RECORD_VERBS)}` : '';
    this.#warnOnce(error.status, `cannot write the ReleaseTrace ${idOf(record)}: ${error.message}${remedy}`);
  }

  #warnOnce(topic: unknown, problem: string): void {
    this.log(this.#warned.has(topic) ? 'debug' : 'warn', `${problem}; working from memory meanwhile`);
    this.#warned.add(topic);
  }
}
