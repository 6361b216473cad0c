import { describeRef, describeRefs, refId } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { causesOf, whyStale } from '../domain/trace/causes.js';
import { describeCauses, type Plan } from '../domain/trace/plan.js';
import { missingOf, type Verdict } from '../domain/verdicts.js';
import type { Flaw, PlanSummary } from './model.js';

const MAX_LINES = 10;
const MAX_HOLDS = 20;
const MAX_LENGTH = 600;

export function summarize(plan: Plan, failedBecause?: string): PlanSummary {
  const causes = causesOf(plan) ?? [];
  return {
    causes:
      causes.length > 0 ? lines(causes, (cause) => describeCauses([cause])) : [whyStale(plan, failedBecause)],
    holds: plan.holds
      .slice(0, MAX_HOLDS)
      .map(({ reason, message }) => ({ reason, message: oneLine(message, MAX_LENGTH) })),
    restarts: lines(plan.restarts, describeRef),
    hooks: lines(plan.hooks, (hook) => `${describeRef(hook)} (${hook.events.join(', ')})`),
    notes: lines(plan.notes, (note) => note),
    dryRun: plan.dryRun,
  };
}

function lines<T>(items: readonly T[], describe: (item: T) => string): string[] {
  const shown = items.slice(0, MAX_LINES).map((item) => oneLine(describe(item), MAX_LENGTH));
  return items.length > MAX_LINES ? [...shown, `and ${items.length - MAX_LINES} more`] : shown;
}

/** What a verdict finds wrong, with each stale object marked. */
export function flawsOf(verdict: Verdict): readonly Flaw[] {
  if (verdict.state !== 'unsatisfied' || verdict.plan === undefined) return missingOf(verdict);
  const there = verdict.plan.changes.filter(({ action }) => action === 'Change' || action === 'Remove');
  const stale = new Set(there.map(refId));
  return verdict.missing.map((each) => (stale.has(refId(each)) ? { ...each, stale: true } : each));
}

/** Each is unset if there are none. */
export function describeFlaws(flaws: readonly Flaw[]): {
  readonly stale?: string;
  readonly missing?: string;
} {
  return {
    stale: describeRefs(flaws.filter(({ stale }) => stale)) || undefined,
    missing: describeRefs(flaws.filter(({ stale }) => !stale)) || undefined,
  };
}
