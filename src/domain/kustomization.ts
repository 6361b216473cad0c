/** Flux's Kustomization, and the marks that kustomize-controller puts on objects or reads from them. */
import { arrayAt, field, stringAt } from './json.js';
import type { Kind, Ref } from './refs.js';

export const KUSTOMIZATION: Kind = { apiGroup: 'kustomize.toolkit.fluxcd.io', kind: 'Kustomization' };

/** The Kustomization that the object's labels name. `flux build` sets them too. */
export function kustomizationOf(object: unknown): Ref | undefined {
  const [namespace, name] = ['namespace', 'name'].map((key) =>
    stringAt(object, 'metadata', 'labels', `${KUSTOMIZATION.apiGroup}/${key}`),
  );
  return namespace && name ? { ...KUSTOMIZATION, namespace, name } : undefined;
}

/** A mark such as `prune: disabled` may be a label or an annotation. */
export function isMarked(object: unknown, key: string, value: string): boolean {
  return ['annotations', 'labels'].some(
    (part) => stringAt(object, 'metadata', part, `${KUSTOMIZATION.apiGroup}/${key}`)?.toLowerCase() === value,
  );
}

/** kustomize-controller neither applies nor prunes such an object. */
export function isLeftAlone(object: unknown): boolean {
  return isMarked(object, 'reconcile', 'disabled') || isMarked(object, 'ssa', 'ignore');
}

/** The Secrets and ConfigMaps of `postBuild.substituteFrom`. */
export function variableSources({ namespace }: Ref, kustomization: unknown): (Ref & { optional: boolean })[] {
  return arrayAt(kustomization, 'spec', 'postBuild', 'substituteFrom').map((entry) => ({
    ...{ apiGroup: '', kind: stringAt(entry, 'kind') ?? '', namespace, name: stringAt(entry, 'name') ?? '' },
    optional: field(entry, 'optional') === true,
  }));
}
