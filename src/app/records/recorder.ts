import { exhaustMap, interval, merge, tap, type Observable } from 'rxjs';
import type { Step } from '../../domain/force/step.js';
import { isTerminating, type KubeObject } from '../../domain/objects.js';
import { isWarmUp } from '../../domain/reasons.js';
import { HELM_RELEASE, sameKind, type Ref } from '../../domain/refs.js';
import { isSameController, parseRecord, verdictToRecord, type History } from '../../record/format.js';
import { mergeHistories, signedPauses, withLastForce } from '../../record/history.js';
import { deleteRecord, idOf } from '../../record/requests.js';
import type { PastForce, Status } from '../../report/model.js';
import { isStale, worstOf } from '../../report/standing.js';
import type { StatusStore } from '../../report/store.js';
import type { Cluster } from '../cluster.js';
import { WriteQueue } from '../reporting/write-queue.js';
import type { RecordedTracing } from './recorded-tracing.js';
import { RecordWriter } from './writer.js';

export interface RecorderOptions extends RecordedTracing {
  readonly cluster: Cluster;
  readonly store: StatusStore;
  readonly tickMs: number;
  readonly isLeading: () => boolean;
  /** Whether a release that this gate once traced, and none traces now, is really no longer wanted. */
  readonly isUnwanted: (gate: string) => boolean;
  /** Says that `unrecorded` may have changed for this gate. */
  readonly touchGate: (gate: string) => void;
}

interface TracedRelease {
  readonly ref: Ref;
  readonly writer: RecordWriter;
  target?: KubeObject;
  status?: Status;
  /** Runs while the release waits for a trace. */
  queued?: NodeJS.Timeout;
  forces: readonly PastForce[];
}

/** A trace that ends within this time is not worth a write. */
const QUEUED_MS = 5000;
const LONGEST_RETRY_MS = 600_000;

/** Keeps a ReleaseTrace for each traced release, and drops it and the tracer's memory once none is needed. */
export class Recorder {
  readonly #releases = new Map<string, TracedRelease>();
  /** The releases, and the records of ours, that no gate traces. */
  readonly #untracedSince = new Map<string, number>();
  readonly writes = new WriteQueue(
    (id) => this.#write(id),
    (id, error) => this.options.records.writeFailed(id, error),
    LONGEST_RETRY_MS,
  );

  constructor(private readonly options: RecorderOptions) {}

  /** It works for as long as this is subscribed to. */
  run(): Observable<unknown> {
    const { records, apiChanges, tickMs, cluster } = this.options;
    return merge(
      this.writes.running$,
      records
        .follow(merge(apiChanges.of(), interval(tickMs)))
        .pipe(tap((id) => (id === undefined ? this.touchAll() : this.writes.touch(id)))),
      interval(cluster.api.timings.untracedGraceMs / 4).pipe(exhaustMap(() => this.#sweep())),
    );
  }

  /** It is on the path of every force, so it only takes notes. */
  stepped(step: Step): void {
    const { cluster, records, store } = this.options;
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
    const release: TracedRelease =
      known && known.target?.metadata.uid === state.target?.metadata.uid
        ? known
        : { ref, writer: new RecordWriter(cluster.api, records), forces: [] };
    this.#releases.set(id, release);
    release.target = state.target;
    this.#take(release, statuses.find(({ reason }) => isWarmUp(reason)) ?? status);
    release.forces = withLastForce(release.forces, step);
    this.#untracedSince.delete(id);
    this.writes.touch(id);
  }

  touchAll(): void {
    for (const id of this.#releases.keys()) this.writes.touch(id);
  }

  /** What the record has, and the forces since it was written. */
  historyOf(ref: Ref): History | undefined {
    const release = this.#releases.get(idOf(ref));
    if (release === undefined || !sameKind(ref, HELM_RELEASE)) return undefined;
    const stored = parseRecord(this.options.records.content(idOf(ref)));
    return mergeHistories(stored.releaseUID === release.target?.metadata.uid ? stored : undefined, release);
  }

  /** The gate's releases whose record may be wrong, because it cannot be read or written. */
  unrecorded(gate: string): string[] {
    const isBehind = (id: string, { ref, status }: TracedRelease): boolean =>
      status?.gate === gate && (this.writes.isFailing(id) || !this.options.records.isCurrent(ref.namespace));
    return [...this.#releases]
      .flatMap(([id, release]) => (isBehind(id, release) && !this.#untracedSince.has(id) ? id : []))
      .sort();
  }

  /** Leaves out what passes in a moment: Flux's reconcile at each interval, and a trace that need not wait. */
  #take(release: TracedRelease, status: Status): void {
    if (status.reason === 'Tracing')
      release.queued ??= setTimeout(() => {
        // A plan stays on show while it is made again, also after a restart.
        const shown = release.status ?? parseRecord(this.options.records.content(idOf(status))).verdict;
        if (shown?.planId === undefined) release.status = status;
        this.writes.touch(idOf(status));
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

  async #write(id: string): Promise<void> {
    const { isLeading, worker, touchGate, fluxWarning, records, store, controller } = this.options;
    const release = this.#releases.get(id);
    const target = release?.target;
    if (!release?.status || !target || this.#untracedSince.has(id) || isTerminating(target)) return;
    const { ref, status, forces, writer } = release;
    if (!isLeading() || !records.isCurrent(ref.namespace)) return;
    const { gate = '' } = status;
    const { uid } = target.metadata;
    const record = {
      releaseUID: uid,
      controller: { ...controller, warning: fluxWarning() },
      verdict: verdictToRecord(status),
      forces,
      pauseHistory: signedPauses(store.status(gate, ref) ?? status),
      memory: worker.memoryOf(ref, uid),
    };
    await writer.write(target, record).finally(() => touchGate(gate));
  }

  /** A chart upgrade deletes the gate and creates it again, so nothing is dropped at once. */
  async #sweep(): Promise<void> {
    const { isLeading, isUnwanted, worker, records, controller, cluster } = this.options;
    for (const id of records.keptBy(controller)) if (!this.#releases.has(id)) this.#untrace(id);
    for (const [id, since] of this.#untracedSince) {
      if (performance.now() - since < cluster.api.timings.untracedGraceMs) continue;
      const [release, record] = [this.#releases.get(id), records.get(id)];
      this.#releases.delete(id);
      if (release) void worker.forget(release.ref);
      if (!record || !isSameController(record.controller, controller)) this.#untracedSince.delete(id);
      else if (isLeading() && records.isCurrent(record.namespace) && isUnwanted(record.gate ?? ''))
        await deleteRecord(cluster.api, record).catch((error: unknown) => records.writeFailed(id, error));
    }
  }

  #untrace(id: string): void {
    if (!this.#untracedSince.has(id)) this.#untracedSince.set(id, performance.now());
  }
}
