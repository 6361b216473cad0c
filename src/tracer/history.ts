import type { Finding, Urgency } from '../domain/trace/finding.js';
import type { KubeObject } from '../domain/objects.js';
import { queryId } from './render/answers.js';
import { learn, type Noise, type PassResult } from './noise.js';
import type { Pass } from './pass.js';
import { Settling } from './settling.js';

/** The wait after so many passes in a row that changed nothing, in seconds. The last one repeats. */
const WAITS = {
  stale: [0, 0, 0, 0, 0, 1, 2, 5, 10],
  drifting: [1, 4, 15, 60],
  failing: [2, 10, 30, 60, 300, 900],
};
/** A pass that comes this much later than it could have was not part of a flood. */
const CALM_MS = 10_000;

/** What the passes over one release add up to: its finding, and how soon another pass is worth making. */
export class History {
  finding: Finding | undefined;
  readonly #settling = new Settling();
  #noise = new Map<string, Noise>();
  #idlePasses = { soon: 0, eventually: 0 };
  #endedAt = 0;

  /** The time before which no pass should start. */
  notBefore(urgency: Urgency): number {
    const waits =
      urgency === 'soon' ? WAITS.stale : this.finding?.provisional ? WAITS.failing : WAITS.drifting;
    return this.#endedAt + 1000 * (waits[Math.min(this.#idlePasses[urgency], waits.length - 1)] ?? 0);
  }

  record(release: KubeObject, pass: Pass, urgency: Urgency, startedAt: number, endedAt: number): void {
    const { lookups, vocabulary, ...seen } = pass;
    const conclusion = this.#settling.judge(release, pass.conclusion);
    const sameBasis = this.finding?.basis === pass.basis;
    const same = sameBasis && JSON.stringify(this.finding?.conclusion) === JSON.stringify(conclusion);
    const result: PassResult = same ? 'same' : sameBasis && urgency === 'eventually' ? 'drifted' : 'changed';

    if (!same || startedAt > this.notBefore(urgency) + CALM_MS) this.#idlePasses = { soon: 0, eventually: 0 };
    if (urgency === 'eventually') this.#idlePasses.soon = 0;
    if (same) this.#idlePasses[urgency]++;
    this.#endedAt = endedAt;

    this.#noise = new Map(
      lookups.map((lookup) => {
        const id = queryId(lookup.query);
        return [id, learn(this.#noise.get(id), lookup, vocabulary, result)];
      }),
    );
    const noise = [...this.#noise.values()];
    this.finding = {
      ...seen,
      conclusion,
      dependencies: [...pass.dependencies, ...noise.map(({ dependency }) => dependency)],
      inputs: noise.map(({ input }) => input),
    };
  }
}
