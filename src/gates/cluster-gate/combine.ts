import { distinct } from '../../domain/distinct.js';
import { worse } from '../../domain/reads.js';
import { kindId } from '../../domain/refs.js';
import { missingId, missingOf, type Verdict } from '../../domain/verdicts.js';

/** One verdict from `expect` and `trace`. Either can ask for a force, and whatever stops one stops both. */
export function combine(expected: Verdict, traced: Verdict): Verdict {
  const { mismatch, allowanceError, lookups, looksUpFrom } = traced;
  return {
    ...combineStates(expected, traced),
    ...(mismatch && { mismatch }),
    ...(allowanceError && { allowanceError }),
    ...(lookups && { lookups, looksUpFrom }),
  };
}

function combineStates(expected: Verdict, traced: Verdict): Verdict {
  if (expected.state === 'unknown') return traced.state === 'unknown' ? worse(expected, traced) : expected;
  if (traced.state === 'unknown') return traced;
  const missing = distinct([...missingOf(expected), ...missingOf(traced)], missingId);
  const unserved = distinct([...expected.unserved, ...traced.unserved], kindId);
  const waiting = [expected, traced].find((verdict) => verdict.state === 'waiting');
  if (waiting) return { ...waiting, missing, unserved };
  const unsatisfied = [traced, expected].filter((verdict) => verdict.state === 'unsatisfied');
  if (unsatisfied.length === 0) return { state: 'satisfied', unserved };
  const inputs = unsatisfied.flatMap((verdict) => verdict.inputs);
  const holds = unsatisfied.flatMap(({ hold }) => hold ?? []);
  const verdict = { state: 'unsatisfied', missing, unserved, inputs, hold: holds[0] } as const;
  const plan = traced.state === 'unsatisfied' ? traced.plan : undefined;
  if (plan === undefined || expected.state !== 'unsatisfied') return { ...verdict, plan };
  // Among the plan's holds, so that an approval of the others does not pass over it.
  const all = expected.hold ? [...plan.holds, expected.hold] : plan.holds;
  return { ...verdict, plan: { ...plan, holds: all }, expected: expected.missing };
}
