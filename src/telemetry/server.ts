import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { CONTENT_POLICY } from '../report/page/layout.js';

export interface Address {
  /** Unset for every interface. */
  readonly host?: string;
  readonly port: number;
}

export interface Reply {
  readonly status?: number;
  readonly type?: string;
  readonly body: string;
}

/** `isLocal`: the client is at 127.0.0.1 or ::1, which is where `kubectl port-forward` arrives. */
export type Route = (query: URLSearchParams, isLocal: boolean) => Reply | Promise<Reply>;
export type Routes = ReadonlyMap<string, Route>;

/** Not all of 127.0.0.0/8, because Istio's sidecar passes other pods' requests on from 127.0.0.6. */
const LOCAL_CLIENTS = ['127.0.0.1', '::ffff:127.0.0.1', '::1'];

/** Serves read-only routes until the process ends. Resolves to the address that it got. */
export async function serve(
  { host, port }: Address,
  routes: Routes,
  onError: (error: unknown) => void,
): Promise<string> {
  const answer = async ({ method, url = '', socket }: IncomingMessage): Promise<Reply> => {
    const [path = ''] = url.split('?', 1);
    const route = routes.get(path);
    if (route === undefined) return { status: 404, body: 'not found\n' };
    if (method !== 'GET' && method !== 'HEAD') return { status: 405, body: 'read-only\n' };
    try {
      return await route(
        new URLSearchParams(url.slice(path.length)),
        LOCAL_CLIENTS.includes(socket.remoteAddress ?? ''),
      );
    } catch (error) {
      onError(error);
      return { status: 500, body: 'internal error\n' };
    }
  };
  const server = createServer((request, response) => {
    void answer(request).then((reply) => send(response, reply));
  });
  await once(server.listen(port, host), 'listening');
  const bound = server.on('error', onError).address();
  if (bound === null || typeof bound === 'string') return String(bound);
  return `${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
}

function send(
  response: ServerResponse,
  { status = 200, type = 'text/plain; charset=utf-8', body }: Reply,
): void {
  response
    .writeHead(status, {
      'content-type': type,
      'cache-control': 'no-store',
      'content-security-policy': CONTENT_POLICY,
      'x-content-type-options': 'nosniff',
      ...(status === 405 && { allow: 'GET, HEAD' }),
    })
    .end(body);
}
