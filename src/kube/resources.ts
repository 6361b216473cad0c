import { groupVersionPath } from '../domain/discovery.js';
import { arrayAt, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import type { Detail } from '../domain/reads.js';
import { formatSelector, type LabelSelector } from '../domain/selectors.js';
import type { Api, Request } from './api.js';
import type { Resource } from './discovery.js';
import { ApiError, TooMuch } from './errors.js';
import { parseObject } from './parse-object.js';
import { REMOTE_LIMITS } from './remote-limits.js';

/** A part of a resource's objects. */
export interface Scope {
  readonly namespace?: string;
  readonly name?: string;
  readonly selector?: LabelSelector;
  readonly detail: Detail;
}

export interface Page {
  readonly items: readonly KubeObject[];
  readonly version: string;
}

interface Name {
  readonly namespace?: string;
  readonly name: string;
}

const PAGE_SIZE = 100;

export function collectionPath(resource: Resource, namespace: string | undefined): string {
  const within =
    resource.namespaced && namespace !== undefined ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${groupVersionPath(resource.apiVersion)}${within}/${resource.plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: Name): string {
  return `${collectionPath(resource, namespace)}/${encodeURIComponent(name)}`;
}

/** A list or a watch. A name goes in a field selector, which RBAC's `resourceNames` accepts. */
export function collectionRequest(
  resource: Resource,
  scope: Scope,
  parameters: Readonly<Record<string, string>>,
): Request {
  const query = new Map(Object.entries(parameters));
  if (scope.name !== undefined)
    query.set('fieldSelector', `metadata.name=${scope.name.replace(/[\\,=]/g, '\\$&')}`);
  if (scope.selector !== undefined) query.set('labelSelector', formatSelector(scope.selector));
  // Not URLSearchParams, whose result is dozens of pieces that would live as long as the watch.
  const pairs = [...query].map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  const path = `${collectionPath(resource, scope.namespace)}?${pairs.join('&')}`;
  return { method: 'GET', path, headers: accepting(scope.detail, query.has('watch') ? '' : 'List') };
}

function accepting(detail: Detail, suffix: '' | 'List'): Record<string, string> {
  const partial = `application/json;as=PartialObjectMetadata${suffix};g=meta.k8s.io;v=v1`;
  return detail === 'metadata' ? { accept: `${partial},application/json` } : {};
}

/** Resolves to undefined on the API server's own 404, which only discovery can tell from an API that has gone. */
export async function getObject(
  api: Api,
  resource: Resource,
  name: Name,
  detail: Detail,
): Promise<KubeObject | undefined> {
  try {
    const body = await api.json({
      method: 'GET',
      path: objectPath(resource, name),
      headers: accepting(detail, ''),
    });
    return parseObject(resource, body);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404 && error.reason === 'NotFound') return undefined;
    throw error;
  }
}

/** Trims each page before it asks for the next, so that a large list never stands whole in memory. */
export async function listObjects(
  api: Api,
  resource: Resource,
  scope: Scope,
  signal?: AbortSignal,
): Promise<Page> {
  const items: KubeObject[] = [];
  let parameters: Record<string, string> = {};
  const allowance = api.allowance();
  for (let pages = 1; ; pages++) {
    if (api.isRemote && pages > REMOTE_LIMITS.pages)
      throw new TooMuch(`the API server sent more than ${REMOTE_LIMITS.pages} pages`);
    const request = collectionRequest(resource, scope, { limit: String(PAGE_SIZE), ...parameters });
    const page = await api.json({ ...request, signal }, allowance);
    // Garbage must not read as an empty list, in which everything is missing.
    if (!stringAt(page, 'kind')?.endsWith('List')) throw new ApiError('the API server sent a garbled list');
    for (const item of arrayAt(page, 'items')) items.push(parseObject(resource, item));
    const next = stringAt(page, 'metadata', 'continue');
    if (next === undefined) return { items, version: stringAt(page, 'metadata', 'resourceVersion') ?? '' };
    parameters = { continue: next };
  }
}

/** The version that the store of a resource has reached. It asks within a scope, for which there are rights. */
export async function currentVersion(api: Api, resource: Resource, scope: Scope): Promise<string> {
  // With a label selector, the server would search until it had found a match.
  const { namespace, name } = scope;
  const request = collectionRequest(resource, { namespace, name, detail: 'metadata' }, { limit: '1' });
  return stringAt(await api.json(request), 'metadata', 'resourceVersion') ?? '';
}

/** Sets annotations, unless the object has changed since it was read: that is a 409. */
export async function annotate(
  api: Api,
  resource: Resource,
  { metadata }: KubeObject,
  annotations: Readonly<Record<string, string | null>>,
): Promise<KubeObject> {
  const body = await api.json({
    method: 'PATCH',
    path: `${objectPath(resource, metadata)}?fieldManager=rendergate`,
    headers: { 'content-type': 'application/merge-patch+json' },
    body: JSON.stringify({ metadata: { resourceVersion: metadata.resourceVersion, annotations } }),
  });
  return parseObject(resource, body);
}

/** Replaces the status, unless the object has changed since it was read. */
export async function replaceStatus(
  api: Api,
  resource: Resource,
  { metadata }: KubeObject,
  status: object,
): Promise<void> {
  await api.json({
    method: 'PATCH',
    path: `${objectPath(resource, metadata)}/status?fieldManager=rendergate`,
    headers: { 'content-type': 'application/json-patch+json' },
    body: JSON.stringify([
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      { op: 'add', path: '/status', value: status },
    ]),
  });
}
