import { arrayAt, field, isRecord, stringAt, stringsAt } from './json.js';
import type { KubeObject } from './objects.js';

/** What a HelmRelease has Flux give to Helm. Only the tracer needs it, so a gate does not pay for its parse. */
export interface HelmSettings {
  /** The HelmRelease itself, as Flux's origin labels name it. */
  readonly origin: { readonly namespace: string; readonly name: string };
  /** From `chartRef`, or else the HelmChart that Flux made for `spec.chart`. It may not be a valid ref. */
  readonly source: { readonly kind: string; readonly namespace: string; readonly name: string };
  readonly storageNamespace?: string;
  readonly serviceAccountName?: string;
  /** The Helm release that the spec asks for. Flux shortens a long name. */
  readonly target: { readonly namespace: string; readonly name: string };
  readonly values?: unknown;
  readonly valuesFrom: readonly ValuesReference[];
  readonly commonMetadata?: unknown;
  /** The `kustomize` of each post-renderer. */
  readonly postRenderers: readonly unknown[];
  readonly postRenderStrategy?: string;
  readonly upgrade: {
    readonly force: boolean;
    /** What Flux does with `crds/`. Unset means `Create`, although Flux's docs say `Skip`. */
    readonly crds?: string;
    readonly disableWait: boolean;
    readonly disableWaitForJobs: boolean;
    /** The `legacy` strategy waits only for built-in kinds. */
    readonly waitsForCustomKinds: boolean;
    readonly disableHooks: boolean;
    readonly disableTakeOwnership: boolean;
    readonly preserveValues: boolean;
    readonly serverSideApply?: string;
  };
  /** The user has declined the CRDs of `crds/`. */
  readonly installSkipsCrds: boolean;
  readonly test: { readonly enable: boolean; readonly filters: readonly TestFilter[] };
  /** The rules of `driftDetection.ignore`. */
  readonly driftIgnore: readonly DriftRule[];
}

export interface ValuesReference {
  readonly kind: string;
  readonly name: string;
  readonly valuesKey: string;
  readonly targetPath?: string;
  readonly optional: boolean;
  readonly literal: boolean;
}

export interface TestFilter {
  readonly name?: string;
  readonly exclude: boolean;
}

export interface DriftRule {
  /** JSON pointers. */
  readonly paths: readonly string[];
  /** A kustomize selector: the first five fields are regular expressions. */
  readonly target: {
    readonly group?: string;
    readonly version?: string;
    readonly kind?: string;
    readonly namespace?: string;
    readonly name?: string;
    readonly labelSelector?: string;
    readonly annotationSelector?: string;
  };
}

export function parseHelmSettings({ metadata, spec, status }: KubeObject): HelmSettings {
  const is = (...path: readonly string[]): boolean => field(spec, ...path) === true;
  const chartRef = (key: string): string | undefined => stringAt(spec, 'chartRef', key);
  const [namespace = '', name = ''] =
    chartRef('name') === undefined
      ? (stringAt(status, 'helmChart') ?? '').split('/')
      : [chartRef('namespace') ?? metadata.namespace, chartRef('name')];
  const targetNamespace = stringAt(spec, 'targetNamespace');
  return {
    origin: { namespace: metadata.namespace ?? '', name: metadata.name },
    source: { kind: chartRef('kind') ?? 'HelmChart', namespace, name },
    storageNamespace: stringAt(status, 'storageNamespace'),
    serviceAccountName: stringAt(spec, 'serviceAccountName'),
    target: {
      namespace: targetNamespace ?? metadata.namespace ?? '',
      name: stringAt(spec, 'releaseName') ?? [targetNamespace, metadata.name].filter(Boolean).join('-'),
    },
    values: field(spec, 'values'),
    valuesFrom: arrayAt(spec, 'valuesFrom').map(parseValuesReference),
    commonMetadata: field(spec, 'commonMetadata'),
    postRenderers: arrayAt(spec, 'postRenderers')
      .map((renderer) => field(renderer, 'kustomize'))
      .filter(isRecord),
    postRenderStrategy: stringAt(spec, 'postRenderStrategy'),
    upgrade: {
      force: is('upgrade', 'force'),
      crds: stringAt(spec, 'upgrade', 'crds'),
      disableWait: is('upgrade', 'disableWait'),
      disableWaitForJobs: is('upgrade', 'disableWaitForJobs'),
      waitsForCustomKinds: stringAt(spec, 'waitStrategy', 'name') !== 'legacy',
      disableHooks: is('upgrade', 'disableHooks'),
      disableTakeOwnership: is('upgrade', 'disableTakeOwnership'),
      preserveValues: is('upgrade', 'preserveValues'),
      serverSideApply: stringAt(spec, 'upgrade', 'serverSideApply'),
    },
    installSkipsCrds: stringAt(spec, 'install', 'crds') === 'Skip' || is('install', 'skipCRDs'),
    test: {
      enable: is('test', 'enable'),
      filters: arrayAt(spec, 'test', 'filters').map((filter) => ({
        name: stringAt(filter, 'name'),
        exclude: field(filter, 'exclude') === true,
      })),
    },
    driftIgnore: arrayAt(spec, 'driftDetection', 'ignore').map(parseDriftRule),
  };
}

function parseValuesReference(entry: unknown): ValuesReference {
  return {
    kind: stringAt(entry, 'kind') ?? '',
    name: stringAt(entry, 'name') ?? '',
    valuesKey: stringAt(entry, 'valuesKey') ?? 'values.yaml',
    targetPath: stringAt(entry, 'targetPath'),
    optional: field(entry, 'optional') === true,
    literal: field(entry, 'literal') === true,
  };
}

function parseDriftRule(rule: unknown): DriftRule {
  const of = (key: keyof DriftRule['target']): string | undefined => stringAt(rule, 'target', key);
  return {
    paths: stringsAt(rule, 'paths'),
    target: {
      group: of('group'),
      version: of('version'),
      kind: of('kind'),
      namespace: of('namespace'),
      name: of('name'),
      labelSelector: of('labelSelector'),
      annotationSelector: of('annotationSelector'),
    },
  };
}
