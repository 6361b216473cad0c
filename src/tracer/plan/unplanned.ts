/** Writes that may upgrade a release which the plan cannot follow. Each is held. */
import { isDeepStrictEqual } from 'node:util';
import { parseHelmSettings } from '../../domain/helm-settings.js';
import { field } from '../../domain/json.js';
import { refTo } from '../../domain/objects.js';
import type { LiveReader } from '../../domain/reads.js';
import { HELM_RELEASE, kindId, refId } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Harm } from '../../domain/trace/harms.js';
import { bodyOf } from '../render/manifest.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/**
 * An aggregated API may keep a release for an object, as Cozystack's does. Creating one only adds, and an object whose
 * manifest stays the same was written like that before.
 */
export function changesAggregated({ effects, live }: Upgrade): Harm[] {
  const notSent = new Set(live.notSent?.map(refId));
  const changed = effects.flatMap(({ action, tracked: { ref, stored, next } }) => {
    if (action !== 'Change' || !stored || !next || !notSent.has(next.id)) return [];
    return isDeepStrictEqual(field(bodyOf(stored), 'spec'), field(bodyOf(next), 'spec')) ? [] : ref;
  });
  const detail = 'its API may be an aggregated one, which takes no dry run and may upgrade a release for it';
  return [...new Set(changed)].map((object) => ({ code: 'Unproven', object, paths: ['spec'], detail }));
}

/**
 * Flux upgrades every HelmRelease whose `valuesFrom` has changed, also one that is no child. Those may be another
 * tenant's, so they are neither planned nor named. Only a release in the object's own namespace can name it.
 */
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
