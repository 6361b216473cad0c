import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { object } from './api.js';
import type { Cluster } from './cluster.js';
import { SERVICE } from './workloads.js';

/** Serves an API with one kind on loopback, and registers it as an APIService, until the returned function is called. */
export async function aggregateApi(cluster: Cluster, groupVersion: string): Promise<() => Promise<void>> {
  const [group, version] = groupVersion.split('/');
  const resources = [{ name: 'gauges', kind: 'Gauge', namespaced: true, verbs: ['get'] }];
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources });
  const server = createServer(
    { cert: cluster.ca, key: readFileSync(cluster.keyFile) },
    ({ url }, response) =>
      url?.split('?')[0] === `/apis/${groupVersion}`
        ? response.writeHead(200, { 'content-type': 'application/json' }).end(list)
        : response.writeHead(404).end(),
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
