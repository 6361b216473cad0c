/** The drift that Flux's drift detection would find. It looks for none on a failed release. */
import { distinct } from '../../domain/distinct.js';
import { describeRefs, refId } from '../../domain/refs.js';
import { isIgnoredDrift } from '../dry-run/overwrites.js';
import type { Manifest } from '../render/manifest.js';
import type { Subject } from './subject.js';
import type { Upgrade } from './upgrade.js';

export function deletedDriftOf({ failure, stored, absent, settings }: Subject): Manifest {
  if (failure !== undefined) return [];
  return stored.objects.filter(
    (object) => object.served && absent.has(object.id) && !isIgnoredDrift(object, [], settings.driftIgnore),
  );
}

export function isCorrectedDrift(
  { isDrift, path, tracked: { stored } }: Upgrade['overwrites'][number],
  subject: Subject,
): boolean {
  return (
    subject.correctsDrift &&
    isDrift &&
    stored !== undefined &&
    !isIgnoredDrift(stored, path, subject.settings.driftIgnore)
  );
}

/** We cannot be sure that Flux sees this drift, so the plan stays that of the upgrade. */
export function driftNotesOn({ subject, overwrites }: Upgrade): string[] {
  const changed = overwrites.filter((each) => isCorrectedDrift(each, subject)).map(({ tracked }) => tracked);
  const drifted = distinct(
    [...deletedDriftOf(subject), ...changed].map(({ ref }) => ref),
    refId,
  );
  return drifted.length === 0 || !subject.correctsDrift || subject.failure !== undefined
    ? []
    : [
        `driftDetection: Flux first corrects ${describeRefs(drifted)}, which uses up one force; the upgrade needs a second`,
      ];
}
