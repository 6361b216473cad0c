import { field, isRecord, stringAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { HELM_RELEASE, type Ref } from '../../domain/refs.js';

/** A HelmRelease that has not been applied. */
export interface Proposal {
  readonly ref: Ref;
  readonly spec: Readonly<Record<string, unknown>>;
  /** Fetches a chart that Flux does not have yet. Set only if the user has asked for that. */
  readonly pull?: PullChart;
}

export interface ChartAddress {
  /** Of a repository or, without `chart`, of the chart in an OCI registry. */
  readonly url: string;
  readonly chart?: string;
  readonly version?: string;
  /** The registry has no TLS. */
  readonly insecure: boolean;
}

/** `digest` is that of the OCI manifest. */
export type PullChart = (
  address: ChartAddress,
) => Promise<{ readonly path: string; readonly digest?: string }>;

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

/** The source that the spec of a HelmRelease, or of a HelmChart, names. */
export function sourceRefOf(spec: unknown, namespace: string | undefined): Ref {
  const named = field(spec, 'chartRef') ?? field(field(spec, 'chart', 'spec') ?? spec, 'sourceRef');
  return {
    apiGroup: 'source.toolkit.fluxcd.io',
    kind: stringAt(named, 'kind') ?? 'HelmRepository',
    namespace: stringAt(named, 'namespace') ?? namespace,
    name: stringAt(named, 'name') ?? '',
  };
}
