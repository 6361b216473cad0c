import type { Ports } from '../tracer/ports.js';
import type { Cluster } from './cluster.js';
import { LiveReads } from './reads/live-reader.js';

export function tracePorts(cluster: Cluster): Ports {
  return {
    get: (path, headers, signal) => cluster.api.request({ method: 'GET', path, headers, signal }),
    read: (view) => new LiveReads(cluster).evaluate(view),
  };
}
