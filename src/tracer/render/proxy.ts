import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { generate } from 'selfsigned';
import { numberAt } from '../../domain/json.js';
import type { Answer } from './answers.js';
import { parseApiRequest, type ApiRequest } from '../load/api-request.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Limits } from '../../domain/trace/limits.js';

export interface Certificate {
  readonly cert: string;
  readonly key: string;
}

/** What one render knows of the cluster. */
export interface Proxy {
  readonly url: string;
  readonly token: string;
  /** Aborts, with the failure, when the render has overstepped or cannot be answered. */
  readonly broken: AbortSignal;
  close(): void;
}

/** Helm sends a token only over TLS. */
export async function makeCertificate(): Promise<Certificate> {
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'rendergate' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 3_600_000),
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }],
  });
  return { cert, key };
}

/** A loopback server for one render. Of a request, only the checked path and the Accept header reach `answer`. */
export async function openProxy(
  certificate: Certificate,
  limits: Limits,
  answer: (request: ApiRequest, accept: string | undefined) => Promise<Answer>,
): Promise<Proxy> {
  const token = randomBytes(32).toString('hex');
  const expected = Buffer.from(`Bearer ${token}`);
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

  const server = createServer(certificate, (incoming, outgoing) => void serve(incoming, outgoing));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${numberAt(server.address(), 'port') ?? 0}`,
    token,
    broken: broken.signal,
    close: () => server.close().closeAllConnections(),
  };
}
