import { setTimeout as sleep } from 'node:timers/promises';
import { asyncScheduler, exhaustMap, interval, merge, mergeMap, Subject, tap, type Observable } from 'rxjs';
import { debouncePerKey } from '../../../streams/debounce-per-key.js';
import type { Step } from '../../domain/force/step.js';
import { isTerminating, refTo, type KubeObject } from '../../domain/objects.js';
import { grant } from '../../domain/rbac.js';
import { unknown, type Unknown } from '../../domain/reads.js';
import { isWarmUp } from '../../domain/reasons.js';
import { HELM_RELEASE, sameKind, type Ref } from '../../domain/refs.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import {
  isSameController,
  parseRecord,
  recallFrom,
  verdictToRecord,
  type ControllerId,
  type History,
} from '../../record/format.js';
import { mergeHistories, withLastForce, withPauses } from '../../record/history.js';
import { deleteRecord, idOf, RECORDS, type Recall } from '../../record/requests.js';
import type { PastForce, PastPause, Status } from '../../report/model.js';
import { isStale, worstOf } from '../../report/standing.js';
import type { StatusStore } from '../../report/store.js';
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
  readonly fluxWarning: Tracing['fluxWarning'];
  readonly worker: Pick<Tracing['worker'], 'forget' | 'memoryOf'>;
  readonly isLeading: () => boolean;
  /** Whether a release that this gate once traced, and none traces now, is really no longer wanted. */
  readonly isUnwanted: (gate: string) => boolean;
  /** Says that `unrecorded` may have changed for this gate. */
  readonly touchGate: (gate: string) => void;
}

interface TracedRelease {
  readonly ref: Ref;
  readonly uid?: string;
  readonly writer: RecordWriter;
  target?: KubeObject;
  status?: Status;
  /** Runs while the release waits for a trace. */
  queued?: NodeJS.Timeout;
  forces: readonly PastForce[];
  pauseHistory: readonly PastPause[];
  /** Failed writes in a row, and when to try again. */
  failures: number;
  retryAt: number;
}

const DEBOUNCE_MS = 500;
/** A trace that ends within this time is not worth a write. */
const QUEUED_MS = 5000;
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
  stepped(step: Step, store: StatusStore): void {
    const { state, before } = step;
    const ref = (state ?? before)?.ref;
    if (ref === undefined || !sameKind(ref, HELM_RELEASE)) return;
    const id = idOf(ref);
    const known = this.#releases.get(id);
    const statuses =
      state?.claims.flatMap(({ gate }) => (gate.traces && store.status(gate.name, ref)) || []) ?? [];
    const status = worstOf(statuses);
    if (state === undefined || status === undefined) {
      if (known) this.#untrace(id);
      return;
    }
    const uid = state.target?.metadata.uid;
    const release = known && known.uid === uid ? known : this.#newRelease(ref, uid);
    this.#releases.set(id, release);
    release.target = state.target;
    this.#take(release, statuses.find(({ reason }) => isWarmUp(reason)) ?? status);
    release.pauseHistory = withPauses(release.pauseHistory, status);
    release.forces = withLastForce(release.forces, step);
    this.#untracedSince.delete(id);
    this.#touch(id);
  }

  /** Notes the pauses that have just begun. */
  paused(store: StatusStore): void {
    for (const [id, release] of this.#releases) {
      const [known, status] = [release.pauseHistory, store.status(release.status?.gate ?? '', release.ref)];
      release.pauseHistory = status ? withPauses(known, status) : known;
      if (release.pauseHistory !== known) this.#touch(id);
    }
  }

  /** What the record has, and what has happened since it was written. */
  historyOf(ref: Ref): History | undefined {
    const release = this.#releases.get(idOf(ref));
    if (release === undefined || !sameKind(ref, HELM_RELEASE)) return undefined;
    const stored = parseRecord(this.#store.content(idOf(ref)));
    return mergeHistories(stored.releaseUID === release.uid ? stored : undefined, release);
  }

  /** The gate's releases whose record may be wrong, because it cannot be read or written. */
  unrecorded(gate: string): string[] {
    const isBehind = ({ ref, status, failures }: TracedRelease): boolean =>
      status?.gate === gate && (failures > 0 || !this.#store.isCurrent(ref.namespace));
    return [...this.#releases]
      .flatMap(([id, release]) => (isBehind(release) && !this.#untracedSince.has(id) ? id : []))
      .sort();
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

  /** Leaves out what passes in a moment: Flux's reconcile at each interval, and a trace that need not wait. */
  #take(release: TracedRelease, status: Status): void {
    if (status.reason === 'Tracing')
      release.queued ??= setTimeout(() => {
        // A plan stays on show while it is made again, also after a restart.
        const shown = release.status ?? parseRecord(this.#store.content(idOf(status))).verdict;
        if (shown?.planId === undefined) release.status = status;
        this.#touch(idOf(status));
      }, QUEUED_MS).unref();
    if (isWarmUp(status.reason) && !isStale(status)) return;
    clearTimeout(release.queued);
    release.queued = undefined;
    const isBlip =
      status.reason === 'TargetBusy' &&
      status.planId !== undefined &&
      status.planId === release.status?.planId;
    if (!isBlip) release.status = status;
  }

  #newRelease(ref: Ref, uid: string | undefined): TracedRelease {
    const writer = new RecordWriter(this.cluster.api, this.#store);
    return { ref, uid, writer, forces: [], pauseHistory: [], failures: 0, retryAt: 0 };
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

  async #write(id: string, { isLeading, worker, touchGate, fluxWarning }: RecorderPorts): Promise<void> {
    this.#pending.delete(id);
    const release = this.#releases.get(id);
    const target = release?.target;
    if (!release?.status || !target || this.#untracedSince.has(id) || isTerminating(target)) return;
    const { ref, status, forces, pauseHistory, failures } = release;
    if (!isLeading() || !this.#store.isCurrent(ref.namespace) || performance.now() < release.retryAt) return;
    try {
      const { uid } = target.metadata;
      const [verdict, memory] = [verdictToRecord(status), worker.memoryOf(ref, uid)];
      await release.writer.write(target, {
        releaseUID: uid,
        controller: { ...this.controller, warning: fluxWarning() },
        verdict,
        forces,
        pauseHistory,
        memory,
      });
      release.failures = 0;
    } catch (error) {
      if (!hasStatus(error, 409))
        release.retryAt = performance.now() + Math.min(1000 * 2 ** release.failures++, LONGEST_RETRY_MS);
      this.#failed(error, ref);
    }
    if (release.failures !== failures) touchGate(status.gate ?? '');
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
