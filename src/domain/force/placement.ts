/** What a HelmRelease says about its place in a rollout, and how far it has come. */
import { arrayAt, stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import type { Reason } from '../reasons.js';
import { HELM_RELEASE, refId, type Ref } from '../refs.js';
import { parseTime } from '../time.js';
import { isUnsatisfied } from './claim.js';
import type { RolloutEntry } from './ledger.js';
import { isInFlight, ledgerOf } from './phase.js';
import { candidateFor, ownEntry, type Candidate } from './rollout.js';
import type { TargetState } from './state.js';

export const WAVE_ANNOTATION = 'rendergate.dev/wave';

const UNPLANNED: readonly Reason[] = ['TargetBusy', 'ValuesChanged', 'WorkloadUnready'];

/** A traced release, as the releases that come after it see it. */
export interface Placement {
  readonly ref: Ref;
  readonly wave: number;
  /** The ids of the releases in `spec.dependsOn`. */
  readonly dependsOn: readonly string[];
  /** Set while it has a plan, even one that is held. */
  readonly candidate?: Candidate;
  /** The keys of the inputs for which it is stale, or is being upgraded. */
  readonly pending: readonly string[];
  /** Why it gets no plan for now, although it may be stale. */
  readonly unplanned?: Reason;
  readonly tracingSince?: number;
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

/** While a release has no verdict, it stays stale for the inputs of its `earlier` placement. */
export function placementOf(known: TargetState, earlier?: Placement): Placement {
  const { ref, target, phase, claims, tracingSince } = known;
  const traced = claims.filter(({ gate }) => gate.traces);
  const plan = traced.filter(isUnsatisfied).find(({ verdict }) => verdict.plan)?.verdict.plan;
  const candidate = plan && candidateFor(known, plan);
  const unplanned = UNPLANNED.find((reason) =>
    traced.some(({ verdict }) => verdict.state === 'waiting' && verdict.reason === reason),
  );
  const isUnsure = unplanned !== undefined || traced.some(({ verdict }) => verdict.state === 'unknown');
  const stale = candidate?.inputs.map(({ key }) => key) ?? (isUnsure ? earlier?.pending : undefined) ?? [];
  const sent = isInFlight(phase) ? ownEntry(phase.ledger) : undefined;
  const ledger = ledgerOf(phase);
  const ready = readySinceOf(target);
  return {
    ref,
    wave: waveOf(target) ?? 0,
    dependsOn: dependenciesOf(ref, target),
    candidate,
    pending: [...new Set([...stale, ...(sent?.inputs.keys() ?? [])])],
    unplanned,
    tracingSince,
    entry: ledger?.rollout,
    readySince: ready === undefined ? undefined : Math.max(ready, ledger?.end?.at ?? 0),
  };
}

function dependenciesOf(ref: Ref, target: KubeObject | undefined): string[] {
  return arrayAt(target, 'spec', 'dependsOn').flatMap((each) => {
    const name = stringAt(each, 'name');
    const namespace = stringAt(each, 'namespace') ?? ref.namespace;
    return name === undefined ? [] : refId({ ...HELM_RELEASE, namespace, name });
  });
}

function readySinceOf(target: KubeObject | undefined): number | undefined {
  const ready = arrayAt(target, 'status', 'conditions').find((each) => stringAt(each, 'type') === 'Ready');
  if (stringAt(ready, 'status') !== 'True') return undefined;
  return parseTime(stringAt(ready, 'lastTransitionTime')) ?? 0;
}
