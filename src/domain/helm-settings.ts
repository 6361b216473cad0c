import { isAtLeast, PLAIN_CONTROLLER, type HelmController } from './helm-controller.js';
import { arrayAt, field, isRecord, stringAt, stringsAt } from './json.js';
import type { KubeObject } from './objects.js';
import { kindId } from './refs.js';

/** What a HelmRelease has Flux give to Helm. Only the tracer needs it, so a gate does not pay for its parse. */
export interface HelmSettings {
  /** The helm-controller that reconciles it. The defaults below follow its feature gates. */
  readonly controller: HelmController;
  /** The HelmRelease itself, as Flux's origin labels name it. */
  readonly origin: { readonly namespace: string; readonly name: string };
  /** From `chartRef`, or else the source that Flux made for `spec.chart`. It may not be a valid ref. */
  readonly source: { readonly kind: string; readonly namespace: string; readonly name: string };
  /** The spec names a source in another namespace. */
  readonly hasForeignSource: boolean;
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
  readonly install: ActionSettings;
  readonly upgrade: ActionSettings;
  readonly createsNamespace: boolean;
  /** The kinds, as `kindId` gives them, whose readiness `healthCheckExprs` defines. One without a kind covers its group. */
  readonly customHealthChecks: readonly string[];
  /** The user has declined the CRDs of `crds/`. Flux ignores the older `install.skipCRDs`. */
  readonly installSkipsCrds: boolean;
  readonly test: { readonly enable: boolean; readonly filters: readonly TestFilter[] };
  /** The rules of `driftDetection.ignore`. */
  readonly driftIgnore: readonly DriftRule[];
}

/** `spec.install` or `spec.upgrade`. */
export interface ActionSettings {
  readonly force: boolean;
  /** What Flux does with `crds/`. Unset means `Create`, although Flux's docs say `Skip`. */
  readonly crds?: string;
  readonly disableWait: boolean;
  readonly disableWaitForJobs: boolean;
  /** Helm 3's way to wait: only for built-in kinds, and not for the pods that `maxUnavailable` spares. */
  readonly hasLegacyWait: boolean;
  readonly disableHooks: boolean;
  readonly disableTakeOwnership: boolean;
  readonly preserveValues: boolean;
  readonly serverSideApply?: string;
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

export function parseHelmSettings(
  { metadata, spec, status }: KubeObject,
  controller = PLAIN_CONTROLLER,
): HelmSettings {
  const is = (...path: readonly string[]): boolean => field(spec, ...path) === true;
  const chartRef = (key: string): string | undefined => stringAt(spec, 'chartRef', key);
  // `status.helmChart` is NAMESPACE/NAME for a HelmChart, and KIND/NAMESPACE/NAME for any other source.
  const [name = '', namespace = '', kind = 'HelmChart'] =
    chartRef('name') === undefined
      ? (stringAt(status, 'helmChart') ?? '').split('/').reverse()
      : [chartRef('name'), chartRef('namespace') ?? metadata.namespace, chartRef('kind')];
  const sourceNamespace = chartRef('namespace') ?? stringAt(spec, 'chart', 'spec', 'sourceRef', 'namespace');
  const hasHelm3Defaults = controller.featureGates.includes('UseHelm3Defaults');
  const waitStrategy = stringAt(spec, 'waitStrategy', 'name') ?? (hasHelm3Defaults ? 'legacy' : 'poller');
  const installsServerSide = (field(spec, 'install', 'serverSideApply') ?? !hasHelm3Defaults) === true;
  const actionSettings = (action: 'install' | 'upgrade'): ActionSettings => ({
    force: is(action, 'force'),
    crds: stringAt(spec, action, 'crds'),
    disableWait: is(action, 'disableWait'),
    disableWaitForJobs: is(action, 'disableWaitForJobs'),
    hasLegacyWait: waitStrategy === 'legacy',
    disableHooks: is(action, 'disableHooks'),
    disableTakeOwnership: is(action, 'disableTakeOwnership'),
    preserveValues: is(action, 'preserveValues'),
    serverSideApply: stringAt(spec, action, 'serverSideApply'),
  });
  const targetNamespace = stringAt(spec, 'targetNamespace');
  return {
    controller,
    origin: { namespace: metadata.namespace ?? '', name: metadata.name },
    source: { kind, namespace, name },
    hasForeignSource: (sourceNamespace ?? metadata.namespace) !== metadata.namespace,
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
    postRenderStrategy:
      stringAt(spec, 'postRenderStrategy') ??
      (hasHelm3Defaults && isAtLeast(controller, 6) ? 'nohooks' : undefined),
    install: { ...actionSettings('install'), serverSideApply: installsServerSide ? 'enabled' : 'disabled' },
    upgrade: actionSettings('upgrade'),
    createsNamespace: targetNamespace !== undefined && is('install', 'createNamespace'),
    customHealthChecks: arrayAt(spec, 'healthCheckExprs').map((check) =>
      kindId({
        apiGroup: stringAt(check, 'apiVersion')?.split('/').at(-2) ?? '',
        kind: stringAt(check, 'kind') ?? '',
      }),
    ),
    installSkipsCrds: stringAt(spec, 'install', 'crds') === 'Skip',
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
