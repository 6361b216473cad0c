import { describeRef, refId } from '../refs.js';
import { formatDuration } from '../time.js';
import { placementOf, waveErrorOf, type Placement } from './placement.js';
import { hold, wait, type Refusal } from './refusal.js';
import { bearsOn } from './rollout-rules.js';
import type { Candidate } from './rollout.js';
import type { TargetState } from './state.js';

/** Orders the traced releases by `spec.dependsOn` and by wave. A new leader rebuilds it from verdicts and ledgers. */
export class Order {
  readonly #placements = new Map<string, Placement>();
  readonly #waves = new Map<number, Map<string, Placement>>();
  /** For each release that waits, the one release that its message names. It cannot go on before that has changed. */
  readonly #waitsFor = new Map<string, string>();

  /** Takes in a release's state, which is undefined if it is not traced. Returns the releases that waited for a change of it. */
  take(id: string, known: TargetState | undefined, refusal: Refusal | undefined): string[] {
    if (refusal?.waitsFor) this.#waitsFor.set(id, refId(refusal.waitsFor));
    else this.#waitsFor.delete(id);
    const old = this.#placements.get(id);
    const placement = known && placementOf(known, old);
    if (old && old.wave !== placement?.wave) this.#leaveWave(old.wave, id);
    if (placement) {
      const wave = this.#waves.get(placement.wave) ?? new Map<string, Placement>();
      this.#waves.set(placement.wave, wave.set(id, placement));
      this.#placements.set(id, placement);
    } else this.#placements.delete(id);
    if (this.#waitsFor.size === 0 || JSON.stringify(old) === JSON.stringify(placement)) return [];
    return [...this.#waitsFor].flatMap(([waiter, awaited]) => (awaited === id ? waiter : []));
  }

  /** Why a release may not be forced before others, if that is so. */
  refusalOf(known: TargetState, candidate: Candidate, soakMs: number, now: number): Refusal | undefined {
    const error = waveErrorOf(known.target);
    // Taken for 0, a release that was meant to be last would go first.
    if (error !== undefined) return hold('InvalidInput', `${error}; correct it, or approve the plan`);
    const own = { ...placementOf(known), candidate };
    for (const { dependency, lag } of this.#laggingDependencies(own)) {
      const message = `waiting for its dependency ${describeRef(dependency.ref)}, which ${lag}`;
      return { ...wait('AwaitingDependency', message), waitsFor: dependency.ref };
    }

    // From the end of each wave: the release that is named then tends to finish last, and the message seldom changes.
    const earlier = [...this.#waves]
      .filter(([wave]) => wave < own.wave)
      .sort(([a], [b]) => a - b)
      .flatMap(([, placements]) => [...placements.values()].reverse());
    for (const other of earlier) {
      const lag = lagOf(other, candidate);
      if (lag === undefined || this.#effectiveWave(other) >= own.wave) continue;
      const message = `waiting for wave ${other.wave}, where ${describeRef(other.ref)} ${lag}`;
      return { ...wait('AwaitingWave', message), waitsFor: other.ref };
    }
    return soakOf(earlier, candidate, soakMs, now);
  }

  /** Whether the second release waits now, and cannot go on before the first has been upgraded. */
  comesBefore(firstId: string, secondId: string): boolean {
    const [first, second] = [this.#placements.get(firstId), this.#placements.get(secondId)];
    if (!first || !second || !this.#waitsFor.has(secondId)) return false;
    return this.#dependencies(second).has(firstId) || first.wave < this.#effectiveWave(second);
  }

  /** Direct or not. Those that depend on the release in turn are left out, so that a cycle cannot hang. */
  *#laggingDependencies(own: Placement): Generator<{ dependency: Placement; lag: string }> {
    if (own.candidate === undefined) return;
    for (const dependency of this.#dependencies(own).values()) {
      const lag =
        lagOf(dependency, own.candidate) ??
        (dependency.unplanned && `may be stale too (${dependency.unplanned})`);
      if (lag !== undefined && !this.#dependencies(dependency).has(refId(own.ref))) yield { dependency, lag };
    }
  }

  #dependencies({ dependsOn }: Placement): Map<string, Placement> {
    const found = new Map<string, Placement>();
    const ids = new Set(dependsOn);
    for (const id of ids) {
      const placement = this.#placements.get(id);
      if (placement) found.set(id, placement);
      for (const next of placement?.dependsOn ?? []) ids.add(next);
    }
    return found;
  }

  /** A release that waits for a dependency in a later wave moves to that wave, or each would wait for the other. */
  #effectiveWave(placement: Placement): number {
    const chain = new Set([placement]);
    for (const each of chain)
      for (const { dependency } of this.#laggingDependencies(each)) chain.add(dependency);
    return Math.max(...[...chain].map(({ wave }) => wave));
  }

  #leaveWave(wave: number, id: string): void {
    const placements = this.#waves.get(wave);
    placements?.delete(id);
    if (placements?.size === 0) this.#waves.delete(wave);
  }
}

/** What a release has left to do for an input of the candidate's, as the end of a sentence. */
function lagOf(
  { entry, pending, readySince, tracingSince }: Placement,
  candidate: Candidate,
): string | undefined {
  const { inputs, since } = candidate;
  for (const { key, version, name } of inputs) {
    const forced = entry?.inputs.get(key);
    const result = entry && forced !== undefined ? { ...entry, version: forced } : undefined;
    if (result?.result === 'failed' && (!result.final || bearsOn(result, { version, since })))
      return `failed its upgrade for ${name}`;
    if (pending.includes(key)) return `has not been upgraded for ${name} yet`;
    if (result?.result === 'succeeded' && readySince === undefined)
      return `was upgraded for ${name}, and is not Ready now`;
  }
  // Traces end in any order. One that began after the candidate's plan was made is for another change.
  return tracingSince !== undefined && tracingSince <= since ? 'is still being traced' : undefined;
}

function soakOf(
  earlier: readonly Placement[],
  { inputs }: Candidate,
  soakMs: number,
  now: number,
): Refusal | undefined {
  const [last] = earlier
    .filter(({ entry }) => entry?.result === 'succeeded' && inputs.some(({ key }) => entry.inputs.has(key)))
    .sort((a, b) => (b.readySince ?? 0) - (a.readySince ?? 0));
  const until = (last?.readySince ?? 0) + soakMs;
  if (last === undefined || soakMs === 0 || now >= until) return undefined;
  const message = `waiting for wave ${last.wave} to stay Ready for ${formatDuration(soakMs)} (trace.soak)`;
  return { ...wait('AwaitingWave', message), until, waitsFor: last.ref };
}
