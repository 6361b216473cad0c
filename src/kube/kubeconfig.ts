import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import { bufferFromFileOrString, KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { parse } from 'yaml';
import { decodeFile } from '../domain/decode-file.js';
import { arrayAt, numberAt, stringAt } from '../domain/json.js';
import { UsageError } from '../domain/usage-error.js';
import { codeOf } from './errors.js';
import { proxyFor } from './proxy-settings.js';

export interface KubeconfigChoice {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly env: Readonly<Record<string, string | undefined>>;
}

/** Never log one of these: it holds the credentials. */
export interface Kubeconfig {
  readonly config: KubeConfig;
  readonly cluster: Cluster;
  /** The pod's or the context's. */
  readonly namespace: string;
}

const SERVICE_ACCOUNT_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** Looks at --kubeconfig, KUBECONFIG, the pod's service account and ~/.kube/config, and never guesses. */
export function loadKubeconfig(choice: KubeconfigChoice): Kubeconfig {
  const { kubeconfig, context, env } = choice;
  if (kubeconfig !== undefined) return fromFiles('--kubeconfig', [kubeconfig], choice);
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length > 0) {
    // Like kubectl, pass over the files that are not there, unless that leaves none.
    const found = listed.filter((file) => existsSync(file));
    return fromFiles('KUBECONFIG', found.length > 0 ? found : listed, choice);
  }
  if (env.KUBERNETES_SERVICE_HOST && context === undefined && existsSync(SERVICE_ACCOUNT_TOKEN)) {
    const config = new KubeConfig();
    config.loadFromCluster();
    // A proxy that is set in every pod is for leaving the cluster.
    return select('the service account', config, { env: {} });
  }
  const home = env.HOME ?? env.USERPROFILE;
  const file = home === undefined ? undefined : join(home, '.kube', 'config');
  if (file !== undefined && existsSync(file)) return fromFiles('kubeconfig', [file], choice);
  throw new UsageError('no kubeconfig found: pass --kubeconfig, set KUBECONFIG, or run in a pod');
}

/** The first file to define a name wins, as in kubectl. The library's own merge refuses duplicates. */
function fromFiles(setting: string, files: readonly string[], choice: KubeconfigChoice): Kubeconfig {
  const parts = files.map((file) => readFile(setting, file));
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  return select(`${setting} ${files.join(delimiter)}`, config, choice);
}

function readFile(setting: string, file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const text = decodeFile(readFileSync(file));
    config.loadFromString(text);
    config.makePathsAbsolute(dirname(file));
    if (text.includes('tokenFile')) config.users = withTokenFiles(config.users, text, dirname(file));
    return config;
  } catch (error) {
    // A YAML error quotes the lines around the fault, and one of them may be a token.
    const line = numberAt(error, 'mark', 'line');
    const code = codeOf(error);
    const incomplete =
      error instanceof Error ? /^\w+\[\d+][\w.]* is missing$/.exec(error.message)?.[0] : undefined;
    const cause =
      line !== undefined
        ? `bad YAML at line ${line + 1}`
        : code !== undefined
          ? `cannot read it (${code})`
          : (incomplete ?? 'it is not a kubeconfig');
    throw new UsageError(`${setting} ${file}: ${cause}`);
  }
}

/** The library ignores a user's `tokenFile`, but follows a rotating file when it is named as an auth provider. */
function withTokenFiles(users: readonly User[], text: string, folder: string): User[] {
  const entries = arrayAt(parse(text, { logLevel: 'error' }), 'users');
  return users.map((user, index) => {
    const file = stringAt(entries[index], 'user', 'tokenFile');
    if (file === undefined) return user;
    const authProvider = { name: 'tokenFile', config: { tokenFile: resolve(folder, file) } };
    return { ...user, token: undefined, authProvider };
  });
}

function select(source: string, config: KubeConfig, { context: chosen, env }: KubeconfigChoice): Kubeconfig {
  const name = chosen ?? config.currentContext;
  const refuse = (cause: string): never => {
    throw new UsageError(`${source}: ${cause}`);
  };
  if (!name) refuse('it has no current context; pass --context');
  const context =
    config.getContextObject(name) ??
    refuse(`it has no context ${JSON.stringify(name)}${chosen === undefined ? '' : ' (from --context)'}`);
  const cluster =
    config.getCluster(context.cluster) ?? refuse(`it has no cluster ${JSON.stringify(context.cluster)}`);
  if (!/^https?:\/\//.test(cluster.server) || !URL.canParse(cluster.server)) {
    refuse(`the server of cluster ${JSON.stringify(cluster.name)} is not an http or https URL`);
  }
  if (context.user && config.getUser(context.user) === null)
    refuse(`it has no user ${JSON.stringify(context.user)}`);
  // Without a user, the library would not apply the cluster's CA either.
  const user = config.getUser(context.user) ?? { name: 'anonymous' };
  for (const file of [
    cluster.caFile,
    user.certFile,
    user.keyFile,
    stringAt(user, 'authProvider', 'config', 'tokenFile'),
  ]) {
    if (file && !existsSync(file)) refuse(`it names the file ${file}, which does not exist`);
  }
  const unusable = unusableCertificate(cluster, user);
  if (unusable !== undefined) refuse(unusable);
  const reached: Cluster = {
    ...cluster,
    proxyUrl: proxyFor(new URL(cluster.server), cluster.proxyUrl, env),
    // The library takes plain HTTP, such as `kubectl proxy`, only with this TLS setting.
    skipTLSVerify: cluster.skipTLSVerify || cluster.server.startsWith('http:'),
  };
  config.loadFromClusterAndUser(reached, user);
  return { config, cluster: reached, namespace: stringAt(context, 'namespace')?.trim() ?? 'default' };
}

/** Otherwise it would show only as a connection that fails for ever. */
function unusableCertificate(cluster: Cluster, user: User): string | undefined {
  let part = 'certificate authority';
  try {
    const ca = bufferFromFileOrString(cluster.caFile, cluster.caData);
    if (ca) new X509Certificate(ca);
    part = 'client certificate and key';
    const cert = bufferFromFileOrString(user.certFile, user.certData) ?? undefined;
    const key = bufferFromFileOrString(user.keyFile, user.keyData) ?? undefined;
    if (cert ?? key) createSecureContext({ cert, key });
    return undefined;
  } catch (error) {
    return `its ${part} cannot be used (${codeOf(error) ?? 'malformed'})`;
  }
}
