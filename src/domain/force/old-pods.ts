/** A release must not get a new password while its database, which only mounts the Secret, still runs with the old one. */
import { arrayAt, field, stringAt } from '../json.js';
import { refTo, type KubeObject } from '../objects.js';
import { usesObject } from '../pod-spec.js';
import type { Reader, Unknown } from '../reads.js';
import type { Cause } from '../reasons.js';
import { describeRef, describeRefs, HELM_RELEASE, refId, type Kind, type Ref } from '../refs.js';
import { readerOf, remoteOf } from '../remote-clusters.js';
import { parseTime } from '../time.js';
import { suspectsOf } from '../trace/causes.js';
import type { Plan } from '../trace/plan.js';
import { dependenciesOf, releaseOwning } from './relations.js';

const POD: Kind = { apiGroup: '', kind: 'Pod' };
/** From a Pod through a ReplicaSet and a Deployment to an operator's resources. */
const MAX_OWNERS = 5;

/** Why a release's plan has to wait for the pods of its dependencies, if it has to. */
export function oldPodsOf(release: KubeObject, plan: Plan, hub: Reader): Cause | undefined {
  const inputs = suspectsOf(plan).flatMap(({ apiGroup, kind, namespace, name }) =>
    apiGroup === '' && ['Secret', 'ConfigMap'].includes(kind) && name
      ? { apiGroup, kind, namespace, name }
      : [],
  );
  const dependencies = inputs.length > 0 ? allDependencies(release, hub) : new Set();
  if (dependencies.size === 0) return undefined;
  const reader = readerOf(remoteOf(release), hub);
  for (const input of inputs) {
    const read = reader.get(input, 'metadata');
    if (read.state === 'unknown') return cannotTell(read);
    const changedAt = read.state === 'present' ? parseTime(read.object.metadata.dataChangedAt) : undefined;
    if (changedAt === undefined) continue;
    const listing = reader.list({ ...POD, namespace: input.namespace }, 'full');
    if (listing.state === 'unknown') return cannotTell(listing);
    const pods: Ref[] = [];
    for (const pod of listing.state === 'present' ? listing.items : []) {
      if (!usesObject(pod.spec, input) || !hasRunSinceBefore(pod, changedAt)) continue;
      const owner = releaseOf(pod, reader);
      if (owner && 'state' in owner) return cannotTell(owner);
      if (owner && dependencies.has(refId(owner))) pods.push(refTo(POD, pod));
    }
    if (pods.length === 0) continue;
    const message = `these pods of its dependencies started before ${describeRef(input)} changed, and still use the old content: ${describeRefs(pods)}`;
    return { reason: 'DependencyNotRestarted', message };
  }
  return undefined;
}

function cannotTell({ reason, message }: Unknown): Cause {
  return { reason, message: `cannot tell whether its dependencies still use the old input: ${message}` };
}

/** The ids of those that are direct or not. */
function allDependencies(release: KubeObject, hub: Reader): Set<string> {
  const found = new Map(dependenciesOf(release).map((ref) => [refId(ref), ref]));
  for (const ref of found.values()) {
    const read = hub.get(ref, 'full');
    for (const next of dependenciesOf(read.state === 'present' ? read.object : undefined))
      found.set(refId(next), next);
  }
  // In a cycle, its own pods would wait for themselves.
  found.delete(refId(refTo(HELM_RELEASE, release)));
  return new Set(found.keys());
}

/** A container that has restarted has read its environment and its files again. */
function hasRunSinceBefore({ status }: KubeObject, time: number): boolean {
  return arrayAt(status, 'containerStatuses').some(
    (container) => (parseTime(stringAt(container, 'state', 'running', 'startedAt')) ?? time) < time,
  );
}

function releaseOf(object: KubeObject, reader: Reader, depth = 0): Ref | Unknown | undefined {
  const release = releaseOwning(object);
  const owner = arrayAt(object.metadata, 'ownerReferences').find(
    (each) => field(each, 'controller') === true,
  );
  if (release || owner === undefined || depth === MAX_OWNERS) return release;
  const [apiVersion = '', kind = '', name = ''] = ['apiVersion', 'kind', 'name'].map((key) =>
    stringAt(owner, key),
  );
  const apiGroup = apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
  const read = reader.get({ apiGroup, kind, namespace: object.metadata.namespace, name }, 'metadata');
  if (read.state === 'unknown') return read;
  return read.state === 'present' ? releaseOf(read.object, reader, depth + 1) : undefined;
}
