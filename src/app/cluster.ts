import type { WatchedNamespaces } from '../domain/watched-namespaces.js';
import { Api } from '../kube/api.js';
import { Discovery } from '../kube/discovery.js';
import { loadKubeconfig, type Kubeconfig } from '../kube/kubeconfig.js';
import { TIMINGS } from '../kube/timings.js';
import type { Arguments } from '../cli/arguments.js';
import { FLAGS } from '../cli/flags.js';
import { Remotes, type Connection } from './reads/remote-clusters.js';
import { VERSION } from './version.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The hub, and the way to its remote clusters. */
export interface Cluster extends Connection {
  /** The pod's or the context's. */
  readonly namespace: string;
  readonly watched?: WatchedNamespaces;
  /** Set with --remote-clusters. */
  readonly remotes?: Remotes;
}

/** Reads the kubeconfig. No connection is made until the first request. */
export function clusterOf({ get }: Arguments, env: Environment): Cluster {
  const load = (): Kubeconfig =>
    loadKubeconfig({ kubeconfig: get(FLAGS.kubeconfig), context: get(FLAGS.context), env });
  const kubeconfig = load();
  const timings = { ...TIMINGS, ...globalThis.rendergateTestTimings };
  const userAgent = `rendergate/${VERSION}`;
  const api = new Api(kubeconfig, load, userAgent, timings);
  return {
    api,
    discovery: new Discovery(api),
    namespace: kubeconfig.namespace,
    watched: get(FLAGS.watchNamespaces),
    remotes: get(FLAGS.remoteClusters)
      ? new Remotes((theirs) => new Api(theirs, () => theirs, userAgent, timings, 'remote'))
      : undefined,
  };
}
