import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { bufferFromFileOrString, KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { stringAt } from '../domain/json.js';
import { UsageError } from '../domain/usage-error.js';
import { codeOf } from './errors.js';
import {
  definitionOf,
  isOn,
  pathAt,
  readKubeconfigFile,
  textAt,
  type Definition,
} from './kubeconfig-file.js';
import { impersonationOf, userOf, withPlugin, type Impersonation } from './kubeconfig-user.js';
import { proxyFor } from './proxy-settings.js';

export interface KubeconfigChoice {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly env: Readonly<Record<string, string | undefined>>;
}

/** Never log one of these: it contains the credentials. */
export interface Kubeconfig {
  readonly config: KubeConfig;
  readonly cluster: Cluster;
  readonly impersonation: Impersonation;
  /** The pod's or the context's. */
  readonly namespace: string;
}

type Refuse = (cause: string) => never;

/** The library needs a user to apply the cluster's CA. */
const ANONYMOUS: Definition = { name: 'anonymous', fields: {}, folder: '' };
const SERVICE_ACCOUNT_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** Looks at --kubeconfig, KUBECONFIG, the pod's service account and ~/.kube/config, and never guesses. */
export function loadKubeconfig(choice: KubeconfigChoice): Kubeconfig {
  const { kubeconfig, context, env } = choice;
  refuseText(kubeconfig ? '--kubeconfig' : 'KUBECONFIG', kubeconfig || (env.KUBECONFIG ?? ''));
  if (kubeconfig) return fromFiles('--kubeconfig', [kubeconfig], choice);
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length > 0) {
    // Like kubectl, pass over the files that are not there, unless that leaves none.
    const found = listed.filter((file) => existsSync(file));
    return fromFiles('KUBECONFIG', found.length > 0 ? found : listed, choice);
  }
  if (env.KUBERNETES_SERVICE_HOST && !context && existsSync(SERVICE_ACCOUNT_TOKEN))
    return fromServiceAccount();
  const home = env.HOME ?? env.USERPROFILE;
  const file = home === undefined ? undefined : join(home, '.kube', 'config');
  if (file !== undefined && existsSync(file)) return fromFiles('kubeconfig', [file], choice);
  throw new UsageError('no kubeconfig found: pass --kubeconfig, set KUBECONFIG, or run in a pod');
}

/** Pipelines often keep a kubeconfig in a variable. An error that named it as a path would print its credentials. */
function refuseText(setting: string, value: string): void {
  const isText = [value, Buffer.from(value, 'base64').toString()].some((text) =>
    /\busers"?\s*:\s*[-[]/.test(text),
  );
  if (isText) throw new UsageError(`${setting}: expected the path of a kubeconfig, not its text`);
}

/** It uses no proxy: one that is set in every pod is for leaving the cluster. */
function fromServiceAccount(): Kubeconfig {
  const refuse: Refuse = (cause) => {
    throw new UsageError(`the service account: ${cause}`);
  };
  const config = new KubeConfig();
  config.loadFromCluster();
  const [found, user, context] = [config.clusters[0], config.users[0], config.contexts[0]];
  if (!found || !user || !URL.canParse(found.server))
    refuse('KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not an address');
  // The library would send the token in plain HTTP to some ports, which kubectl never does.
  const cluster = { ...found, server: found.server.replace(/^http:/, 'https:') };
  checkFiles(cluster, user, refuse);
  config.loadFromClusterAndUser(cluster, user);
  return { config, cluster, impersonation: {}, namespace: context?.namespace?.trim() ?? 'default' };
}

function fromFiles(setting: string, paths: readonly string[], choice: KubeconfigChoice): Kubeconfig {
  const refuse: Refuse = (cause) => {
    throw new UsageError(`${setting} ${paths.join(delimiter)}: ${cause}`);
  };
  const files = paths.map((path) => readKubeconfigFile(setting, path));
  const defined = (type: 'cluster' | 'user' | 'context', name: string, origin = ''): Definition =>
    definitionOf(files, type, name) ?? refuse(`it has no ${type} ${JSON.stringify(name)}${origin}`);

  const name = [choice.context, ...files.map(({ content }) => textAt(content, 'current-context'))].find(
    Boolean,
  );
  if (name === undefined) refuse('it has no current context; pass --context');
  const context = defined('context', name, choice.context ? ' (from --context)' : '').fields;
  const clusterDefinition = defined('cluster', textAt(context, 'cluster') ?? '');
  const cluster = clusterOf(clusterDefinition, choice.env, refuse);
  const userName = textAt(context, 'user');
  const named = userName === undefined ? ANONYMOUS : defined('user', userName);
  // Like kubectl, send no credentials over plain HTTP, but do impersonate.
  const userDefinition = cluster.server.startsWith('https:') ? named : ANONYMOUS;
  const user = userOf(userDefinition);
  checkFiles(cluster, user, refuse);
  const impersonation = impersonationOf(named);
  if (Object.keys(impersonation).length > 0 && !('impersonate-user' in impersonation))
    refuse(`user ${JSON.stringify(userName)} has as-uid, as-groups or as-user-extra without as`);

  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, withPlugin(user, userDefinition, cluster, clusterDefinition.fields));
  return { config, cluster, impersonation, namespace: textAt(context, 'namespace')?.trim() ?? 'default' };
}

function clusterOf(definition: Definition, env: KubeconfigChoice['env'], refuse: Refuse): Cluster {
  const { name, fields } = definition;
  const caFile = pathAt(definition, 'certificate-authority');
  const caData = textAt(fields, 'certificate-authority-data');
  const written = textAt(fields, 'server') ?? refuse(`cluster ${JSON.stringify(name)} has no server`);
  // To kubectl, HOST:PORT is plain HTTP, which cannot be meant beside a CA.
  const address = written.includes('://') || (caFile ?? caData) ? written : `http://${written}`;
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    refuse(`the server of cluster ${JSON.stringify(name)} is not an http or https URL`);
  const server = new URL(address);
  return {
    name,
    server: server.href.replace(/\/$/, ''),
    caFile,
    caData,
    tlsServerName: textAt(fields, 'tls-server-name'),
    proxyUrl: proxyFor(server, textAt(fields, 'proxy-url'), env),
    // The library takes plain HTTP, such as `kubectl proxy`, only with this TLS setting.
    skipTLSVerify: isOn(fields, 'insecure-skip-tls-verify') || server.protocol === 'http:',
  };
}

function checkFiles(cluster: Cluster, user: User, refuse: Refuse): void {
  const tokenFile = stringAt(user, 'authProvider', 'config', 'tokenFile');
  for (const file of [cluster.caFile, user.certFile, user.keyFile, tokenFile]) {
    if (file && !existsSync(file)) refuse(`it names the file ${file}, which does not exist`);
  }
  const unusable = unusableCertificate(cluster, user);
  if (unusable !== undefined) refuse(unusable);
}

/** Otherwise it would show only as a connection that fails for ever. */
export function unusableCertificate(cluster: Cluster, user: User): string | undefined {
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
