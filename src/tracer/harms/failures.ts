/** Upgrades that would fail, or would deploy another chart than the stored one. */
import { listFew } from '../../domain/first-few.js';
import { field, stringAt } from '../../domain/json.js';
import { formatPath, overlap, valueAt, type Path } from '../../domain/paths.js';
import { CRD, kindId, sameKind } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import type { TrackedObject } from '../compare/pairing.js';
import { DUPLICATES, UNKNOWN_FIELD } from '../dry-run/answer.js';
import type { LiveObject } from '../dry-run/dry-run.js';
import { isAppliedByFlux } from '../dry-run/managed-fields.js';
import { bodyOf } from '../render/manifest.js';
import { applyMethodOf } from '../upgrade/settings.js';
import type { Upgrade } from '../upgrade/upgrade.js';

const SELECTOR = 'spec.selector';
/** What the API server would refuse to change, for when it cannot be asked, or names only `spec`. */
const IMMUTABLE = new Map(
  Object.entries({
    'Deployment.apps': SELECTOR,
    'DaemonSet.apps': SELECTOR,
    'ReplicaSet.apps': SELECTOR,
    'StatefulSet.apps': `${SELECTOR} spec.serviceName spec.podManagementPolicy spec.volumeClaimTemplates`,
    'Job.batch': `${SELECTOR} spec.template spec.completionMode`,
    Service: 'spec.clusterIP',
    Secret: 'type',
    PersistentVolumeClaim: `${SELECTOR} spec.accessModes spec.storageClassName spec.volumeMode spec.dataSource`,
    'RoleBinding.rbac.authorization.k8s.io': 'roleRef',
    'ClusterRoleBinding.rbac.authorization.k8s.io': 'roleRef',
    'StorageClass.storage.k8s.io': 'provisioner parameters reclaimPolicy volumeBindingMode',
    'PriorityClass.scheduling.k8s.io': 'value preemptionPolicy',
    'IngressClass.networking.k8s.io': 'spec.controller',
  }),
);

export function namespaceTerminating({ terminating }: Upgrade): Harm[] {
  return terminating.map((object) => ({ code: 'ObjectTerminating', object }));
}

export function unreadableHook({ renders: [{ hookFault }] }: Upgrade): Harm[] {
  return hookFault === undefined
    ? []
    : [{ code: 'Unproven', detail: `a hook cannot be read, and Flux may fail on it: ${hookFault}` }];
}

export function chartChanged({ reproduction }: Upgrade): Harm[] {
  const detail = reproduction.experiments.real.chartChanged;
  return detail === undefined ? [] : [{ code: 'ChartChanged', detail }];
}

export function notServed({ unserved }: Upgrade): Harm[] {
  return unserved.length === 0 ? [] : [{ code: 'KindNotServed', detail: listFew(unserved, 5, kindId) }];
}

/** The API server refuses an object, or would if it could be asked. */
export function refused(upgrade: Upgrade): Harm[] {
  const { trackedObjects, crds, live } = upgrade;
  return [...crds, ...trackedObjects].flatMap((tracked): Harm[] => {
    const found = live.objects.get(tracked.next?.id ?? '');
    if (found === undefined || found.after !== undefined) return [];
    const immutable = found.now === undefined ? [] : immutableChanges(upgrade, tracked, found.now);
    if (immutable.length === 0 && !appliesToHelm(upgrade, tracked, found)) return [];
    const { reason, fields } = found.refusal ?? { reason: 'immutable', fields: [] };
    return [
      {
        code: 'WouldFail',
        object: tracked.ref,
        paths: immutable.length > 0 ? immutable : fields,
        detail: reason,
      },
    ];
  });
}

/** The dry run is a server-side apply on the cluster as it is now, and Helm's own request may be something else. */
function appliesToHelm(
  upgrade: Upgrade,
  tracked: TrackedObject,
  { now, refusal, isHidden }: LiveObject,
): boolean {
  // Helm reads each object before it writes it.
  if (isHidden) return true;
  if (refusal === undefined || hasNewSchema(upgrade, tracked)) return false;
  const method = applyMethodOf(upgrade.subject);
  const effects = upgrade.effects.filter((effect) => effect.tracked.next === tracked.next);
  // Helm sends no patch for an object that stays as it is.
  if (method === 'client-side' && effects.length === 0) return false;
  if (refusal.reason === DUPLICATES) return method === 'server-side';
  if (refusal.reason === UNKNOWN_FIELD)
    return method === 'server-side' || (method === 'replace' && now !== undefined);
  if (refusal.reason !== 'Invalid' || now === undefined || isAppliedByFlux(now)) return true;
  // An apply takes away nothing that Helm once patched in, so a port with a new number would be listed twice.
  const wanted = tracked.next && bodyOf(tracked.next);
  const mayRemove = (path: Path): boolean =>
    path.some((step) => typeof step === 'number') || !isScalar(valueAt(wanted, path));
  return !effects.some(({ paths }) => paths.some(mayRemove));
}

function isScalar(value: unknown): boolean {
  return value !== undefined && typeof value !== 'object';
}

function immutableChanges({ effects }: Upgrade, tracked: TrackedObject, live: unknown): string[] {
  const fixed = `${IMMUTABLE.get(kindId(tracked.ref)) ?? ''} ${field(live, 'immutable') === true ? 'data binaryData immutable' : ''}`;
  const prefixes = fixed
    .split(' ')
    .filter(Boolean)
    .map((path) => path.split('.'));
  return effects
    .flatMap((effect) => (effect.tracked === tracked ? effect.paths : []))
    .filter((path) => prefixes.some((prefix) => overlap(prefix, path)))
    .map(formatPath);
}

/** The dry run has judged the object by a CRD that the same upgrade changes first. */
function hasNewSchema({ effects }: Upgrade, { ref }: TrackedObject): boolean {
  return effects.some(({ action, tracked: { next } }) => {
    const spec =
      next && action === 'Change' && sameKind(next.ref, CRD) ? field(bodyOf(next), 'spec') : undefined;
    return stringAt(spec, 'group') === ref.apiGroup && stringAt(spec, 'names', 'kind') === ref.kind;
  });
}
