import type { Keyed } from '../../../streams/force-sink.js';
import type { Interest } from '../../../streams/shared-watches.js';
import type { Progress, TaskRun, Task } from '../../../streams/task-tree.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Listing } from '../../domain/reads.js';
import type { Cause } from '../../domain/reasons.js';
import { refId, type Ref } from '../../domain/refs.js';
import type { Pause } from '../../domain/force/pause.js';
import type { Update } from '../../domain/force/updates.js';
import type { Gate, Verdict } from '../../domain/verdicts.js';
import { CachedReader } from '../reads/cached-reader.js';
import type { Catalog, ListedGate } from './catalog.js';
import type { Freeze } from './freeze.js';
import { evaluate, type OnBug } from './evaluate.js';
import type { WatchScope } from '../reads/list-watches.js';
import type { Watches } from '../reads/watches.js';

type EngineTask = Task<Interest<WatchScope, KubeObject>, Keyed<Update>>;
type EngineRun = TaskRun<Interest<WatchScope, KubeObject>, Keyed<Update>>;

export interface GateObserver {
  /** The catalog has been read. Its resources may have changed, even if its gates have not. */
  listed(entries: readonly ListedGate[]): void;
  evaluated(entry: ListedGate, problem: Cause | undefined): void;
  removed(name: string): void;
  /** Called with all pauses whenever one starts, changes or ends. */
  paused(pauses: readonly Pause[]): void;
}

export interface TaskContext {
  readonly watches: Watches;
  readonly catalog: Catalog;
  readonly freeze: Freeze;
  readonly observer: GateObserver;
  readonly onBug: OnBug;
}

const ROOT_KEY = '';

export function targetKey(gate: string, ref: Ref): string {
  return `${gate} ${refId(ref)}`;
}

/** Finds the gates. A gate's task has the gate's name for its key. */
export function rootTask(context: TaskContext): EngineTask {
  return {
    key: ROOT_KEY,
    lane: ROOT_KEY,
    run: () => {
      const reader = new CachedReader(context.watches, { name: ROOT_KEY, watchByName: false });
      const entries = context.catalog.read(reader);
      context.observer.listed(entries);
      return {
        interests: reader.interests,
        progress: 'concluded',
        children: entries.map((entry) => gateTask(context, entry)),
      };
    },
    retire: () => [],
  };
}

/** Finds a gate's candidates. */
function gateTask(context: TaskContext, entry: ListedGate): EngineTask {
  const { name, gate, problem } = entry;
  return {
    key: name,
    lane: name,
    revision: gate ?? problem.message,
    run: () => {
      if (gate === undefined) {
        context.observer.evaluated(entry, problem);
        return { interests: [], progress: 'concluded' };
      }
      const reader = new CachedReader(context.watches, gate);
      const listing = gate.candidates(reader);
      context.observer.evaluated(entry, listing.state === 'unknown' ? listing : undefined);
      const targets = listing.state === 'present' ? listing.items : [];
      context.freeze.watchFor(gate, targets, reader);
      const children = targets.map((ref) => new TargetTask(context, gate, ref));
      return { interests: reader.interests, progress: progressOf(context, name, reader, listing), children };
    },
    retire: () => {
      context.observer.removed(name);
      return [];
    },
  };
}

/** Finds a candidate's verdict. It is a class because there may be tens of thousands. */
class TargetTask implements EngineTask {
  readonly key: string;
  readonly lane: string;
  readonly subject: string;
  #remoteId: number | undefined;

  constructor(
    private readonly context: TaskContext,
    readonly revision: Gate,
    private readonly ref: Ref,
  ) {
    this.key = targetKey(revision.name, ref);
    this.lane = revision.name;
    this.subject = refId(ref);
  }

  run(triggeredAt: number): EngineRun {
    const reader = new CachedReader(this.context.watches, this.revision);
    const { freeze, onBug } = this.context;
    const narrow = new CachedReader(this.context.watches, { name: this.lane, watchByName: true });
    const report = evaluate(this.revision, this.ref, reader, freeze.cached, onBug, narrow);
    const results = [{ key: this.subject, update: { ...report, triggeredAt } }];
    const progress = progressOf(this.context, this.key, reader, report.verdict);
    // The watches of a replaced kubeconfig must go even if the new one never works.
    const { remoteId = this.#remoteId } = reader;
    const hasMoved = this.#remoteId !== undefined && remoteId !== this.#remoteId;
    this.#remoteId = remoteId;
    const interests = [...reader.interests, ...narrow.interests];
    return { interests, progress: hasMoved ? 'concluded' : progress, results };
  }

  retire(): Keyed<Update>[] {
    return [{ key: this.subject, update: { type: 'report', ref: this.ref, gate: this.revision } }];
  }
}

/** A task that was refused a watch keeps only what it has just read: the rest may be what fills the budget. */
function progressOf(
  { watches }: TaskContext,
  key: string,
  reader: CachedReader,
  answer: Listing<Ref> | Verdict | undefined,
): Progress {
  if (reader.refused) watches.secretBudget.awaitRoom(key);
  if (reader.refused || answer?.state !== 'unknown') return 'concluded';
  return answer.reason === 'Syncing' || answer.reason === 'Tracing' ? 'pending' : 'blocked';
}
