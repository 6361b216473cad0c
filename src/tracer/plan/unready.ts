/** Flux waits for every object of an upgrade, even one that it leaves as it is. So one unready workload fails a force. */
import { refId, type Ref } from '../../domain/refs.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';
import { isUnready } from '../dry-run/readiness.js';
import { usedBy } from '../upgrade/references.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** The objects that Flux would wait for in vain. There are none if the upgrade may be what one of them lacks. */
export async function unreadyIn({ subject, trackedObjects, effects, hooks, live }: Upgrade): Promise<Ref[]> {
  const { disableWait, disableWaitForJobs, waitsForCustomKinds } = subject.settings.upgrade;
  if (disableWait || effects.some(({ action }) => action === 'Add' || action === 'Restore')) return [];
  const all = trackedObjects.flatMap(({ next }) => next ?? []);
  const found = all.filter(
    ({ id, ref }) => !(disableWaitForJobs && ref.kind === 'Job') && isUnready(ref, live.objects.get(id)?.now),
  );
  const builtIn = found.filter(({ ref }) => isBuiltIn(ref));
  const unready =
    builtIn.length < found.length && waitsForCustomKinds && !(await subject.hasHelm3()) ? found : builtIn;
  if (unready.length === 0) return [];

  const changed = [
    // A label with the revision's number, which every upgrade changes, fixes nothing.
    ...effects
      .filter(({ due, paths }) => due || paths.some(([key]) => key !== 'metadata'))
      .map(({ tracked }) => tracked),
    ...hooks.filter(({ hook }) => !subject.stored.hooks.some(({ json }) => json === hook.json)),
  ];
  const isUsed = usedBy(unready, all);
  const mayBeFixed = changed.some(({ ref }) => isUsed(ref) || unready.some(({ id }) => id === refId(ref)));
  return mayBeFixed ? [] : unready.map(({ ref }) => ref);
}
