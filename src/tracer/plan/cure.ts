/** Whether what has changed since an upgrade failed touches what failed. */
import type { Write } from '../compare/writes.js';
import type { Manifest, Render } from '../render/manifest.js';
import { affects } from '../upgrade/references.js';
import { isWorkload } from '../upgrade/restarts.js';

export interface FailedUpgrade {
  readonly failed: Render;
  /** The last revision that succeeded. */
  readonly deployed?: Render;
  /** Helm's own words. */
  readonly description: string;
  readonly isRolledBack: boolean;
}

/** It failed while Flux was waiting for its objects to become ready. */
export function failedInWait({ description }: Pick<FailedUpgrade, 'description'>): boolean {
  return (
    /timed? ?out|deadline|not ready|failed early/i.test(description) && !description.includes('hooks failed')
  );
}

/** `writes` lead from the failed revision to a new render. */
export function mayCure(writes: readonly Write[], upgrade: FailedUpgrade): boolean {
  const { failed, deployed, isRolledBack } = upgrade;
  const all = [...failed.objects, ...failed.hooks];
  const touches = affects(suspectsIn(all, upgrade), all);
  return writes.some(({ stored, next, before, read }) => {
    if (![stored, next].some((object) => object && touches(object))) return false;
    // The release worked without the fields that were rolled back. While those stay the same, it would fail again.
    return !isRolledBack || deployed === undefined || stored === undefined || read(deployed) !== before;
  });
}

/** The objects that Helm's error names, or else the workloads. If nothing that changed affects those, all that changed. */
function suspectsIn(all: Manifest, upgrade: FailedUpgrade): Manifest {
  const { objects = [], hooks = [] } = upgrade.deployed ?? {};
  const old = new Set([...objects, ...hooks].map(({ json }) => json));
  const changed = all.filter(({ json }) => !old.has(json));
  const text = upgrade.description.toLowerCase();
  const words = new Set(text.split(/[^\w.-]+/));
  const named = all.filter(({ ref }) => words.has(ref.name) && text.includes(ref.kind.toLowerCase()));
  const likely =
    named.length === 0 && failedInWait(upgrade) ? all.filter(({ ref }) => isWorkload(ref)) : named;
  return changed.some(affects(likely, all)) ? likely : [...likely, ...changed];
}
