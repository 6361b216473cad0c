import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import type { ClientHttp2Stream, IncomingHttpStatusHeader } from 'node:http2';
import https from 'node:https';
import { addAbortSignal, type Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../domain/json.js';
import { Credentials, PLUGIN_TIMEOUT_MS, type Credential } from './credentials.js';
import { ApiError, connectionError, Disconnected, statusError, withoutWords } from './errors.js';
import { Http2Pool } from './http2-pool.js';
import type { Kubeconfig } from './kubeconfig.js';
import { REMOTE_LIMITS, StreamMeter, tooMuch } from './remote-limits.js';
import { retryAfterIn, RetryBudget } from './retry-after.js';
import { TIMINGS, type Timings } from './timings.js';

export interface Request {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Encoded, with its query. */
  readonly path: string;
  /** Names in lower case. They override the kubeconfig's. */
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
  /** Ends the request at any stage, the reading of its body included. */
  readonly signal?: AbortSignal;
}

export interface Response {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Read it or destroy it. */
  readonly body: Readable;
}

/** What is left of the bytes that several answers may have together. */
export interface Allowance {
  bytes: number;
}

/**
 * HTTP to the API server. The library gives the credentials; its own clients open a connection for every request
 * and watch, and cannot tell a silent one.
 */
export class Api {
  readonly timings: Timings;
  /** A remote cluster is not trusted: what it sends is bounded, and none of its words are kept. */
  readonly isRemote: boolean;
  readonly #meter: StreamMeter | undefined;
  readonly #server: URL;
  readonly #userAgent: string;
  readonly #credentials: Credentials;
  readonly #pool: Http2Pool | undefined;
  readonly #agent: http.Agent;
  #closed = false;

  constructor(
    kubeconfig: Kubeconfig,
    reload: () => Kubeconfig,
    userAgent: string,
    timings: Timings = TIMINGS,
    role: 'hub' | 'remote' = 'hub',
  ) {
    this.isRemote = role === 'remote';
    this.#meter = this.isRemote ? new StreamMeter() : undefined;
    this.timings = timings;
    this.#server = new URL(kubeconfig.cluster.server);
    this.#userAgent = userAgent;
    this.#credentials = new Credentials(kubeconfig, reload, timings.credentialsFreshMs);
    const secure = this.#server.protocol === 'https:';
    this.#pool = secure && !kubeconfig.cluster.proxyUrl ? new Http2Pool(this.#server, timings) : undefined;
    this.#agent = new (secure ? https : http).Agent({ keepAlive: true, maxFreeSockets: 16, timeout: 30_000 });
  }

  /** Whether pings would notice a silent connection. It is known once any request has been answered. */
  get pinged(): boolean {
    return this.#pool?.supported ?? false;
  }

  /**
   * Resolves on any status, and rejects with an ApiError if no answer begins in time. After a 429 with Retry-After
   * it tries again a few times, so it is only for reads and dry runs.
   */
  async request(request: Request): Promise<Response> {
    const budget = new RetryBudget();
    for (;;) {
      const response = await this.#requestOnce(request);
      const wait = budget.take(response.status, retryAfterIn(response.headers));
      if (wait === undefined) return response;
      response.body.destroy();
      // An abort ends the wait, and the next try reports it.
      await sleep(wait, undefined, { signal: request.signal }).catch(() => undefined);
    }
  }

  async #requestOnce(request: Request): Promise<Response> {
    const response = await this.open(request);
    if (request.signal) addAbortSignal(request.signal, response.body);
    return response;
  }

  /** One try, which the signal can abort only until the answer begins. So an open watch does not keep the signal alive. */
  async open(request: Request): Promise<Response> {
    const abort = new AbortController();
    const cancel = (): void => abort.abort(request.signal?.reason);
    if (request.signal?.aborted) cancel();
    request.signal?.addEventListener('abort', cancel);
    const giveUpAfter = (ms: number, who: string): NodeJS.Timeout =>
      setTimeout(() => abort.abort(new Disconnected(`${who} did not answer in time`)), ms);
    let timeout = giveUpAfter(PLUGIN_TIMEOUT_MS, "the kubeconfig's credential plugin");
    const credential = this.#credentials.get();
    const send = (resolved: Credential): Promise<Response> => {
      abort.signal.throwIfAborted();
      if (this.#closed) throw new Disconnected('the connection has been closed');
      clearTimeout(timeout);
      timeout = giveUpAfter(this.timings.answerMs, 'the API server');
      return this.#send(request, resolved, abort.signal);
    };
    try {
      const response = await unlessAborted(credential.then(send), abort.signal);
      if (response.status === 401) {
        this.#credentials.rejected(credential);
        if ((await credential).tls.cert !== undefined) this.#pool?.retire();
      }
      return response;
    } catch (error) {
      this.dropIdleSockets();
      throw connectionError(abort.signal.reason ?? error);
    } finally {
      clearTimeout(timeout);
      request.signal?.removeEventListener('abort', cancel);
    }
  }

  /** Resolves to the parsed body of a 2xx answer. Anything else is an ApiError, and the caller decides on a retry. */
  async json(request: Request, allowance = this.allowance()): Promise<unknown> {
    const response = await this.#requestOnce(request);
    if (response.status >= 300) throw await this.failureOf(response);
    const body = parseJson(await this.#readText(response.body, allowance));
    if (body === undefined) throw new ApiError('the API server sent a garbled answer');
    return body;
  }

  /** The error for an answer that is not 2xx. It consumes the body. */
  async failureOf({ status, headers, body }: Response): Promise<ApiError> {
    const text = await this.#readText(body, this.allowance()).catch(() => '');
    return this.publishable(statusError(status, parseJson(text), retryAfterIn(headers)));
  }

  publishable(error: ApiError): ApiError {
    return this.isRemote ? withoutWords(error) : error;
  }

  allowance(): Allowance {
    return { bytes: this.isRemote ? REMOTE_LIMITS.answerBytes : Infinity };
  }

  /** Counts a part of a watch's body. It throws if a remote cluster sends too much. */
  streamed(bytes: number): void {
    this.#meter?.count(bytes);
  }

  /** Ends every request, and takes no more. */
  close(): void {
    this.#closed = true;
    this.#pool?.close();
    this.#agent.destroy();
  }

  /** When one HTTP/1.1 socket has failed, the idle ones beside it would each cost a timeout to find out. */
  dropIdleSockets(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  #readText(body: Readable, allowance: Allowance): Promise<string> {
    // A remote cluster could otherwise keep an answer going for ever, a byte at a time.
    return readText(body, allowance, this.timings.answerMs, this.isRemote ? 'whole' : 'part');
  }

  async #send(request: Request, credential: Credential, signal: AbortSignal): Promise<Response> {
    const { method, body } = request;
    const path = this.#server.pathname.replace(/\/$/, '') + request.path;
    const headers = {
      accept: 'application/json',
      'user-agent': this.#userAgent,
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...credential.headers,
      // A request that is made as another user must not bring the groups of ours.
      ...(request.headers?.['impersonate-user'] === undefined && credential.impersonation),
      ...request.headers,
    };
    const stream = await this.#pool?.open({ ':method': method, ':path': path, ...headers }, credential);
    if (stream !== undefined) return exchange(stream, body, signal);

    const client = this.#server.protocol === 'https:' ? https : http;
    const agent = credential.proxy ?? this.#agent;
    const outgoing = client.request(this.#server.origin, {
      method,
      path,
      headers,
      signal,
      agent,
      ...credential.tls,
    });
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on('error', reject).once('response', resolve).end(body);
    });
    return { status: answer.statusCode ?? 0, headers: answer.headers, body: answer };
  }
}

async function exchange(
  stream: ClientHttp2Stream,
  body: string | undefined,
  signal: AbortSignal,
): Promise<Response> {
  // Not addAbortSignal, which would have the stream keep the signal alive.
  if (signal.aborted) stream.destroy();
  else signal.addEventListener('abort', () => stream.destroy());
  const headers = await new Promise<IncomingHttpHeaders & IncomingHttpStatusHeader>((resolve, reject) => {
    stream.on('error', reject).once('close', reject).once('response', resolve);
    if (!stream.writableEnded && !stream.destroyed) stream.end(body);
  });
  return { status: headers[':status'] ?? 0, headers, body: stream };
}

/** Neither a credential plugin nor a shared connection attempt can be cancelled, but we can stop waiting. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.addEventListener('abort', () => reject(new Error('aborted')));
    work.then(resolve, reject);
  });
}

function readText(body: Readable, allowance: Allowance, ms: number, per: 'part' | 'whole'): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = '';
    const stalled = setTimeout(
      () => body.destroy(new Disconnected('the API server did not finish its answer')),
      ms,
    );
    const fail = (error?: unknown): void => {
      clearTimeout(stalled);
      if (!body.readableEnded) reject(connectionError(error));
    };
    if (body.destroyed) fail();
    body.setEncoding('utf8').on('error', fail).once('close', fail);
    body.once('end', () =>
      allowance.bytes < 0 ? reject(tooMuch('the API server sent', REMOTE_LIMITS.answerBytes)) : resolve(text),
    );
    body.on('data', (chunk: string) => {
      text += chunk;
      allowance.bytes -= chunk.length;
      if (allowance.bytes < 0) body.destroy(tooMuch('the API server sent', REMOTE_LIMITS.answerBytes));
      if (per === 'part') stalled.refresh();
    });
  });
}
