/** Flux waits for every object of an upgrade, even one that it leaves as it is. So one unready workload fails a force. */
import { kindId, type Kind, type Ref } from '../../domain/refs.js';
import { isUnready } from '../dry-run/readiness.js';
import { affects } from '../upgrade/references.js';
import type { Subject } from '../upgrade/subject.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** Tells whether this release's wait would clearly not pass for an object. */
export function failsWaitOf({ settings, hasHelm3 }: Subject): (kind: Kind, object: unknown) => boolean {
  const { disableWait, disableWaitForJobs, hasLegacyWait } = settings.upgrade;
  const isLegacy = hasHelm3 || hasLegacyWait;
  // We do not evaluate `healthCheckExprs`. The legacy wait ignores them.
  const checked = isLegacy ? [] : settings.customHealthChecks;
  return (kind, object) =>
    !disableWait &&
    !(disableWaitForJobs && kind.kind === 'Job') &&
    ![kind, { ...kind, kind: '' }].some((each) => checked.includes(kindId(each))) &&
    isUnready(kind, object, isLegacy);
}

/** The objects that Flux would wait for in vain. There are none if the upgrade may be what one of them lacks. */
export function unreadyIn({ subject, trackedObjects, effects, hooks, live }: Upgrade): Ref[] {
  if (effects.some(({ action }) => action === 'Add' || action === 'Restore')) return [];
  const all = trackedObjects.flatMap(({ next }) => next ?? []);
  const failsWait = failsWaitOf(subject);
  const unready = all.filter(({ id, ref }) => failsWait(ref, live.objects.get(id)?.now));
  if (unready.length === 0) return [];

  const changed = [
    // A label with the revision's number, which every upgrade changes, fixes nothing.
    ...effects
      .filter(({ due, paths }) => due || paths.some(([key]) => key !== 'metadata'))
      .flatMap(({ tracked: { stored, next } }) => [stored ?? [], next ?? []].flat()),
    ...hooks
      .filter(({ hook }) => !subject.stored.hooks.some(({ json }) => json === hook.json))
      .map(({ hook }) => hook),
  ];
  return changed.some(affects(unready, all)) ? [] : unready.map(({ ref }) => ref);
}
