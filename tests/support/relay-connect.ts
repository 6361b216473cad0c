import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import type { Cluster } from './cluster.js';

/** A forward proxy, for a kubeconfig's `proxy-url`. Whatever host a CONNECT names, it leads to the API server. */
export async function startConnectProxy(cluster: Cluster) {
  const tunnels = new Set<Duplex>();
  const hosts: string[] = [];
  const server = createServer().on('connect', (request, client) => {
    hosts.push(request.url ?? '');
    tunnels.add(client);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(cluster.port, '127.0.0.1'), client, () => tunnels.delete(client));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const reset = () => tunnels.forEach((tunnel) => tunnel.destroy());
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** What each CONNECT asked for. */
    hosts,
    reset,
    stop() {
      server.close();
      reset();
    },
  };
}
