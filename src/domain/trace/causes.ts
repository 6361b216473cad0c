import { refId } from '../refs.js';
import { describeCauses, type Input, type Plan } from './plan.js';

/** The inputs that may be behind a plan. Where its causes are not known, that is every lookup. */
export function suspectsOf({ causes = [], lookups, changes }: Plan): readonly Input[] {
  const restored = new Set(changes.filter(({ action }) => action === 'Restore').map(refId));
  const outside = causes.filter(({ name = '', ...query }) => !restored.has(refId({ ...query, name })));
  if (outside.length > 0) return outside;
  return changes.every(({ action }) => action === 'Restore') ? [] : lookups;
}

/** A plan's causes, as far as they are known. A deleted object speaks for itself, even after a restart. */
export function causesOf({ causes, changes }: Plan): Plan['causes'] {
  if (causes?.length || changes.some(({ action }) => action !== 'Restore')) return causes;
  return changes.map((change) => ({ ...change, version: '', change: 'deleted' }));
}

/** What follows "because". A plan that only tries again has no cause but that of the force that failed. */
export function whyStale(plan: Plan, failedBecause?: string): string {
  const causes = causesOf(plan);
  if (causes?.length) return describeCauses(causes);
  return (
    failedBecause ?? (plan.leftover ? 'the last upgrade left the release stale' : describeCauses(causes))
  );
}
