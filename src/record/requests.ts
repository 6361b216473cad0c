/** What is asked of the API server about ReleaseTraces. They are in the hub, also for a release in a remote cluster. */
import { isRecord } from '../domain/json.js';
import type { KubeObject, Metadata } from '../domain/objects.js';
import type { Ref } from '../domain/refs.js';
import type { WatchedNamespaces } from '../domain/watched-namespaces.js';
import type { Api } from '../kube/api.js';
import type { Resource } from '../kube/discovery.js';
import { collectionPath, listObjects, objectPath } from '../kube/resources.js';
import { metadataFor, recallFrom, RELEASE_TRACE } from './format.js';

export const RECORDS: Resource = {
  ...RELEASE_TRACE,
  apiVersion: 'rendergate.dev/v1alpha1',
  plural: 'releasetraces',
  namespaced: true,
};

/** Gives the tracer's memory of the release with this uid. */
export type Recall = (release: Ref, uid: string) => unknown;

type Name = Pick<Metadata, 'namespace' | 'name'>;

export function idOf({ namespace = '', name }: Name): string {
  return `${namespace}/${name}`;
}

/** For a command. Where the records are not served or may not be read, it recalls nothing. */
export async function loadRecall(api: Api, namespaces: WatchedNamespaces, name?: string): Promise<Recall> {
  const list = (namespace: string | undefined): Promise<readonly KubeObject[]> =>
    listObjects(api, RECORDS, { namespace, name, detail: 'full' }).then(
      ({ items }) => items,
      () => [],
    );
  const lists = await Promise.all((namespaces ?? [undefined]).map(list));
  const records = new Map(lists.flat().map((object) => [idOf(object.metadata), object]));
  return (release, uid) => recallFrom(records.get(idOf(release)), uid);
}

/** Creates the record, or replaces the one at `resourceVersion`. If that is not what is stored, it is a 409. */
export async function writeRecord(
  api: Api,
  release: KubeObject,
  content: unknown,
  resourceVersion: string | undefined,
): Promise<void> {
  const { apiVersion, kind } = RECORDS;
  const metadata = { ...metadataFor(release), resourceVersion };
  const isNew = resourceVersion === undefined;
  const path = isNew
    ? collectionPath(RECORDS, release.metadata.namespace)
    : objectPath(RECORDS, release.metadata);
  await api.json({
    method: isNew ? 'POST' : 'PUT',
    path: `${path}?fieldManager=rendergate`,
    body: JSON.stringify({ apiVersion, kind, metadata, ...(isRecord(content) && content) }),
  });
}

/** It is a 409 if another controller has taken the record over meanwhile. */
export async function deleteRecord(
  api: Api,
  { resourceVersion, ...name }: Name & Pick<Metadata, 'resourceVersion'>,
): Promise<void> {
  const body = JSON.stringify({
    apiVersion: 'v1',
    kind: 'DeleteOptions',
    preconditions: { resourceVersion },
  });
  await api.json({ method: 'DELETE', path: objectPath(RECORDS, name), body });
}
