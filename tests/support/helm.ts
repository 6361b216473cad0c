import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Api, object, SECRET, type Json, type Manifest } from './api.js';
import { sha256 } from './chart-server.js';
import { parseManifests } from './crds.js';
import { output, ROOT, run, tempDir, type Exit } from './processes.js';

/** Where Flux puts a HelmRelease's objects and its history, and under which name. */
export function placeOf({ metadata, spec }: Manifest) {
  const long = spec.releaseName ?? [spec.targetNamespace, metadata.name].filter(Boolean).join('-');
  const digest = sha256(long).slice('sha256:'.length);
  const name = long.length > 53 ? `${long.slice(0, 40)}-${digest.slice(0, 12)}` : long;
  const namespace = spec.targetNamespace ?? metadata.namespace;
  return { name, namespace, storageNamespace: spec.storageNamespace ?? metadata.namespace };
}

/** An install or an upgrade, as Flux hands it to Helm. */
export interface Action {
  name: 'install' | 'upgrade';
  release: Manifest;
  archive: Buffer;
  /** The inline values, merged with those of `valuesFrom`. */
  values: Json;
  serverSide: boolean;
}

/** An install uses server-side apply unless told not to. Later actions do as the last revision did, unless told. */
export function usesServerSideApply({ spec }: Manifest, action: string, last: Json): boolean {
  if (action === 'install') return spec.install?.serverSideApply ?? true;
  const setting = spec[action]?.serverSideApply ?? 'auto';
  return setting === 'auto' ? last?.apply_method === 'ssa' : setting === 'enabled';
}

export function originLabels({ metadata }: Manifest): Json {
  return {
    'helm.toolkit.fluxcd.io/name': metadata.name,
    'helm.toolkit.fluxcd.io/namespace': metadata.namespace,
  };
}

/** The objects of a stored revision, without its hooks. */
export function objectsOf({ manifest = '', namespace }: Json): Manifest[] {
  return parseManifests(manifest).map((item) => ({ ...item, metadata: { namespace, ...item.metadata } }));
}

/** The kubeconfig of a remote release, which a test has written as JSON. */
export async function kubeconfigOf(hub: Api, { metadata, spec }: Manifest): Promise<string | undefined> {
  if (!spec.kubeConfig) return undefined;
  const { name, key } = spec.kubeConfig.secretRef;
  const { data } = await hub.get(object(SECRET, `${metadata.namespace}/${name}`));
  return atob(key ? data[key] : (data.value ?? data['value.yaml']));
}

export function clientOf(kubeconfig: string, manager?: string): Api {
  const { clusters, users } = JSON.parse(kubeconfig);
  const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
  return new Api({ url: server, ca: atob(ca), token: users[0].user.token }, manager);
}

/** The revisions that Helm has stored, newest first. */
export async function storedRevisions(api: Api, release: Manifest): Promise<Json[]> {
  const { name, storageNamespace } = placeOf(release);
  const kubeconfig = await kubeconfigOf(api, release);
  const remote = kubeconfig === undefined ? undefined : clientOf(kubeconfig);
  const secrets = await (remote ?? api)
    .list(SECRET, { namespace: storageNamespace, labelSelector: `owner=helm,name=${name}` })
    .finally(() => remote?.close());
  return secrets
    .map(({ data }) => JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64')).toString()))
    .sort((a, b) => b.version - a.version);
}

/** Installs or upgrades with the real helm, and with Flux's options and post-rendering. */
export async function upgrade(kubeconfig: string, action: Action): Promise<Exit> {
  const { release, archive, values, serverSide } = action;
  const dir = tempDir('upgrade');
  const write = (name: string, content: string | Buffer) => {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
    return join(dir, name);
  };
  const { postRenderers = [], timeout = '5m', [action.name]: options = {} } = release.spec;
  for (const [index, { kustomize }] of postRenderers.entries()) {
    write(`stages/${index}/kustomization.yaml`, JSON.stringify({ ...BUILD, ...kustomize }));
  }
  write('metadata/kustomization.yaml', JSON.stringify(metadataBuild(release)));
  const chart = write('chart.tgz', archive);
  const attempt = () =>
    helm(kubeconfig, release, 'upgrade', [
      chart,
      '--install',
      '--skip-crds',
      options.preserveValues ? '--reuse-values' : '--reset-values',
      ...(options.disableWait === false ? ['--wait=watcher'] : []),
      `--timeout=${options.timeout ?? timeout}`,
      `--no-hooks=${options.disableHooks === true}`,
      `--take-ownership=${options.disableTakeOwnership !== true}`,
      ...(options.force === true && !serverSide ? ['--force-replace'] : []),
      ...applyFlags(serverSide),
      '--disable-openapi-validation',
      `--values=${write('values.json', JSON.stringify(values).replace(/[\x7f-\x9f\u2028\u2029]/g, escaped))}`,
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

const applyFlags = (serverSide: boolean) =>
  serverSide ? ['--server-side=true', '--force-conflicts'] : ['--server-side=false'];

export function rollBack(kubeconfig: string, release: Manifest, revision: Json): Promise<Exit> {
  const serverSide = usesServerSideApply(release, 'rollback', revision);
  return helm(kubeconfig, release, 'rollback', [String(revision.version), ...applyFlags(serverSide)]);
}

export function uninstall(kubeconfig: string, release: Manifest): Promise<Exit> {
  return helm(kubeconfig, release, 'uninstall', []);
}

function helm(kubeconfig: string, release: Manifest, command: string, args: string[]): Promise<Exit> {
  const { name, namespace, storageNamespace } = placeOf(release);
  if (namespace !== storageNamespace) {
    throw new Error(
      'The helm command stores a release beside its objects: set storageNamespace to targetNamespace.',
    );
  }
  const history = command === 'uninstall' ? [] : ['--history-max=5'];
  return run('helm', [command, name, ...args, `--namespace=${namespace}`, ...history], {
    env: { KUBECONFIG: kubeconfig, HELM_PLUGINS: join(ROOT, 'tests/support/helm-plugins') },
  });
}

const BUILD = { resources: ['manifest.yaml'], sortOptions: { order: 'fifo' } };

/** The plugin hides the word `annotations` from this build. */
function metadataBuild(release: Manifest): Json {
  const { spec } = release;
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
      transformer('LabelTransformer', 'labels', { ...spec.commonMetadata?.labels, ...originLabels(release) }),
      transformer('AnnotationsTransformer', 'annotations', { ...spec.commonMetadata?.annotations }),
    ],
  };
}
