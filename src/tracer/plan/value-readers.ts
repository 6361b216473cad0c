/** Flux upgrades every HelmRelease whose `valuesFrom` has changed, also one that is no child of the release. */
import { parseHelmSettings } from '../../domain/helm-settings.js';
import { refTo } from '../../domain/objects.js';
import type { LiveReader } from '../../domain/reads.js';
import { HELM_RELEASE, kindId, refId } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Harm } from '../../domain/trace/harms.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** Those releases may be another tenant's, so they are neither planned nor named. */
export async function upgradesOthers({ effects, trackedObjects }: Upgrade, hub: LiveReader): Promise<Harm[]> {
  const changed = effects.flatMap(({ action, paths, tracked: { ref } }) => {
    const changesData = action === 'Change' && paths.some(([key]) => key !== 'metadata');
    return changesData && ['ConfigMap', 'Secret'].includes(kindId(ref)) ? ref : [];
  });
  if (changed.length === 0) return [];
  const children = new Set(trackedObjects.map(({ ref }) => refId(ref)));
  const listings = await hub.read((reader) =>
    [...new Set(changed)].map((object) => ({
      object,
      listing: reader.list({ ...HELM_RELEASE, namespace: object.namespace }, 'full'),
    })),
  );
  return listings.flatMap(({ object, listing }): Harm[] => {
    if (listing.state === 'unknown') throw new TraceFailure(listing.reason, listing.message);
    const isRead = (listing.state === 'present' ? listing.items : []).some(
      (release) =>
        !children.has(refId(refTo(HELM_RELEASE, release))) &&
        parseHelmSettings(release).valuesFrom.some(
          ({ kind, name }) => kind === object.kind && name === object.name,
        ),
    );
    const detail = 'other HelmReleases have it in valuesFrom, so Flux would upgrade them without a plan';
    return isRead ? [{ code: 'Unproven', object, detail }] : [];
  });
}
