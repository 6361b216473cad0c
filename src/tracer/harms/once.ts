import { lookupOf } from '../inputs/inputs.js';
import { asServed } from '../dry-run/compare-live.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import type { Manifest, ManifestObject } from '../render/manifest.js';
import { replacing } from '../inputs/what-if.js';

/**
 * A chart may render an object only while it does not find it. No later manifest lists such an object, so one that was
 * lost looks like one that is new. A render in which the lookup finds the object tells them apart: the chart then drops it.
 */
export async function renderedOnlyWhileAbsent(
  { subject, effects, lookups, reproduction }: Upgrade,
  matters: (object: ManifestObject) => boolean,
): Promise<Manifest> {
  const sought = effects.flatMap(({ action, tracked: { ref, next } }) =>
    action === 'Add' && next && lookupOf(ref, lookups)?.objects.length === 0 && matters(next) ? next : [],
  );
  // At an install, such an object has not been lost: it was never there.
  if (sought.length === 0 || subject.action === 'install') return [];
  const shown = await reproduction.experiments.require(
    replacing(sought.map((object) => [object.id, asServed(object)])),
  );
  return sought.filter((object) => !shown.objects.some(({ id }) => id === object.id));
}
