import { approveCommand, holdBeyondApproval, isApproved } from './approval.js';
import { isUnsatisfied, type Demand } from './claim.js';
import { hold, type Refusal } from './refusal.js';
import type { TargetState } from './state.js';

/** The claims that ask for a force. */
export function demandsOf(known: TargetState): Demand[] {
  return known.claims.filter(isUnsatisfied).filter((claim) => gateHold(known, claim) === undefined);
}

/** Why a gate that is not satisfied asks for no force. The command takes no account of the target's obstacles. */
export function gateHold(known: TargetState, { gate, verdict }: Demand): Refusal | undefined {
  const { ref, protocol } = known;
  const { plan } = verdict;
  const observes = gate.mode === 'Observe';
  if (!observes && isApproved(known, verdict)) return undefined;
  const final = holdBeyondApproval(verdict);
  if (final) return hold(final.code, final.message);

  const refusal = verdict.hold
    ? hold(verdict.hold.code, verdict.hold.message)
    : observes
      ? hold('Observing', "the gate's mode is Observe")
      : gate.mode === 'Approve'
        ? hold('AwaitingApproval', "the gate's mode is Approve, so the plan needs an approval")
        : undefined;
  if (refusal === undefined) return undefined;
  const approve = plan && !observes ? approveCommand(ref, plan.id) : undefined;
  return { ...refusal, command: protocol?.forceCommand(ref), approve };
}
