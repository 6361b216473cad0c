/** The sentences of Events and log lines. What matters most comes first, as a long one is cut. */
import { distinct } from '../domain/distinct.js';
import type { Demand } from '../domain/force/claim.js';
import type { EndedLedger, Ledger } from '../domain/force/ledger.js';
import { describeRefs, refId } from '../domain/refs.js';
import type { Flaw, PlanSummary, TargetStatus } from './model.js';
import { describeFlaws, flawsOf, otherHolds, summarize } from './plan-summary.js';

export function flawsBehind(demands: readonly Demand[]): Flaw[] {
  return distinct(
    demands.flatMap(({ verdict }) => flawsOf(verdict)),
    refId,
  );
}

export function planBehind(demands: readonly Demand[]): PlanSummary | undefined {
  const plan = demands.find(({ verdict }) => verdict.plan)?.verdict.plan;
  return plan && summarize(plan);
}

/** A plan's parts, as fields of a log line. Each is unset if it is empty. */
export function planFields(plan: PlanSummary | undefined): Record<string, string | undefined> {
  return {
    restarts: plan?.restarts.join(', ') || undefined,
    hooks: plan?.hooks.join(', ') || undefined,
    notes: plan?.notes.join('; ') || undefined,
  };
}

export function forcedMessage({ plan }: Ledger, demands: readonly Demand[]): string {
  const flaws = flawsBehind(demands);
  if (plan === undefined) return `Forced a reconcile for ${describeRefs(flaws)}`;
  const opening = `Forced a reconcile because ${plan.because} (${plan.approved ? 'approved ' : ''}plan ${plan.id})`;
  return withParts(opening, { ...describeFlaws(flaws), ...planFields(planBehind(demands)) });
}

export function endedMessage({ end, plan }: EndedLedger): string {
  const cause = plan ? `. It was sent because ${plan.because}` : '';
  return `The force ended as ${end.outcome}: ${end.message}${cause}`;
}

export function heldMessage(gate: string, status: TargetStatus): string {
  const { message, missing, planId, plan } = status;
  return withParts(`Not forced by gate ${gate}${planId ? ` (plan ${planId})` : ''}: ${message}`, {
    'also held': otherHolds(status, plan?.holds)
      .map((hold) => hold.message)
      .join('; '),
    ...describeFlaws(missing),
    ...planFields(plan),
  });
}

function withParts(opening: string, parts: Readonly<Record<string, string | undefined>>): string {
  const said = Object.entries(parts).flatMap(([label, text]) => (text ? `${label}: ${text}` : []));
  return [opening, ...said].join('; ');
}
