import { distinct } from '../distinct.js';
import { compareRefs, describeRefs, refId } from '../refs.js';
import { failuresMarkedOn } from './halt-mark.js';
import { Order } from './order.js';
import { placementOf, type Placement } from './placement.js';
import { bearsOn, halts, hasAtLeast, hasRoom, type ForcedRelease, type Result } from './rollout-rules.js';
import type { Candidate } from './rollout.js';
import type { TargetState } from './state.js';
import type { Step } from './step.js';

/** Why the rollout of an input has stopped. */
interface Halt {
  readonly input: string;
  readonly message: string;
  readonly failed: readonly ForcedRelease[];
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
  readonly #members = new Map<string, Placement>();
  /** By UID, the releases that failed and were then deleted, or are no longer traced. */
  readonly #gone = new Map<string, ForcedRelease>();
  /** For each release that is queued or halted, what the rollouts told it. */
  readonly #answers = new Map<string, string>();
  readonly #idsByInput = new Map<string, Set<string>>();
  /** Each is kept until one of its members changes. */
  readonly #rollouts = new Map<string, Rollout>();
  readonly order = new Order(this.#members);

  /** `isComplete` says whether the ledger of every target has been read. */
  constructor(readonly isComplete: () => boolean) {}

  /** A target that has failed is not held by its own halt: only its next force can show that the input is good again. */
  halt({ id, planId, haltedPlan, inputs, since, failure }: Candidate): Halt | undefined {
    for (const { key, version, name, query } of inputs) {
      if (failure?.inputs.has(key)) continue;
      const rollout = this.#rollout(key);
      const counts = (each: Result): boolean =>
        query !== undefined || haltedPlan !== undefined || each.since >= since - SAME_TIME_MS;
      const [failed, unanswered] = [rollout.failed.filter(counts), rollout.unanswered.filter(counts)];
      const failures = [...failed, ...unanswered];
      const successes = failed.some(hasRestarted) ? rollout.successfulRestarts : rollout.successes;
      if (!halts(failures, successes)) continue;
      const open = failures.filter(({ entry }) => !entry.final);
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
      const { failed, successfulRestarts, successes } = this.#rollout(key);
      const others = failed.filter(
        (each) => each.since >= since - SAME_TIME_MS && each.uid !== this.#members.get(id)?.uid,
      );
      if (others.length === 0) return [];
      // While one more failure would not halt the rollout, a patch of every waiting release is not worth it.
      const isSafe = hasAtLeast(
        others.length + 1,
        others.some(hasRestarted) ? successfulRestarts : successes,
        { version, since },
      );
      return isSafe ? others.filter(({ uid }) => this.#gone.has(uid)) : others;
    });
    return distinct(recent, ({ uid }) => uid);
  }

  /** The input in whose rollout the candidate has to wait for others. */
  crowdedInput({ id, inputs, workloads, since, failure }: Candidate): string | undefined {
    return inputs.find(({ key, version }) => {
      const rollout = this.#rollout(key);
      const others = rollout.forcing.filter((other) => other !== id).length;
      const successes = workloads.length > 0 ? rollout.successfulRestarts : rollout.successes;
      return (rollout.hasFirst && !failure) || !hasRoom(others, successes, { version, since });
    })?.name;
  }

  /** Takes in a step. Returns the targets that must be decided again, each found when the last has been. */
  take({ state, before, next, decision, deferrals }: Step): Iterable<string> {
    const ref = (state ?? before)?.ref;
    if (ref === undefined) return [];
    const id = refId(ref);
    const traced = state?.claims.some(({ gate }) => gate.traces) ? state : undefined;
    const refusals =
      decision && decision.action !== 'force' ? [decision, ...(deferrals?.values() ?? [])] : [];
    const old = this.#members.get(id);
    const member = traced && placementOf(traced, next, refusals, old);
    const isWaiting = refusals[0]?.reason === 'Queued' || refusals[0]?.reason === 'RolloutHalted';
    if (isWaiting && member?.candidate) this.#answers.set(id, this.#answer(member.candidate));
    else this.#answers.delete(id);

    if (member) this.#members.set(id, member);
    else this.#members.delete(id);
    const hasChanged = JSON.stringify(old) !== JSON.stringify(member);
    const inputs = [
      ...(hasChanged ? this.#reindex(id, old, member) : []),
      ...this.#rememberGone(old, traced),
    ];
    for (const key of inputs) this.#rollouts.delete(key);
    // Its own change may have moved a dependent out of an earlier wave.
    const waiters = hasChanged
      ? [...this.#members.values()].filter(
          (each) => each.waitsFor === id || (each === member && each.waitsFor),
        )
      : [];
    return this.#outdated(waiters, new Set(inputs));
  }

  /** A failure is final once its release has gone. Returns the inputs whose rollouts have changed. */
  #rememberGone(old: Placement | undefined, traced: TargetState | undefined): string[] {
    const own = old?.entry?.result === 'failed' || old?.entry?.watching ? [{ ...old, entry: old.entry }] : [];
    const gone = [...own, ...(traced ? failuresMarkedOn(traced) : [])].filter(
      ({ ref, uid }) => this.#members.get(refId(ref))?.uid !== uid && !this.#gone.has(uid),
    );
    for (const { ref, uid, entry } of gone)
      this.#gone.set(uid, { ref, uid, entry: { ...entry, result: 'failed', final: true } });
    // All releases of a gate leave for a moment when that is replaced.
    const back = this.#gone.get(traced?.target?.metadata.uid ?? '');
    if (back) this.#gone.delete(back.uid);
    return [...gone, back].flatMap((each) => [...(each?.entry.inputs.keys() ?? [])]);
  }

  /** Returns the inputs whose rollouts have changed. */
  #reindex(id: string, old: Placement | undefined, member: Placement | undefined): string[] {
    const [before, after] = [inputsOf(old), inputsOf(member)];
    for (const key of after) this.#idsByInput.set(key, (this.#idsByInput.get(key) ?? new Set()).add(id));
    for (const key of before) {
      const ids = this.#idsByInput.get(key);
      if (!after.has(key)) ids?.delete(id);
      if (ids?.size !== 0) continue;
      this.#idsByInput.delete(key);
      this.#rollouts.delete(key);
    }
    return hasSameEffect(old, member) ? [] : [...before, ...after];
  }

  *#outdated(waiters: readonly Placement[], inputs: Iterable<string>): Iterable<string> {
    for (const { ref } of waiters) yield refId(ref);
    for (const key of inputs) {
      for (const id of [...(this.#idsByInput.get(key) ?? [])]) {
        const [candidate, answer] = [this.#members.get(id)?.candidate, this.#answers.get(id)];
        if (candidate && answer !== undefined && answer !== this.#answer(candidate)) yield id;
      }
    }
  }

  #answer(candidate: Candidate): string {
    const { length } = this.failuresToMark(candidate);
    return [this.halt(candidate)?.message, this.crowdedInput(candidate), length].join();
  }

  #rollout(key: string): Rollout {
    const known = this.#rollouts.get(key);
    if (known) return known;
    const members = [...(this.#idsByInput.get(key) ?? [])].flatMap((id) => this.#members.get(id) ?? []);
    const rollout = rolloutOf(key, members, [...this.#gone.values()]);
    if (members.length > 0) this.#rollouts.set(key, rollout);
    return rollout;
  }
}

function rolloutOf(key: string, members: readonly Placement[], gone: readonly ForcedRelease[]): Rollout {
  const resultsOf = (releases: readonly (Placement | ForcedRelease)[]): Result[] =>
    releases.flatMap(({ ref, uid, entry }) => {
      const version = entry?.inputs.get(key);
      return entry && version !== undefined
        ? { ref, uid, entry, version, since: entry.since, at: entry.at }
        : [];
    });
  const results = resultsOf([...members, ...gone]);
  const successes = results.filter(({ entry }) => entry.result === 'succeeded').sort((a, b) => b.at - a.at);
  return {
    successes,
    successfulRestarts: successes.filter(hasRestarted),
    // A final failure stops counting once another version of the input has succeeded.
    failed: results.filter(
      (each) =>
        each.entry.result === 'failed' &&
        !(each.entry.final && successes.some((later) => disproves(later, each))),
    ),
    unanswered: resultsOf(members.filter(({ isUnanswered }) => isUnanswered)),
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

function hasRestarted({ entry }: Result): boolean {
  return entry.workloads !== undefined;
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

/** A rollout may have a thousand members, so it is added up again only if what it takes from one has changed. */
function hasSameEffect(a: Placement | undefined, b: Placement | undefined): boolean {
  return (
    a?.entry === b?.entry &&
    a?.isUnanswered === b?.isUnanswered &&
    a?.goesFirst === b?.goesFirst &&
    a?.forcing.join() === b?.forcing.join() &&
    // A retry that waits for others exempts them from its halt.
    (a?.candidate?.failure && a.waitsFor) === (b?.candidate?.failure && b.waitsFor)
  );
}

function inputsOf(member: Placement | undefined): Set<string> {
  const { entry, forcing = [], candidate } = member ?? {};
  return new Set([
    ...(entry?.inputs.keys() ?? []),
    ...forcing,
    ...(candidate?.inputs.map(({ key }) => key) ?? []),
  ]);
}
