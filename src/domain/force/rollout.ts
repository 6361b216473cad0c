/**
 * Traced forces that share an input form a rollout. It is stored nowhere: each target's ledger has one entry, and the
 * entries that name an input add up to its rollout.
 */
import { describeRefs, kindId, refId } from '../refs.js';
import type { Outcome } from '../status/status.js';
import { suspectsOf } from '../trace/causes.js';
import type { Plan } from '../trace/plan.js';
import { describeQuery } from '../trace/query.js';
import type { Unsatisfied } from '../verdicts.js';
import { clusterOf } from './claim.js';
import { digest, MAX_DIGESTS, type Ledger, type RolloutEntry } from './ledger.js';
import { ledgerOf } from './phase.js';
import type { Progress } from './protocol.js';
import type { Halt, Refusal } from './refusal.js';
import type { TargetState } from './state.js';

/** An input that may be behind a plan. `key` and `version` are the digests that a ledger stores. */
interface Suspect {
  readonly key: string;
  readonly version: string;
  readonly name: string;
}

/** A target whose plan would be part of rollouts. */
export interface Candidate {
  readonly id: string;
  readonly inputs: readonly Suspect[];
  /** When its plan was first seen. */
  readonly since: number;
  /** Its part in an earlier rollout, if that failed and it has not been fixed since. */
  readonly failure?: RolloutEntry;
}

export function describeHalt({ input, failed, unanswered }: Halt): string {
  const causes = [
    failed.length > 0 && `the upgrade failed for ${describeRefs(failed)}`,
    unanswered.length > 0 && `Flux has not handled the force of ${describeRefs(unanswered)}`,
  ];
  return `the rollout of ${input} has halted because ${causes.filter(Boolean).join(', and ')}`;
}

/** The rollouts as `decide` sees them. */
export interface RolloutView {
  /** Whether the ledger of every target has been read. */
  isComplete(): boolean;
  halt(candidate: Candidate): Halt | undefined;
  /** Why the candidate has to wait for a dependency or for an earlier wave. */
  outOfOrder(known: TargetState, candidate: Candidate, soakMs: number, now: number): Refusal | undefined;
  /** The input in whose rollout the candidate has to wait for others. */
  crowdedInput(candidate: Candidate): string | undefined;
}

/** What `expect` asks for waits for no rollout. */
export function candidateOf(known: TargetState, { plan, expected }: Unsatisfied): Candidate | undefined {
  return plan === undefined || expected !== undefined ? undefined : candidateFor(known, plan);
}

export function candidateFor(
  { ref, phase, planned, claims }: TargetState,
  plan: Plan,
): Candidate | undefined {
  // An object of the same name in another cluster is another input.
  const cluster = clusterOf(claims);
  const where = cluster === undefined ? '' : ` in cluster ${cluster}`;
  // The ledger may not have room for all. Inputs in other namespaces come first, as they are the most likely to be shared.
  const suspects = suspectsOf(plan)
    .toSorted((a, b) => Number(a.namespace === ref.namespace) - Number(b.namespace === ref.namespace))
    .map((input) => ({
      key: digest(`${kindId(input)}/${input.namespace ?? ''}/${input.name ?? ''}${where}`),
      version: digest(input.version),
      name: describeQuery(input) + where,
    }));
  if (suspects.length === 0 || planned === undefined) return undefined;
  const failure = openFailureOf(ledgerOf(phase));
  // A retry has no new cause. If it suspected every lookup, its failure would halt all their rollouts.
  const again = plan.causes?.length ? [] : suspects.filter(({ key }) => failure?.inputs.has(key));
  return { id: refId(ref), inputs: again.length > 0 ? again : suspects, since: planned.since, failure };
}

/** The cause of the last force, if that failed in a rollout and the release has not been fixed since. */
export function failedBecause({ phase }: TargetState): string | undefined {
  const ledger = ledgerOf(phase);
  return openFailureOf(ledger) && ledger?.plan?.because;
}

function openFailureOf(ledger: Ledger | undefined): RolloutEntry | undefined {
  const entry = ledger?.rollout;
  return entry?.result === 'failed' && !entry.final ? entry : undefined;
}

/** The entry of a new force. One that is part of no rollout keeps the last one's. */
export function nextEntry(known: TargetState, plan: Plan | undefined, now: number): RolloutEntry | undefined {
  const candidate = plan && candidateFor(known, plan);
  if (candidate === undefined) return ledgerOf(known.phase)?.rollout;
  const { inputs, since, failure } = candidate;
  const versions = new Map(inputs.map(({ key, version }) => [key, version]));
  // A failure stands until an upgrade succeeds, so that its retry, whatever it is for, does not lift a halt.
  const failedOn = [...(failure?.inputs ?? [])];
  const isRetry = failedOn.some(([key]) => versions.has(key));
  return {
    inputs: new Map([...new Map([...failedOn, ...versions])].slice(0, MAX_DIGESTS)),
    since: failure && isRetry ? failure.since : since,
    at: now,
    result: failure?.result,
  };
}

/** The entry of this very force, as opposed to one that it has kept. */
export function ownEntry({ rollout, at }: Ledger): RolloutEntry | undefined {
  return rollout !== undefined && rollout.at >= at ? rollout : undefined;
}

/** How far a force has come that we gave up as unanswered. Its request stays on the target, so Flux may run it any time. */
export function lateProgressOf({ phase, protocol, target }: TargetState): Progress | undefined {
  const ledger = ledgerOf(phase);
  // It is judged before it gets that outcome.
  const isGivenUp = phase.name === 'judging' || ledger?.end?.outcome === 'unanswered';
  const entry = ledger && isGivenUp ? ownEntry(ledger) : undefined;
  if (!ledger || !entry || entry.result !== undefined || !protocol || !target) return undefined;
  const progress = protocol.progress(target, ledger.token, ledger.baseline);
  // Someone may have taken the request away.
  return progress.phase === 'sent' && protocol.pendingRequest(target) === undefined ? undefined : progress;
}

/** A rollout asks whether the upgrade went through, not whether it brought what the gates asked for. */
export function withResult<Kept extends Ledger>(ledger: Kept, outcome: Outcome): Kept {
  const entry = ownEntry(ledger);
  const result = outcome === 'failed' ? 'failed' : outcome === 'futile' ? 'succeeded' : entry?.result;
  return entry === undefined || entry.result === result
    ? ledger
    : { ...ledger, rollout: { ...entry, result } };
}
