import { firstFew } from '../domain/first-few.js';
import { groupBy } from '../domain/group-by.js';
import { describeRef, describeRefs, kindOf, refId } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { causesOf, whyStale } from '../domain/trace/causes.js';
import { describeCauses, type HookRun, type Plan } from '../domain/trace/plan.js';
import { missingOf, type Verdict } from '../domain/verdicts.js';
import type { Flaw, HoldReport, PlanSummary, Report } from './model.js';

const MAX_LINES = 10;
const MAX_HOLDS = 20;
const MAX_LENGTH = 600;
const MAX_PATHS = 5;
const MAX_PATH_LENGTH = 160;

export function summarize(plan: Plan, failedBecause?: string): PlanSummary {
  const causes = causesOf(plan) ?? [];
  // Many holds of one code must not push another code out.
  const examples = [...groupBy(plan.holds, ({ code }) => code).values()].map(([first]) => first);
  const kept = new Set([...new Set([...examples, ...plan.holds])].slice(0, MAX_HOLDS));
  return {
    causes:
      causes.length > 0 ? lines(causes, (cause) => describeCauses([cause])) : [whyStale(plan, failedBecause)],
    holds: plan.holds
      .filter((hold) => kept.delete(hold))
      .map((hold) => ({
        ...holdReportOf(hold),
        message: oneLine(hold.message, MAX_LENGTH),
        paths: firstFew(hold.paths, MAX_PATHS, (path) => oneLine(path, MAX_PATH_LENGTH)),
      })),
    restarts: lines(plan.restarts, describeRef),
    hooks: lines(plan.hooks, describeHook),
    notes: lines(plan.notes, String),
    dryRun: plan.dryRun,
  };
}

function lines<T>(items: readonly T[], describe: (item: T) => string): string[] {
  return firstFew(items, MAX_LINES, (item) => oneLine(describe(item), MAX_LENGTH));
}

export function describeHook(hook: HookRun): string {
  return `${describeRef(hook)} (${hook.events.join(', ')})`;
}

export function holdReportOf({ reason, message, code, object: ref, paths }: HoldReport): HoldReport {
  const object = ref && { ...kindOf(ref), namespace: ref.namespace, name: ref.name };
  return { reason, message, code, object, paths };
}

/** The holds other than the one that a report gives as its own reason. */
export function otherHolds({ reason }: Report, holds: readonly HoldReport[] = []): HoldReport[] {
  const own = holds.find((hold) => hold.reason === reason);
  return holds.filter((hold) => hold !== own);
}

/** What a verdict finds wrong, with each object that exists marked as stale. */
export function flawsOf(verdict: Verdict): readonly Flaw[] {
  if (verdict.state !== 'unsatisfied' || verdict.plan === undefined) return missingOf(verdict);
  const { missing, plan, expected } = verdict;
  const existing = plan.changes.filter(({ action }) => action === 'Change' || action === 'Remove');
  // A plan that only retries a failed upgrade lists the release itself.
  const stale = new Set((plan.changes.length === 0 && !expected ? missing : existing).map(refId));
  return missing.map((each) => (stale.has(refId(each)) ? { ...each, stale: true } : each));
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
