import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { object, type Api, type Manifest, type Type } from './api.js';
import { eventually } from './eventually.js';
import { ROOT } from './processes.js';

const CACHE = join(ROOT, 'node_modules/.cache/test-crds');

/** A custom kind. It serves as the type of `object()`, and declares a CRD that takes any content. */
export interface CustomKind extends Type {
  plural: string;
  scope: 'Namespaced' | 'Cluster';
  /** Whether status is a subresource. */
  status: boolean;
}

export function customKind(apiVersion: string, kind: string, options: Partial<CustomKind> = {}): CustomKind {
  return {
    apiVersion,
    kind,
    plural: `${kind.toLowerCase()}s`,
    scope: 'Namespaced',
    status: true,
    ...options,
  };
}

const strategy = (kind: string, plural: string) =>
  customKind('strategy.backups.cozystack.io/v1alpha1', kind, { plural, scope: 'Cluster' });

export const CRD: Type = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
export const HELM_RELEASE = customKind('helm.toolkit.fluxcd.io/v2', 'HelmRelease');
export const HELM_CHART = customKind('source.toolkit.fluxcd.io/v1', 'HelmChart');
export const BUCKET_CLAIM = customKind('objectstorage.k8s.io/v1alpha1', 'BucketClaim');
export const STORAGE_LOCATION = customKind('velero.io/v1', 'BackupStorageLocation', { status: false });
export const BACKUP_CLASS = customKind('backups.cozystack.io/v1alpha1', 'BackupClass', {
  plural: 'backupclasses',
  scope: 'Cluster',
});
export const STRATEGIES = {
  Altinity: strategy('Altinity', 'altinities'),
  CNPG: strategy('CNPG', 'cnpgs'),
  Etcd: strategy('Etcd', 'etcds'),
  MariaDB: strategy('MariaDB', 'mariadbs'),
  MongoDB: strategy('MongoDB', 'mongodbs'),
  Velero: strategy('Velero', 'veleroes'),
};

export const FLUX_KINDS = [HELM_RELEASE, HELM_CHART];
export const BACKUP_KINDS = [BACKUP_CLASS, BUCKET_CLAIM, STORAGE_LOCATION, ...Object.values(STRATEGIES)];

export function minimalCrd({ apiVersion, kind, plural, scope, status }: CustomKind): Manifest {
  const [group = '', version] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return object(CRD, `${plural}.${group}`, {
    metadata: group.endsWith('.k8s.io')
      ? { annotations: { 'api-approved.kubernetes.io': 'unapproved' } }
      : {},
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [
        { name: version, served: true, storage: true, schema, subresources: status ? { status: {} } : {} },
      ],
    },
  });
}

/**
 * The upstream CRD, from the first folder of RENDERGATE_TEST_CRDS that has its `GROUP_PLURAL.yaml`, or else the
 * minimal one. Folders are separated as in PATH, so that an older helm-controller's own CRD can come first.
 */
export function crdOf(kind: CustomKind): Manifest {
  const file = `${kind.apiVersion.split('/')[0]}_${kind.plural}.yaml`;
  const folders = (process.env.RENDERGATE_TEST_CRDS ?? '').split(delimiter).filter(Boolean);
  const folder = folders.find((each) => readdirSync(each).includes(file));
  return folder === undefined ? minimalCrd(kind) : readCrd(join(folder, file));
}

/** Upstream's CRDs are a megabyte of YAML, mostly descriptions. It is parsed once, and the server is spared the prose. */
function readCrd(path: string): Manifest {
  const yaml = readFileSync(path, 'utf8');
  const cached = join(CACHE, `${createHash('sha256').update(yaml).digest('hex')}.json`);
  if (!existsSync(cached)) {
    const json = JSON.stringify(parseManifests(yaml)[0], (key, value) =>
      key === 'description' && typeof value === 'string' ? undefined : value,
    );
    mkdirSync(CACHE, { recursive: true });
    // Another test file may be reading it.
    writeFileSync(`${cached}.${process.pid}`, json);
    renameSync(`${cached}.${process.pid}`, cached);
  }
  return JSON.parse(readFileSync(cached, 'utf8'));
}

export function parseManifests(yaml: string): Manifest[] {
  return parseAllDocuments(yaml)
    .map((document) => document.toJS())
    .filter(Boolean);
}

/** Installs kinds, or whole CRDs, and waits until they are served. */
export async function installCrds(api: Api, kinds: readonly (CustomKind | Manifest)[]): Promise<void> {
  const crds = kinds.map((kind) => ('metadata' in kind ? kind : crdOf(kind)));
  await Promise.all(crds.map((crd) => api.apply(crd)));
  for (const { spec } of crds) {
    const { name } = spec.versions.find((version: { served: boolean }) => version.served);
    await eventually(() => api.list({ apiVersion: `${spec.group}/${name}`, kind: spec.names.kind }));
  }
}

/** Deletes a CRD with its objects, and waits until it has gone. */
export async function removeCrd(api: Api, kind: CustomKind): Promise<void> {
  await api.delete(minimalCrd(kind));
  await eventually(async () => !(await api.exists(minimalCrd(kind))));
}
