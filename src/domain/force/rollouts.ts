import { distinct } from '../distinct.js';
import { compareRefs, describeRefs, refId, type Ref } from '../refs.js';
import { failuresMarkedOn } from './halt-mark.js';
import type { RolloutEntry } from './ledger.js';
import { Order } from './order.js';
import { ledgerOf } from './phase.js';
import { bearsOn, halts, hasAtLeast, hasRoom, type ForcedRelease, type Result } from './rollout-rules.js';
import { candidateOf, lateProgressOf, ownEntry, type Candidate } from './rollout.js';
import type { TargetState } from './state.js';
import type { Step } from './step.js';

/** Why the rollout of an input has stopped. */
interface Halt {
  readonly input: string;
  readonly message: string;
  readonly failed: readonly ForcedRelease[];
}

/** What a target means to the others that share an input with it. */
interface Influence {
  readonly entry?: RolloutEntry;
  /** The inputs for which it is confirming a force, has one in flight, or has workloads that are being watched. */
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
  readonly uid: string;
  readonly candidate?: Candidate;
  /** What the rollouts told it, if it is waiting on them. */
  readonly answer?: string;
}

interface Rollout {
  /** The newest come first, as those are the ones that count. */
  readonly successes: readonly Result[];
  /** A force that restarted nothing does not show that pods survive the input. */
  readonly successfulRestarts: readonly Result[];
  readonly forcing: readonly string[];
  readonly hasFirst: boolean;
  readonly failed: readonly Result[];
  /** These count as failures: if more forces were sent, a Flux that is down or behind would run them all at once. */
  readonly unanswered: readonly Result[];
}

/** Copies of an input may arrive this far apart, as External Secrets refreshes each once an hour by default. */
const SAME_TIME_MS = 3_600_000;

/** Adds up the steps of all targets into the rollout of each input. A new leader rebuilds it from their annotations. */
export class Rollouts {
  readonly order = new Order();
  readonly #members = new Map<string, Member>();
  readonly #idsByInput = new Map<string, Set<string>>();
  readonly #rollouts = new Map<string, Rollout>();
  /** Of each traced release. */
  readonly #uids = new Map<string, string>();

  /** `isComplete` says whether the ledger of every target has been read. */
  constructor(readonly isComplete: () => boolean) {}

  /** A target that has failed is not held by its own halt: only its next force can show that the input is good again. */
  halt({ id, planId, haltedPlan, inputs, since, failure }: Candidate): Halt | undefined {
    for (const { key, version, name, query } of inputs) {
      const rollout = failure?.inputs.has(key) ? undefined : this.#rollout(key);
      if (rollout === undefined) continue;
      const counts = (each: Result): boolean =>
        query !== undefined || haltedPlan !== undefined || each.since >= since - SAME_TIME_MS;
      const [failed, unanswered] = [rollout.failed.filter(counts), rollout.unanswered.filter(counts)];
      const failures = [...failed, ...unanswered];
      const successes = failed.some(hasRestarted) ? rollout.successfulRestarts : rollout.successes;
      if (!halts(failures, successes)) continue;
      const open = failures.filter(({ final }) => !final);
      // With no retry left to test a new version of the input, the next release has to.
      const isNew = haltedPlan !== planId && !failures.some((each) => bearsOn(each, { version, since }));
      if (open.length === 0 && isNew) continue;
      // A halt must not stop the releases that those retries wait for.
      const others = open.filter(({ ref }) => !this.order.comesBefore(id, refId(ref)));
      if (others.length === open.length || halts(others, successes))
        return { input: name, message: describeHalt(name, failed, unanswered), failed };
    }
    return undefined;
  }

  /** The recent failures of other releases that only the candidate could tell a new leader of, were they deleted. */
  failuresToMark({ id, inputs, since }: Candidate): ForcedRelease[] {
    const recent = inputs.flatMap(({ key, version }) => {
      const { failed = [], successfulRestarts = [], successes = [] } = this.#rollout(key) ?? {};
      const others = failed.filter(
        (each) => each.since >= since - SAME_TIME_MS && each.uid !== this.#uids.get(id),
      );
      if (others.length === 0) return [];
      // While one more failure would not halt the rollout, a patch of every waiting release is not worth it.
      const isSafe = hasAtLeast(
        others.length + 1,
        others.some(hasRestarted) ? successfulRestarts : successes,
        { version, since },
      );
      return isSafe ? others.filter(({ uid }) => this.#members.has(uid)) : others;
    });
    return distinct(recent, ({ uid }) => uid);
  }

  /** The input in whose rollout the candidate has to wait for others. */
  crowdedInput({ id, inputs, workloads, since, failure }: Candidate): string | undefined {
    return inputs.find(({ key, version }) => {
      const rollout = this.#rollout(key);
      if (rollout === undefined) return false;
      const others = rollout.forcing.filter((other) => other !== id).length;
      const successes = workloads.length > 0 ? rollout.successfulRestarts : rollout.successes;
      return (rollout.hasFirst && !failure) || !hasRoom(others, successes, { version, since });
    })?.name;
  }

  /** Takes in a step. Returns the targets that must be decided again, each found when the last has been. */
  take(step: Step): Iterable<string> {
    const { state, before, decision, deferrals } = step;
    const ref = (state ?? before)?.ref;
    if (ref === undefined) return [];
    const id = refId(ref);
    const traced = state?.claims.some(({ gate }) => gate.traces) ? state : undefined;
    const refusals = [
      ...(decision && decision.action !== 'force' ? [decision] : []),
      ...(deferrals?.values() ?? []),
    ];
    const ordering = refusals.find(({ waitsFor }) => waitsFor);
    const waiters = this.order.take(id, traced, ordering);
    const member = traced && this.#memberOf(traced, step, ordering !== undefined);
    return this.#outdated(waiters, [...this.#rememberGone(id, traced), ...this.#update(id, member)]);
  }

  /** The failure of a release that was deleted, or is no longer traced, is final. It stays as a member under its UID. */
  #rememberGone(id: string, traced: TargetState | undefined): string[] {
    const uid = traced?.target?.metadata.uid;
    const old = this.#members.get(id);
    if (uid === undefined) this.#uids.delete(id);
    else this.#uids.set(id, uid);
    const own = old?.entry?.result === 'failed' || old?.entry?.watching ? [{ ...old, entry: old.entry }] : [];
    const gone = [...own, ...(traced ? failuresMarkedOn(traced) : [])].filter(
      ({ ref, uid }) => this.#uids.get(refId(ref)) !== uid && !this.#members.has(uid),
    );
    return [
      // All releases of a gate leave for a moment when that is replaced.
      ...(uid === undefined ? [] : this.#update(uid, undefined)),
      ...gone.flatMap(({ ref, uid, entry }) => [
        ...this.#update(uid, {
          ...NO_INFLUENCE,
          ref,
          uid,
          entry: { ...entry, result: 'failed', final: true },
        }),
      ]),
    ];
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
    const { length } = this.failuresToMark(candidate);
    return [this.halt(candidate)?.message, this.crowdedInput(candidate), length].join();
  }

  #memberOf(known: TargetState, { decision, next }: Step, waitsForOthers: boolean): Member | undefined {
    const { ref, target, phase } = known;
    const entry = ledgerOf(phase)?.rollout;
    const candidate = candidateOf(known);
    const isUnchecked = phase.name === 'judging' && phase.awaitsCheck;
    const sent =
      phase.name === 'sending' || phase.name === 'running' || isUnchecked
        ? ownEntry(phase.ledger)
        : undefined;
    if (!entry && !candidate && !sent) return undefined;

    const confirming = next.job === 'force' ? (candidate?.inputs ?? []) : [];
    const inFlight =
      next.slot === 'taken' || isUnchecked
        ? [...(sent?.inputs.keys() ?? []), ...confirming.map(({ key }) => key)]
        : [];
    const forcing = [...inFlight, ...(entry?.watching ? entry.inputs.keys() : [])];
    const reason = decision?.action === 'force' ? undefined : decision?.reason;
    const goesFirst = candidate?.failure !== undefined && reason === 'Queued';
    const retryWaits = candidate?.failure !== undefined && waitsForOthers;
    const waits = candidate !== undefined && (reason === 'Queued' || reason === 'RolloutHalted');
    const late = lateProgressOf(known);
    const isUnanswered = late !== undefined && late.phase !== 'ended';
    const answer = waits ? this.#answer(candidate) : undefined;
    const uid = target?.metadata.uid ?? '';
    return { ref, uid, entry, forcing, isUnanswered, goesFirst, retryWaits, candidate, answer };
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
    members.filter(counts).flatMap(({ ref, uid, entry }) => {
      const version = entry?.inputs.get(key);
      return entry && version !== undefined ? { ...entry, ref, uid, entry, version } : [];
    });
  const succeeded = results(({ entry }) => entry?.result === 'succeeded').sort((a, b) => b.at - a.at);
  return {
    successes: succeeded,
    successfulRestarts: succeeded.filter(hasRestarted),
    // A final failure stops counting once another version of the input has succeeded.
    failed: results(({ entry }) => entry?.result === 'failed').filter(
      (failure) => !failure.final || !succeeded.some((later) => disproves(later, failure)),
    ),
    unanswered: results(({ isUnanswered }) => isUnanswered),
    forcing: members.filter(({ forcing }) => forcing.includes(key)).map(({ ref }) => refId(ref)),
    hasFirst: members.some(({ goesFirst, entry }) => goesFirst && entry?.inputs.has(key)),
  };
}

function disproves(success: Result, failure: Result): boolean {
  return (
    success.at > failure.at &&
    success.version !== failure.version &&
    (hasRestarted(success) || !hasRestarted(failure))
  );
}

function hasRestarted({ workloads }: Result): boolean {
  return workloads !== undefined;
}

function describeHalt(input: string, failed: readonly Result[], unanswered: readonly Result[]): string {
  const names = (results: readonly Result[]): string =>
    describeRefs(results.map(({ ref }) => ref).sort(compareRefs));
  const causes = [
    failed.length > 0 && `the upgrade failed for ${names(failed)}`,
    unanswered.length > 0 && `Flux has not handled the force of ${names(unanswered)}`,
  ];
  return `the rollout of ${input} has halted because ${causes.filter(Boolean).join(', and ')}`;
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
