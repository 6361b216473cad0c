import type { RemoteRef } from '../domain/reads.js';
import { fromRemote, readerOf } from '../domain/remote-clusters.js';
import type { Request } from '../kube/api.js';
import { connectionError } from '../kube/errors.js';
import { TraceFailure } from '../domain/trace/failure.js';
import { FIELD_MANAGER, type Ports, type Reply } from '../tracer/ports.js';
import type { Cluster } from './cluster.js';
import { LiveReads } from './reads/live-reader.js';
import type { Remotes } from './reads/remote-clusters.js';

/** The tracer's access to the hub, and through it to any remote cluster. */
export function tracePorts(hub: Cluster): Ports {
  const { api, remotes } = hub;
  return {
    ...requestsBy((request) => api.request(request)),
    read: (view) => new LiveReads(hub).evaluate(view),
    remote: remotes && ((ref, kubeconfig) => remotePorts(hub, remotes, ref, kubeconfig)),
  };
}

function requestsBy(send: (request: Request) => Promise<Reply>): Pick<Ports, 'get' | 'dryRunApply'> {
  return {
    get: (path, headers, signal) => send({ method: 'GET', path, headers, signal }),
    dryRunApply: (path, body, headers, signal) =>
      send({
        method: 'PATCH',
        path: `${path}?dryRun=All&fieldManager=${FIELD_MANAGER}&force=true&fieldValidation=Strict`,
        headers: { ...headers, 'content-type': 'application/apply-patch+yaml' },
        body,
        signal,
      }),
  };
}

/** These ports keep using this kubeconfig even if its Secret changes. They keep its connection open only during a request. */
function remotePorts(hub: Cluster, remotes: Remotes, ref: RemoteRef, kubeconfig: string): Ports {
  const find = (): ReturnType<Remotes['connect']> => remotes.connect(ref, kubeconfig);
  const unavailable = (cause: string): TraceFailure => {
    const { reason, message } = fromRemote<never>(ref, {
      state: 'unknown',
      reason: 'ApiError',
      message: cause,
    });
    return new TraceFailure(reason, message);
  };
  const send = async (request: Request): Promise<Reply> => {
    const remote = find();
    if ('state' in remote) throw new TraceFailure(remote.reason, remote.message, 'lasting');
    const letGo = remote.retain();
    const reply = await remote.api.request(request).catch((error: unknown) => {
      letGo();
      throw unavailable(connectionError(error).message);
    });
    const { status, body } = reply;
    if (body.closed) letGo();
    else body.once('close', letGo);
    // A dry run may be refused in many ways, but a redirect is no answer to it.
    if (request.method === 'GET' ? [200, 403, 404].includes(status) : status < 300 || status >= 400)
      return reply;
    body.destroy();
    throw unavailable(`the API server answered ${status}`);
  };
  return {
    ...requestsBy(send),
    read: (view) =>
      new LiveReads({ ...hub, remotes: { find } }).evaluate((reader) => view(readerOf(ref, reader))),
  };
}
