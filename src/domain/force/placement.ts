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
import { dependenciesOf } from './relations.js';
import { candidateOf, chartNameOf, ownEntry, type Candidate } from './rollout.js';
import type { TargetState } from './state.js';

export const WAVE_ANNOTATION = 'rendergate.dev/wave';

/** A traced release, as the releases that come after it see it. */
export interface Placement {
  readonly ref: Ref;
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
  /** The keys of the inputs for which it is being upgraded. */
  readonly upgrading: readonly string[];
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

export function placementOf(known: TargetState, earlier?: Placement): Placement {
  const { ref, target, phase, claims } = known;
  const verdicts = claims.flatMap(({ gate, verdict }) => (gate.traces ? verdict : []));
  const rendered = verdicts.find(({ lookups }) => lookups);
  const sent = isInFlight(phase) ? ownEntry(phase.ledger) : undefined;
  const ledger = ledgerOf(phase);
  const ready = readySinceOf(target);
  return {
    ref,
    wave: waveOf(target) ?? 0,
    dependsOn: dependenciesOf(target).map(refId),
    looksUpFrom: rendered?.looksUpFrom?.map(refId) ?? earlier?.looksUpFrom ?? [],
    lookups: rendered?.lookups ?? earlier?.lookups,
    chart: chartNameOf(target),
    cluster: clusterOf(claims),
    candidate: candidateOf(known),
    doubt: doubtOf(verdicts),
    upgrading: [...(sent?.inputs.keys() ?? [])],
    entry: ledger?.rollout,
    readySince: ready === undefined ? undefined : Math.max(ready, ledger?.end?.at ?? 0),
  };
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
