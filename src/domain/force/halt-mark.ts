/**
 * A failure is in the failed release's ledger, and so is deleted with it. A release that is halted, or
 * waits behind a failed release, gets a copy of the failures, from which the next leader counts on.
 */
import { arrayAt, parseJson, stringAt } from '../json.js';
import { HELM_RELEASE, isValidName, isValidNamespace } from '../refs.js';
import type { Patch } from './confirm.js';
import { demandsOf } from './demands.js';
import { formatRolloutEntry, parseRolloutEntry } from './ledger.js';
import type { ForcedRelease } from './rollout-rules.js';
import { candidateOf, HALTED_ANNOTATION } from './rollout.js';
import type { Rollouts } from './rollouts.js';
import type { TargetState } from './state.js';

const MAX_FAILURES = 8;

/** Anyone may edit the annotation, so this takes what makes sense. */
export function failuresMarkedOn({ target }: TargetState): ForcedRelease[] {
  const text = stringAt(target?.metadata.annotations, HALTED_ANNOTATION);
  if (text === undefined) return [];
  return arrayAt(parseJson(text), 'failed')
    .slice(0, MAX_FAILURES)
    .flatMap((each) => {
      const [namespace = '', name = '', uid] = ['namespace', 'name', 'uid'].map((key) => stringAt(each, key));
      const entry = parseRolloutEntry(each);
      return entry && uid && isValidNamespace(namespace) && isValidName(name)
        ? { ref: { ...HELM_RELEASE, namespace, name }, uid, entry }
        : [];
    });
}

/** The patch that sets, renews or removes the mark, if one is due. */
export function haltMarkPatch(known: TargetState, rollouts: Rollouts): Patch | undefined {
  const { target, claims } = known;
  if (target === undefined) return undefined;
  const old = stringAt(target.metadata.annotations, HALTED_ANNOTATION);
  const candidate = demandsOf(known).length > 0 ? candidateOf(known) : undefined;
  const halt = candidate && rollouts.halt(candidate);
  const failed = (halt?.failed ?? (candidate ? rollouts.failuresToMark(candidate) : [])).slice(
    0,
    MAX_FAILURES,
  );
  if (candidate === undefined || failed.length === 0) {
    // A release that has no plan for a moment is still halted.
    const isOver = candidate !== undefined || claims.every(({ verdict }) => verdict.state === 'satisfied');
    return old !== undefined && isOver ? { target, annotations: { [HALTED_ANNOTATION]: null } } : undefined;
  }
  const marked = new Set(failuresMarkedOn(known).map(({ uid }) => uid));
  const planId = halt && candidate.planId;
  if (candidate.haltedPlan === planId && failed.every(({ uid }) => marked.has(uid))) return undefined;
  const mark = JSON.stringify({
    planId,
    failed: failed.map(({ ref: { namespace, name }, uid, entry }) => ({
      namespace,
      name,
      uid,
      ...formatRolloutEntry(entry),
    })),
  });
  return mark === old ? undefined : { target, annotations: { [HALTED_ANNOTATION]: mark } };
}
