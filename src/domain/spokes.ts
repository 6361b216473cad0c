/** The hub is the cluster that rendergate runs against. A spoke is one that a HelmRelease there installs into. */
import { field, stringAt } from './json.js';
import type { KubeObject } from './objects.js';
import { unknown, type Reader, type SpokeRef, type Unknown } from './reads.js';
import { SECRET, type Ref } from './refs.js';
import type { Waiting } from './verdicts.js';

export function isRemote({ spec }: KubeObject): boolean {
  return (field(spec, 'kubeConfig') ?? undefined) !== undefined;
}

export const SPOKES_OFF = notFollowed('the release has spec.kubeConfig, which needs --remote-clusters');
export const NO_SECRET_REF = notFollowed(
  'spec.kubeConfig is followed only with a secretRef, and no configMapRef',
);

function notFollowed(message: string): Waiting {
  return { state: 'waiting', reason: 'RemoteCluster', message, missing: [], unserved: [] };
}

/** Undefined for a release of the hub, and for one whose `spec.kubeConfig` is anything but a `secretRef`. */
export function spokeOf({ metadata: { namespace }, spec }: KubeObject): SpokeRef | undefined {
  const name = stringAt(spec, 'kubeConfig', 'secretRef', 'name');
  if (name === undefined || namespace === undefined || field(spec, 'kubeConfig', 'configMapRef'))
    return undefined;
  return { namespace, name, key: stringAt(spec, 'kubeConfig', 'secretRef', 'key') };
}

/** A spoke goes by its Secret: nothing in a kubeconfig is unique, or fit to be shown. */
export function spokeName({ namespace, name, key = 'value' }: SpokeRef): string {
  return `${namespace}/${name}${key === 'value' ? '' : `:${key}`}`;
}

export function kubeconfigSecret({ namespace, name }: SpokeRef): Ref {
  return { ...SECRET, namespace, name };
}

/** The kubeconfig in base64, from where helm-controller takes it. `hub` is asked for the Secret. */
export function readKubeconfig(hub: Reader, spoke: SpokeRef): string | Unknown {
  const read = hub.get(kubeconfigSecret(spoke), 'full');
  if (read.state === 'unknown') return read;
  return read.state === 'present'
    ? kubeconfigIn(read.object, spoke)
    : unusable(spoke, 'the Secret is absent');
}

export function kubeconfigIn(secret: KubeObject, spoke: SpokeRef): string | Unknown {
  const keys = spoke.key === undefined ? ['value', 'value.yaml'] : [spoke.key];
  const data = keys.map((key) => field(secret, 'data', key)).find((each) => typeof each === 'string');
  return data ?? unusable(spoke, `the Secret has no key ${keys.join(' or ')}`);
}

export function unusable(spoke: SpokeRef, why: string): Unknown {
  return unknown('InvalidKubeconfig', `the kubeconfig in Secret ${spokeName(spoke)} cannot be used: ${why}`);
}

/** Names the spoke in the answer to a read of it. Its faults have one reason, and so one alert. */
export function fromSpoke<T extends { readonly state: string }>(
  spoke: SpokeRef | undefined,
  answer: T | Unknown,
): T | Unknown {
  if (spoke === undefined || !('reason' in answer)) return answer;
  const reason = answer.reason === 'ApiError' ? 'SpokeUnavailable' : answer.reason;
  return unknown(reason, `in cluster ${spokeName(spoke)}: ${answer.message}`);
}

/** A reader whose every read is of that spoke or, without one, the reader itself. */
export function readerOf(spoke: SpokeRef | undefined, reader: Reader): Reader {
  if (spoke === undefined) return reader;
  return {
    get: (ref, detail) => reader.get(ref, detail, spoke),
    list: (selection, detail) => reader.list(selection, detail, spoke),
    members: (selection) => reader.members(selection, spoke),
  };
}
