import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- tests reach freely into objects
export type Json = any;

export interface Type {
  apiVersion: string;
  kind: string;
}

/** An object, or as much of one as names it. */
export interface Manifest extends Type {
  metadata: { name: string; namespace?: string; [field: string]: Json };
  [field: string]: Json;
}

export interface Query {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export const NAMESPACE: Type = { apiVersion: 'v1', kind: 'Namespace' };
export const SECRET: Type = { apiVersion: 'v1', kind: 'Secret' };
export const CONFIG_MAP: Type = { apiVersion: 'v1', kind: 'ConfigMap' };
export const EVENT: Type = { apiVersion: 'v1', kind: 'Event' };
export const LEASE: Type = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };

/** `object(SECRET, 'namespace/name', { stringData })`, or a bare name for a cluster-scoped object. */
export function object({ apiVersion, kind }: Type, id: string, fields: Json = {}): Manifest {
  const [name = '', namespace] = id.split('/').reverse();
  return {
    apiVersion,
    kind,
    ...fields,
    metadata: { name, ...(namespace && { namespace }), ...fields.metadata },
  };
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** With `ca` alone, each connection would parse it again. */
export function agentFor(ca: string): Agent {
  return new Agent({ secureContext: createSecureContext({ ca }), keepAlive: true });
}

const MERGE_PATCH = 'application/merge-patch+json';

/** A client that shares no code with the product, so that the two cannot agree on a mistake. */
export class Api {
  private readonly agent: Agent;
  private readonly resources = new Map<string, { name: string; namespaced: boolean }>();

  constructor(
    private readonly server: { url: string; ca: string; token: string },
    private readonly manager = 'test',
  ) {
    this.agent = agentFor(server.ca);
  }

  /** Any request. Gives parsed JSON or plain text, and throws an ApiError unless the status is 2xx. */
  async request(method: string, path: string, body?: Json, contentType = 'application/json'): Promise<Json> {
    const response = await this.open(method, path, AbortSignal.timeout(60_000), body, contentType);
    const reply = await text(response);
    return response.headers['content-type']?.includes('json') ? JSON.parse(reply) : reply;
  }

  /** Server-side apply, taking over any field. */
  async apply(manifest: Manifest, { dryRun = false } = {}): Promise<Manifest> {
    const query = `force=true&fieldManager=${this.manager}${dryRun ? '&dryRun=All' : ''}`;
    const path = `${await this.path(manifest)}?${query}`;
    return this.request('PATCH', path, manifest, 'application/apply-patch+yaml');
  }

  async create(manifest: Manifest): Promise<Manifest> {
    const path = await this.base(manifest, manifest.metadata.namespace);
    return this.request('POST', `${path}?fieldManager=${this.manager}`, manifest);
  }

  /** Replaces the whole object, if it is still at this version. */
  async replace(manifest: Manifest, resourceVersion: string): Promise<Manifest> {
    const body = { ...manifest, metadata: { ...manifest.metadata, resourceVersion } };
    return this.request('PUT', `${await this.path(manifest)}?fieldManager=${this.manager}`, body);
  }

  async applyAll(manifests: readonly Manifest[]): Promise<void> {
    for (const manifest of manifests) await this.apply(manifest);
  }

  async ensureNamespace(...names: string[]): Promise<void> {
    await this.applyAll(names.map((name) => object(NAMESPACE, name)));
  }

  /** Throws if the object is absent. */
  async get(ref: Manifest): Promise<Manifest> {
    return this.request('GET', await this.path(ref));
  }

  find(ref: Manifest): Promise<Manifest | undefined> {
    return this.get(ref).catch(ignoreNotFound);
  }

  async exists(ref: Manifest): Promise<boolean> {
    return (await this.find(ref)) !== undefined;
  }

  async list(type: Type, query: Query = {}): Promise<Manifest[]> {
    const { items } = await this.request('GET', await this.collection(type, query));
    return items.map((item: Json) => ({ apiVersion: type.apiVersion, kind: type.kind, ...item }));
  }

  /** A merge patch: null removes a field. */
  async patch(ref: Manifest, patch: Json): Promise<Manifest> {
    return this.request('PATCH', `${await this.path(ref)}?fieldManager=${this.manager}`, patch, MERGE_PATCH);
  }

  async patchStatus(ref: Manifest, status: Json): Promise<Manifest> {
    const path = `${await this.path(ref)}/status?fieldManager=${this.manager}`;
    return this.request('PATCH', path, { status }, MERGE_PATCH);
  }

  annotate(ref: Manifest, annotations: Record<string, string | null>): Promise<Manifest> {
    return this.patch(ref, { metadata: { annotations } });
  }

  /** An absent object is no error. */
  async delete(ref: Manifest): Promise<void> {
    await this.request('DELETE', await this.path(ref)).catch(ignoreNotFound);
  }

  /**
   * Reports what exists as ADDED, then every change, until the returned function is called. After a broken
   * connection it lists again, so a deletion during an outage goes unreported.
   */
  async watch(
    type: Type,
    query: Query,
    onEvent: (event: 'ADDED' | 'MODIFIED' | 'DELETED', object: Manifest) => void,
  ): Promise<() => void> {
    const path = await this.collection(type, query);
    const stop = new AbortController();
    const connect = async () => {
      const { items, metadata } = await this.request('GET', path);
      if (stop.signal.aborted) return;
      for (const item of items) onEvent('ADDED', { apiVersion: type.apiVersion, kind: type.kind, ...item });
      const from = `${path}&watch=true&resourceVersion=${metadata.resourceVersion}`;
      const response = await this.open('GET', from, stop.signal);
      response.once('close', reconnect);
      createInterface({ input: response })
        .on('error', () => {})
        .on('line', (line) => {
          const event = JSON.parse(line);
          if (event.type !== 'ERROR') onEvent(event.type, event.object);
        });
    };
    const reconnect = () => {
      setTimeout(() => stop.signal.aborted || connect().catch(reconnect), 200).unref();
    };
    await connect();
    return () => stop.abort();
  }

  close(): void {
    this.agent.destroy();
  }

  async path(ref: Manifest): Promise<string> {
    return `${await this.base(ref, ref.metadata.namespace)}/${encodeURIComponent(ref.metadata.name)}`;
  }

  private async collection(type: Type, { namespace, ...selectors }: Query): Promise<string> {
    return `${await this.base(type, namespace)}?${new URLSearchParams(selectors)}`;
  }

  private async base({ apiVersion, kind }: Type, namespace?: string): Promise<string> {
    const prefix = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    if (!this.resources.has(`${apiVersion}/${kind}`)) {
      for (const resource of (await this.request('GET', prefix)).resources) {
        if (!resource.name.includes('/')) this.resources.set(`${apiVersion}/${resource.kind}`, resource);
      }
    }
    const resource = this.resources.get(`${apiVersion}/${kind}`);
    if (!resource) throw new ApiError(404, `${apiVersion} does not serve ${kind}`);
    return `${prefix}${resource.namespaced && namespace ? `/namespaces/${namespace}` : ''}/${resource.name}`;
  }

  private async open(method: string, path: string, signal: AbortSignal, body?: Json, contentType?: string) {
    const headers = {
      authorization: `Bearer ${this.server.token}`,
      'user-agent': this.manager,
      ...(body !== undefined && { 'content-type': contentType }),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.server.url + path, { method, headers, signal, agent: this.agent }, resolve)
        .on('error', reject)
        .end(body === undefined ? undefined : JSON.stringify(body));
    });
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new ApiError(status, `${method} ${path}: ${status} ${await text(response)}`);
    return response;
  }
}

export function ignoreNotFound(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}
