import { groupBy } from '../../domain/group-by.js';
import { formatPath } from '../../domain/paths.js';
import { oneLine } from '../../domain/text.js';
import type { Harm } from '../../domain/trace/harms.js';
import { asServed, belongsTo, isClaimed, keepsContent } from '../dry-run/compare-live.js';
import { isWrittenByFlux } from '../dry-run/managed-fields.js';
import { isCorrectedDrift } from '../upgrade/drift.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** It only says which helm-controller reconciles an object, and whatever assigns the shards puts it right. */
const SHARD_LABEL = 'metadata/labels/sharding.fluxcd.io/key';

/** Another writer's value would be undone, and Flux's drift detection would not have undone it anyway. */
export function overwrites({ overwrites: all, subject }: Upgrade): Harm[] {
  const lasting = all.filter(
    (each) => each.tracked.stored && each.path.join('/') !== SHARD_LABEL && !isCorrectedDrift(each, subject),
  );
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

/** Someone has taken a field off a live object, such as a probe. A key that has gone from `data` is simply restored. */
export function undoesRemoval({ putBack, subject }: Upgrade): Harm[] {
  // A failed revision may never have written the field.
  const lasting = (subject.hasFailed ? [] : putBack).filter(
    ({ tracked, path }) => path[0] === 'spec' && !isCorrectedDrift({ tracked, path, isDrift: true }, subject),
  );
  return [...groupBy(lasting, ({ tracked }) => tracked.ref)].map(([object, fields]) => ({
    ...{ code: 'Overwrite', object },
    paths: fields.map(({ path }) => formatPath(path)),
  }));
}

/** An object that the upgrade would write exists already, and does not belong to the release. */
export function adopts({ trackedObjects, live, subject: { release, settings } }: Upgrade): Harm[] {
  return trackedObjects.flatMap(({ ref, stored, next }): Harm[] => {
    const found = live.objects.get(next?.id ?? '');
    if (!next || found?.now === undefined || belongsTo(found.now, release)) return [];
    // One that was put back by hand, as it was, loses nothing.
    if (stored?.id === next.id && keepsContent(found, asServed(next))) return [];
    // Flux wrote this very object, which has only lost Helm's annotations.
    if (stored?.id === next.id && isWrittenByFlux(found.now) && !isClaimed(found.now)) return [];
    return [
      { code: !stored && settings.upgrade.disableTakeOwnership ? 'NotOwned' : 'Overwrite', object: ref },
    ];
  });
}
