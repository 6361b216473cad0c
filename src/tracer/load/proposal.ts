import { parseHelmSettings, type HelmSettings } from '../../domain/helm-settings.js';
import { field, isRecord, stringAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { HELM_RELEASE, type Ref } from '../../domain/refs.js';
import type { Workspace } from '../workspace.js';

/** A HelmRelease that has not been applied. */
export interface Proposal {
  readonly ref: Ref;
  readonly spec: Readonly<Record<string, unknown>>;
  /** Those of a new release tell which shard of helm-controller takes it. */
  readonly labels?: Readonly<Record<string, string>>;
  /** Fetches a chart that Flux does not have yet. Set only if the user has asked for that. */
  readonly pull?: PullChart;
  /** Checks the values against the schemas of the chart at this path. */
  readonly checkValues?: (chart: string, values: unknown, space: Workspace) => Promise<ValuesCheck>;
  /** The HelmRelease is deleted, and `spec` is the one that it has. */
  readonly isRemoved?: boolean;
}

/** Why Helm would refuse the values, and what could not be checked. */
export interface ValuesCheck {
  readonly mismatch?: string;
  readonly unchecked?: string;
}

/** `template` is the release's `spec.chart.spec`. Resolves to undefined for a source that helm cannot pull from. */
export type PullChart = (
  source: Ref,
  template: unknown,
  specOf: (source: Ref) => Promise<unknown>,
) => Promise<PulledChart | undefined>;

export interface PulledChart {
  readonly path: string;
  /** That of the OCI manifest. */
  readonly digest?: string;
}

/** The HelmRelease just after it was applied, before Flux has seen it. */
export function asApplied({ ref, spec, labels }: Proposal, live: KubeObject | undefined): KubeObject {
  const { namespace, name } = ref;
  const status = field(live, 'status');
  const storageNamespace =
    stringAt(status, 'storageNamespace') ?? stringAt(spec, 'storageNamespace') ?? namespace;
  return {
    apiVersion: `${HELM_RELEASE.apiGroup}/v2`,
    kind: HELM_RELEASE.kind,
    metadata: live?.metadata ?? { namespace, name, labels, uid: '', resourceVersion: '' },
    spec,
    status: { ...(isRecord(status) && status), storageNamespace },
  };
}

/** The objects of a release's `valuesFrom`. */
export function valuesRefs({ origin, valuesFrom }: HelmSettings): Ref[] {
  return valuesFrom.map(({ kind, name }) => ({ apiGroup: '', kind, namespace: origin.namespace, name }));
}

/** The objects that Flux itself reads for a release, and so notices a change of: its source, then its values. */
export function readByFlux(proposal: Proposal): Ref[] {
  const settings = parseHelmSettings(asApplied(proposal, undefined));
  return [sourceRefOf(proposal.spec, proposal.ref.namespace), ...valuesRefs(settings)];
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
