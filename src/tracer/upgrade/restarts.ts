import { distinct } from '../../domain/distinct.js';
import { field, stringAt } from '../../domain/json.js';
import { overlap } from '../../domain/paths.js';
import { kindId, refId, type Kind, type Ref } from '../../domain/refs.js';
import { bodyOf } from '../render/manifest.js';
import type { Effect } from './effects.js';

/** The kinds that replace their pods when `spec.template` changes. */
const WORKLOADS = [
  ...['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'Rollout.argoproj.io'],
  ...['CloneSet.apps.kruise.io', 'StatefulSet.apps.kruise.io', 'DaemonSet.apps.kruise.io'],
  ...['DeploymentConfig.apps.openshift.io', 'Service.serving.knative.dev'],
];

export function isWorkload(kind: Kind): boolean {
  return WORKLOADS.includes(kindId(kind));
}

export function restartsOf(effects: readonly Effect[]): Ref[] {
  const restarted = effects.filter(({ action, paths, tracked: { ref, next } }) => {
    if (action !== 'Change') return false;
    if (!isWorkload(ref) || !next || !paths.some((path) => overlap(path, ['spec', 'template']))) return false;
    const spec = field(bodyOf(next), 'spec');
    return stringAt(spec, 'updateStrategy', 'type') !== 'OnDelete' && field(spec, 'paused') !== true;
  });
  return distinct(
    restarted.map(({ tracked }) => tracked.ref),
    refId,
  );
}
