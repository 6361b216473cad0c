import { isDeepStrictEqual } from 'node:util';
import { parseRelease, type Release } from '../../domain/helm-release.js';
import type { KubeObject } from '../../domain/objects.js';
import { kindOf } from '../../domain/refs.js';
import { basisOf } from '../../domain/trace/basis.js';
import type { Conclusion, Finding } from '../../domain/trace/finding.js';
import { queryId } from '../../domain/trace/query.js';
import { bounded, recalledBaseline, storedBaseline, type Memory } from '../inputs/memory.js';
import { Vocabulary } from '../load/vocabulary.js';
import type { Trace } from '../trace.js';
import { Baselines, type OldContent } from './baselines.js';
import { Convergence } from './convergence.js';
import { ForcedPlans } from './forced-plans.js';
import { learn, type Change, type Noise } from './ignored-fields.js';
import type { Baseline } from '../inputs/inputs.js';
import { hasSecretWord } from '../../domain/trace/secret-words.js';

type InSync = NonNullable<Memory['inSync']>;

/** What the traces of one release add up to: its finding, its baseline, and what the next process should know. */
export class History {
  finding: Finding | undefined;
  /** It is replaced only when that is worth a write. */
  memory: Memory | undefined;
  readonly baselines: Baselines;
  readonly plans: ForcedPlans;
  readonly #convergence = new Convergence();
  #noise = new Map<string, Noise>();
  #gist: string | undefined;
  #hasSecretNames = false;
  #shrunk: Memory['shrunk'];

  /** `recalled` is what an earlier process knew. */
  constructor(release: Release, content: OldContent, recalled?: Memory) {
    this.memory = recalled;
    this.#shrunk = recalled?.shrunk;
    this.plans = new ForcedPlans(recalled?.plans);
    this.baselines = new Baselines(
      content,
      release.newest?.version ?? 0,
      recalledBaseline(recalled, release),
    );
  }

  get hasChurn(): boolean {
    return [...this.#noise.values()].some(({ hasChurn }) => hasChurn);
  }

  /** Takes over an earlier process's verdict. Like any finding, it holds only while all that it read is unchanged. */
  resume({ basis, dependencies, objects, unserved }: InSync): void {
    const conclusion = { state: 'fresh', unserved } as const;
    this.finding = {
      basis,
      dependencies,
      objects,
      conclusion,
      inputs: [],
      provisional: false,
      isRecalled: true,
    };
  }

  /** `wasNoise`: only fields that had been seen not to matter had changed. `now` is the time of day. */
  record(object: KubeObject, trace: Trace, wasNoise: boolean, now: number, apis?: Baseline['apis']): Change {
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
    const change =
      sameBasis && gist === this.#gist ? 'same' : sameBasis && wasNoise ? 'noise-mattered' : 'changed';
    this.#gist = gist;
    this.#noise = new Map(
      lookups.map((lookup) => {
        const id = queryId(lookup.query);
        const noise = learn(this.#noise.get(id), lookup, vocabulary, change);
        return [
          id,
          {
            ...noise,
            dependency: { ...noise.dependency, found: lookup.objects.length },
          },
        ];
      }),
    );
    this.baselines.record(parseRelease(object).newest?.version ?? 0, trace, apis);

    const outside = [...(inputs ?? [])].flatMap(([id, { own, input }]) =>
      own ? [] : [[id, [input.version, this.#noise.get(id)?.input ?? '']] as const],
    );
    const conclusion = this.#convergence.judge(object, trace.conclusion, new Map(outside));
    const noise = [...this.#noise.values()];
    this.finding = {
      ...{ basis, objects, provisional, secretWords: trace.secretWords },
      deviation: this.plans.record(object, trace),
      conclusion: this.#withShrinking(conclusion, trace, now),
      dependencies: [...dependencies, ...noise.map(({ dependency }) => dependency)],
      inputs: noise.map(({ input }) => input),
    };
    return change;
  }

  /** Brings `memory` up to the trace that was recorded last. `setting` is what else a verdict of "in sync" rests on. */
  remember(
    release: Release,
    { inputs, lookups, secretWords = new Set() }: Trace,
    setting?: Pick<InSync, 'tracer' | 'apis'>,
  ): void {
    if (inputs === undefined || this.finding === undefined) return;
    const { conclusion, objects, dependencies } = this.finding;
    // The baseline names each lookup, and the verdict each object too. A name that comes from a Secret is not stored.
    if (conclusion.state === 'fresh') this.#hasSecretNames = false;
    this.#hasSecretNames ||= lookups.some(({ query }) => hasSecretWord(queryId(query), secretWords));
    const revision = release.newest?.version ?? 0;
    const baseline = this.#hasSecretNames ? undefined : this.baselines.of(revision);
    const inSync =
      conclusion.state === 'fresh' && setting && baseline && secretWords.size === 0
        ? { ...setting, unserved: [...conclusion.unserved] }
        : undefined;
    const next = bounded({
      version: 1,
      baseline: baseline && storedBaseline(baseline, revision),
      shrunk: this.#shrunk,
      plans: this.plans.outlines.length > 0 ? [...this.plans.outlines] : undefined,
      inSync: inSync && {
        ...inSync,
        basis: basisOf(release),
        objects: [...objects],
        dependencies: dependencies.map(({ namespace, name, version, found, inHub, ...rest }) => ({
          ...kindOf(rest),
          ...{ namespace, name, version, found, inHub },
        })),
      },
    });
    if (this.memory === undefined || isWorthAWrite(this.memory, next)) this.memory = next;
  }

  /** Each further loss starts the wait again. */
  #withShrinking(conclusion: Conclusion, { shrunk }: Trace, now: number): Conclusion {
    if (shrunk?.length === 0 || conclusion.state === 'fresh') this.#shrunk = undefined;
    if (conclusion.state !== 'stale' || !shrunk?.length) return conclusion;
    const known = new Set(this.#shrunk?.losses);
    const since = shrunk.every((id) => known.has(id)) ? this.#shrunk?.at : undefined;
    this.#shrunk = { losses: [...shrunk], at: Math.min(since ?? now, now) };
    return { ...conclusion, shrunkAt: this.#shrunk.at };
  }
}

/** Without the values, so that an input which never rests still comes to a force. That plan is made again first. */
function gistOf(conclusion: Conclusion): string {
  return JSON.stringify(conclusion.state === 'stale' ? [conclusion.changes, conclusion.harms] : conclusion);
}

/** An input that was written to no effect is noise: at worst, the next process renders once. */
function isWorthAWrite(old: Memory, next: Memory): boolean {
  const essence = ({ baseline, inSync, ...rest }: Memory): unknown =>
    JSON.parse(
      JSON.stringify({
        ...rest,
        baseline: baseline && {
          ...baseline,
          lookups: baseline.lookups.map(({ name, members }) => name && members.length),
        },
        inSync: inSync && {
          ...inSync,
          dependencies: inSync.dependencies.filter(({ found }) => found === undefined),
        },
      }),
    );
  return !isDeepStrictEqual(essence(old), essence(next));
}
