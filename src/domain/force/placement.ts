/** What a HelmRelease says about its place in a rollout, and how far it has come. */
import { arrayAt, stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import type { Reason } from '../reasons.js';
import { refId, type Ref } from '../refs.js';
import { parseTime } from '../time.js';
import type { Query } from '../trace/query.js';
import type { Verdict } from '../verdicts.js';
import { clusterOf } from './claim.js';
import type { RolloutEntry } from './ledger.js';
import { isInFlight, ledgerOf } from './phase.js';
import type { Refusal } from './refusal.js';
import { dependenciesOf } from './relations.js';
import type { Next } from './retry.js';
import { candidateOf, chartNameOf, lateProgressOf, ownEntry, type Candidate } from './rollout.js';
import type { TargetState } from './state.js';

export const WAVE_ANNOTATION = 'rendergate.dev/wave';

/** A traced release, as the others that share an input with it see it. */
export interface Placement {
  readonly ref: Ref;
  readonly uid: string;
  readonly wave: number;
  /** The ids of the releases in `spec.dependsOn`. */
  readonly dependsOn: readonly string[];
  /** The ids of the releases whose objects it looks up. */
  readonly looksUpFrom: readonly string[];
  /** What its chart looked up in the last complete render. Unset if this process has seen none. */
  readonly lookups?: readonly Query[];
  readonly chart?: string;
  readonly cluster?: string;
  /** Set while it has a plan, even one that is held. */
  readonly candidate?: Candidate;
  /** Why it is not known to be in sync. */
  readonly doubt?: Reason;
  /** The keys of the inputs for which it is confirming a force, has one in flight, or has workloads that are being watched. */
  readonly forcing: readonly string[];
  /** Flux has yet to run its force, long after that was sent. */
  readonly isUnanswered: boolean;
  /** It has failed, and could be forced again now. */
  readonly goesFirst: boolean;
  /** The id of the dependency, or of the release in an earlier wave, that its message names. */
  readonly waitsFor?: string;
  readonly entry?: RolloutEntry;
  /** Since when it has been Ready after its last force. Unset while it is not Ready. */
  readonly readySince?: number;
}

/** Undefined if the annotation is not a whole number. */
function waveOf(target: KubeObject | undefined): number | undefined {
  const text = stringAt(target?.metadata.annotations, WAVE_ANNOTATION)?.trim() ?? '0';
  return /^[-+]?\d{1,9}$/.test(text) ? Number(text) : undefined;
}

/** It does not repeat the annotation's value, which is anyone's text. */
export function waveErrorOf(target: KubeObject | undefined): string | undefined {
  return waveOf(target) === undefined
    ? `${WAVE_ANNOTATION} must be a whole number of up to 9 digits, such as "-1" or "10"`
    : undefined;
}

/** `refusals` are those of its last step, and `next` is what that step asked for. */
export function placementOf(
  known: TargetState,
  next: Next = {},
  refusals: readonly Refusal[] = [],
  earlier?: Placement,
): Placement {
  const { ref, target, phase, claims } = known;
  const verdicts = claims.flatMap(({ gate, verdict }) => (gate.traces ? verdict : []));
  const rendered = verdicts.find(({ lookups }) => lookups);
  const candidate = candidateOf(known);
  const late = lateProgressOf(known);
  const ledger = ledgerOf(phase);
  const ready = readySinceOf(target);
  return {
    ref,
    uid: target?.metadata.uid ?? '',
    wave: waveOf(target) ?? 0,
    dependsOn: dependenciesOf(target).map(refId),
    looksUpFrom: rendered?.looksUpFrom?.map(refId) ?? earlier?.looksUpFrom ?? [],
    lookups: rendered?.lookups ?? earlier?.lookups,
    chart: chartNameOf(target),
    cluster: clusterOf(claims),
    candidate,
    doubt: doubtOf(verdicts),
    forcing: forcingOf(known, next, candidate),
    isUnanswered: late !== undefined && late.phase !== 'ended',
    goesFirst: candidate?.failure !== undefined && refusals[0]?.reason === 'Queued',
    waitsFor: refusals.flatMap(({ waitsFor }) => (waitsFor ? refId(waitsFor) : []))[0],
    entry: ledger?.rollout,
    readySince: ready === undefined ? undefined : Math.max(ready, ledger?.end?.at ?? 0),
  };
}

function forcingOf({ phase }: TargetState, next: Next, candidate: Candidate | undefined): string[] {
  // An upgrade keeps its place in the rollout until it has been compared with its plan.
  const isOpen = phase.name === 'judging' ? phase.awaitsCheck : next.slot === 'taken';
  const sent = isOpen && (phase.name === 'sending' || isInFlight(phase)) ? ownEntry(phase.ledger) : undefined;
  const entry = ledgerOf(phase)?.rollout;
  return [
    ...(next.job === 'force' ? (candidate?.inputs.map(({ key }) => key) ?? []) : []),
    ...(sent?.inputs.keys() ?? []),
    ...(entry?.watching ? entry.inputs.keys() : []),
  ];
}

function doubtOf(verdicts: readonly Verdict[]): Reason | undefined {
  const doubts = verdicts.map((verdict) =>
    verdict.state === 'satisfied'
      ? undefined
      : verdict.state === 'unsatisfied'
        ? (verdict.hold?.code ?? 'ForceDue')
        : verdict.reason,
  );
  // A gate may name a release that does not exist.
  return doubts.includes(undefined) || doubts.includes('TargetMissing') ? undefined : doubts[0];
}

function readySinceOf(target: KubeObject | undefined): number | undefined {
  const ready = arrayAt(target, 'status', 'conditions').find((each) => stringAt(each, 'type') === 'Ready');
  if (stringAt(ready, 'status') !== 'True') return undefined;
  return parseTime(stringAt(ready, 'lastTransitionTime')) ?? 0;
}
