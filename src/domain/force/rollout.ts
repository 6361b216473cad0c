/**
 * Traced forces that share an input form a rollout. It is stored nowhere: each target's ledger has one entry, and the
 * entries that name an input add up to its rollout.
 */
import { distinct } from '../distinct.js';
import { arrayAt, parseJson, stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import { kindId, refId, type Ref } from '../refs.js';
import type { Outcome } from '../status/status.js';
import { suspectsOf } from '../trace/causes.js';
import type { Plan } from '../trace/plan.js';
import { describeQuery, type Query } from '../trace/query.js';
import { clusterOf, isUnsatisfied } from './claim.js';
import { demandsOf } from './demands.js';
import { digest, MAX_DIGESTS, type Ledger, type RolloutEntry } from './ledger.js';
import { ledgerOf } from './phase.js';
import type { Progress } from './protocol.js';
import type { TargetState } from './state.js';

export const HALTED_ANNOTATION = 'rendergate.dev/halted';

/** An input that may be behind a plan. `key` and `version` are the digests that a ledger stores. */
export interface Suspect {
  readonly key: string;
  readonly version: string;
  readonly name: string;
  /** Unset for the one that stands for this change to this chart, whichever object each release has read. */
  readonly query?: Query;
}

/** A target whose plan would be part of rollouts. */
export interface Candidate {
  readonly id: string;
  readonly planId: string;
  readonly inputs: readonly Suspect[];
  /** The workloads by which its force would be judged. */
  readonly workloads: readonly Ref[];
  /** The plan that it had when a halt last held it, if it has been halted ever since. */
  readonly haltedPlan?: string;
  /** When its plan was first seen. */
  readonly since: number;
  /** Its part in an earlier rollout, if that failed and it has not been fixed since. */
  readonly failure?: RolloutEntry;
}

/** Any upgrade renders the plan's inputs, so the plan places a release in its rollouts whichever gate asks for the force. */
export function candidateOf(known: TargetState): Candidate | undefined {
  const claims = [...demandsOf(known), ...known.claims.filter(isUnsatisfied)];
  const plan = claims.find(({ verdict }) => verdict.plan)?.verdict.plan;
  return plan && candidateFor(known, plan);
}

function candidateFor(
  { ref, target, phase, planned, claims }: TargetState,
  plan: Plan,
): Candidate | undefined {
  // An object of the same name in another cluster is another input.
  const cluster = clusterOf(claims);
  const where = cluster === undefined ? '' : ` in cluster ${cluster}`;
  // The ledger may not have room for all. Inputs in other namespaces come first, as they are the most likely to be shared.
  const inputs = suspectsOf(plan)
    .toSorted((a, b) => Number(a.namespace === ref.namespace) - Number(b.namespace === ref.namespace))
    .map((input) => ({
      key: digest(`${kindId(input)}/${input.namespace ?? ''}/${input.name ?? ''}${where}`),
      version: digest(input.version),
      name: describeQuery(input) + where,
      query: input,
    }));
  const [first] = inputs;
  if (first === undefined || planned === undefined) return undefined;
  const suspects = [
    ...inputs.slice(0, MAX_DIGESTS - 1),
    ...sameChange(target, plan, first),
    ...inputs.slice(MAX_DIGESTS - 1),
  ];
  const failure = openFailureOf(ledgerOf(phase));
  // A retry has no new cause. If it suspected every lookup, its failure would halt all their rollouts.
  const again = plan.causes?.length ? [] : suspects.filter(({ key }) => failure?.inputs.has(key));
  const isWatched = claims.some(({ gate }) => gate.minReadyMs);
  return {
    id: refId(ref),
    planId: plan.id,
    inputs: again.length > 0 ? again : suspects,
    // A name that comes from a Secret is masked, and cannot be looked up.
    workloads: isWatched ? plan.restarts.filter(({ name }) => /^[-.\w]+$/.test(name)) : [],
    haltedPlan: haltedPlanOn(target),
    since: planned.since,
    failure,
  };
}

export function haltedPlanOn(target: KubeObject | undefined): string | undefined {
  const mark = stringAt(target?.metadata.annotations, HALTED_ANNOTATION);
  return mark === undefined ? undefined : stringAt(parseJson(mark), 'planId');
}

/** Each namespace may have its own copy of an input. Names are left out, as they mostly have the release's in them. */
function sameChange(target: KubeObject | undefined, { id, changes }: Plan, { name }: Suspect): Suspect[] {
  const chart = chartNameOf(target);
  if (chart === undefined) return [];
  const writes = new Set(
    changes.map((change) => `${change.action} ${kindId(change)} ${change.fields.join()}`),
  );
  return [
    {
      key: digest([chart, ...[...writes].sort()].join('\n')),
      version: digest(id),
      name: `${name} and its counterparts`,
    },
  ];
}

export function chartNameOf(target: KubeObject | undefined): string | undefined {
  return stringAt(arrayAt(target, 'status', 'history')[0], 'chartName');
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

/** The workloads that have yet to show that a force did no harm, or that the release has recovered from it. */
export function unprovenWorkloads(entry: RolloutEntry | undefined): readonly Ref[] {
  return entry?.watching || (entry?.result === 'failed' && !entry.final) ? (entry.workloads ?? []) : [];
}

/** The entry of a new force. One that is part of no rollout keeps the last one's. */
export function nextEntry(known: TargetState, plan: Plan | undefined, now: number): RolloutEntry | undefined {
  const last = ledgerOf(known.phase)?.rollout;
  const candidate = plan && candidateFor(known, plan);
  if (plan === undefined || candidate === undefined) return last;
  const { inputs, since, failure } = candidate;
  const versions = new Map(inputs.map(({ key, version }) => [key, version]));
  // A failure stands until an upgrade succeeds, so that its retry, whatever it is for, does not lift a halt.
  const unproven = [...((last?.watching ? last : failure)?.inputs ?? [])];
  const isRetry = unproven.some(([key]) => versions.has(key));
  const removed = new Set(plan.changes.filter(({ action }) => action === 'Remove').map(refId));
  const workloads = distinct([...candidate.workloads, ...unprovenWorkloads(last)], refId).filter(
    (ref) => !removed.has(refId(ref)),
  );
  return {
    inputs: new Map([...new Map([...unproven, ...versions])].slice(0, MAX_DIGESTS)),
    since: failure && isRetry ? failure.since : since,
    at: now,
    result: failure?.result,
    workloads: workloads.length > 0 ? workloads.slice(0, MAX_DIGESTS) : undefined,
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
  if (!ledger || !entry || entry.result !== undefined || entry.watching || !protocol || !target)
    return undefined;
  const progress = protocol.progress(target, ledger.token, ledger.baseline);
  // Someone may have taken the request away.
  return progress.phase === 'sent' && protocol.pendingRequest(target) === undefined ? undefined : progress;
}

/** A rollout asks whether the upgrade went through, not whether it brought what the gates asked for. */
export function withResult<Kept extends Ledger>(ledger: Kept, outcome: Outcome): Kept {
  const entry = ownEntry(ledger);
  if (entry === undefined || (outcome !== 'failed' && outcome !== 'futile')) return ledger;
  if (outcome === 'futile' && entry.workloads)
    return entry.watching ? ledger : { ...ledger, rollout: { ...entry, watching: true } };
  const result = outcome === 'failed' ? 'failed' : 'succeeded';
  return entry.result === result ? ledger : { ...ledger, rollout: { ...entry, result } };
}
