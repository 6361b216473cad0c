import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { parseGroups } from '../../domain/discovery.js';
import { parseJson, stringAt } from '../../domain/json.js';
import type { RemoteRef } from '../../domain/reads.js';
import { remoteName } from '../../domain/remote-clusters.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { byteBudget, LIMITS } from '../../domain/trace/limits.js';
import type { Ports } from '../ports.js';
import { KUBERNETES } from '../load/vocabulary.js';

/** By API group, a digest of its versions and kinds, and the version of Kubernetes. */
export type ServedApis = ReadonlyMap<string, string>;

/** The hub's is empty. */
export function clusterKey(remote: RemoteRef | undefined): string {
  return remote ? remoteName(remote) : '';
}

const AGGREGATED = ['v2', 'v2beta1'].map(
  (version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`,
);

/** A server older than 1.27 tells only of groups and versions. */
export async function readServedApis(ports: Ports): Promise<ServedApis> {
  const read = async (path: string, accept: string): Promise<unknown> => {
    try {
      const { status, body } = await ports.get(path, { accept }, AbortSignal.timeout(LIMITS.seconds * 1000));
      const whole = await buffer(byteBudget('the list of APIs', LIMITS.answerBytes)(body));
      return status === 200 ? parseJson(whole.toString()) : undefined;
    } catch (error) {
      if (error instanceof TraceFailure) throw error;
      return undefined;
    }
  };
  const [list, version] = await Promise.all([
    read('/apis', [...AGGREGATED, 'application/json'].join()),
    read('/version', 'application/json').then((answer) => stringAt(answer, 'gitVersion')),
  ]);
  if (!stringAt(list, 'kind')?.endsWith('List') || version === undefined)
    throw new TraceFailure('ApiError', 'cannot discover the APIs');
  return new Map<string, string>(
    parseGroups(list).map(({ name, versions }) => {
      const served = versions.flatMap(({ version, kinds }) => [
        version,
        ...kinds.map((kind) => `${version}/${kind}`),
      ]);
      return [name, createHash('sha256').update(served.sort().join()).digest('base64')];
    }),
  ).set(KUBERNETES, version);
}

/** Equal while the groups serve the same versions and kinds. `.Capabilities` leaves no trace in a render's requests. */
export function digestOf(groups: readonly string[] | 'any', served: ServedApis): string {
  const digests = (groups === 'any' ? [...served.keys()] : groups).map(
    (group) => `${group} ${served.get(group) ?? ''}`,
  );
  return createHash('sha256').update(digests.sort().join()).digest('base64');
}
