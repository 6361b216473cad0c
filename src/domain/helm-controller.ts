/** What helm-controller's Deployment says about how Flux will treat a release. */
import { arrayAt, field, numberAt, stringAt, stringsAt } from './json.js';
import type { KubeObject } from './objects.js';
import { matchesLabels, parseSelector, type LabelSelector } from './selectors.js';

/** Where Flux and Cozystack install it. A tenant could put a look-alike in any other namespace. */
export const FLUX_NAMESPACES = ['flux-system', 'cozy-fluxcd'];

/** The newest minor version of helm-controller 1 whose behaviour this code follows. */
const NEWEST_KNOWN_MINOR = 7;

export interface HelmController {
  /** From the image's tag, as major, minor and patch. */
  readonly version?: readonly number[];
  /** The account that it runs as. */
  readonly serviceAccount?: { readonly namespace: string; readonly name: string };
  /** The account that it impersonates for a release that names none. */
  readonly defaultServiceAccount?: string;
  readonly noCrossNamespaceRefs?: boolean;
  /** Those that are switched on. */
  readonly featureGates: readonly string[];
  /** Set if we were refused its Deployment, and so cannot tell whether it has a default service account. */
  readonly refusal?: string;
}

/** A Flux with no flags, of an unknown version. */
export const PLAIN_CONTROLLER: HelmController = { featureGates: [] };

/** One helm-controller container, and the releases that it reconciles. */
export interface Shard extends HelmController {
  readonly selector: LabelSelector;
  /** Set if it watches only its own namespace. */
  readonly onlyNamespace?: string;
  readonly isScaledToZero: boolean;
}

export function shardsIn({ metadata: { namespace = '', name }, spec }: KubeObject): Shard[] {
  const pod = field(spec, 'template', 'spec');
  return arrayAt(pod, 'containers').flatMap((container) => {
    const [image = '', containerName] = ['image', 'name'].map((key) => stringAt(container, key));
    // A mirror may have renamed the image. Flux calls the container `manager`, and flux-aio `helm-controller`.
    const isNamed = (containerName === 'manager' ? name : containerName)?.startsWith('helm-controller');
    if (!isNamed && !/helm-controller[^/]*$/.test(image)) return [];
    const args = argumentsOf(container);
    const last = (flag: string): string | undefined => valuesOf(flag, args).at(-1) || undefined;
    const isOn = (flag: string, fallback: boolean): boolean => {
      const given = args.findLast((arg) => arg.split('=')[0] === `--${flag}`);
      return given === undefined ? fallback : isTrue(given.split('=')[1] ?? 'true');
    };
    const gates = valuesOf('feature-gates', args).flatMap((list) => list.replaceAll(' ', '').split(','));
    const switches = new Map(gates.map((gate) => [gate.split('=')[0] ?? '', gate.split('=')[1] ?? '']));
    return {
      version: /:v?(\d+)\.(\d+)\.(\d+)[^/]*$/.exec(image)?.slice(1).map(Number),
      serviceAccount: { namespace, name: stringAt(pod, 'serviceAccountName') ?? 'default' },
      defaultServiceAccount: last('default-service-account'),
      noCrossNamespaceRefs: isOn('no-cross-namespace-refs', false),
      featureGates: [...switches].flatMap(([gate, value]) => (isTrue(value) ? gate : [])),
      selector: parseSelector(last('watch-label-selector') ?? '') ?? {},
      onlyNamespace: isOn('watch-all-namespaces', true) ? undefined : namespace,
      isScaledToZero: numberAt(spec, 'replicas') === 0,
    };
  });
}

/** With `$(NAME)` replaced as the kubelet would, where the variable has a literal value. */
function argumentsOf(container: unknown): string[] {
  const env = new Map(
    arrayAt(container, 'env').map((each) => [field(each, 'name'), stringAt(each, 'value')]),
  );
  return [...stringsAt(container, 'command'), ...stringsAt(container, 'args')].map((arg) =>
    arg.replace(/\$\((\w+)\)/g, (reference, name) => env.get(name) ?? reference),
  );
}

/** Every value of a flag, whether it is written as `--flag=value` or as `--flag value`. */
function valuesOf(flag: string, args: readonly string[]): string[] {
  return args.flatMap((arg, index) => {
    if (arg === `--${flag}`) return args[index + 1] ?? [];
    return arg.startsWith(`--${flag}=`) ? arg.slice(flag.length + 3) : [];
  });
}

function isTrue(text: string): boolean {
  return /^(1|t|true)$/i.test(text);
}

/** The one that reconciles the release. If that is in doubt, it is one that gives the release the fewest rights. */
export function controllerFor(
  { metadata }: KubeObject,
  shards: readonly Shard[],
): HelmController | undefined {
  const watching = shards.filter(
    ({ selector, onlyNamespace = metadata.namespace }) =>
      onlyNamespace === metadata.namespace && matchesLabels(selector, metadata.labels),
  );
  const running = watching.filter(({ isScaledToZero }) => !isScaledToZero);
  const candidates = [running, watching].find(({ length }) => length > 0) ?? shards;
  const chosen = candidates.find(({ defaultServiceAccount }) => defaultServiceAccount) ?? candidates[0];
  const versions = new Set(candidates.map(({ version }) => version?.join()));
  return chosen && versions.size > 1 ? { ...chosen, version: undefined } : chosen;
}

/** False if the version is not known. */
export function isAtLeast({ version }: HelmController, minor: number, patch = 0): boolean {
  const [hasMajor = 0, hasMinor = 0, hasPatch = 0] = version ?? [];
  return (hasMajor - 1 || hasMinor - minor || hasPatch - patch) >= 0;
}

export function newerVersionWarning(shards: readonly Shard[]): string | undefined {
  const version = shards.find((shard) => isAtLeast(shard, NEWEST_KNOWN_MINOR + 1))?.version?.join('.');
  return (
    version &&
    `helm-controller ${version} is newer than this rendergate knows, so plans assume that it behaves like 1.${NEWEST_KNOWN_MINOR}`
  );
}
