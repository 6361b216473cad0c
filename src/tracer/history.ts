import { latestSnapshot } from '../domain/finding-basis.js';
import type { Conclusion, Finding, Urgency } from '../domain/finding.js';
import { numberAt, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { queryId } from './answers.js';
import { learn, type Habit, type Lesson } from './habits.js';
import type { Pass } from './pass.js';

const MAX_UNSETTLED = 3;
/** The waits after so many passes in a row that changed nothing, in seconds. The last one repeats. */
const WAITS = {
  stale: [0, 0, 0, 0, 0, 1, 2, 5, 10],
  drifting: [0, 1, 4, 15, 60],
  failing: [2, 10, 30, 60, 300, 900],
};
/** A pass that comes this much later than it had to was not part of a flood. */
const CALM_MS = 10_000;

/** What the passes over one release add up to: its finding, and how soon another pass is worth making. */
export class History {
  finding: Finding | undefined;
  #habits = new Map<string, Habit>();
  #idlePasses = { soon: 0, eventually: 0 };
  #endedAt = 0;
  #unsettled = { spec: '', revisions: new Set<number>() };

  /** The time before which no pass should start. */
  notBefore(urgency: Urgency): number {
    const waits =
      urgency === 'soon' ? WAITS.stale : this.finding?.provisional ? WAITS.failing : WAITS.drifting;
    const passes =
      this.#idlePasses.eventually + (urgency === 'soon' ? 0 : Math.min(1, this.#idlePasses.soon));
    const count = urgency === 'soon' ? this.#idlePasses.soon : passes;
    return this.#endedAt + 1000 * (waits[Math.min(count, waits.length - 1)] ?? 0);
  }

  record(release: KubeObject, pass: Pass, urgency: Urgency, startedAt: number, endedAt: number): void {
    const { lookups, vocabulary, ...seen } = pass;
    const conclusion = this.#unlessRestless(release, pass.conclusion);
    const sameBasis = this.finding?.basis === pass.basis;
    const same = sameBasis && JSON.stringify(this.finding?.conclusion) === JSON.stringify(conclusion);
    const lesson: Lesson = same ? 'same' : sameBasis && urgency === 'eventually' ? 'drifted' : 'changed';

    if (!same || startedAt > this.notBefore(urgency) + CALM_MS) this.#idlePasses = { soon: 0, eventually: 0 };
    if (same) this.#idlePasses[urgency]++;
    if (urgency === 'eventually') this.#idlePasses.soon = Math.min(1, this.#idlePasses.soon);
    this.#endedAt = endedAt;

    this.#habits = new Map(
      lookups.map((lookup) => {
        const id = queryId(lookup.query);
        return [id, learn(this.#habits.get(id), lookup, vocabulary, lesson)];
      }),
    );
    const habits = [...this.#habits.values()];
    this.finding = {
      ...seen,
      conclusion,
      dependencies: [...pass.dependencies, ...habits.map(({ dependency }) => dependency)],
      inputs: habits.map(({ input }) => input),
    };
  }

  /** A chart that renders its own resourceVersion is out of sync after every upgrade. */
  #unlessRestless(release: KubeObject, conclusion: Conclusion): Conclusion {
    if (conclusion.state !== 'traced') return conclusion;
    const snapshot = latestSnapshot(release);
    const { uid, generation } = release.metadata;
    const spec = [
      uid,
      generation,
      stringAt(snapshot, 'chartVersion'),
      stringAt(snapshot, 'configDigest'),
    ].join('/');
    if (conclusion.changes.length === 0 || spec !== this.#unsettled.spec) {
      this.#unsettled = { spec, revisions: new Set() };
    }
    if (conclusion.changes.length === 0) return conclusion;
    const { size } = this.#unsettled.revisions.add(numberAt(snapshot, 'version') ?? 0);
    if (size <= MAX_UNSETTLED || conclusion.harm) return conclusion;
    const message = `${MAX_UNSETTLED} upgrades in a row have not brought the release in sync`;
    return { ...conclusion, harm: { reason: 'NeverSettles', message } };
  }
}
