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

/** A gate's only view of the cluster. Whatever a gate reads is watched, and a change evaluates it again. */
export interface Reader {
  get(ref: Ref, detail: Detail): Read;
  /** Sorted by namespace and name. */
  list(selection: Selection, detail: Detail): Listing<KubeObject>;
  /** Like `list`, but only a change of membership evaluates the gate again. */
  members(selection: Selection): Listing<Ref>;
}

export function unknown(reason: Cause['reason'], message: string): Unknown {
  return { state: 'unknown', reason, message };
}

/** The first fault, as it says more than a watch that is still starting. */
export function worse(first: Unknown | undefined, second: Unknown): Unknown {
  return first === undefined || (isWarmUp(first.reason) && !isWarmUp(second.reason)) ? second : first;
}
