import { groupBy } from '../../domain/group-by.js';
import { formatPath } from '../../domain/paths.js';
import { oneLine } from '../../domain/text.js';
import type { Harm } from '../../domain/trace/harms.js';
import { asServed, belongsTo, keepsContent } from '../dry-run/compare-live.js';
import { isCorrectedDrift } from '../upgrade/drift.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** Another writer's value would be undone, and Flux's drift detection would not have undone it anyway. */
export function overwrites({ overwrites: all, subject }: Upgrade): Harm[] {
  const lasting = all.filter((each) => each.tracked.stored && !isCorrectedDrift(each, subject));
  return [...groupBy(lasting, ({ tracked }) => tracked.ref)].map(([ref, fields]) => {
    const writers = oneLine([...new Set(fields.map(({ manager }) => manager))].join(' and '), 100);
    return {
      code: 'Overwrite',
      object: ref,
      paths: fields.map(({ path }) => formatPath(path)),
      detail: writers,
    };
  });
}

/** An object that the upgrade would write exists already, and does not belong to the release. */
export function adopts({ trackedObjects, live, subject: { release, settings } }: Upgrade): Harm[] {
  return trackedObjects.flatMap(({ ref, stored, next }): Harm[] => {
    const found = live.objects.get(next?.id ?? '');
    if (!next || found?.now === undefined || belongsTo(found.now, release)) return [];
    // One that was put back by hand, as it was, loses nothing.
    if (stored?.id === next.id && keepsContent(found, asServed(next))) return [];
    return [
      { code: !stored && settings.upgrade.disableTakeOwnership ? 'NotOwned' : 'Overwrite', object: ref },
    ];
  });
}
