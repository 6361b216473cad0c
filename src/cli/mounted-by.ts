/** The workloads that mount a Secret or ConfigMap. No upgrade restarts them when it changes, so `--uses` lists them. */
import { field } from '../domain/json.js';
import { refTo } from '../domain/objects.js';
import { usesObject } from '../domain/pod-spec.js';
import type { Reader } from '../domain/reads.js';
import { kindId, type Ref } from '../domain/refs.js';
import type { Survey } from '../report/survey.js';

const WORKLOADS = [
  ...['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => ({ apiGroup: 'apps', kind })),
  { apiGroup: 'batch', kind: 'CronJob' },
];

export function findMounts(object: Ref, reader: Reader): Pick<Survey, 'mountedBy' | 'notes'> {
  if (!['Secret', 'ConfigMap'].includes(kindId(object))) return {};
  const notes: string[] = [];
  const mountedBy = WORKLOADS.flatMap((kind) => {
    const listing = reader.list({ ...kind, namespace: object.namespace }, 'full');
    if (listing.state === 'unknown') notes.push(`a ${kind.kind} may mount it too: ${listing.message}`);
    return (listing.state === 'present' ? listing.items : [])
      .filter(({ spec }) =>
        usesObject(field(field(spec, 'jobTemplate', 'spec') ?? spec, 'template', 'spec'), object),
      )
      .map((workload) => refTo(kind, workload));
  });
  return { mountedBy, ...(notes.length > 0 && { notes }) };
}
