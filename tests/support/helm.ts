import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { SECRET, type Api, type Json, type Manifest } from './api.js';
import { ROOT, run, tempDir, type Exit } from './processes.js';

/** Where Flux puts a HelmRelease's objects and its history, and under which name. */
export function placeOf({ metadata, spec }: Manifest) {
  const name = spec.releaseName ?? [spec.targetNamespace, metadata.name].filter(Boolean).join('-');
  const namespace = spec.targetNamespace ?? metadata.namespace;
  return { name, namespace, storageNamespace: spec.storageNamespace ?? metadata.namespace };
}

/** The revisions that Helm has stored, newest first. */
export async function storedRevisions(api: Api, release: Manifest): Promise<Json[]> {
  const { name, storageNamespace } = placeOf(release);
  const secrets = await api.list(SECRET, {
    namespace: storageNamespace,
    labelSelector: `owner=helm,name=${name}`,
  });
  return secrets
    .map(({ data }) => JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64')).toString()))
    .sort((a, b) => b.version - a.version);
}

/** Installs or upgrades with the real helm, and with Flux's options and post-rendering. */
export async function upgrade(kubeconfig: string, release: Manifest, archive: Buffer): Promise<Exit> {
  const dir = tempDir('upgrade');
  writeFileSync(join(dir, 'chart.tgz'), archive);
  writeFileSync(join(dir, 'values.json'), JSON.stringify(release.spec.values ?? {}));
  writeFileSync(join(dir, 'kustomization.yaml'), JSON.stringify(kustomization(release)));
  try {
    return await helm(kubeconfig, release, 'upgrade', [
      join(dir, 'chart.tgz'),
      '--install',
      '--reset-values',
      '--take-ownership',
      '--disable-openapi-validation',
      `--values=${join(dir, 'values.json')}`,
      '--post-renderer=kustomize',
      `--post-renderer-args=${dir}`,
    ]);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

export function rollBack(kubeconfig: string, release: Manifest, version: number): Promise<Exit> {
  return helm(kubeconfig, release, 'rollback', [String(version)]);
}

function helm(kubeconfig: string, release: Manifest, command: string, args: string[]): Promise<Exit> {
  const { name, namespace, storageNamespace } = placeOf(release);
  if (namespace !== storageNamespace) {
    throw new Error(
      'The helm command stores a release beside its objects: set storageNamespace to targetNamespace.',
    );
  }
  return run(
    'helm',
    [command, name, ...args, `--namespace=${namespace}`, '--history-max=5', '--force-conflicts'],
    {
      env: { KUBECONFIG: kubeconfig, HELM_PLUGINS: join(ROOT, 'tests/support/helm-plugins') },
    },
  );
}

function kustomization({ metadata, spec }: Manifest): Json {
  const renderers: Json[] = (spec.postRenderers ?? []).map((renderer: Json) => renderer.kustomize ?? {});
  const origin = {
    'helm.toolkit.fluxcd.io/name': metadata.name,
    'helm.toolkit.fluxcd.io/namespace': metadata.namespace,
  };
  const transformer = (kind: string, field: string, pairs: Json) =>
    JSON.stringify({
      apiVersion: 'builtin',
      kind,
      metadata: { name: field },
      [field]: pairs,
      fieldSpecs: [{ path: `metadata/${field}`, create: true }],
    });
  return {
    resources: ['manifest.yaml'],
    patches: renderers.flatMap((renderer) => renderer.patches ?? []),
    images: renderers.flatMap((renderer) => renderer.images ?? []),
    transformers: [
      transformer('LabelTransformer', 'labels', { ...spec.commonMetadata?.labels, ...origin }),
      transformer('AnnotationsTransformer', 'annotations', { ...spec.commonMetadata?.annotations }),
    ],
  };
}
