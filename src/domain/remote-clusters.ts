/** The hub is the cluster that rendergate runs against. A remote cluster is one that a HelmRelease there installs into. */
import { field, stringAt } from './json.js';
import type { KubeObject } from './objects.js';
import { unknown, type Reader, type RemoteRef, type Unknown } from './reads.js';
import { SECRET, type Ref } from './refs.js';
import type { Waiting } from './verdicts.js';

export function isRemote({ spec }: KubeObject): boolean {
  return (field(spec, 'kubeConfig') ?? undefined) !== undefined;
}

export const REMOTES_OFF = notFollowed('the release has spec.kubeConfig, which needs --remote-clusters');
export const NO_SECRET_REF = notFollowed(
  'spec.kubeConfig is followed only with a secretRef, and no configMapRef',
);

function notFollowed(message: string): Waiting {
  return { state: 'waiting', reason: 'RemoteCluster', message, missing: [], unserved: [] };
}

/** Undefined for a release of the hub, and for one whose `spec.kubeConfig` is anything but a `secretRef`. */
export function remoteOf({ metadata: { namespace }, spec }: KubeObject): RemoteRef | undefined {
  const name = stringAt(spec, 'kubeConfig', 'secretRef', 'name');
  if (name === undefined || namespace === undefined || field(spec, 'kubeConfig', 'configMapRef'))
    return undefined;
  return { namespace, name, key: stringAt(spec, 'kubeConfig', 'secretRef', 'key') };
}

/** A remote cluster goes by its Secret: nothing in a kubeconfig is unique, or fit to be shown. */
export function remoteName({ namespace, name, key = 'value' }: RemoteRef): string {
  return `${namespace}/${name}${key === 'value' ? '' : `:${key}`}`;
}

export function kubeconfigSecret({ namespace, name }: RemoteRef): Ref {
  return { ...SECRET, namespace, name };
}

/** The kubeconfig in base64, from where helm-controller takes it. `hub` is asked for the Secret. */
export function readKubeconfig(hub: Reader, remote: RemoteRef): string | Unknown {
  const read = hub.get(kubeconfigSecret(remote), 'full');
  if (read.state === 'unknown') return read;
  return read.state === 'present'
    ? kubeconfigIn(read.object, remote)
    : unusable(remote, 'the Secret is absent');
}

export function kubeconfigIn(secret: KubeObject, remote: RemoteRef): string | Unknown {
  const keys = remote.key === undefined ? ['value', 'value.yaml'] : [remote.key];
  const data = keys.map((key) => field(secret, 'data', key)).find((each) => typeof each === 'string');
  return data ?? unusable(remote, `the Secret has no key ${keys.join(' or ')}`);
}

export function unusable(remote: RemoteRef, why: string): Unknown {
  return unknown(
    'InvalidKubeconfig',
    `the kubeconfig in Secret ${remoteName(remote)} cannot be used: ${why}`,
  );
}

/** Names the remote cluster in the answer to a read of it. Its faults have one reason, and so one alert. */
export function fromRemote<T extends { readonly state: string }>(
  remote: RemoteRef | undefined,
  answer: T | Unknown,
): T | Unknown {
  if (remote === undefined || !('reason' in answer)) return answer;
  const reason = answer.reason === 'ApiError' ? 'SpokeUnavailable' : answer.reason;
  return unknown(reason, `in cluster ${remoteName(remote)}: ${answer.message}`);
}

/** A reader whose every read is of that remote cluster or, without one, the reader itself. */
export function readerOf(remote: RemoteRef | undefined, reader: Reader): Reader {
  if (remote === undefined) return reader;
  return {
    get: (ref, detail) => reader.get(ref, detail, remote),
    list: (selection, detail) => reader.list(selection, detail, remote),
    members: (selection) => reader.members(selection, remote),
  };
}
