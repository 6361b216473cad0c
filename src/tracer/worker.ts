import pLimit from 'p-limit';
import { whyNotTraceable } from '../domain/trace/basis.js';
import { freshnessOf } from '../domain/trace/freshness.js';
import type { Finding, Findings, Urgency } from '../domain/trace/finding.js';
import { parseRelease } from '../domain/helm-release.js';
import { refId, type Ref } from '../domain/refs.js';
import { History } from './history.js';
import { runPass, type PassOptions } from './pass.js';

/** One chart that runs into its deadline then leaves a way past it. */
const CONCURRENT_PASSES = 2;
const RETRY_MS = 2_000;

interface TracedRelease {
  readonly target: Ref;
  readonly history: History;
  readonly abort: AbortController;
  /** The demand that no pass has taken up yet. */
  wanted?: Urgency;
  timer?: NodeJS.Timeout;
  /** Set from the time that a pass joins the queue until it has ended. */
  work?: Promise<void>;
}

/** Traces releases in the background, as gates ask for it. */
export class Worker implements Findings {
  readonly #entries = new Map<string, TracedRelease>();
  readonly #limit = pLimit(CONCURRENT_PASSES);
  readonly #options: Omit<PassOptions, 'signal'>;
  readonly #published: (target: Ref) => void;
  #stopped = false;

  constructor(options: Omit<PassOptions, 'signal'>, published: (target: Ref) => void) {
    this.#options = options;
    this.#published = published;
  }

  latest(target: Ref): Finding | undefined {
    return this.#entries.get(refId(target))?.history.finding;
  }

  ask(target: Ref, urgency: Urgency): void {
    if (this.#stopped) return;
    const entry = this.#entries.get(refId(target)) ?? {
      target,
      history: new History(),
      abort: new AbortController(),
    };
    this.#entries.set(refId(target), entry);
    if (entry.wanted === 'soon' || entry.wanted === urgency) return;
    entry.wanted = urgency;
    this.#schedule(entry);
  }

  /** For a command that does not stay: waits for the passes that are wanted soon, and says if there were any. */
  async catchUp(): Promise<boolean> {
    const due = [...this.#entries.values()].filter(
      ({ wanted, work }) => wanted === 'soon' || work !== undefined,
    );
    await Promise.all(due.map((entry) => entry.work ?? this.#start(entry)));
    return due.length > 0;
  }

  /** Drops all that is known of a release, and ends its pass. */
  async forget(target: Ref): Promise<void> {
    const entry = this.#entries.get(refId(target));
    this.#entries.delete(refId(target));
    clearTimeout(entry?.timer);
    entry?.abort.abort();
    await entry?.work;
  }

  /** Resolves once every helm has been killed and every workspace removed. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#entries.values()].map(({ target }) => this.forget(target)));
  }

  #schedule(entry: TracedRelease, atLeastMs = 0): void {
    if (entry.work || entry.wanted === undefined || entry.abort.signal.aborted) return;
    clearTimeout(entry.timer);
    const wait = Math.max(atLeastMs, entry.history.notBefore(entry.wanted) - performance.now());
    entry.timer = setTimeout(() => void this.#start(entry), wait);
  }

  #start(entry: TracedRelease): Promise<void> {
    clearTimeout(entry.timer);
    entry.work = this.#limit(() => this.#attend(entry))
      .catch(() => RETRY_MS)
      .then((pauseMs) => {
        entry.work = undefined;
        this.#schedule(entry, pauseMs);
      });
    return entry.work;
  }

  /** Resolves to the pause before any further demand is taken up. */
  async #attend(entry: TracedRelease): Promise<number> {
    const { target, history, abort, wanted: urgency = 'soon' } = entry;
    const { ports, observer } = this.#options;
    abort.signal.throwIfAborted();
    entry.wanted = undefined;

    // The gate asked on the word of a cache, which may be behind the finding as well as ahead of it.
    const { finding } = history;
    const { read, freshness } = await ports.read((reader) => {
      const read = reader.get(target, 'full');
      return {
        read,
        freshness:
          read.state === 'present' && finding
            ? freshnessOf(finding, parseRelease(read.object), reader)
            : 'stale',
      };
    });
    if (read.state === 'unknown') {
      entry.wanted ??= urgency;
      return RETRY_MS;
    }
    if (read.state !== 'present' || whyNotTraceable(parseRelease(read.object))) return 0;
    if (freshness === 'current' && !finding?.provisional) return 0;

    const startedAt = performance.now();
    const pass = await runPass(read.object, { ...this.#options, signal: abort.signal });
    const endedAt = performance.now();
    history.record(read.object, pass, freshness === 'stale' ? 'soon' : urgency, startedAt, endedAt);
    observer.traced?.((endedAt - startedAt) / 1000);
    // What was asked meanwhile was about the old finding. The gate asks again if the new one is stale too.
    entry.wanted = undefined;
    this.#published(target);
    return 0;
  }
}
