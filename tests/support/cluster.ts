import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { Api, object, type Json, type Manifest } from './api.js';
import { eventually, Hopeless } from './eventually.js';
import { freePort } from './ports.js';
import { Child, tempDir } from './processes.js';

export interface ClusterOptions {
  apiServerFlags?: readonly string[];
  /** Records what service accounts ask of the server, for `Account.requests`. */
  audit?: boolean;
}

export interface KubeconfigOptions {
  token?: string;
  server?: string;
  namespace?: string;
  /** Merged over the cluster and user entries. `undefined` removes a field. */
  cluster?: Json;
  user?: Json;
}

export interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

export interface Account {
  readonly username: string;
  readonly token: string;
  /** Its context's namespace is the account's. */
  readonly kubeconfig: string;
  /** Replaces its cluster-wide rights, and waits until the server goes by the new ones. */
  grant(rules: readonly Rule[]): Promise<void>;
  /** Audit events (`verb`, `requestURI`, `objectRef`, `userAgent`, `responseStatus`), one per request. */
  requests(): Json[];
}

export const ALL_RIGHTS: Rule[] = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
export const READ_ONLY: Rule[] = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }];

const RBAC = 'rbac.authorization.k8s.io';
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Metadata', userGroups: ['system:serviceaccounts'] }],
};

/** The API server would make RSA keys, which cost more to make, and at every handshake. */
async function servingCertificate(): Promise<{ chain: string; key: string }> {
  const options = { keyType: 'ec', algorithm: 'sha256' } as const;
  const ca = await generate([{ name: 'commonName', value: 'test-ca' }], {
    ...options,
    extensions: [{ name: 'basicConstraints', cA: true, critical: true }],
  });
  const names = ['localhost', 'kubernetes.default'].map((value) => ({ type: 2 as const, value }));
  const server = await generate([{ name: 'commonName', value: 'kube-apiserver' }], {
    ...options,
    ca: { cert: ca.cert, key: ca.private },
    extensions: [{ name: 'subjectAltName', altNames: [...names, { type: 7, ip: '127.0.0.1' }] }],
  });
  return { chain: `${server.cert.trim()}\n${ca.cert.trim()}\n`, key: server.private };
}

/** A real etcd and kube-apiserver on loopback. Nothing else runs: no Pod starts, and no namespace is ever finalized. */
export class Cluster {
  readonly dir = tempDir('cluster');
  /** The serving certificate, followed by its CA, and the key. Valid for 127.0.0.1. */
  readonly certFile = join(this.dir, 'apiserver.crt');
  readonly keyFile = join(this.dir, 'apiserver.key');
  /** The administrator's token, client and kubeconfig. */
  readonly token = randomUUID();
  api!: Api;
  kubeconfig!: string;
  private etcd?: Child;
  private apiServer?: Child;

  private constructor(
    readonly port: number,
    readonly etcdUrl: string,
    private readonly options: ClusterOptions,
  ) {}

  static async start(options: ClusterOptions = {}): Promise<Cluster> {
    const cluster = new Cluster(await freePort(), `http://127.0.0.1:${await freePort()}`, options);
    try {
      await cluster.boot();
    } catch (error) {
      await cluster.stop();
      throw error;
    }
    return cluster;
  }

  get url(): string {
    return `https://127.0.0.1:${this.port}`;
  }

  get ca(): string {
    return readFileSync(this.certFile, 'utf8');
  }

  /** Starts the API server again after `stopApiServer`, with the same port, certificate and data. */
  async startApiServer(flags = this.options.apiServerFlags ?? []): Promise<void> {
    const key = join(this.dir, 'service-accounts.key');
    const audit = [
      `--audit-policy-file=${this.dir}/audit-policy.json`,
      `--audit-log-path=${this.dir}/audit.log`,
    ];
    const apiServer = (this.apiServer = new Child('kube-apiserver', [
      `--etcd-servers=${this.etcdUrl}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      `--secure-port=${this.port}`,
      `--tls-cert-file=${this.certFile}`,
      `--tls-private-key-file=${this.keyFile}`,
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=127.77.0.0/16',
      `--token-auth-file=${this.dir}/tokens.csv`,
      '--authorization-mode=RBAC',
      `--service-account-key-file=${key}`,
      `--service-account-signing-key-file=${key}`,
      `--service-account-issuer=${this.url}`,
      '--disable-admission-plugins=ServiceAccount',
      ...(this.options.audit ? audit : []),
      ...flags,
    ]));
    await eventually(
      async () => {
        for (const child of [this.etcd, apiServer]) {
          if (!child?.running)
            throw new Hopeless(`The test cluster did not start:\n${child?.stderr.slice(-2000)}`);
        }
        await this.api.request('GET', '/readyz');
        await this.api.request('GET', '/api/v1/namespaces/default');
      },
      { timeout: 110_000, interval: 200 },
    );
  }

  async stopApiServer(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    await this.apiServer?.stop(signal);
  }

  async stop(): Promise<void> {
    this.api?.close();
    await Promise.all([this.stopApiServer(), this.etcd?.stop('SIGKILL')]);
    rmSync(this.dir, { recursive: true, force: true });
  }

  /** Another client, with its own field manager or token. */
  client({ token = this.token, manager = 'test' }: { token?: string; manager?: string } = {}): Api {
    return new Api({ url: this.url, ca: this.ca, token }, manager);
  }

  /** Writes a kubeconfig, by default the administrator's, and gives its path. */
  writeKubeconfig(options?: KubeconfigOptions): string {
    return this.write(`kubeconfig-${randomUUID()}`, this.kubeconfigText(options));
  }

  kubeconfigText({
    token = this.token,
    server = this.url,
    namespace,
    cluster,
    user,
  }: KubeconfigOptions = {}): string {
    return JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name: 'test', cluster: { server, 'certificate-authority-data': btoa(this.ca), ...cluster } },
      ],
      users: [{ name: 'test', user: { token, ...user } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
      'current-context': 'test',
    });
  }

  /** The service account `namespace/name`, created if need be, with a new token and any given cluster-wide rights. */
  async account(id: string, rules?: readonly Rule[]): Promise<Account> {
    const ref = object({ apiVersion: 'v1', kind: 'ServiceAccount' }, id);
    const { name, namespace = 'default' } = ref.metadata;
    ref.metadata.namespace = namespace;
    await this.api.ensureNamespace(namespace);
    await this.api.apply(ref);
    const request = { spec: { expirationSeconds: 86_400 } };
    const { token } = (await this.api.request('POST', `${await this.api.path(ref)}/token`, request)).status;
    const username = `system:serviceaccount:${namespace}:${name}`;
    if (rules) await this.grant(username, rules);
    return {
      username,
      token,
      kubeconfig: this.writeKubeconfig({ token, namespace }),
      grant: (next) => this.grant(username, next),
      requests: () => this.requestsOf(username),
    };
  }

  private async grant(user: string, rules: readonly Rule[]): Promise<void> {
    // The authorizer reads roles from a cache. A right that no earlier version had shows when it has caught up.
    const path = `/granted/${randomUUID()}`;
    const rbac = (kind: string, fields: Json): Manifest =>
      object({ apiVersion: `${RBAC}/v1`, kind }, user, fields);
    await this.api.applyAll([
      rbac('ClusterRole', { rules: [...rules, { nonResourceURLs: [path], verbs: ['get'] }] }),
      rbac('ClusterRoleBinding', {
        roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: user },
        subjects: [{ apiGroup: RBAC, kind: 'User', name: user }],
      }),
    ]);
    const reviews = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    const review = { spec: { user, nonResourceAttributes: { path, verb: 'get' } } };
    await eventually(async () => (await this.api.request('POST', reviews, review)).status.allowed === true);
  }

  private requestsOf(username: string): Json[] {
    if (!this.options.audit) throw new Error('Start the cluster with { audit: true } to see requests.');
    const lines = readFileSync(join(this.dir, 'audit.log'), 'utf8').split('\n').slice(0, -1);
    const events = lines.map((line) => JSON.parse(line)).filter((event) => event.user.username === username);
    // A watch is logged when it starts and again when it ends.
    return [...new Map(events.map((event) => [event.auditID, event])).values()];
  }

  private async boot(): Promise<void> {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    this.write('service-accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
    this.write('tokens.csv', `${this.token},admin,admin,system:masters\n`);
    this.write('audit-policy.json', AUDIT_POLICY);
    this.write('audit.log', '');
    const { chain, key } = await servingCertificate();
    this.write('apiserver.crt', chain);
    this.write('apiserver.key', key);
    this.api = this.client();
    const peer = `http://127.0.0.1:${await freePort()}`;
    this.etcd = new Child('etcd', [
      `--data-dir=${this.dir}/etcd`,
      `--listen-client-urls=${this.etcdUrl}`,
      `--advertise-client-urls=${this.etcdUrl}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=default=${peer}`,
      '--unsafe-no-fsync',
      '--backend-batch-interval=10s',
    ]);
    await this.startApiServer();
    this.kubeconfig = this.writeKubeconfig();
  }

  private write(name: string, content: Json): string {
    const path = join(this.dir, name);
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o600 });
    return path;
  }
}
