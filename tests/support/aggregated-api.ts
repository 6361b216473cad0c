import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { object } from './api.js';
import type { Cluster } from './cluster.js';
import { SERVICE } from './workloads.js';

/**
 * Serves an API with one kind on loopback, and registers it as an APIService, until the returned function is called.
 * It has no objects, and adds the method of every request that it gets to `methods`.
 */
export async function aggregateApi(
  cluster: Cluster,
  groupVersion: string,
  methods: string[] = [],
): Promise<() => Promise<void>> {
  const [group, version] = groupVersion.split('/');
  const resources = [{ name: 'gauges', kind: 'Gauge', namespaced: true, verbs: ['get'] }];
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources });
  const notFound = JSON.stringify({ apiVersion: 'v1', kind: 'Status', reason: 'NotFound', code: 404 });
  const server = createServer(
    { cert: cluster.ca, key: readFileSync(cluster.keyFile) },
    (request, response) => {
      methods.push(request.method!);
      const isDiscovery = request.url?.split('?')[0] === `/apis/${groupVersion}`;
      response.writeHead(isDiscovery ? 200 : 404, { 'content-type': 'application/json' });
      response.end(isDiscovery ? list : notFound);
    },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const service = { namespace: 'default', name: 'aggregated', port: (server.address() as AddressInfo).port };
  await cluster.api.apply(
    object(SERVICE, 'default/aggregated', { spec: { type: 'ExternalName', externalName: '127.0.0.1' } }),
  );
  const priorities = { groupPriorityMinimum: 100, versionPriority: 100 };
  const registration = await cluster.api.apply(
    object({ apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' }, `${version}.${group}`, {
      spec: { group, version, service, insecureSkipTLSVerify: true, ...priorities },
    }),
  );
  return async () => {
    await cluster.api.delete(registration);
    server.close().closeAllConnections();
  };
}
