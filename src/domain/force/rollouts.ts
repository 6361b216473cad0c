import { compareRefs, refId, type Ref } from '../refs.js';
import { demandsOf } from './demands.js';
import type { RolloutEntry } from './ledger.js';
import { Order } from './order.js';
import { ledgerOf } from './phase.js';
import type { Halt, Refusal } from './refusal.js';
import { bearsOn, halts, ResultCount, widthOf, type Result } from './rollout-rules.js';
import {
  candidateOf,
  describeHalt,
  lateProgressOf,
  ownEntry,
  type Candidate,
  type RolloutView,
} from './rollout.js';
import type { TargetState } from './state.js';
import type { Step } from './step.js';

/** What a target means to the others that share an input with it. */
interface Influence {
  readonly entry?: RolloutEntry;
  /** The inputs for which it has a force in flight, or is confirming one. */
  readonly forcing: readonly string[];
  /** Flux has yet to run its force, long after that was sent. */
  readonly isUnanswered: boolean;
  /** It has failed, and could be forced again now. */
  readonly goesFirst: boolean;
  /** It has failed, and its retry waits for a dependency or an earlier wave. */
  readonly retryWaits: boolean;
}

interface Member extends Influence {
  readonly ref: Ref;
  readonly candidate?: Candidate;
  /** What the rollouts told it, if it is waiting on them. */
  readonly answer?: string;
}

interface Rollout {
  readonly successes: ResultCount;
  readonly forcing: readonly string[];
  readonly hasFirst: boolean;
  /** The failed and the unanswered forces. */
  readonly failures: readonly Result[];
  readonly haltedBy?: Omit<Halt, 'input'>;
}

/** Adds up the steps of all targets into the rollout of each input. It keeps nothing that their ledgers do not. */
export class Rollouts implements RolloutView {
  readonly #members = new Map<string, Member>();
  readonly #idsByInput = new Map<string, Set<string>>();
  readonly #rollouts = new Map<string, Rollout>();
  readonly #order = new Order();

  constructor(readonly isComplete: () => boolean) {}

  /** A target that has failed is not held by its own halt: only its next force can show that the input is good again. */
  halt({ id, inputs, since, failure }: Candidate): Halt | undefined {
    for (const { key, version, name } of inputs) {
      const rollout = failure?.inputs.has(key) ? undefined : this.#rollout(key);
      if (rollout?.haltedBy === undefined) continue;
      const { failures, successes } = rollout;
      const open = failures.filter(({ final }) => !final);
      // With no retry left to test a new version of the input, the next release has to.
      if (open.length === 0 && !failures.some((each) => bearsOn(each, { version, since }))) continue;
      // A halt must not stop the releases that those retries wait for.
      const others = open.filter(({ ref }) => !this.#order.comesBefore(id, refId(ref)));
      if (others.length === open.length || halts(others, successes))
        return { input: name, ...rollout.haltedBy };
    }
    return undefined;
  }

  outOfOrder(known: TargetState, candidate: Candidate, soakMs: number, now: number): Refusal | undefined {
    return this.#order.refusalOf(known, candidate, soakMs, now);
  }

  crowdedInput({ id, inputs, since, failure }: Candidate): string | undefined {
    return inputs.find(({ key, version }) => {
      const rollout = this.#rollout(key);
      if (rollout === undefined) return false;
      const others = rollout.forcing.filter((other) => other !== id).length;
      return (rollout.hasFirst && !failure) || others >= widthOf({ version, since }, rollout.successes);
    })?.name;
  }

  /** Takes in a step. Returns the targets that must be decided again, each found when the last has been. */
  take(step: Step): Iterable<string> {
    const { state, before, decision, deferrals } = step;
    const ref = (state ?? before)?.ref;
    if (ref === undefined) return [];
    const id = refId(ref);
    // Nothing could fix the failure of a release that is no longer traced, and so it would halt for ever.
    const traced = state?.claims.some(({ gate }) => gate.traces) ? state : undefined;
    const refusals = [
      ...(decision && decision.action !== 'force' ? [decision] : []),
      ...(deferrals?.values() ?? []),
    ];
    const ordering = refusals.find(({ waitsFor }) => waitsFor);
    const waiters = this.#order.take(id, traced, ordering);
    return this.#outdated(
      waiters,
      this.#update(id, traced && this.#memberOf(traced, step, ordering !== undefined)),
    );
  }

  /** Returns the inputs whose rollouts have changed. */
  #update(id: string, member: Member | undefined): Iterable<string> {
    const old = this.#members.get(id);
    if (old === undefined && member === undefined) return [];
    if (member) this.#members.set(id, member);
    else this.#members.delete(id);

    const [before, after] = [inputsOf(old), inputsOf(member)];
    for (const key of before) if (!after.has(key)) this.#leave(key, id);
    for (const key of after) this.#idsByInput.set(key, (this.#idsByInput.get(key) ?? new Set()).add(id));
    if (sameInfluence(old, member)) return [];
    const changed = new Set([...before, ...after]);
    for (const key of changed) this.#rollouts.delete(key);
    return changed;
  }

  *#outdated(waiters: readonly string[], inputs: Iterable<string>): Iterable<string> {
    yield* waiters;
    for (const key of inputs) {
      for (const id of [...(this.#idsByInput.get(key) ?? [])]) {
        const { candidate, answer } = this.#members.get(id) ?? {};
        if (candidate && answer !== undefined && answer !== this.#answer(candidate)) yield id;
      }
    }
  }

  #answer(candidate: Candidate): string {
    const halt = this.halt(candidate);
    return `${halt ? describeHalt(halt) : ''}${this.crowdedInput(candidate) ?? ''}`;
  }

  #memberOf(known: TargetState, { decision, next }: Step, waitsForOthers: boolean): Member | undefined {
    const { ref, phase } = known;
    const entry = ledgerOf(phase)?.rollout;
    const candidate = demandsOf(known)
      .map(({ verdict }) => candidateOf(known, verdict))
      .find((each) => each);
    const isUnchecked = phase.name === 'judging' && phase.awaitsCheck;
    const sent =
      phase.name === 'sending' || phase.name === 'running' || isUnchecked
        ? ownEntry(phase.ledger)
        : undefined;
    if (!entry && !candidate && !sent) return undefined;

    const confirming = next.job === 'force' ? (candidate?.inputs ?? []) : [];
    const forcing =
      next.slot === 'taken' || isUnchecked
        ? [...(sent?.inputs.keys() ?? []), ...confirming.map(({ key }) => key)]
        : [];
    const reason = decision?.action === 'force' ? undefined : decision?.reason;
    const goesFirst = candidate?.failure !== undefined && reason === 'Queued';
    const retryWaits = candidate?.failure !== undefined && waitsForOthers;
    const waits = candidate !== undefined && (reason === 'Queued' || reason === 'RolloutHalted');
    const late = lateProgressOf(known);
    const isUnanswered = late !== undefined && late.phase !== 'ended';
    const answer = waits ? this.#answer(candidate) : undefined;
    return { ref, entry, forcing, isUnanswered, goesFirst, retryWaits, candidate, answer };
  }

  #leave(key: string, id: string): void {
    const ids = this.#idsByInput.get(key);
    ids?.delete(id);
    if (ids?.size !== 0) return;
    this.#idsByInput.delete(key);
    this.#rollouts.delete(key);
  }

  #rollout(key: string): Rollout | undefined {
    const ids = this.#idsByInput.get(key);
    if (ids === undefined) return undefined;
    const rollout =
      this.#rollouts.get(key) ??
      rolloutOf(
        key,
        [...ids].flatMap((id) => this.#members.get(id) ?? []),
      );
    this.#rollouts.set(key, rollout);
    return rollout;
  }
}

function rolloutOf(key: string, members: readonly Member[]): Rollout {
  const results = (counts: (member: Member) => boolean): Result[] =>
    members.filter(counts).flatMap(({ ref, entry }) => {
      const version = entry?.inputs.get(key);
      return entry && version !== undefined
        ? { ref, version, since: entry.since, at: entry.at, final: entry.final }
        : [];
    });
  const succeeded = results(({ entry }) => entry?.result === 'succeeded');
  const successes = new ResultCount(succeeded);
  // A final failure stops counting once another version of the input has succeeded.
  const failures = results(({ entry }) => entry?.result === 'failed').filter(
    ({ final, version, at }) =>
      !final || !succeeded.some((later) => later.at > at && later.version !== version),
  );
  // These count too: if more forces were sent meanwhile, a Flux that is down or behind would run them all at once.
  const unanswered = results(({ isUnanswered }) => isUnanswered);
  return {
    successes,
    failures: [...failures, ...unanswered],
    forcing: members.filter(({ forcing }) => forcing.includes(key)).map(({ ref }) => refId(ref)),
    hasFirst: members.some(({ goesFirst, entry }) => goesFirst && entry?.inputs.has(key)),
    haltedBy: halts([...failures, ...unanswered], successes)
      ? { failed: refsOf(failures), unanswered: refsOf(unanswered) }
      : undefined,
  };
}

function refsOf(results: readonly Result[]): Ref[] {
  return results.map(({ ref }) => ref).sort(compareRefs);
}

function inputsOf(member: Member | undefined): Set<string> {
  const { entry, forcing = [], candidate } = member ?? {};
  return new Set([
    ...(entry?.inputs.keys() ?? []),
    ...forcing,
    ...(candidate?.inputs.map(({ key }) => key) ?? []),
  ]);
}

const NO_INFLUENCE: Influence = { forcing: [], isUnanswered: false, goesFirst: false, retryWaits: false };

function sameInfluence(a = NO_INFLUENCE, b = NO_INFLUENCE): boolean {
  return (
    a.entry === b.entry &&
    a.isUnanswered === b.isUnanswered &&
    a.goesFirst === b.goesFirst &&
    a.retryWaits === b.retryWaits &&
    a.forcing.join() === b.forcing.join()
  );
}
