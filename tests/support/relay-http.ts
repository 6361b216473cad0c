import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { createSecureServer, type Http2Session } from 'node:http2';
import { createServer, request, type Agent } from 'node:https';
import type { AddressInfo, Server, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { agentFor, type Json } from './api.js';
import type { Cluster } from './cluster.js';

export interface HttpRelayOptions {
  protocol?: 'HTTP/2' | 'HTTP/1.1';
  /** Serves the API under this path, as Rancher does. */
  prefix?: string;
  /** The most requests that one HTTP/2 connection carries at a time. */
  maxStreams?: number;
}

/** Each side of the relay has its own. */
const HOP_HEADERS = /^(:.*|host|connection|keep-alive|transfer-encoding)$/;

/** One request, for a test to pass on, hold back or answer in the API server's place. */
export class Exchange {
  /** When it arrived, on the clock of `performance.now()`. */
  readonly at = performance.now();
  /** The API server's status, once it has answered. */
  status?: number;
  /** Until the client or the relay ends it. */
  open = true;
  private answer?: IncomingMessage;

  constructor(
    readonly method: string,
    readonly path: string,
    readonly headers: IncomingHttpHeaders,
    readonly body: string,
    private readonly response: ServerResponse,
    private readonly upstream: { url: string; agent: Agent },
  ) {
    response.on('error', () => {});
    response.once('close', () => {
      this.open = false;
      this.answer?.destroy();
    });
  }

  get isWatch(): boolean {
    return this.path.includes('watch=true');
  }

  /** Asks the API server, and keeps its answer from the client. */
  async deliver(): Promise<IncomingMessage> {
    const { url, agent } = this.upstream;
    const options = { method: this.method, headers: endToEnd(this.headers), agent };
    this.answer = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url + this.path, options, resolve)
        .on('error', reject)
        .end(this.body);
    });
    this.status = this.answer.statusCode;
    return this.answer.on('error', () => {});
  }

  async forward(): Promise<void> {
    const answer = await this.deliver();
    if (!this.open) return void answer.destroy();
    this.begin(answer.statusCode!, endToEnd(answer.headers));
    answer.once('error', () => this.reset()).pipe(this.response);
  }

  respond(status: number, body: Json, headers: IncomingHttpHeaders = {}): void {
    const isText = typeof body === 'string';
    this.begin(status, { 'content-type': isText ? 'text/html' : 'application/json', ...headers });
    this.response.end(isText ? body : JSON.stringify(body));
  }

  /** Sends the head of an answer. */
  begin(status: number, headers: IncomingHttpHeaders = {}): void {
    this.response.writeHead(status, headers).flushHeaders();
  }

  /** Passes on no more of the API server's answer, and leaves the request open. */
  mute(): this {
    this.answer?.unpipe();
    return this;
  }

  write(data: string): void {
    this.response.write(data);
  }

  /** Ends the answer in good order, as far as HTTP is concerned. */
  end(data = ''): void {
    this.mute().response.end(data);
  }

  reset(): void {
    this.response.destroy(new Error('reset on purpose'));
  }
}

/** Stands between a client and the API server, as a proxy that ends TLS does, and sees every request. */
export class HttpRelay {
  readonly exchanges: Exchange[] = [];
  private fault?: { applies(exchange: Exchange): boolean; handle(exchange: Exchange): unknown };
  private readonly sockets = new Set<Socket>();
  private readonly sessions = new Set<Http2Session>();
  private readonly upstream: { url: string; agent: Agent };
  private readonly server: Server;
  private readonly prefix: string;

  private constructor(
    cluster: Cluster,
    { protocol = 'HTTP/2', prefix = '', maxStreams = 250 }: HttpRelayOptions,
  ) {
    this.prefix = prefix;
    this.upstream = { url: cluster.url, agent: agentFor(cluster.ca) };
    const tls = { cert: cluster.ca, key: readFileSync(cluster.keyFile), noDelay: true };
    // The two servers' requests and responses are alike in all that is used here.
    const serve = (incoming: Json, response: Json) =>
      void this.serve(incoming, response).catch(() => response.destroy());
    this.server =
      protocol === 'HTTP/1.1'
        ? createServer({ ...tls, keepAliveTimeout: 90_000 }, serve)
        : createSecureServer({ ...tls, settings: { maxConcurrentStreams: maxStreams } }, serve);
    this.server.on('connection', (socket) => track(this.sockets, socket));
    this.server.on('session', (session) => track(this.sessions, session));
  }

  static async start(cluster: Cluster, options: HttpRelayOptions = {}): Promise<HttpRelay> {
    const relay = new HttpRelay(cluster, options);
    await once(relay.server.listen(0, '127.0.0.1'), 'listening');
    return relay;
  }

  get url(): string {
    return `https://127.0.0.1:${(this.server.address() as AddressInfo).port}${this.prefix}`;
  }

  get connections(): number {
    return this.sockets.size;
  }

  /** The open watches whose path holds this text. */
  watches(part = ''): Exchange[] {
    return this.exchanges.filter(
      ({ isWatch, open, status, path }) => isWatch && open && status === 200 && path.includes(part),
    );
  }

  /**
   * Until `restore`, the requests that apply go to `handle` and not to the API server. Without one, they hang.
   * The returned list grows with them.
   */
  intercept(applies: (exchange: Exchange) => boolean, handle?: (exchange: Exchange) => unknown): Exchange[] {
    const caught: Exchange[] = [];
    this.fault = {
      applies,
      handle: (exchange) => {
        caught.push(exchange);
        return handle?.(exchange);
      },
    };
    return caught;
  }

  restore(): void {
    this.fault = undefined;
  }

  /** Tells clients to take new requests elsewhere, as an API server does to spread load. Watches go on. */
  goAway(): void {
    for (const session of this.sessions) session.goaway();
  }

  /** Resets the open connections. New ones work. */
  reset(): void {
    for (const socket of this.sockets) socket.resetAndDestroy();
  }

  stop(): void {
    this.server.close();
    for (const open of [...this.sessions, ...this.sockets]) open.destroy();
    this.upstream.agent.destroy();
  }

  private async serve(incoming: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { method = '', url = '', headers } = incoming;
    const path = url.slice(this.prefix.length);
    const exchange = new Exchange(method, path, headers, await text(incoming), response, this.upstream);
    this.exchanges.push(exchange);
    if (!url.startsWith(`${this.prefix}/`)) return exchange.respond(404, 'no such route');
    return this.fault?.applies(exchange) ? this.fault.handle(exchange) : exchange.forward();
  }
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_HEADERS.test(name)));
}

function track<T extends Socket | Http2Session>(open: Set<T>, item: T): void {
  open.add(item);
  item.on('error', () => {});
  item.once('close', () => open.delete(item));
}
