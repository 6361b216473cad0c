import { Api } from '../kube/api.js';
import { Discovery } from '../kube/discovery.js';
import { loadKubeconfig, type Kubeconfig } from '../kube/kubeconfig.js';
import { TIMINGS } from '../kube/timings.js';
import type { Arguments } from './cli/arguments.js';
import { FLAGS } from './cli/flags.js';
import { VERSION } from './version.js';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Cluster {
  readonly api: Api;
  readonly discovery: Discovery;
  /** The pod's or the context's. */
  readonly namespace: string;
}

/** Reads the kubeconfig. No connection is made until the first request. */
export function clusterOf({ get }: Arguments, env: Environment): Cluster {
  const load = (): Kubeconfig =>
    loadKubeconfig({ kubeconfig: get(FLAGS.kubeconfig), context: get(FLAGS.context), env });
  const kubeconfig = load();
  const timings = { ...TIMINGS, ...globalThis.rendergateTestTimings };
  const api = new Api(kubeconfig, load, `rendergate/${VERSION}`, timings);
  return { api, discovery: new Discovery(api), namespace: kubeconfig.namespace };
}
