import { groupBy } from '../../domain/group-by.js';
import type { KubeObject } from '../../domain/objects.js';

interface Synced {
  readonly items: ReadonlyMap<string, KubeObject>;
}

/** Spares a gate with a selector in each of thousands of namespaces from going through the whole kind for each. */
export class NamespaceIndex {
  readonly #indexes = new WeakMap<Synced, ReadonlyMap<string | undefined, readonly KubeObject[]>>();

  /** All the objects, if no namespace is given or their kind has none. */
  objectsIn(view: Synced, namespace: string | undefined): readonly KubeObject[] {
    if (namespace === undefined) return [...view.items.values()];
    const index =
      this.#indexes.get(view) ?? groupBy(view.items.values(), ({ metadata }) => metadata.namespace);
    this.#indexes.set(view, index);
    return index.get(namespace) ?? index.get(undefined) ?? [];
  }
}
