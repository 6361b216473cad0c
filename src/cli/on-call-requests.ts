/** The requests of `status`, `approve`, `pause` and `resume`. One that fails is a UsageError that says what to grant. */
import type { Cluster } from '../app/cluster.js';
import { NAMESPACE } from '../domain/force/pause.js';
import { arrayAt, field, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { describeRef, HELM_RELEASE, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import type { Api } from '../kube/api.js';
import { groupVersionPath, type Resource } from '../kube/discovery.js';
import { hasStatus } from '../kube/errors.js';
import { explain, type Attempt } from '../kube/explain.js';
import { parseObject } from '../kube/parse-object.js';
import { listObjects, type Scope } from '../kube/resources.js';

export const NAMESPACES: Resource = {
  ...NAMESPACE,
  apiVersion: 'v1',
  plural: 'namespaces',
  namespaced: false,
};

type Name = Pick<Ref, 'namespace' | 'name'>;

function refusal(error: unknown, verb: Attempt['verb'], resource: Resource, name: Partial<Name>): UsageError {
  return new UsageError(explain(error, { ...resource, ...name, verb }, resource).message);
}

/** For a read that a command can do without: gives the refusal in place of throwing it. */
export function orRefusal<T>(read: Promise<T>): Promise<T | UsageError> {
  return read.catch((error: unknown) => {
    if (error instanceof UsageError) return error;
    throw error;
  });
}

export async function helmReleasesOf({ discovery }: Cluster): Promise<Resource> {
  const resource = await discovery.resolve(HELM_RELEASE).catch((error: unknown) => {
    throw new UsageError(explain(error, { ...HELM_RELEASE, verb: 'read' }, undefined).message);
  });
  if (resource === undefined) throw new UsageError('the cluster does not serve HelmReleases');
  return resource;
}

export async function list(api: Api, resource: Resource, scope: Scope): Promise<readonly KubeObject[]> {
  const { items } = await listObjects(api, resource, scope).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw refusal(error, 'read', resource, { namespace: scope.namespace });
    throw new UsageError(
      `the cluster does not serve ${resource.kind}s; rendergate's chart installs their CRD`,
    );
  });
  return items;
}

export interface Found {
  readonly resource: Resource;
  readonly object: KubeObject;
  readonly managedFields: readonly unknown[];
}

export async function find(api: Api, resource: Resource, name: Name): Promise<Found | undefined> {
  try {
    const body = await api.json({ method: 'GET', path: pathOf(resource, name) });
    return {
      resource,
      object: parseObject(resource, body),
      managedFields: arrayAt(body, 'metadata', 'managedFields'),
    };
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw refusal(error, 'read', resource, name);
  }
}

export async function get(api: Api, resource: Resource, name: Name): Promise<Found> {
  const found = await find(api, resource, name);
  if (found === undefined) throw new UsageError(`there is no ${describeRef({ ...resource, ...name })}`);
  return found;
}

/**
 * kustomize-controller removes what kubectl has set, and leaves other field managers alone. Unlike a patch, an apply
 * makes us an owner even if kubectl has set the same value. Each annotation has its own manager, or applying one would
 * remove the other. The uid keeps the apply from creating the object.
 */
export function setAnnotation(
  api: Api,
  { resource, object }: Found,
  key: string,
  value: string,
): Promise<void> {
  const { apiVersion, kind } = resource;
  const { namespace, name, uid } = object.metadata;
  const body = { apiVersion, kind, metadata: { namespace, name, uid, annotations: { [key]: value } } };
  return patch(api, resource, object, `force=true&fieldManager=${managerOf(key)}`, 'apply-patch+yaml', body);
}

/** Removes it whoever has set it. */
export function removeAnnotation(api: Api, { resource, object }: Found, key: string): Promise<void> {
  const body = { metadata: { annotations: { [key]: null } } };
  return patch(api, resource, object, `fieldManager=${managerOf(key)}`, 'merge-patch+json', body);
}

/** A GitOps controller that has the annotation in its manifests, and so will put its own value back. */
export function controllerThatSets({ managedFields }: Found, key: string): string | undefined {
  return managedFields
    .filter((entry) => field(entry, 'fieldsV1', 'f:metadata', 'f:annotations', `f:${key}`) !== undefined)
    .map((entry) => stringAt(entry, 'manager'))
    .find((manager) => manager?.endsWith('-controller'));
}

function managerOf(annotation: string): string {
  return annotation.replace('rendergate.dev/', 'rendergate-');
}

async function patch(
  api: Api,
  resource: Resource,
  { metadata }: KubeObject,
  query: string,
  type: string,
  body: object,
): Promise<void> {
  const [path, headers] = [
    `${pathOf(resource, metadata)}?${query}`,
    { 'content-type': `application/${type}` },
  ];
  await api.json({ method: 'PATCH', path, headers, body: JSON.stringify(body) }).catch((error: unknown) => {
    throw refusal(error, 'patch', resource, metadata);
  });
}

function pathOf({ apiVersion, plural }: Resource, { namespace, name }: Name): string {
  const within = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  return `${groupVersionPath(apiVersion)}${within}/${plural}/${encodeURIComponent(name)}`;
}
