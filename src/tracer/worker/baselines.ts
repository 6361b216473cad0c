import { LRUCache } from 'lru-cache';
import { MIB } from '../../domain/trace/limits.js';
import { withoutContent, type Baseline, type Inputs } from '../inputs/inputs.js';
import type { Trace } from '../trace.js';

/** By the same inputs without their content, those with it. It is shared by all releases, and bounded. */
export type OldContent = LRUCache<Inputs, Inputs>;

const BYTES_PER_OBJECT = 256;

export function oldContent(maxSize = 24 * MIB): OldContent {
  const sizeCalculation = (inputs: Inputs): number =>
    [...inputs.values()]
      .flatMap(({ members }) => members)
      .reduce((sum, { content = '' }) => sum + content.length + BYTES_PER_OBJECT, 1);
  return new LRUCache({ maxSize, sizeCalculation });
}

/** Moves one release's baseline along with its traces. */
export class Baselines {
  #baseline: Baseline | undefined;
  /** What the last trace found, and of which revision. */
  #latest: { readonly revision: number; readonly baseline: Baseline } | undefined;

  constructor(
    private readonly content: OldContent,
    revision: number,
    recalled?: Baseline,
  ) {
    this.#baseline = recalled;
    this.#latest = recalled && { revision, baseline: { inputs: recalled.inputs } };
  }

  /** With the old content of its inputs, if that is still in memory. */
  of(revision: number): Baseline | undefined {
    const baseline = this.#before(revision);
    return baseline && { ...baseline, inputs: this.content.get(baseline.inputs) ?? baseline.inputs };
  }

  record(
    revision: number,
    { inputs: whole, conclusion, tolerated, proven, failedOnTheseInputs = false }: Trace,
    apis?: Baseline['apis'],
  ): void {
    // A plan that needed no render has seen no input.
    if (whole === undefined || (whole.size === 0 && conclusion.state === 'stale')) return;
    const [before, held] = [this.#before(revision), this.#held()];
    const inputs = withoutContent(whole);
    // A release that has failed on these very inputs is as close to them as it will get.
    const isInSync =
      conclusion.state === 'fresh' ||
      failedOnTheseInputs ||
      (conclusion.state === 'waiting' && ['ReleaseFailed', 'InputMissing'].includes(conclusion.reason));
    this.#baseline = isInSync ? { inputs, apis, tolerated } : before && { ...before, proven };
    this.#latest = { revision, baseline: { inputs, apis } };
    for (const old of held) if (!this.#held().includes(old)) this.content.delete(old);
    this.content.set(inputs, whole);
  }

  forget(): void {
    for (const inputs of this.#held()) this.content.delete(inputs);
  }

  /** After an upgrade, the last trace before it is the closest to what Flux rendered. */
  #before(revision: number): Baseline | undefined {
    return this.#latest && this.#latest.revision !== revision ? this.#latest.baseline : this.#baseline;
  }

  #held(): Inputs[] {
    return [this.#baseline, this.#latest?.baseline].flatMap((each) => (each ? [each.inputs] : []));
  }
}
