import { groupBy } from '../../domain/group-by.js';
import { describeRef } from '../../domain/refs.js';
import { oneLine } from '../../domain/text.js';
import type { Harm } from '../../domain/trace/plan.js';
import { describePaths } from '../compare/fields.js';
import { asServed, belongsTo, keepsContent } from '../dry-run/compare-live.js';
import { isIgnoredDrift } from '../dry-run/overwrites.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** Another writer's value would be undone, and Flux's drift detection would have let it be. */
export function overwrites({ overwrites: all, subject: { correctsDrift, settings } }: Upgrade): Harm[] {
  const lasting = all.filter(
    ({ isDrift, path, lineage: { stored } }) =>
      stored && !(correctsDrift && isDrift && !isIgnoredDrift(stored, path, settings.driftIgnore)),
  );
  return [...groupBy(lasting, ({ lineage }) => lineage.ref)].map(([ref, fields]) => {
    const writers = oneLine([...new Set(fields.map(({ manager }) => manager))].join(' and '), 100);
    const message = `a force would overwrite ${describePaths(fields.map(({ path }) => path))} of ${describeRef(ref)}, which ${writers} set`;
    return { reason: 'ChangeNotAllowed', permit: 'Overwrite', message };
  });
}

/** An object that is not the release's stands under the name of one of its own. */
export function adopts({ lineages, live, subject: { release, settings } }: Upgrade): Harm[] {
  return lineages.flatMap(({ ref, stored, next }): Harm[] => {
    const found = live.objects.get(next?.id ?? '');
    if (!next || found?.now === undefined || belongsTo(found.now, release)) return [];
    // One that was put back by hand, as it was, loses nothing.
    if (stored?.id === next.id && keepsContent(found, asServed(next))) return [];
    if (!stored && settings.upgrade.disableTakeOwnership) {
      const message = `the upgrade would fail: ${describeRef(ref)} exists, and is not the release's; delete it, or unset upgrade.disableTakeOwnership`;
      return [{ reason: 'WouldFail', message }];
    }
    const message = `a force would adopt ${describeRef(ref)}, which is not the release's`;
    return [{ reason: 'ChangeNotAllowed', permit: 'Overwrite', message }];
  });
}
