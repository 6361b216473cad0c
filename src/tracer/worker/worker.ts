import { parseRelease, type Release } from '../../domain/helm-release.js';
import type { RemoteRef } from '../../domain/reads.js';
import { refId, type Ref } from '../../domain/refs.js';
import { whyNotTraceable } from '../../domain/trace/basis.js';
import { URGENCIES, type Finding, type Findings, type Urgency } from '../../domain/trace/finding.js';
import { parseMemory } from '../inputs/memory.js';
import { portsOf } from '../load/remote-cluster.js';
import type { Observer, Turn } from '../ports.js';
import type { Tracer } from '../request.js';
import { trace } from '../trace.js';
import { Backoff, type Occasion } from './backoff.js';
import { baselineCache } from './baselines.js';
import { Cycles } from './cycles.js';
import { History, type Shared } from './history.js';
import { Scheduler, type QueueObserver } from './scheduler.js';
import { clusterKey, readServedApis, type ServedApis } from './served-apis.js';

export interface WorkerOptions extends Tracer {
  /** How many traces, and how many runs of helm, there may be at once. */
  readonly concurrency: number;
  /** Differs between two processes whose traces may differ, as after an upgrade of rendergate. */
  readonly identity: string;
  /** What an earlier process has stored of `memoryOf`. */
  readonly recall?: (target: Ref, uid: string) => unknown;
  readonly observerOf: (target: Ref) => Observer;
  readonly queueObserver: QueueObserver;
  /** A release has a new finding, or has lost the one that it had. */
  readonly published: (target: Ref) => void;
}

const RETRY_MS = 2_000;
/** A plan rests on more of the cluster than can be watched, so one that is older is made again before it is forced. */
const PLAN_LIFE_MS = 2_000;

interface TracedRelease {
  readonly target: Ref;
  readonly uid: string;
  remote?: RemoteRef;
  readonly history: History;
  readonly backoff: Backoff;
  readonly abort: AbortController;
  tracedAt?: number;
  /** The demand that no trace has taken up yet. */
  wanted?: Urgency;
  timer?: NodeJS.Timeout;
  /** Set from the time that a trace joins the queue until it has ended. */
  work?: Promise<void>;
}

/** Traces releases in the background, as gates ask for it. */
export class Worker implements Findings {
  readonly #scheduler: Scheduler;
  readonly #releases = new Map<string, TracedRelease>();
  readonly #options: WorkerOptions;
  /** What each cluster serves, as last read. */
  readonly #apis = new Map<string, Promise<ServedApis>>();
  readonly #shared: Shared;
  #stopped = false;
  /** Since the last `catchUp`. The trace may have ended before the next one. */
  #wasAsked = false;

  constructor(options: WorkerOptions) {
    this.#options = options;
    const { concurrency, queueObserver } = options;
    this.#scheduler = new Scheduler({ traces: concurrency, programs: concurrency }, queueObserver);
    this.#shared = { baselines: baselineCache(), cycles: new Cycles(), identity: options.identity };
  }

  latest(target: Ref): Finding | undefined {
    return this.#releases.get(refId(target))?.history.finding;
  }

  /** What the release's ReleaseTrace should keep for the next process. */
  memoryOf(target: Ref, uid: string): object | undefined {
    const release = this.#releases.get(refId(target));
    return release?.uid === uid ? release.history.memory : undefined;
  }

  ask(asked: Release, urgency: Urgency): void {
    if (this.#stopped) return;
    this.#wasAsked ||= urgency !== 'eventually';
    const { ref: target, uid, remote } = asked;
    // A release that was deleted and created again has no past.
    if (this.#releases.get(refId(target))?.uid !== uid) void this.forget(target);
    const release: TracedRelease = this.#releases.get(refId(target)) ?? {
      ...{ target, uid },
      history: new History(this.#shared, parseMemory(this.#options.recall?.(target, uid))),
      backoff: new Backoff(),
      abort: new AbortController(),
    };
    this.#releases.set(refId(target), release);
    release.remote = remote;
    if (release.wanted !== undefined && URGENCIES.indexOf(release.wanted) <= URGENCIES.indexOf(urgency))
      return;
    release.wanted = urgency;
    this.#scheduler.hasten(release, urgency);
    this.#schedule(release);
  }

  /** Resolves once the release's plan, if it has one, is either fit to be forced or void. */
  async renew(target: Ref): Promise<void> {
    const release = this.#releases.get(refId(target));
    if (release?.history.finding?.conclusion.state !== 'stale') return;
    this.#scheduler.hasten(release, 'now');
    await release.work;
    if (release.wanted === undefined && performance.now() - (release.tracedAt ?? 0) <= PLAN_LIFE_MS) return;
    const old = release.history.finding;
    release.wanted = 'now';
    await (release.work ?? this.#start(release));
    if (release.history.finding === old) this.#void(release);
  }

  /** Looks at what the hub or these remote clusters serve now, and voids the findings that assumed otherwise. */
  async recheckApis(clusters: Iterable<string> = [clusterKey(undefined)]): Promise<void> {
    const keys = new Set(clusters);
    for (const key of keys) this.#apis.delete(key);
    const releases = [...this.#releases.values()].filter(({ remote }) => keys.has(clusterKey(remote)));
    await Promise.all(releases.map((release) => this.#recheckApis(release)));
  }

  /** For a command that does not stay: waits for the traces that are wanted soon, and says if any were asked for. */
  async catchUp(): Promise<boolean> {
    const due = [...this.#releases.values()].filter(
      ({ wanted = 'eventually', work }) => wanted !== 'eventually' || work !== undefined,
    );
    await Promise.all(due.map((release) => release.work ?? this.#start(release)));
    const wasAsked = this.#wasAsked;
    this.#wasAsked = false;
    return wasAsked || due.length > 0;
  }

  /** Drops all that is known of a release, and ends its trace. */
  async forget(target: Ref): Promise<void> {
    const release = this.#releases.get(refId(target));
    this.#releases.delete(refId(target));
    clearTimeout(release?.timer);
    release?.abort.abort();
    if (release) this.#shared.baselines.delete(release.history);
    this.#shared.cycles.forget(target);
    if (release?.remote) this.#apis.delete(clusterKey(release.remote));
    await release?.work;
  }

  /** Resolves once every helm has been killed and every workspace removed. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#releases.values()].map(({ target }) => this.forget(target)));
  }

  #apisOf(remote: RemoteRef | undefined): Promise<ServedApis> {
    const key = clusterKey(remote);
    const served = this.#apis.get(key) ?? portsOf(remote, this.#options.ports).then(readServedApis);
    this.#apis.set(key, served);
    served.catch(() => this.#apis.delete(key));
    return served;
  }

  async #recheckApis(release: TracedRelease): Promise<void> {
    if (release.history.assumesOther(await this.#apisOf(release.remote))) this.#void(release);
  }

  #void(release: TracedRelease): void {
    release.history.voidFinding();
    this.#options.published(release.target);
  }

  #schedule(release: TracedRelease, atLeastMs = 0): void {
    if (release.work || release.wanted === undefined || release.abort.signal.aborted) return;
    clearTimeout(release.timer);
    const notBefore = release.backoff.notBefore(occasionOf(release.wanted, release.history));
    release.timer = setTimeout(
      () => void this.#start(release),
      Math.max(atLeastMs, notBefore - performance.now()),
    );
  }

  #start(release: TracedRelease): Promise<void> {
    clearTimeout(release.timer);
    const demand = {
      key: release,
      cluster: clusterKey(release.remote),
      urgency: release.wanted ?? 'soon',
      isSlow: hasTimedOut(release.history.finding),
    };
    release.work = this.#scheduler
      .run(demand, (turn) => this.#attend(release, turn))
      .catch((error: unknown) => {
        if (!release.abort.signal.aborted) this.#options.observerOf(release.target).crashed?.(error);
        release.wanted ??= 'soon';
        return RETRY_MS;
      })
      .then((pauseMs) => {
        release.work = undefined;
        this.#schedule(release, pauseMs);
      });
    return release.work;
  }

  /** Resolves to the pause before any further demand is taken up. */
  async #attend(traced: TracedRelease, turn: Turn): Promise<number> {
    const { target, remote, history, backoff, abort, wanted: urgency = 'soon' } = traced;
    const { ports, observerOf, published } = this.#options;
    const timed = <T>(work: Promise<T>): Promise<T> => (remote ? turn.awaitRemote(work) : work);
    abort.signal.throwIfAborted();
    traced.wanted = undefined;
    // Taken first, so that an API that arrives during the trace voids it.
    const served = await timed(this.#apisOf(remote).catch(() => undefined));
    if (served && history.resume(served)) {
      traced.wanted = undefined;
      await timed(portsOf(remote, ports).then((cluster) => history.relearn(cluster, served)));
      published(target);
      return 0;
    }

    const read = await ports.read((reader) => reader.get(target, 'full'));
    // A remote cluster's fault is for the trace to report.
    if (read.state === 'unknown' || (served === undefined && remote === undefined)) {
      traced.wanted ??= urgency;
      return RETRY_MS;
    }
    if (read.state !== 'present' || read.object.metadata.uid !== traced.uid) return 0;
    const release = parseRelease(read.object);
    if (whyNotTraceable(release)) return 0;

    const observer = observerOf(target);
    const startedAt = performance.now();
    const request = {
      release: read.object,
      baseline: history.baselineOf(release),
      apis: served,
      forced: history.plans.toCheck(read.object),
    };
    const result = await trace(request, { ...this.#options, observer, signal: abort.signal, turn });
    const endedAt = performance.now();
    const occasion = occasionOf(urgency, history);
    const change = history.record(read.object, result, Date.now(), served);
    backoff.record(occasion, change === 'none', startedAt, endedAt);
    observer.traced?.((endedAt - startedAt) / 1000, result.conclusion.state);
    // What was asked meanwhile was about the old finding. The gate asks again if the new one is outdated too.
    traced.wanted = undefined;
    traced.tracedAt = endedAt;
    // The APIs may have changed during the trace. If they cannot be read now, `recheckApis` tries again.
    if (served) await timed(this.#recheckApis(traced).catch(() => undefined));
    published(target);
    return 0;
  }
}

function occasionOf(urgency: Urgency, { finding, hasChurn }: History): Occasion {
  if (urgency !== 'eventually') return 'outdated';
  if (finding?.provisional && finding.conclusion.state === 'unknown') return 'failing';
  return hasChurn ? 'churning' : 'noisy';
}

/** It ran out of time or memory, and will likely do so again. */
function hasTimedOut(finding: Finding | undefined): boolean {
  return (
    finding?.provisional === true &&
    finding.conclusion.state === 'unknown' &&
    finding.conclusion.reason === 'LimitExceeded'
  );
}
