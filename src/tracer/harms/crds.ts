import { field, stringAt } from '../../domain/json.js';
import { formatPath, valueAt } from '../../domain/paths.js';
import type { Harm } from '../../domain/trace/harms.js';
import { foreignFields } from '../dry-run/managed-fields.js';
import { bodyOf, originLabels } from '../render/manifest.js';
import { droppedPaths } from '../upgrade/crds.js';
import type { Upgrade } from '../upgrade/upgrade.js';

const MAX_PATHS = 20;

/** A CRD of `crds/` would be created although the user declined it, or would be put over another version of it. */
export function writesCrds({ crds, effects, live, subject }: Upgrade): Harm[] {
  const { installSkipsCrds, origin } = subject.settings;
  return effects.flatMap(({ action, paths, tracked: { ref, next } }): Harm[] => {
    if (next === undefined || !crds.some((crd) => crd.next === next)) return [];
    if (action === 'Add') return installSkipsCrds ? [{ code: 'CreateCRD', object: ref }] : [];
    const now = live.objects.get(next.id)?.now;
    const dropped = droppedPaths({ now }, next, subject).filter(([key]) => key === 'metadata');
    const changed = [...paths.filter(([key]) => key === 'spec'), ...dropped];
    const isOwn =
      Object.entries(originLabels(origin)).every(
        ([key, value]) => stringAt(now, 'metadata', 'labels', key) === value,
      ) && !foreignFields([now]).some(({ path }) => path[0] === 'spec');
    // A newer chart may add to a CRD that only this release has written.
    const wanted = bodyOf(next);
    const keepsAll = changed.every(
      (path) => path.at(-1) === 'description' || isWithin(valueAt(now, path), valueAt(wanted, path)),
    );
    if (changed.length === 0 || (isOwn && keepsAll)) return [];
    return [{ code: 'OverwriteCRD', object: ref, paths: changed.slice(0, MAX_PATHS).map(formatPath) }];
  });
}

/** Whether a schema's field was unset, or is a list, of versions for example, that only grows. */
function isWithin(before: unknown, after: unknown): boolean {
  if (!Array.isArray(before) || !Array.isArray(after)) return before === undefined;
  const nameOf = (item: unknown): unknown => field(item, 'name') ?? item;
  return before.every((item) => after.map(nameOf).includes(nameOf(item)));
}
