import { kindOf, type Kind, type Ref } from './refs.js';

export interface Metadata {
  readonly name: string;
  readonly namespace?: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation?: number;
  readonly deletionTimestamp?: string;
  /** Our own field, from `managedFields`: when a writer of the object's `data` last changed it. */
  readonly dataChangedAt?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
}

/** An object as the API server gave it, without managed fields and the last-applied annotation. */
export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata;
  readonly [field: string]: unknown;
}

export function refTo(kind: Kind, { metadata }: KubeObject): Ref {
  return { ...kindOf(kind), namespace: metadata.namespace, name: metadata.name };
}

export function isTerminating(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}
