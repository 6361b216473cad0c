import type { KubeObject } from './objects.js';
import { isWarmUp, type Cause } from './reasons.js';
import type { Kind, Ref } from './refs.js';
import type { LabelSelector } from './selectors.js';

/** Not synced, forbidden or broken: never healthy, and never missing. It serves as a read and as a verdict. */
export interface Unknown extends Cause {
  readonly state: 'unknown';
}

/** The answer about a collection, which may be empty but is never absent. */
export type Listing<T> =
  { readonly state: 'present'; readonly items: readonly T[] } | { readonly state: 'unserved' } | Unknown;

/** The answer about one object. Only `absent` can justify a force. */
export type Read =
  | { readonly state: 'present'; readonly object: KubeObject }
  /** `ref` is the one asked for, less its namespace if the kind is cluster-scoped. */
  | { readonly state: 'absent'; readonly ref: Ref }
  | { readonly state: 'unserved' }
  | Unknown;

/** Objects of one kind. Without a namespace, those of every namespace. */
export interface Selection extends Kind {
  readonly namespace?: string;
  readonly selector?: LabelSelector;
}

/** `metadata` is much cheaper to watch, and is enough to tell whether an object exists or has changed. */
export type Detail = 'metadata' | 'full';

/** Another cluster, and who reads it: both are in the kubeconfig that this Secret of the hub holds. */
export interface RemoteRef {
  readonly namespace: string;
  readonly name: string;
  readonly key?: string;
}

/**
 * A gate's only view of any cluster. Whatever a gate reads is watched, and a change evaluates it again. Without a
 * remote cluster, a read is of the hub.
 */
export interface Reader {
  get(ref: Ref, detail: Detail, remote?: RemoteRef): Read;
  /** Sorted by namespace and name. */
  list(selection: Selection, detail: Detail, remote?: RemoteRef): Listing<KubeObject>;
  /** Like `list`, but only a change of membership evaluates the gate again. */
  members(selection: Selection, remote?: RemoteRef): Listing<Ref>;
}

export interface LiveReader {
  /** Runs a pure function against reads that go to the API server. */
  read<T>(view: (reader: Reader) => T): Promise<T>;
}

export function unknown(reason: Cause['reason'], message: string): Unknown {
  return { state: 'unknown', reason, message };
}

/** The first fault, as it says more than a watch that is still starting. */
export function worse(first: Unknown | undefined, second: Unknown): Unknown {
  return first === undefined || (isWarmUp(first.reason) && !isWarmUp(second.reason)) ? second : first;
}
