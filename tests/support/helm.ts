import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { writeYaml } from '../../src/flux/go-yaml/write.js';
import { Api, object, SECRET, type Json, type Manifest } from './api.js';
import { sha256 } from './chart-server.js';
import { output, ROOT, run, tempDir, type Exit } from './processes.js';

/** Where Flux puts a HelmRelease's objects and its history, and under which name. */
export function placeOf({ metadata, spec }: Manifest) {
  const long = spec.releaseName ?? [spec.targetNamespace, metadata.name].filter(Boolean).join('-');
  const digest = sha256(long).slice('sha256:'.length);
  const name = long.length > 53 ? `${long.slice(0, 40)}-${digest.slice(0, 12)}` : long;
  const namespace = spec.targetNamespace ?? metadata.namespace;
  return { name, namespace, storageNamespace: spec.storageNamespace ?? metadata.namespace };
}

/** Flux's digest of a release's values, as in `lastAttemptedConfigDigest`. */
export function valuesDigest(values: Json = {}): string {
  return sha256(Object.keys(values).length > 0 ? writeYaml(values) : '');
}

/** The kubeconfig of a remote release, which a test has written as JSON. */
export async function kubeconfigOf(hub: Api, { metadata, spec }: Manifest): Promise<string | undefined> {
  if (!spec.kubeConfig) return undefined;
  const { name, key } = spec.kubeConfig.secretRef;
  const { data } = await hub.get(object(SECRET, `${metadata.namespace}/${name}`));
  return atob(key ? data[key] : (data.value ?? data['value.yaml']));
}

function clientOf(kubeconfig: string): Api {
  const { clusters, users } = JSON.parse(kubeconfig);
  const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
  return new Api({ url: server, ca: atob(ca), token: users[0].user.token });
}

/** The revisions that Helm has stored, newest first. */
export async function storedRevisions(api: Api, release: Manifest): Promise<Json[]> {
  const { name, storageNamespace } = placeOf(release);
  const kubeconfig = await kubeconfigOf(api, release);
  const spoke = kubeconfig === undefined ? undefined : clientOf(kubeconfig);
  const secrets = await (spoke ?? api)
    .list(SECRET, { namespace: storageNamespace, labelSelector: `owner=helm,name=${name}` })
    .finally(() => spoke?.close());
  return secrets
    .map(({ data }) => JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64')).toString()))
    .sort((a, b) => b.version - a.version);
}

/** Installs or upgrades with the real helm, and with Flux's options and post-rendering. */
export async function upgrade(kubeconfig: string, release: Manifest, archive: Buffer): Promise<Exit> {
  const dir = tempDir('upgrade');
  const write = (name: string, content: string | Buffer) => {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
    return join(dir, name);
  };
  const { values, postRenderers = [], upgrade } = release.spec;
  for (const [index, { kustomize }] of postRenderers.entries()) {
    write(`stages/${index}/kustomization.yaml`, JSON.stringify({ ...BUILD, ...kustomize }));
  }
  write('metadata/kustomization.yaml', JSON.stringify(metadataBuild(release)));
  const chart = write('chart.tgz', archive);
  const attempt = () =>
    helm(kubeconfig, release, 'upgrade', [
      chart,
      '--install',
      upgrade?.preserveValues ? '--reuse-values' : '--reset-values',
      ...(upgrade?.disableWait === false
        ? ['--wait=watcher', `--timeout=${release.spec.timeout ?? '5m'}`]
        : []),
      '--take-ownership',
      '--disable-openapi-validation',
      `--values=${write('values.json', JSON.stringify(values ?? {}).replace(/[\x7f-\x9f\u2028\u2029]/g, escaped))}`,
      '--post-renderer=kustomize',
      `--post-renderer-args=${dir}`,
    ]);
  try {
    const exit = await attempt();
    const absent = /missing in charts\/ directory: (.*)/.exec(exit.stderr)?.[1]?.split(', ');
    if (!absent) return exit;
    // Flux does not make this check. An empty chart passes it, and adds nothing while it is disabled.
    const top = (await output('tar', ['-tzf', chart])).split('/')[0]!;
    await output('tar', ['-xzf', chart, '-C', dir]);
    for (const name of absent) {
      write(`${top}/charts/${name}/Chart.yaml`, `{apiVersion: v2, name: ${name}, version: 1.0.0}`);
    }
    await output('tar', ['-czf', chart, '-C', dir, top]);
    return await attempt();
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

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

const BUILD = { resources: ['manifest.yaml'], sortOptions: { order: 'fifo' } };

/** The plugin hides the word `annotations` from this build. */
function metadataBuild({ metadata, spec }: Manifest): Json {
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
      fieldSpecs: [{ path: `metadata/${field.replace('annotations', 'annotatiqns')}`, create: true }],
    });
  return {
    ...BUILD,
    transformers: [
      transformer('LabelTransformer', 'labels', { ...spec.commonMetadata?.labels, ...origin }),
      transformer('AnnotationsTransformer', 'annotations', { ...spec.commonMetadata?.annotations }),
    ],
  };
}
