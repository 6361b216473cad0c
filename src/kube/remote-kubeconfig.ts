import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { field } from '../domain/json.js';
import { definitionOf, isOn, parseKubeconfig, textAt } from './kubeconfig-file.js';
import { unusableCertificate, type Kubeconfig } from './kubeconfig.js';

const MAX_BYTES = 128 * 1024;

const FILE = 'it names a file';
const PROGRAM = "it would use the controller's own credentials";
/** What Flux drops without a word, such as `as`, is dropped here too, unless its author would count on it. */
const REFUSED = {
  cluster: { 'certificate-authority': FILE, 'proxy-url': 'no proxy is used' },
  user: {
    exec: PROGRAM,
    'auth-provider': PROGRAM,
    tokenFile: FILE,
    'token-file': FILE,
    'client-certificate': FILE,
    'client-key': FILE,
    username: 'use a token or a client certificate',
    password: 'use a token or a client certificate',
  },
};

class RefusedKubeconfig extends Error {}

function refuse(cause: string): never {
  throw new RefusedKubeconfig(cause);
}

/**
 * Reads a kubeconfig that a tenant wrote. It takes only what is inline, and never looks at a file or the environment.
 * A string says why it is refused, and quotes nothing of it.
 */
export function readRemoteKubeconfig(bytes: Uint8Array): Kubeconfig | string {
  try {
    if (bytes.length > MAX_BYTES) refuse(`it is larger than ${MAX_BYTES / 1024} KiB`);
    return kubeconfigOf(parseKubeconfig(bytes, refuse));
  } catch (error) {
    return error instanceof RefusedKubeconfig ? error.message : 'it is not a kubeconfig';
  }
}

function kubeconfigOf(content: unknown): Kubeconfig {
  const defined = (type: 'cluster' | 'user' | 'context', name: string | undefined, by: string): unknown =>
    (
      definitionOf([{ content, folder: '' }], type, name ?? '') ??
      refuse(`${by} names no ${type} that it has`)
    ).fields;
  const context = defined('context', textAt(content, 'current-context'), 'current-context');
  const entry = (type: 'cluster' | 'user'): unknown => {
    const fields = defined(type, textAt(context, type), 'its context');
    for (const [name, why] of Object.entries(REFUSED[type]))
      if ((field(fields, name) ?? '') !== '') refuse(`${type}.${name} is refused: ${why}`);
    return fields;
  };
  const cluster = clusterOf(entry('cluster'));
  const user = userOf(entry('user'));
  const unusable = unusableCertificate(cluster, user);
  if (unusable !== undefined) refuse(unusable);

  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, user);
  return { config, cluster, impersonation: {}, namespace: 'default' };
}

function clusterOf(fields: unknown): Cluster {
  if (isOn(fields, 'insecure-skip-tls-verify'))
    refuse('cluster.insecure-skip-tls-verify is refused: give certificate-authority-data');
  const caData = textAt(fields, 'certificate-authority-data');
  const written = textAt(fields, 'server') ?? '';
  const server = URL.canParse(written) ? new URL(written) : undefined;
  if (server?.protocol !== 'https:' || server.username || server.password || server.search || server.hash)
    refuse('cluster.server must be an https URL, without a user or a query');
  return {
    name: 'remote',
    server: (server.origin + server.pathname).replace(/\/$/, ''),
    caData,
    tlsServerName: textAt(fields, 'tls-server-name'),
    skipTLSVerify: false,
  };
}

function userOf(fields: unknown): User {
  const token = textAt(fields, 'token')?.trim();
  const certData = textAt(fields, 'client-certificate-data');
  const keyData = textAt(fields, 'client-key-data');
  if (token !== undefined && !/^[ -~]+$/.test(token)) refuse('user.token is not one line of ASCII');
  if ((certData === undefined) !== (keyData === undefined))
    refuse('user.client-certificate-data and user.client-key-data must be set together');
  if ((token ?? certData) === undefined) refuse('its user has neither token nor client-certificate-data');
  return { name: 'remote', token, certData, keyData };
}
