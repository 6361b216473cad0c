import type { KubeObject } from '../domain/objects.js';

interface Synced {
  readonly items: ReadonlyMap<string, KubeObject>;
}

/** Spares a gate with a selector in each of thousands of namespaces from going through the whole kind for each. */
export class NamespaceIndex {
  readonly #indexes = new WeakMap<Synced, ReadonlyMap<string | undefined, readonly KubeObject[]>>();

  /** All the objects, if no namespace is given or their kind has none. */
  objectsIn(view: Synced, namespace: string | undefined): readonly KubeObject[] {
    if (namespace === undefined) return [...view.items.values()];
    const index = this.#indexes.get(view) ?? byNamespace(view);
    this.#indexes.set(view, index);
    return index.get(namespace) ?? index.get(undefined) ?? [];
  }
}

function byNamespace({ items }: Synced): Map<string | undefined, KubeObject[]> {
  const index = new Map<string | undefined, KubeObject[]>();
  for (const object of items.values()) {
    const { namespace } = object.metadata;
    const objects = index.get(namespace);
    if (objects) objects.push(object);
    else index.set(namespace, [object]);
  }
  return index;
}
