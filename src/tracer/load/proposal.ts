import type { HelmSettings } from '../../domain/helm-settings.js';
import { field, isRecord, stringAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { asText } from '../../domain/paths.js';
import { HELM_RELEASE, refId, type Ref } from '../../domain/refs.js';
import { readReferences } from '../../flux/attempted-release.js';
import type { Ports } from '../ports.js';

/** A HelmRelease that has not been applied. */
export interface Proposal {
  readonly ref: Ref;
  readonly spec: Readonly<Record<string, unknown>>;
  /** By `refId`, the other objects that would be applied with it. */
  readonly companions: ReadonlyMap<string, unknown>;
}

/** The HelmRelease just after it was applied, before Flux has seen it. */
export function asApplied({ ref, spec }: Proposal, live: KubeObject | undefined): KubeObject {
  const { namespace, name } = ref;
  const status = field(live, 'status');
  const storageNamespace =
    stringAt(status, 'storageNamespace') ?? stringAt(spec, 'storageNamespace') ?? namespace;
  return {
    apiVersion: `${HELM_RELEASE.apiGroup}/v2`,
    kind: HELM_RELEASE.kind,
    metadata: live?.metadata ?? { namespace, name, uid: '', resourceVersion: '' },
    spec,
    status: { ...(isRecord(status) && status), storageNamespace },
  };
}

/** The object of each `valuesFrom`: the file's own if it has one, and else the cluster's. */
export async function referencesOf(
  { companions }: Proposal,
  settings: HelmSettings,
  ports: Ports,
): Promise<{ objects: unknown[]; notes: string[] }> {
  const live = await readReferences(settings, ports);
  const notes: string[] = [];
  const objects = settings.valuesFrom.map(({ kind, name }, index) => {
    const given = companions.get(refId({ apiGroup: '', kind, namespace: settings.origin.namespace, name }));
    if (given === undefined) return live[index];
    if (field(given, 'sops') === undefined) return kind === 'Secret' ? withStringData(given) : given;
    notes.push(`the file's ${kind} ${name} is encrypted, so the values are those of the cluster's`);
    return live[index];
  });
  return { objects, notes };
}

function withStringData(secret: unknown): unknown {
  const [data, stringData] = [field(secret, 'data'), field(secret, 'stringData')];
  const encoded = Object.entries(isRecord(stringData) ? stringData : {}).map(
    ([key, value]) => [key, Buffer.from(asText(value)).toString('base64')] as const,
  );
  return { data: { ...(isRecord(data) && data), ...Object.fromEntries(encoded) } };
}
