import type { Cluster } from './cluster.js';
import { customKind, installCrds } from './crds.js';
import { eventually, Hopeless } from './eventually.js';
import { Child } from './processes.js';
import { DETACHED } from './releases.js';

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
