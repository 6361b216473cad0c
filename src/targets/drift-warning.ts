import { reasonOf, type Release } from '../domain/helm-release.js';
import { parseHelmSettings } from '../domain/helm-settings.js';
import { inventoryOf } from '../domain/inventory.js';
import type { KubeObject } from '../domain/objects.js';
import { CRD, describeRefs, refId, sameKind, type Ref } from '../domain/refs.js';
import type { Unsatisfied } from '../domain/verdicts.js';

/**
 * With `driftDetection.mode: warn`, helm-controller marks a force as handled and does not upgrade, if the release is
 * deployed as its spec says and the cluster differs from the stored manifest. Returns the message if that is known to be so.
 */
export function driftWarningOf(
  target: KubeObject,
  release: Release,
  verdicts: readonly Unsatisfied[],
): string | undefined {
  if (release.driftMode !== 'warn' || reasonOf(release, 'Ready', 'True') === undefined) return undefined;
  const drifted = driftedObjects(target, verdicts);
  // helm-controller has this condition from 1.6 on, and sets it only at its next reconcile.
  if (drifted.length === 0 && reasonOf(release, 'Drifted', 'True') === undefined) return undefined;
  const drift =
    drifted.length > 0 ? `deleted or edited: ${describeRefs(drifted)}` : 'see its Drifted condition';
  return (
    `spec.driftDetection.mode is warn, so Flux ignores every force while the release has drifted (${drift}); ` +
    'set the mode to enabled or disabled, or undo the drift'
  );
}

function driftedObjects(target: KubeObject, verdicts: readonly Unsatisfied[]): readonly Ref[] {
  const plan = verdicts.find((verdict) => verdict.plan)?.plan;
  if (plan) return [...(plan.deletedDrift ?? []), ...(plan.changedDrift ?? [])];
  // Such a rule hides whole objects from drift detection. The outcome of a force then tells.
  if (parseHelmSettings(target).driftIgnore.some(({ paths }) => paths.includes(''))) return [];
  // The inventory also lists the chart's crds/, which drift detection does not look at.
  const owned = new Set(inventoryOf(target).flatMap((ref) => (sameKind(ref, CRD) ? [] : refId(ref))));
  return verdicts
    .flatMap(({ missing }) => missing)
    .filter((each) => each.detail === undefined && !each.cluster && owned.has(refId(each)));
}
