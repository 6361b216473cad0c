import { isWarmUp } from '../reasons.js';
import { describeRef, refId, sameKind } from '../refs.js';
import { formatDuration } from '../time.js';
import type { Query } from '../trace/query.js';
import { placementOf, waveErrorOf, type Placement } from './placement.js';
import { hold, wait, type Refusal } from './refusal.js';
import { bearsOn } from './rollout-rules.js';
import type { Suspect } from './rollout.js';
import type { TargetState } from './state.js';

/** Orders the traced releases by `spec.dependsOn`, by wave, and by whose objects they look up. */
export class Order {
  constructor(private readonly placements: ReadonlyMap<string, Placement>) {}

  /** Why a release may not be forced before others, if that is so. */
  refusalOf(known: TargetState, soakMs: number, now: number): Refusal | undefined {
    const error = waveErrorOf(known.target);
    // Taken for 0, a release that was meant to be last would go first.
    if (error !== undefined) return hold('InvalidInput', `${error}; correct it, or approve the plan`);
    const own = placementOf(known);
    for (const { dependency, isDeclared, lag } of this.#laggingDependencies(own)) {
      const name = describeRef(dependency.ref);
      const message = isDeclared
        ? `waiting for its dependency ${name}, which ${lag}`
        : `it looks up objects that come from ${name}, which ${lag}`;
      return { ...wait('AwaitingDependency', message), waitsFor: dependency.ref };
    }

    // From the end of each wave: the release that is named then tends to finish last, and the message seldom changes.
    const earlier = [...this.placements.values()]
      .filter(({ wave }) => wave < own.wave)
      .reverse()
      .sort((a, b) => a.wave - b.wave);
    for (const other of earlier) {
      const lag = lagOf(other, own, true);
      if (lag === undefined || this.#effectiveWave(other) >= own.wave) continue;
      const message = `waiting for wave ${other.wave}, where ${describeRef(other.ref)} ${lag}`;
      return { ...wait('AwaitingWave', message), waitsFor: other.ref };
    }
    return soakOf(earlier, own, soakMs, now);
  }

  /** Whether the second release waits now, and cannot go on before the first has been upgraded. */
  comesBefore(firstId: string, secondId: string): boolean {
    const [first, second] = [this.placements.get(firstId), this.placements.get(secondId)];
    if (!first || second?.waitsFor === undefined) return false;
    return this.#reach(second, anyDependencies).has(firstId) || first.wave < this.#effectiveWave(second);
  }

  /**
   * Direct or not. Those that depend on the release in turn are left out, so that a cycle cannot hang. A lookup never
   * overrides the order that someone has declared.
   */
  *#laggingDependencies(
    own: Placement,
  ): Generator<{ dependency: Placement; isDeclared: boolean; lag: string }> {
    const declared = this.#reach(own, declaredDependencies);
    for (const [id, dependency] of this.#reach(own, anyDependencies)) {
      const isDeclared = declared.has(id);
      const lag = isDeclared || dependency.wave <= own.wave ? lagOf(dependency, own, isDeclared) : undefined;
      if (lag === undefined) continue;
      const edges = isDeclared ? declaredDependencies : anyDependencies;
      if (!this.#reach(dependency, edges).has(refId(own.ref))) yield { dependency, isDeclared, lag };
    }
  }

  #reach(start: Placement, edges: (placement: Placement) => readonly string[]): Map<string, Placement> {
    const found = new Map<string, Placement>();
    const ids = new Set(edges(start));
    for (const id of ids) {
      const placement = this.placements.get(id);
      if (placement === undefined) continue;
      found.set(id, placement);
      for (const next of edges(placement)) ids.add(next);
    }
    return found;
  }

  /** A release that waits for a dependency in a later wave moves to that wave, or each would wait for the other. */
  #effectiveWave(placement: Placement): number {
    const chain = new Set([placement]);
    for (const each of chain) {
      for (const { dependency } of this.#laggingDependencies(each)) chain.add(dependency);
      // Flux keeps a release from being Ready, and so from being traced, until its dependencies are.
      const declared = each.readySince === undefined ? this.#reach(each, declaredDependencies).values() : [];
      for (const dependency of declared) if (dependency.readySince === undefined) chain.add(dependency);
    }
    return Math.max(...[...chain].map(({ wave }) => wave));
  }
}

function declaredDependencies({ dependsOn }: Placement): readonly string[] {
  return dependsOn;
}

function anyDependencies({ dependsOn, looksUpFrom }: Placement): readonly string[] {
  return [...dependsOn, ...looksUpFrom];
}

/** What a release has left to do for an input of the waiter's plan, as the end of a sentence. */
function lagOf(other: Placement, waiter: Placement, isDeclared: boolean): string | undefined {
  const { entry, forcing, readySince, doubt } = other;
  const { inputs = [], since = 0 } = waiter.candidate ?? {};
  for (const suspect of inputs) {
    const { key, version, name } = suspect;
    const forced = entry?.inputs.get(key);
    const result = entry && forced !== undefined ? { ...entry, version: forced } : undefined;
    if (result?.watching) return `was upgraded for ${name}, and its pods have yet to stay ready`;
    if (result?.result === 'failed' && (!result.final || bearsOn(result, { version, since })))
      return `failed its upgrade for ${name}`;
    if (forcing.includes(key) || other.candidate?.inputs.some((each) => each.key === key))
      return `has not been upgraded for ${name} yet`;
    if (result?.result === 'succeeded' && readySince === undefined)
      return `was upgraded for ${name}, and is not Ready now`;
    // Where nobody has declared an order, only a trace that is under way is worth the wait.
    if (doubt && (isDeclared || isWarmUp(doubt)) && mayRead(other, suspect, waiter))
      return `may read ${name} too, and is not known to be in sync (${doubt})`;
  }
  return undefined;
}

function mayRead(
  { lookups, chart, cluster, candidate }: Placement,
  { query }: Suspect,
  waiter: Placement,
): boolean {
  // With a plan, it has shown whether it would make the same change.
  if (query === undefined) return chart === waiter.chart && candidate === undefined;
  const overlaps = (a?: string, b?: string): boolean => a === undefined || b === undefined || a === b;
  const finds = (lookup: Query): boolean =>
    sameKind(lookup, query) &&
    overlaps(lookup.namespace, query.namespace) &&
    overlaps(lookup.name, query.name);
  return cluster === waiter.cluster && (lookups?.some(finds) ?? true);
}

function soakOf(
  earlier: readonly Placement[],
  { candidate }: Placement,
  soakMs: number,
  now: number,
): Refusal | undefined {
  const [last] = earlier
    .filter(
      ({ entry }) =>
        entry?.result === 'succeeded' && candidate?.inputs.some(({ key }) => entry.inputs.has(key)),
    )
    .sort((a, b) => (b.readySince ?? 0) - (a.readySince ?? 0));
  const until = (last?.readySince ?? 0) + soakMs;
  if (last === undefined || soakMs === 0 || now >= until) return undefined;
  const message = `waiting for wave ${last.wave} to stay Ready for ${formatDuration(soakMs)} (trace.soak)`;
  return { ...wait('AwaitingWave', message), until, waitsFor: last.ref };
}
