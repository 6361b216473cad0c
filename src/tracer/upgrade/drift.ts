/** The drift that Flux's drift detection would find. It looks for none on a failed release. */
import { distinct } from '../../domain/distinct.js';
import { describeRefs, refId, type Ref } from '../../domain/refs.js';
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

export function changedDriftOf({ subject, overwrites }: Upgrade): Ref[] {
  const changed = subject.failure === undefined ? overwrites.filter((each) => isDrift(each, subject)) : [];
  return distinct(
    changed.map(({ tracked }) => tracked.ref),
    refId,
  );
}

export function isCorrectedDrift(
  overwrite: Omit<Upgrade['overwrites'][number], 'manager'>,
  subject: Subject,
): boolean {
  return subject.correctsDrift && isDrift(overwrite, subject);
}

function isDrift(
  { isDrift, path, tracked: { stored } }: Omit<Upgrade['overwrites'][number], 'manager'>,
  { settings }: Subject,
): boolean {
  return isDrift && stored !== undefined && !isIgnoredDrift(stored, path, settings.driftIgnore);
}

/** We cannot be sure that Flux sees this drift, so the plan stays that of the upgrade. */
export function driftNotesOn(upgrade: Upgrade): string[] {
  const { subject } = upgrade;
  const drifted = distinct(
    [...deletedDriftOf(subject).map(({ ref }) => ref), ...changedDriftOf(upgrade)],
    refId,
  );
  return drifted.length === 0 || !subject.correctsDrift
    ? []
    : [
        `driftDetection: Flux first corrects ${describeRefs(drifted)}, which uses up one force; the upgrade needs a second`,
      ];
}
