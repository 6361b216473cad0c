import { isDeepStrictEqual } from 'node:util';
import { parseRelease, type Release } from '../../domain/helm-release.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Conclusion, Finding } from '../../domain/trace/finding.js';
import { queryId } from '../../domain/trace/query.js';
import { hasSecretWord } from '../../domain/trace/secret-words.js';
import { withContent, type Baseline } from '../inputs/inputs.js';
import { bounded, parseMemory, recalledBaseline, storedBaseline, type Memory } from '../inputs/memory.js';
import { Vocabulary } from '../load/vocabulary.js';
import type { Trace } from '../trace.js';
import { baselinesAfter, type BaselineCache } from './baselines.js';
import type { Cycles } from './cycles.js';
import { ForcedPlans } from './forced-plans.js';
import { learn, type Change, type Noise } from './ignored-fields.js';
import { digestOf, type ServedApis } from './served-apis.js';
import type { LiveReader } from '../../domain/reads.js';

/** What the histories of all releases share. */
export interface Shared {
  readonly baselines: BaselineCache;
  readonly cycles: Cycles;
  readonly identity: string;
}

/** What the traces of one release add up to: its finding, its baseline, and what the next process should know. */
export class History {
  finding: Finding | undefined;
  /** It is replaced only when that is worth a write. */
  memory: Memory | undefined;
  readonly plans: ForcedPlans;
  /** What the finding assumes of the served APIs. */
  #apis: { readonly groups: Trace['apiGroups']; readonly digest?: string } | undefined;
  #noise = new Map<string, Noise>();
  #gist: string | undefined;
  #hasSecretNames = false;
  #shrunk: Memory['shrunk'];

  /** `recalled` is what an earlier process knew. */
  constructor(
    private readonly shared: Shared,
    recalled?: Memory,
  ) {
    this.memory = recalled;
    this.#shrunk = recalled?.shrunk;
    this.plans = new ForcedPlans(recalled?.plans);
  }

  baselineOf(release: Release): Baseline | undefined {
    const [known, revision] = [this.shared.baselines.get(this), release.newest?.version ?? 0];
    if (known === undefined) return recalledBaseline(this.memory, revision);
    return known.revision === revision ? known.current : known.next;
  }

  get hasChurn(): boolean {
    return [...this.#noise.values()].some(({ hasChurn }) => hasChurn);
  }

  /** Takes over an earlier process's verdict, if that was "in sync". The gate checks the rest of what it rests on. */
  resume(served: ServedApis): boolean {
    if (this.finding || this.memory?.inSync?.tracer !== this.shared.identity) return false;
    const { apis, unserved, ...read } = this.memory.inSync;
    if (digestOf(apis.groups, served) !== apis.digest) return false;
    const conclusion = { state: 'fresh', unserved } as const;
    this.#apis = apis;
    this.finding = { ...read, conclusion, inputs: [], provisional: false, isRecalled: true };
    return true;
  }

  /** After `resume`, so that a later change is judged as well as if there had been no restart. It costs no render. */
  async relearn(cluster: LiveReader, apis: ServedApis): Promise<void> {
    const revision = this.memory?.baseline?.revision ?? 0;
    const recalled = recalledBaseline(this.memory, revision);
    if (recalled === undefined) return;
    const next = {
      inputs: await withContent(recalled.inputs, cluster),
      apis,
      claimOwners: recalled.claimOwners,
    };
    this.shared.baselines.set(this, { revision, current: { ...recalled, ...next }, next });
  }

  assumesOther(served: ServedApis): boolean {
    return this.#apis !== undefined && this.#apis.digest !== digestOf(this.#apis.groups, served);
  }

  /** For when the finding does not hold, for a reason that no read shows. */
  voidFinding(): void {
    this.finding &&= { ...this.finding, basis: '' };
    this.#apis = undefined;
  }

  /** `now` is the time of day. */
  record(object: KubeObject, trace: Trace, now: number, served?: ServedApis): Change {
    const { basis, objects, provisional, secretWords, lookups, inputs, apiGroups } = trace;
    const release = parseRelease(object);
    const revision = release.newest?.version ?? 0;
    const gist = gistOf(trace.conclusion);
    const change = this.finding?.basis !== basis ? 'basis' : gist === this.#gist ? 'none' : 'conclusion';
    this.#gist = gist;
    this.#apis = { groups: apiGroups, digest: served && digestOf(apiGroups, served) };
    this.#noise = new Map(
      lookups.map((lookup) => {
        const id = queryId(lookup.query);
        return [id, learn(this.#noise.get(id), lookup, trace.vocabulary ?? new Vocabulary(), change)];
      }),
    );
    const before = this.baselineOf(release);
    const after = baselinesAfter(trace, before, served);
    if (after) this.shared.baselines.set(this, { ...after, revision });

    const outside = [...(inputs ?? [])].flatMap(([id, { own, input }]) =>
      own ? [] : [[id, [input.version, this.#noise.get(id)?.input ?? '']] as const],
    );
    const versions = new Map<string, readonly string[]>(outside).set('APIs', [this.#apis.digest ?? '']);
    const conclusion = this.shared.cycles.judge(object, trace.conclusion, versions);
    const noise = [...this.#noise.values()];
    this.finding = {
      ...{ basis, objects, provisional, secretWords },
      deviation: this.plans.record(object, trace),
      conclusion: this.#withShrinking(conclusion, trace, now),
      dependencies: [...trace.dependencies, ...noise.map(({ dependency }) => dependency)],
      inputs: noise.map(({ input }) => input),
    };
    if (inputs !== undefined) this.#remember(this.finding, after ? after.current : before, revision);
    return change;
  }

  #remember(finding: Finding, known: Baseline | undefined, revision: number): void {
    const { conclusion, secretWords = new Set() } = finding;
    // The baseline names each lookup, and the verdict each object too. A name that comes from a Secret is not stored.
    if (conclusion.state === 'fresh') this.#hasSecretNames = false;
    this.#hasSecretNames ||= [...this.#noise.keys()].some((id) => hasSecretWord(id, secretWords));
    const baseline = this.#hasSecretNames ? undefined : known;
    const isInSync = conclusion.state === 'fresh' && baseline && secretWords.size === 0;
    // The schema picks the fields that are stored, and drops a verdict that was reached without the served APIs.
    const next = bounded(
      parseMemory({
        version: 1,
        baseline: baseline && storedBaseline(baseline, revision),
        shrunk: this.#shrunk,
        plans: this.plans.outlines.length > 0 ? this.plans.outlines : undefined,
        inSync: isInSync
          ? { ...finding, ...conclusion, tracer: this.shared.identity, apis: this.#apis }
          : undefined,
      }) ?? { version: 1 },
    );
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
