import type { KubeObject } from '../../domain/objects.js';
import type { Conclusion, Finding } from '../../domain/trace/finding.js';
import { queryId } from '../../domain/trace/query.js';
import type { Inputs } from '../inputs/inputs.js';
import { Vocabulary } from '../load/vocabulary.js';
import { learn, type Noise, type Change } from './ignored-fields.js';
import type { Trace } from '../trace.js';
import { Convergence } from './convergence.js';

/** What the passes over one release add up to: its finding, and what its inputs were before it went stale. */
export class History {
  finding: Finding | undefined;
  readonly #convergence = new Convergence();
  #noise = new Map<string, Noise>();
  #gist: string | undefined;
  #baseline: Inputs | undefined;
  #latest: { readonly revision: number; readonly inputs: Inputs } | undefined;
  #shrunk: { readonly lengths: string; readonly at: number } | undefined;

  /** What the lookups found when the release was last in sync or, if it has been upgraded since, just before that. */
  inputsBefore(revision: number): Inputs | undefined {
    return this.#latest && this.#latest.revision !== revision ? this.#latest.inputs : this.#baseline;
  }

  /** `wasNoise`: only fields that had been seen not to matter had changed. `now` is the time of day. */
  record(release: KubeObject, revision: number, trace: Trace, wasNoise: boolean, now: number): Change {
    const {
      basis,
      dependencies,
      objects,
      provisional,
      lookups,
      vocabulary = new Vocabulary(),
      inputs,
    } = trace;
    const gist = gistOf(trace.conclusion);
    const sameBasis = this.finding?.basis === basis;
    const result =
      sameBasis && gist === this.#gist ? 'same' : sameBasis && wasNoise ? 'noise-mattered' : 'changed';
    this.#gist = gist;
    this.#noise = new Map(
      lookups.map((lookup) => {
        const id = queryId(lookup.query);
        const noise = learn(this.#noise.get(id), lookup, vocabulary, result);
        return [id, { ...noise, dependency: { ...noise.dependency, found: lookup.objects.length } }];
      }),
    );
    if (inputs) {
      this.#baseline = trace.conclusion.state === 'stale' ? this.inputsBefore(revision) : inputs;
      this.#latest = { revision, inputs };
    }

    const outside = [...(inputs ?? [])].flatMap(([id, { own, input }]) =>
      own ? [] : [[id, [input.version, this.#noise.get(id)?.input ?? '']] as const],
    );
    const noise = [...this.#noise.values()];
    this.finding = {
      basis,
      objects,
      provisional,
      conclusion: this.#withShrinking(
        this.#convergence.judge(release, trace.conclusion, new Map(outside)),
        trace,
        now,
      ),
      dependencies: [...dependencies, ...noise.map(({ dependency }) => dependency)],
      inputs: noise.map(({ input }) => input),
    };
    return result;
  }

  /** Each further loss starts the wait again. */
  #withShrinking(conclusion: Conclusion, { shrunk = [] }: Trace, now: number): Conclusion {
    if (conclusion.state === 'unknown') return conclusion;
    const lengths = shrunk.join();
    if (lengths !== this.#shrunk?.lengths) this.#shrunk = { lengths, at: now };
    return conclusion.state === 'stale' && shrunk.length > 0
      ? { ...conclusion, shrunkAt: this.#shrunk.at }
      : conclusion;
  }
}

/** Without the values, so that an input which never rests still comes to a force. That plan is made again first. */
function gistOf(conclusion: Conclusion): string {
  return JSON.stringify(conclusion.state === 'stale' ? [conclusion.changes, conclusion.harms] : conclusion);
}
