import { distinct } from '../distinct.js';
import { compareRefs, refId, type Ref } from '../refs.js';
import { demandsOf } from './demands.js';
import { failuresMarkedOn } from './halt-mark.js';
import type { RolloutEntry } from './ledger.js';
import { Order } from './order.js';
import { ledgerOf } from './phase.js';
import type { ForcedRelease, Halt, Refusal } from './refusal.js';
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
  readonly successes: ResultCount;
  /** A force that restarted nothing does not show that pods survive the input. */
  readonly successfulRestarts: ResultCount;
  readonly forcing: readonly string[];
  readonly hasFirst: boolean;
  readonly failed: readonly Result[];
  /** These count as failures: if more forces were sent, a Flux that is down or behind would run them all at once. */
  readonly unanswered: readonly Result[];
}

/** Copies of an input may arrive this far apart, as External Secrets refreshes each once an hour by default. */
const SAME_TIME_MS = 3_600_000;

/** Adds up the steps of all targets into the rollout of each input. A new leader rebuilds it from their annotations. */
export class Rollouts implements RolloutView {
  readonly #members = new Map<string, Member>();
  readonly #idsByInput = new Map<string, Set<string>>();
  readonly #rollouts = new Map<string, Rollout>();
  readonly #order = new Order();
  /** Of each traced release. */
  readonly #uids = new Map<string, string>();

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
      const others = open.filter(({ release }) => !this.#order.comesBefore(id, refId(release)));
      if (others.length === open.length || halts(others, successes))
        return { input: name, failed: releasesOf(failed), unanswered: releasesOf(unanswered) };
    }
    return undefined;
  }

  goneFailures({ inputs, since }: Candidate): ForcedRelease[] {
    const recent = inputs
      .flatMap(({ key }) => this.#rollout(key)?.failed ?? [])
      .filter((each) => this.#members.has(each.release.uid) && each.since >= since - SAME_TIME_MS);
    return distinct(releasesOf(recent), ({ uid }) => uid);
  }

  outOfOrder(known: TargetState, candidate: Candidate, soakMs: number, now: number): Refusal | undefined {
    return this.#order.refusalOf(known, candidate, soakMs, now);
  }

  crowdedInput({ id, inputs, workloads, since, failure }: Candidate): string | undefined {
    return inputs.find(({ key, version }) => {
      const rollout = this.#rollout(key);
      if (rollout === undefined) return false;
      const others = rollout.forcing.filter((other) => other !== id).length;
      const successes = workloads.length > 0 ? rollout.successfulRestarts : rollout.successes;
      return (rollout.hasFirst && !failure) || others >= widthOf({ version, since }, successes);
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
    const waiters = this.#order.take(id, traced, ordering);
    const member = traced && this.#memberOf(traced, step, ordering !== undefined);
    return this.#outdated(waiters, [...this.#rememberGone(id, traced), ...this.#update(id, member)]);
  }

  /** The failure of a release that was deleted, or is no longer traced, is final. It stays as a member under its UID. */
  #rememberGone(id: string, traced: TargetState | undefined): string[] {
    const uid = traced?.target?.metadata.uid;
    const old = this.#members.get(id);
    if (uid === undefined) this.#uids.delete(id);
    else this.#uids.set(id, uid);
    const own =
      old?.entry?.result === 'failed' || old?.entry?.watching
        ? [{ ...old.ref, uid: old.uid, entry: old.entry }]
        : [];
    const gone = [...own, ...(traced ? failuresMarkedOn(traced) : [])].filter(
      (release) => this.#uids.get(refId(release)) !== release.uid && !this.#members.has(release.uid),
    );
    return [
      // All releases of a gate leave for a moment when that is replaced.
      ...(uid === undefined ? [] : this.#update(uid, undefined)),
      ...gone.flatMap(({ uid, entry, ...ref }) => [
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
    const halt = this.halt(candidate);
    return `${halt ? describeHalt(halt) : ''}${this.crowdedInput(candidate) ?? ''}`;
  }

  #memberOf(known: TargetState, { decision, next }: Step, waitsForOthers: boolean): Member | undefined {
    const { ref, target, phase } = known;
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
      return entry && version !== undefined
        ? { release: { ...ref, uid, entry }, version, since: entry.since, at: entry.at, final: entry.final }
        : [];
    });
  const succeeded = results(({ entry }) => entry?.result === 'succeeded');
  return {
    successes: new ResultCount(succeeded),
    successfulRestarts: new ResultCount(succeeded.filter(hasRestarted)),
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

function hasRestarted({ release }: Result): boolean {
  return release.entry.workloads !== undefined;
}

function releasesOf(results: readonly Result[]): ForcedRelease[] {
  return results.map(({ release }) => release).sort(compareRefs);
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
