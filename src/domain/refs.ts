import { listFew } from './first-few.js';

/** An API kind. It has no version, as discovery picks one. The core group is the empty string. */
export interface Kind {
  readonly apiGroup: string;
  readonly kind: string;
}

/** One object. A reader ignores the namespace of a cluster-scoped kind. */
export interface Ref extends Kind {
  readonly namespace?: string;
  readonly name: string;
}

export const SECRET: Kind = { apiGroup: '', kind: 'Secret' };
export const HELM_RELEASE: Kind = { apiGroup: 'helm.toolkit.fluxcd.io', kind: 'HelmRelease' };
export const CLUSTER_GATE: Kind = { apiGroup: 'rendergate.dev', kind: 'ClusterGate' };
export const CRD: Kind = { apiGroup: 'apiextensions.k8s.io', kind: 'CustomResourceDefinition' };

export function kindOf({ apiGroup, kind }: Kind): Kind {
  return { apiGroup, kind };
}

export function sameKind(a: Kind, b: Kind): boolean {
  return a.kind === b.kind && a.apiGroup === b.apiGroup;
}

/** A ConfigMap or a Secret. */
export function holdsKeys(kind: Kind): boolean {
  return ['ConfigMap', 'Secret'].includes(kindId(kind));
}

/** `Kind.group`, as kubectl accepts it. */
export function kindId({ apiGroup, kind }: Kind): string {
  return apiGroup === '' ? kind : `${kind}.${apiGroup}`;
}

/** Equal for equal refs, and different otherwise. */
export function refId(ref: Ref): string {
  return `${kindId(ref)}/${ref.namespace ?? ''}/${ref.name}`;
}

/** An order that is the same in every locale. */
export function compareRefs(a: Ref, b: Ref): number {
  return refId(a) < refId(b) ? -1 : 1;
}

/** `Kind/name` or `Kind/namespace/name`, for people. */
export function describeRef({ kind, namespace, name }: Ref): string {
  return namespace === undefined ? `${kind}/${name}` : `${kind}/${namespace}/${name}`;
}

/** Names the first few refs, so that a message stays one line however many there are. */
export function describeRefs(refs: readonly Ref[]): string {
  return listFew(refs, 10, describeRef);
}

/** The API server's weakest rule for a name: a path segment of at most 253 characters. */
export function isValidName(name: string): boolean {
  return /^[^/%\p{Cc}\p{Cs}]{1,253}$/u.test(name) && name !== '.' && name !== '..';
}

export function isValidNamespace(namespace: string): boolean {
  return /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(namespace);
}

export function isValidKind({ apiGroup, kind }: Kind): boolean {
  return /^([a-z0-9][-a-z0-9.]{0,252})?$/.test(apiGroup) && /^[A-Za-z][-A-Za-z0-9]{0,62}$/.test(kind);
}
