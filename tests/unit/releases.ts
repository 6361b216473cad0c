import type { Json } from '../support/api.js';

export const condition = (type: string, status: string, reason: string) => ({ type, status, reason });
export const READY = condition('Ready', 'True', 'UpgradeSucceeded');

/** An idle HelmRelease at revision 1, with fields laid over its metadata, spec and status. */
export function release({ metadata, spec = {}, status }: Json = {}): Json {
  return {
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    kind: 'HelmRelease',
    metadata: {
      namespace: 'apps',
      name: 'web',
      uid: 'uid',
      resourceVersion: '1',
      generation: 1,
      ...metadata,
    },
    spec,
    status: {
      observedGeneration: 1,
      conditions: [READY],
      history: [{ version: 1, status: 'deployed' }],
      ...status,
    },
  };
}
