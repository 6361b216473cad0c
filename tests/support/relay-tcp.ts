import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import type { Cluster } from './cluster.js';
import { freePort } from './ports.js';

/** Passes bytes to the API server, and breaks connections as networks do. TLS goes through it unopened. */
export class TcpRelay {
  /** How many connections it has ever accepted. */
  accepted = 0;
  /** What becomes of new connections. */
  private mode: 'pass' | 'drop' | 'silent' = 'pass';
  /** Each client's socket, with its other half unless it has been silenced. */
  private readonly links = new Map<Socket, Socket | undefined>();
  private readonly server = createServer({ noDelay: true, allowHalfOpen: true }, (client) =>
    this.accept(client),
  );

  private constructor(
    private readonly port: number,
    private readonly cluster: Cluster,
  ) {}

  static async start(cluster: Cluster): Promise<TcpRelay> {
    const relay = new TcpRelay(await freePort(), cluster);
    await relay.restore();
    return relay;
  }

  get url(): string {
    return `https://127.0.0.1:${this.port}`;
  }

  get open(): number {
    return this.links.size;
  }

  /** Resets the open connections. New ones work. */
  reset(): void {
    for (const client of this.links.keys()) reset(client);
  }

  /** Resets the open connections, and each new one as soon as it is accepted. */
  drop(): void {
    this.mode = 'drop';
    this.reset();
  }

  /** Resets the open connections, and stops listening. */
  refuse(): void {
    this.server.close();
    this.reset();
  }

  /** Nothing more arrives on any connection, not even its end. One that has gone silent never recovers. */
  silence(): void {
    this.mode = 'silent';
    for (const [client, upstream] of this.links) {
      this.links.set(client, undefined);
      client.unpipe().resume();
      upstream?.unpipe().destroy();
    }
  }

  /** Lets new connections through again. */
  async restore(): Promise<void> {
    this.mode = 'pass';
    if (!this.server.listening) await once(this.server.listen(this.port, '127.0.0.1'), 'listening');
  }

  stop(): void {
    this.refuse();
  }

  private accept(client: Socket): void {
    this.accepted++;
    client.on('error', () => {});
    if (this.mode === 'drop') return reset(client);
    const upstream =
      this.mode === 'pass'
        ? connect({ host: '127.0.0.1', port: this.cluster.port, noDelay: true })
        : undefined;
    this.links.set(client, upstream);
    client.once('close', () => {
      this.links.delete(client);
      upstream?.destroy();
    });
    if (upstream === undefined) return void client.resume();
    upstream.on('error', () => this.links.get(client) && reset(client));
    client.pipe(upstream).pipe(client);
  }
}

/** Node cannot reset a socket that it has begun to end: the handle never closes, and the process spins at exit. */
function reset(socket: Socket): void {
  if (socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}
