import { distinct } from '../../domain/distinct.js';
import { worse } from '../../domain/reads.js';
import { kindId, refId } from '../../domain/refs.js';
import { missingOf, type Verdict } from '../../domain/verdicts.js';

/** One verdict from `expect` and `trace`. Either can ask for a force, and whatever stops one stops both. */
export function combine(expected: Verdict, traced: Verdict): Verdict {
  if (expected.state === 'unknown') return traced.state === 'unknown' ? worse(expected, traced) : expected;
  if (traced.state === 'unknown') return traced;
  const missing = distinct([...missingOf(expected), ...missingOf(traced)], refId);
  const unserved = distinct([...expected.unserved, ...traced.unserved], kindId);
  const waiting = [expected, traced].find((verdict) => verdict.state === 'waiting');
  if (waiting) return { ...waiting, missing, unserved };
  const unsatisfied = [traced, expected].filter((verdict) => verdict.state === 'unsatisfied');
  if (unsatisfied.length === 0) return { state: 'satisfied', unserved };
  const inputs = unsatisfied.flatMap((verdict) => verdict.inputs);
  return {
    state: 'unsatisfied',
    missing,
    unserved,
    inputs,
    hold: unsatisfied.find(({ hold }) => hold)?.hold,
    plan: unsatisfied[0]?.plan,
  };
}
