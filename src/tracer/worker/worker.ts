import { parseRelease, type Release } from '../../domain/helm-release.js';
import type { RemoteRef } from '../../domain/reads.js';
import { refId, type Ref } from '../../domain/refs.js';
import { whyNotTraceable } from '../../domain/trace/basis.js';
import { URGENCIES, type Finding, type Findings, type Urgency } from '../../domain/trace/finding.js';
import { freshnessOf } from '../../domain/trace/freshness.js';
import { parseMemory } from '../inputs/memory.js';
import type { Tracer } from '../request.js';
import { trace } from '../trace.js';
import { oldContent } from './baselines.js';
import { Cycles } from './cycles.js';
import { History } from './history.js';
import { clusterKey, KnownApis } from './known-apis.js';
import { Backoff, type Occasion } from './backoff.js';
import type { Observer, Turn } from '../ports.js';
import { Scheduler, type QueueObserver } from './scheduler.js';
import { digestOf, isStillTrue, type ApiAssumption, type ServedApis } from './served-apis.js';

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
  apis?: ApiAssumption;
  /** Its finding does not hold, for a reason that no read shows. */
  isVoid?: boolean;
  tracedAt?: number;
  /** The demand that no trace has taken up yet. */
  wanted?: Urgency;
  /** The next trace is made even if nothing seems to have changed. */
  renew?: boolean;
  timer?: NodeJS.Timeout;
  /** Set from the time that a trace joins the queue until it has ended. */
  work?: Promise<void>;
}

/** Traces releases in the background, as gates ask for it. */
export class Worker implements Findings {
  readonly #scheduler: Scheduler;
  readonly #releases = new Map<string, TracedRelease>();
  readonly #options: WorkerOptions;
  readonly #apis: KnownApis;
  readonly #oldContent = oldContent();
  readonly #cycles = new Cycles();
  #stopped = false;
  /** Since the last `catchUp`. The trace may have ended before the next one. */
  #wasAsked = false;

  constructor(options: WorkerOptions) {
    this.#options = options;
    const { concurrency, queueObserver } = options;
    this.#scheduler = new Scheduler({ traces: concurrency, programs: concurrency }, queueObserver);
    this.#apis = new KnownApis(options.ports);
  }

  latest(target: Ref): Finding | undefined {
    const release = this.#releases.get(refId(target));
    const finding = release?.history.finding;
    return finding && release.isVoid ? { ...finding, basis: '' } : finding;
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
      history: new History(asked, this.#oldContent, parseMemory(this.#options.recall?.(target, uid))),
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
    release.wanted = 'now';
    release.renew = performance.now() - (release.tracedAt ?? 0) > PLAN_LIFE_MS;
    await (release.work ?? this.#start(release));
    if (release.renew) this.#void(release);
  }

  /** Looks at what the hub or these remote clusters serve now, and voids the findings that assumed otherwise. */
  async recheckApis(clusters: Iterable<string> = [clusterKey(undefined)]): Promise<void> {
    const recheck = async (key: string): Promise<void> => {
      const served = await this.#apis.refresh(key);
      if (served) for (const release of this.#releasesIn(key)) this.#recheck(release, served);
    };
    await Promise.all([...clusters].map(recheck));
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
    release?.history.baselines.forget();
    this.#cycles.forget(target);
    const key = clusterKey(release?.remote);
    if (release?.remote && this.#releasesIn(key).length === 0) this.#apis.forget(key);
    await release?.work;
  }

  /** Resolves once every helm has been killed and every workspace removed. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#releases.values()].map(({ target }) => this.forget(target)));
  }

  #releasesIn(cluster: string): TracedRelease[] {
    return [...this.#releases.values()].filter(({ remote }) => clusterKey(remote) === cluster);
  }

  #recheck(release: TracedRelease, served: ServedApis): void {
    if (release.isVoid || release.apis === undefined || isStillTrue(release.apis, served)) return;
    this.#void(release);
  }

  #void(release: TracedRelease): void {
    release.isVoid = true;
    this.#options.published(release.target);
  }

  #schedule(release: TracedRelease, atLeastMs = 0): void {
    if (release.work || release.wanted === undefined || release.abort.signal.aborted) return;
    clearTimeout(release.timer);
    const notBefore = release.backoff.notBefore(occasionOf(release.wanted !== 'eventually', release.history));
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

  /** Publishes the verdict of an earlier process, if that was "in sync". The gate checks the rest of what it rests on. */
  async #resume(traced: TracedRelease): Promise<boolean> {
    const inSync = traced.history.memory?.inSync;
    const served = inSync?.tracer === this.#options.identity ? await this.#apis.of(traced.remote) : undefined;
    if (!inSync || !served || digestOf({ ...inSync.apis, served }) !== inSync.apis.digest) return false;
    traced.history.resume(inSync);
    traced.apis = { ...inSync.apis, served };
    traced.wanted = undefined;
    this.#options.published(traced.target);
    return true;
  }

  /** Resolves to the pause before any further demand is taken up. */
  async #attend(traced: TracedRelease, turn: Turn): Promise<number> {
    const { target, history, backoff, abort, wanted: urgency = 'soon' } = traced;
    const { ports, observerOf, published } = this.#options;
    const timed = <T>(work: Promise<T>): Promise<T> => (traced.remote ? turn.awaitRemote(work) : work);
    abort.signal.throwIfAborted();
    traced.wanted = undefined;
    if (history.finding === undefined && (await timed(this.#resume(traced)))) return 0;

    // The gate asked on the word of a cache, which may be behind the finding as well as ahead of it.
    const finding = this.latest(target);
    const { read, freshness } = await timed(
      ports.read((reader) => {
        const read = reader.get(target, 'full');
        return {
          read,
          freshness:
            read.state === 'present' && finding
              ? freshnessOf(finding, parseRelease(read.object), reader)
              : 'outdated',
        };
      }),
    );
    // Taken first, so that an API that arrives during the trace voids it.
    const { remote } = traced;
    const served = await timed(this.#apis.of(remote));
    // A remote cluster's fault is for the trace to report.
    if (read.state === 'unknown' || (served === undefined && remote === undefined)) {
      traced.wanted ??= urgency;
      return RETRY_MS;
    }
    if (read.state !== 'present' || read.object.metadata.uid !== traced.uid) return 0;
    const release = parseRelease(read.object);
    if (whyNotTraceable(release)) return 0;
    if (freshness === 'current' && !traced.renew && !(finding?.provisional && urgency === 'eventually'))
      return 0;

    const observer = observerOf(target);
    const revision = release.newest?.version ?? 0;
    const startedAt = performance.now();
    const request = {
      release: read.object,
      baseline: history.baselines.of(revision),
      apis: served,
      forced: history.plans.toCheck(read.object),
    };
    const result = await trace(request, { ...this.#options, observer, signal: abort.signal, turn });
    const endedAt = performance.now();
    const conclusion = this.#cycles.judge(target, clusterKey(remote), result.conclusion);
    const occasion = occasionOf(freshness === 'outdated', history);
    const change = history.record(
      read.object,
      { ...result, conclusion },
      freshness === 'noisy',
      Date.now(),
      served,
    );
    backoff.record(occasion, change === 'same', startedAt, endedAt);
    observer.traced?.((endedAt - startedAt) / 1000, result.conclusion.state);
    // What was asked meanwhile was about the old finding. The gate asks again if the new one is outdated too.
    traced.wanted = undefined;
    traced.renew = traced.isVoid = false;
    traced.tracedAt = endedAt;
    traced.apis = { served: served ?? new Map(), groups: result.apiGroups };
    const { apiGroups: groups } = result;
    const apis = served && {
      groups: groups === 'any' ? groups : [...groups],
      digest: digestOf({ served, groups }),
    };
    history.remember(release, result, apis && { apis, tracer: this.#options.identity });
    if (served) this.#recheck(traced, (await timed(this.#apis.of(remote))) ?? served);
    published(target);
    return 0;
  }
}

function occasionOf(isOutdated: boolean, { finding, hasChurn }: History): Occasion {
  if (isOutdated) return 'outdated';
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
