import { distinct } from '../distinct.js';
import { listFew } from '../first-few.js';
import type { ReleasePolicy } from './allowances.js';
import type { Conclusion, Deviation } from './finding.js';
import { isHeld, planOf } from './holds.js';
import type { Change } from './plan.js';
import { kindOf, refId, type Ref } from '../refs.js';
import type { Missing, Verdict } from '../verdicts.js';

const FIELDS_SHOWN = 3;

/** What a conclusion means to a gate with this `trace`. */
export function verdictOf(
  release: Ref,
  conclusion: Conclusion,
  policy: ReleasePolicy,
  inputs: readonly string[],
  deviation?: Deviation,
): Verdict {
  const { allowanceError } = policy;
  const mismatch = deviation && {
    revision: deviation.revision,
    planId: deviation.planId,
    objects: deviation.objects,
    wouldBeHeld: deviation.harms.some((harm) => isHeld(harm, policy)),
  };
  return {
    ...stateOf(release, conclusion, policy, inputs),
    ...(allowanceError && { allowanceError }),
    ...(mismatch && { mismatch }),
  };
}

function stateOf(
  release: Ref,
  conclusion: Conclusion,
  policy: ReleasePolicy,
  inputs: readonly string[],
): Verdict {
  if (conclusion.state === 'fresh') return { state: 'satisfied', unserved: conclusion.unserved };
  if (conclusion.state !== 'stale') {
    const { state, reason, message } = conclusion;
    return state === 'unknown'
      ? { state, reason, message }
      : { state, reason, message, missing: [], unserved: [] };
  }
  const { changes, unserved } = conclusion;
  const missing =
    changes.length > 0
      ? distinct(changes, refId).map(asMissing)
      : [{ ...release, detail: 'its last upgrade failed' }];
  const plan = planOf(conclusion, policy);
  return { state: 'unsatisfied', missing, unserved, inputs, hold: plan.holds[0], plan };
}

function asMissing(change: Change): Missing {
  const { action, namespace, name, fields } = change;
  const what = action === 'Change' ? listFew(fields, FIELDS_SHOWN, String) : 'it';
  return { ...kindOf(change), namespace, name, detail: `a force would ${action.toLowerCase()} ${what}` };
}
