import { isValidNamespace } from '../domain/refs.js';
import { parseSelector } from '../domain/selectors.js';
import type { Policy } from '../domain/force/throttle.js';
import { parseDuration } from '../domain/time.js';
import { UsageError } from '../domain/usage-error.js';
import type { CompileOptions } from '../gates/cluster-gate/compile.js';
import { LOG_ENCODINGS, LOG_LEVELS } from '../telemetry/log.js';
import type { Address } from '../telemetry/server.js';
import type { Arguments, Flag } from './arguments.js';

/** A kind of value. `parse` returns undefined for a bad one. */
interface Type<T> extends Pick<Flag<T>, 'placeholder' | 'expects' | 'sensitive' | 'short' | 'needsValue'> {
  readonly parse: (text: string) => T | undefined;
}

/** Node's timers overflow after 24 days. */
const LONGEST_MS = 24 * 86_400_000;

export function flag<T>(name: string, type: Type<T>, fallback: string, help: string): Flag<T> {
  const parse: Flag<T>['parse'] = (text) => {
    const value = type.parse(text);
    return value === undefined ? undefined : { value };
  };
  return { ...type, name, fallback, help, parse };
}

/** A flag that is unset if its value is `none`. */
export function optional<T>(name: string, type: Type<T>, help: string, none = ''): Flag<T | undefined> {
  const { parse, ...rest } = flag(name, type, '', help);
  return { ...rest, parse: (text) => (text === none ? { value: undefined } : parse(text)) };
}

export function toggle(name: string, help: string, fallback = 'false'): Flag<boolean> {
  const parse = (text: string): boolean | undefined =>
    /^(true|t|1)$/i.test(text) ? true : /^(false|f|0)$/i.test(text) ? false : undefined;
  return flag(name, { expects: 'true or false', parse }, fallback, help);
}

export function text(
  placeholder: string,
  expects: string,
  isValid = (value: string): boolean => value !== '',
): Type<string> {
  return { placeholder, expects, parse: (value) => (isValid(value) ? value : undefined) };
}

export function oneOf<T extends string>(words: readonly T[]): Type<T> {
  const parse = (value: string): T | undefined => words.find((word) => word === value);
  return { placeholder: words.join('|'), expects: `one of ${words.join(', ')}`, parse };
}

function duration(leastMs: 0 | 1): Type<number> {
  return {
    placeholder: 'DURATION',
    expects: `a duration such as 50ms or 1m30s, from ${leastMs === 0 ? '0' : '1ms'} to 576h`,
    parse: (value) => {
      const ms = parseDuration(value);
      return ms !== undefined && ms >= leastMs && ms <= LONGEST_MS ? ms : undefined;
    },
  };
}

const count: Type<number> = {
  placeholder: 'N',
  expects: 'a whole number from 1 to 999999999',
  parse: (value) => (/^[1-9]\d{0,8}$/.test(value) ? Number(value) : undefined),
};

const address: Type<Address> = {
  placeholder: 'ADDRESS',
  expects: 'HOST:PORT, :PORT or 0',
  parse: (value) => {
    const [, v6, host, port] = /^(?:\[([\da-fA-F:.]+)]|([\w.-]+))?:(\d{1,5})$/.exec(value) ?? [];
    return Number(port) <= 65_535 ? { host: v6 ?? host, port: Number(port) } : undefined;
  },
};

function listener(name: string, fallback: string, help: string): Flag<Address | undefined> {
  return { ...optional(name, address, `${help}; 0 disables`, '0'), fallback };
}

const url: Type<URL> = {
  placeholder: 'URL',
  expects: 'an http or https URL',
  sensitive: true,
  parse: (value) => (/^https?:\/\//.test(value) && URL.canParse(value) ? new URL(value) : undefined),
};

const isObjectName = (value: string): boolean => /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(value);
const objectName = text('NAME', 'a name of lower-case letters, digits, "-" and "."', isObjectName);
const file = text('FILE', 'a file');

const serviceAccount: Type<{ readonly namespace: string; readonly name: string }> = {
  placeholder: 'NAMESPACE/NAME',
  expects: 'a service account as NAMESPACE/NAME',
  parse: (value) => {
    const [namespace = '', name = '', ...rest] = value.split('/');
    return rest.length === 0 && isValidNamespace(namespace) && isObjectName(name)
      ? { namespace, name }
      : undefined;
  },
};

const namespaces: Type<readonly string[]> = {
  placeholder: 'NAMESPACES',
  expects: 'names of namespaces, separated by commas',
  parse: (value) => {
    const names = [...new Set(value.split(',').map((name) => name.trim()))].sort();
    return names.every(isValidNamespace) ? names : undefined;
  },
};

const CONNECTION = {
  kubeconfig: optional(
    'kubeconfig',
    file,
    "the kubeconfig; by default $KUBECONFIG, the pod's service account, or ~/.kube/config",
  ),
  context: optional('context', text('NAME', 'a name'), 'the kubeconfig context to use'),
};

const TRACING = {
  remoteClusters: toggle('remote-clusters', 'follow spec.kubeConfig into other clusters'),
  defaultServiceAccount: optional(
    'default-service-account',
    text('NAME', `${objectName.expects}, or -`, (value) => value === '-' || isObjectName(value)),
    "overrides the one in helm-controller's Deployment; - for none",
  ),
  fluxServiceAccount: optional(
    'flux-service-account',
    serviceAccount,
    "helm-controller's service account, if it is in neither flux-system nor cozy-fluxcd",
  ),
  traces: optional(
    'max-concurrent-traces',
    count,
    'how many releases are traced at once; by default, what the CPU and memory limits allow',
  ),
  renderTimeout: flag('render-timeout', duration(1), '2m', 'how long one run of helm or kustomize may take'),
};

const GATES = {
  cozystack: toggle(
    'cozystack',
    "run the Cozystack backup gate, with Cozystack's default names for unset variables",
  ),
  gates: toggle('gates', 'use the ClusterGates of the cluster, if their CRD is installed', 'true'),
  selector: flag(
    'watch-label-selector',
    { placeholder: 'SELECTOR', expects: 'a label selector', parse: parseSelector },
    '',
    'only use the ClusterGates with these labels',
  ),
  watchNamespaces: optional(
    'watch-namespaces',
    namespaces,
    'only select and watch targets in these namespaces, such as a,b',
  ),
  trace: toggle('trace', 'render the charts of gates that have `trace`; needs helm and kustomize'),
  burst: flag(
    'force-burst',
    count,
    '3',
    'how many times one target may be forced before the rate limit applies',
  ),
  minInterval: flag(
    'min-force-interval',
    duration(1),
    '5m',
    'the rate limit: one force of a target per this interval',
  ),
  maxInterval: flag(
    'max-force-interval',
    duration(1),
    '1h',
    'the longest backoff after forces that repaired nothing',
  ),
};

const CHECK = {
  filename: optional(
    'filename',
    { ...file, short: 'f' },
    'check these ClusterGates, not the installed ones; - is standard input',
  ),
  output: flag('output', { ...oneOf(['text', 'json']), short: 'o' }, 'text', 'the format of the report'),
  controllerNamespace: optional(
    'controller-namespace',
    text('NAME', "a namespace's name", isValidNamespace),
    "the controller's namespace, where a pause stops every force; by default the pod's or the context's",
  ),
};

const RUN = {
  concurrency: flag('max-concurrent-forces', count, '4', 'how many forced upgrades may run at once'),
  observe: toggle('observe', 'report what would be forced, but force nothing'),
  tick: flag('tick', duration(1), '1m', 'how often every gate is evaluated, even if nothing changed'),
  debounce: flag('debounce', duration(0), '50ms', 'how long to wait for more changes before evaluating'),
  leaderElect: toggle('leader-elect', 'use leader election, so that only one replica works at a time'),
  leaseName: flag('leader-election-id', objectName, 'rendergate', 'the name of the leader election Lease'),
  metricsAddress: listener('metrics-bind-address', ':8080', 'serves /metrics and the status page'),
  publicPage: toggle(
    'public-status-page',
    'serve the status page, which has no login, to other clients than localhost',
  ),
  probesAddress: listener('health-probe-bind-address', ':8081', 'serves /healthz and /readyz'),
  eventsAddress: optional('events-addr', url, "also send Events to Flux's notification-controller"),
  logLevel: flag('log-level', oneOf(LOG_LEVELS), 'info', 'the least severe level that is logged'),
  logEncoding: flag('log-encoding', oneOf(LOG_ENCODINGS), 'json', 'the format of log lines'),
};

/** Names and meanings are permanent. */
export const FLAGS = { ...CONNECTION, ...TRACING, ...GATES, ...CHECK, ...RUN };

export const CONNECTION_FLAGS = flagsIn(CONNECTION);
export const TRACE_FLAGS = flagsIn(CONNECTION, TRACING);
export const CHECK_FLAGS = flagsIn(CHECK, CONNECTION, GATES, TRACING);
export const RUN_FLAGS = flagsIn(CONNECTION, GATES, TRACING, RUN);

export function flagsIn(...groups: readonly Record<string, Flag<unknown>>[]): Flag<unknown>[] {
  return groups.flatMap((group) => Object.values(group));
}

/** Where gates select their targets, and where they read. */
export function reachOf({ get }: Arguments): Pick<CompileOptions, 'watched' | 'remoteClusters'> {
  return { watched: get(FLAGS.watchNamespaces), remoteClusters: get(FLAGS.remoteClusters) };
}

export function policyOf({ get }: Arguments): Policy {
  const minIntervalMs = get(FLAGS.minInterval);
  const maxIntervalMs = get(FLAGS.maxInterval);
  if (maxIntervalMs < minIntervalMs)
    throw new UsageError('--max-force-interval must not be less than --min-force-interval');
  return { burst: get(FLAGS.burst), minIntervalMs, maxIntervalMs, observe: get(FLAGS.observe) };
}
