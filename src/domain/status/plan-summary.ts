import type { Cause } from '../reasons.js';
import { describeRef, describeRefs, refId } from '../refs.js';
import { oneLine } from '../text.js';
import { causesOf, whyStale } from '../trace/causes.js';
import { describeCauses, type Plan } from '../trace/plan.js';
import { missingOf, type Missing, type Verdict } from '../verdicts.js';

/** A plan as people see it. Its changes are the target's `missing`. It is public, and small enough for a status. */
export interface PlanSummary {
  readonly causes: readonly string[];
  readonly holds: readonly Cause[];
  readonly restarts: readonly string[];
  readonly hooks: readonly string[];
  readonly notes: readonly string[];
  readonly dryRun: Plan['dryRun'];
}

/** An object that a force would change or remove is there, and so is stale rather than missing. */
export interface Flaw extends Missing {
  readonly stale?: true;
}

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
