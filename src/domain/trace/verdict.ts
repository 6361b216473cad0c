import { distinct } from '../distinct.js';
import type { Action, Change, Conclusion, Plan } from './finding.js';
import type { Cause } from '../reasons.js';
import { describeRefs, kindOf, refId } from '../refs.js';
import type { Missing, Verdict } from '../verdicts.js';

const FIELDS_SHOWN = 3;

/** What a conclusion means to a gate that allows these actions. */
export function verdictOf(
  conclusion: Conclusion,
  allow: readonly Action[],
  inputs: readonly string[],
): Verdict {
  if (conclusion.state !== 'traced') {
    const { state, reason, message } = conclusion;
    return state === 'unknown'
      ? { state, reason, message }
      : { state, reason, message, missing: [], unserved: [] };
  }
  const { changes, unserved, harm } = conclusion;
  if (changes.length === 0) return { state: 'satisfied', unserved };
  const missing = distinct(changes, refId).map(asMissing);
  return { state: 'unsatisfied', missing, unserved, inputs, hold: harm ?? notAllowed(conclusion, allow) };
}

function notAllowed({ changes, sideEffects }: Plan, allow: readonly Action[]): Cause | undefined {
  const refused = [...changes, ...sideEffects].filter(({ action }) => !allow.includes(action));
  const action = refused[0]?.action;
  if (action === undefined) return undefined;
  const objects = describeRefs(refused.filter((change) => change.action === action));
  return {
    reason: 'ChangeNotAllowed',
    message: `a force would ${action.toLowerCase()} ${objects}, and trace.allow does not list ${action}`,
  };
}

function asMissing(change: Change): Missing {
  const { action, namespace, name, fields } = change;
  const what = action === 'Change' ? describeFields(fields) : 'it';
  return { ...kindOf(change), namespace, name, detail: `a force would ${action.toLowerCase()} ${what}` };
}

function describeFields(fields: readonly string[]): string {
  const shown = fields.slice(0, FIELDS_SHOWN).join(', ');
  return fields.length > FIELDS_SHOWN ? `${shown} and more` : shown;
}
