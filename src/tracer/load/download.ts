import http from 'node:http';
import https from 'node:https';
import { addAbortSignal } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { stringAt } from '../../domain/json.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { byteBudget } from '../../domain/trace/limits.js';
import type { Ports, Reply } from '../ports.js';
import { ALGORITHMS, parseDigest } from '../../flux/digest.js';
import type { Artifact } from './source.js';
import { type Workspace } from '../workspace.js';

const SERVICE_HOST = /^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(\.|$)/;

/**
 * Saves an artifact in the workspace, checks its digest and gives its path. Outside the cluster a Service's name
 * does not resolve, so the API server's service proxy fetches it.
 */
export async function download(
  artifact: Artifact,
  inCluster: boolean,
  ports: Ports,
  space: Workspace,
): Promise<string> {
  const digest = parseDigest(artifact.digest);
  if (digest === undefined) throw unavailable(`the artifact's digest is not ${ALGORITHMS}`);
  const url = URL.canParse(artifact.url) ? new URL(artifact.url) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw unavailable("the artifact's URL is not an http or https one");
  }

  const proxied = inCluster ? undefined : serviceProxyPath(url);
  const from = proxied === undefined ? url.host : `${url.host} through the API server's service proxy`;
  const cannotFetch = (cause: string): TraceFailure =>
    unavailable(`cannot fetch the chart from ${from}: ${cause}`);
  const { seconds, archiveBytes } = space.limits;
  const deadline = AbortSignal.timeout(seconds * 1000);
  const signal = AbortSignal.any([space.signal, deadline]);
  let archive: Buffer;
  try {
    const { status, body } = await (proxied
      ? ports.get(proxied, { accept: '*/*' }, signal)
      : get(url, signal));
    if (status !== 200) {
      body.destroy();
      throw cannotFetch(
        `it answered ${status}${proxied && status === 403 ? ' (grant get on services/proxy)' : ''}`,
      );
    }
    archive = await buffer(byteBudget("the chart's archive", archiveBytes)(addAbortSignal(signal, body)));
  } catch (error) {
    if (error instanceof TraceFailure) throw error;
    throw cannotFetch(
      deadline.aborted
        ? `it took over ${seconds} s (a NetworkPolicy may block the port)`
        : (stringAt(error, 'code') ?? 'the connection failed'),
    );
  }
  digest.update(archive);
  if (!digest.matches()) {
    throw unavailable(`the chart from ${url.host} does not have the digest that its source gives`);
  }
  return space.write('artifact.tgz', archive);
}

function serviceProxyPath(url: URL): string | undefined {
  const [, service, namespace] = SERVICE_HOST.exec(url.hostname) ?? [];
  if (service === undefined || namespace === undefined) return undefined;
  const secure = url.protocol === 'https:';
  const address = `${secure ? 'https:' : ''}${service}:${url.port || (secure ? 443 : 80)}`;
  return `/api/v1/namespaces/${namespace}/services/${address}/proxy${url.pathname}${url.search}`;
}

/** It follows no redirect. */
function get(url: URL, signal: AbortSignal): Promise<Reply> {
  return new Promise((resolve, reject) => {
    (url.protocol === 'https:' ? https : http)
      .get(url, { signal, agent: false }, (body) =>
        resolve({ status: body.statusCode ?? 0, headers: body.headers, body }),
      )
      .on('error', reject);
  });
}

function unavailable(message: string): TraceFailure {
  return new TraceFailure('ChartUnavailable', message);
}
