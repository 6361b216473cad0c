import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { numberAt } from '../../domain/json.js';
import type { Answer } from './answers.js';
import { parseApiRequest, type ApiRequest } from '../load/api-request.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Limits } from '../../domain/trace/limits.js';

/** What one render knows of the cluster. */
export interface Proxy {
  /** It has the render's password, since helm sends a kubeconfig's credentials only over TLS. */
  readonly url: string;
  /** Aborts, with the failure, when the render has overstepped or cannot be answered. */
  readonly broken: AbortSignal;
  close(): void;
}

/** A loopback server for one render. Of a request, only the checked path and the Accept header reach `answer`. */
export async function openProxy(
  limits: Limits,
  answer: (request: ApiRequest, accept: string | undefined) => Promise<Answer>,
): Promise<Proxy> {
  const login = `helm:${randomBytes(32).toString('hex')}`;
  const expected = Buffer.from(`Basic ${btoa(login)}`);
  const left = { lookup: limits.lookups, discovery: limits.discoveryRequests };
  const broken = new AbortController();

  const serve = async (incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> => {
    const given = Buffer.from(incoming.headers.authorization ?? '');
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      outgoing.writeHead(401).end();
      return;
    }
    try {
      broken.signal.throwIfAborted();
      const request = parseApiRequest(incoming.method ?? '', incoming.url ?? '');
      if (request === undefined || incoming.headers.upgrade !== undefined) {
        throw new TraceFailure('RenderFailed', 'helm made a request that is not a plain read', 'lasting');
      }
      if (--left[request.type] < 0) {
        const message = `the chart makes more than ${limits.lookups} lookups`;
        throw new TraceFailure('LimitExceeded', message, 'lasting');
      }
      const { status, contentType, body } = await answer(request, incoming.headers.accept);
      outgoing.writeHead(status, { 'content-type': contentType }).end(body);
    } catch (error) {
      broken.abort(error);
      outgoing.writeHead(403).end();
    }
  };

  const server = createServer((incoming, outgoing) => void serve(incoming, outgoing));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://${login}@127.0.0.1:${numberAt(server.address(), 'port') ?? 0}`,
    broken: broken.signal,
    close: () => server.close().closeAllConnections(),
  };
}
