import { readFileSync } from 'node:fs';
import { object, type Api, type Json } from './api.js';
import type { Cluster } from './cluster.js';
import { customKind, installCrds } from './crds.js';
import { eventually, Hopeless } from './eventually.js';
import { Child } from './processes.js';
import { DETACHED } from './releases.js';

let helmVersion: string | undefined;

/**
 * The Helm inside the Flux under test, as `MAJOR.MINOR`: 3.19 in helm-controller 1.4.5, 4.1 in 1.5.0, and 4.2 in
 * 1.6.2 and the stand-in. Go lists the modules of a binary in the binary itself.
 */
export function helmOfFlux(): string {
  const binary = process.env.RENDERGATE_TEST_HELM_CONTROLLER;
  if (!binary) return '4.2';
  if (helmVersion === undefined) {
    const bytes = readFileSync(binary);
    const start = bytes.indexOf('dep\thelm.sh/helm/');
    helmVersion = /\tv(\d+\.\d+)\./.exec(bytes.toString('latin1', start, start + 50))?.[1];
    if (helmVersion === undefined) throw new Error(`${binary} is not a helm-controller: it has no Helm.`);
  }
  return helmVersion;
}

/** Server-side apply and `status.inventory` came with Helm 4, in helm-controller 1.5. */
export function fluxHasHelm4(): boolean {
  return !helmOfFlux().startsWith('3.');
}

/** `chartNameChangeStrategy`, and `literal` in `valuesFrom`, came after helm-controller 1.5.0. */
export function fluxHasNewestFields(): boolean {
  return !['3.19', '4.1'].includes(helmOfFlux());
}

/** Creates a Deployment that describes helm-controller, under an account of the same name. It runs nothing. */
export async function deployFlux(api: Api, id: string, container: Json = {}): Promise<void> {
  const labels = { app: 'flux' };
  const containers = [{ name: 'helm-controller', image: 'mirror.invalid/flux:latest', ...container }];
  const template = { metadata: { labels }, spec: { serviceAccountName: id.split('/')[1], containers } };
  const spec = { selector: { matchLabels: labels }, template };
  await api.apply(object({ apiVersion: 'apps/v1', kind: 'Deployment' }, id, { spec }));
}

/** Starts a real helm-controller binary, with its servers switched off, and waits for its workers. */
export async function startHelmController(
  cluster: Cluster,
  binary: string,
): Promise<{ stop(): Promise<unknown> }> {
  await installCrds(cluster.api, [
    customKind('source.toolkit.fluxcd.io/v1', 'OCIRepository', { plural: 'ocirepositories' }),
  ]);
  const flags = [
    '--metrics-addr=0',
    '--health-addr=0',
    `--watch-label-selector=!${DETACHED}`,
    '--requeue-dependency=1s',
    '--max-retry-delay=5s',
  ];
  const child = new Child(binary, flags, { env: { KUBECONFIG: cluster.kubeconfig } });
  await eventually(() => {
    if (!child.running) throw new Hopeless(`helm-controller has exited:\n${child.stderr}`);
    return child.stderr.includes('Starting workers');
  });
  return { stop: () => child.stop('SIGKILL') };
}
