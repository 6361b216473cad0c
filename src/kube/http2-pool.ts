import { once } from 'node:events';
import http2, { type ClientHttp2Session, type ClientHttp2Stream, type OutgoingHttpHeaders } from 'node:http2';
import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import type { Credential } from './credentials.js';
import { ApiError, Disconnected, Draining } from './errors.js';
import type { Timings } from './timings.js';
import { unbracketed } from './unbracketed.js';

const RECONNECT_MS = 250;
/** Wide enough that a page of a list does not wait for round trips. */
const WINDOW_BYTES = 1 << 20;

interface Connection {
  readonly session: ClientHttp2Session;
  readonly socket: tls.TLSSocket;
  streams: number;
}

/** Carries all requests on as few HTTP/2 connections as the server's stream limit allows, and pings them. */
export class Http2Pool {
  readonly #server: URL;
  readonly #timings: Timings;
  readonly #connections = new Set<Connection>();
  #connecting: Promise<void> | undefined;
  #supported = true;
  #closed = false;

  constructor(server: URL, timings: Timings) {
    this.#timings = timings;
    this.#server = server;
  }

  get supported(): boolean {
    return this.#supported;
  }

  /** Resolves to undefined if the server speaks only HTTP/1.1. */
  async open(headers: OutgoingHttpHeaders, credential: Credential): Promise<ClientHttp2Stream | undefined> {
    while (this.#supported) {
      if (this.#closed) throw new Disconnected('the connection has been closed');
      for (const connection of this.#connections) {
        const { session } = connection;
        if (session.closed || session.destroyed) continue;
        if (connection.streams >= (session.remoteSettings.maxConcurrentStreams ?? 100)) continue;
        const stream = session.request(headers);
        connection.streams++;
        return stream.once('close', () => connection.streams--);
      }
      await (this.#connecting ??= this.#connect(credential).finally(() => (this.#connecting = undefined)));
    }
    return undefined;
  }

  /** Lets running requests end, and sends new ones on a new connection, with the client certificate of that time. */
  retire(): void {
    for (const { session } of this.#connections) session.close();
  }

  close(): void {
    this.#closed = true;
    for (const { session, socket } of this.#connections) {
      session.destroy();
      socket.destroy();
    }
  }

  async #connect(credential: Credential): Promise<void> {
    const host = unbracketed(this.#server.hostname);
    const socket = tls.connect({
      host,
      port: Number(this.#server.port || 443),
      ...(isIP(host) === 0 && { servername: host }),
      ...credential.tls,
      ALPNProtocols: ['h2', 'http/1.1'],
    });
    const timeout = setTimeout(
      () => socket.destroy(new Disconnected('connecting to the API server timed out')),
      this.#timings.answerMs,
    );
    try {
      await once(socket, 'secureConnect');
      if (socket.alpnProtocol !== 'h2') {
        this.#supported = false;
        socket.destroy();
        return;
      }
      socket.setNoDelay(true);
      const session = http2.connect(this.#server.origin, {
        createConnection: () => socket,
        settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
      });
      await new Promise((resolve, reject) => {
        // The error listener stays: later errors reach each request through its own stream.
        session.on('error', reject).once('close', reject).once('remoteSettings', resolve);
      });
      if (session.remoteSettings.maxConcurrentStreams === 0)
        throw new ApiError('the API server accepts no requests');
      session.setLocalWindowSize(4 * WINDOW_BYTES);
      this.#keep({ session, socket, streams: 0 });
      if (this.#closed) this.close();
    } catch (error) {
      socket.destroy();
      // Requests that come meanwhile share this failure, or thousands of watches would each try for themselves.
      await sleep(RECONNECT_MS);
      throw error;
    } finally {
      clearTimeout(timeout);
    }
  }

  #keep(connection: Connection): void {
    const { session, socket } = connection;
    let answered = true;
    const heartbeat = setInterval(() => {
      if (!answered) {
        session.destroy(
          session.closed
            ? new Draining('the API server closed the connection')
            : new Disconnected('the connection to the API server went silent'),
        );
        // A graceful end would wait for a peer that is not there.
        socket.destroy();
      } else if (connection.streams === 0 && this.#connections.size > 1) {
        session.close();
      } else if (!session.destroyed) {
        answered = false;
        // Node cancels the pings of a session that is closing, so what is left on it ends at the next beat.
        session.ping((error) => (answered = error === null));
      }
    }, this.#timings.pingMs);
    this.#connections.add(connection);
    session.once('close', () => {
      clearInterval(heartbeat);
      this.#connections.delete(connection);
    });
  }
}
