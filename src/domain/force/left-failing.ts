import { ledgerOf } from './phase.js';
import type { TargetState } from './state.js';

/** Whether the last force failed, and the target has not recovered. It may be Ready, but stale or with unready pods. */
export function isLeftFailing({ protocol, target, phase }: TargetState): boolean {
  const ledger = ledgerOf(phase);
  if (target === undefined || ledger?.end?.outcome !== 'failed') return false;
  const isOpen = ledger.rollout?.result === 'failed' && !ledger.rollout.final;
  return isOpen || protocol?.hasFailedSince(target, ledger.baseline) === true;
}
