import { ledgerOf } from '../force/phase.js';
import type { TargetState, Claim } from '../force/state.js';
import type { Decision, Refusal } from '../force/decide.js';
import type { Cause } from '../reasons.js';
import { describeRefs, kindId } from '../refs.js';
import type { TargetStatus } from './status.js';
import { oneLine } from '../text.js';
import { formatTime } from '../time.js';
import { missingOf } from '../verdicts.js';

/** What to tell people about one gate's target. */
export function describeClaim(
  known: TargetState,
  claim: Claim,
  decision: Decision | undefined,
): TargetStatus {
  const { ref } = known;
  const ledger = ledgerOf(known.phase);
  const { verdict } = claim;
  const { reason, message, until, command } = explain(known, claim, decision);
  return {
    apiGroup: ref.apiGroup,
    kind: ref.kind,
    namespace: ref.namespace,
    name: ref.name,
    state: verdict.state,
    reason,
    message: oneLine(message),
    missing: missingOf(verdict),
    unserved: verdict.state === 'unknown' ? [] : verdict.unserved,
    lastForce: ledger && { time: formatTime(ledger.at), outcome: ledger.end?.outcome },
    fruitlessForces: ledger?.fruitless ?? 0,
    nextAttempt: until === undefined ? undefined : formatTime(until),
    command,
  };
}

function explain(
  { ref, protocol }: TargetState,
  { gate, verdict }: Claim,
  decision: Decision | undefined,
): Cause & Partial<Refusal> {
  switch (verdict.state) {
    case 'satisfied': {
      const unserved =
        verdict.unserved.length > 0 ? `; not served: ${verdict.unserved.map(kindId).join(', ')}` : '';
      return { reason: 'Satisfied', message: `nothing is missing${unserved}` };
    }
    case 'unknown':
    case 'waiting':
      return verdict;
    case 'unsatisfied': {
      const command = protocol?.forceCommand(ref);
      if (verdict.hold)
        return {
          ...verdict.hold,
          command: verdict.hold.reason === 'ObjectTerminating' ? undefined : command,
        };
      if (gate.mode === 'Observe') return { reason: 'Observing', message: 'the gate only observes', command };
      if (decision !== undefined && decision.action !== 'force') return decision;
      return { reason: 'ForceDue', message: `a force is due for ${describeRefs(verdict.missing)}`, command };
    }
  }
}
