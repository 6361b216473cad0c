import type { SpokeRef } from '../../domain/reads.js';
import { spokeName } from '../../domain/spokes.js';
import type { Ports } from '../ports.js';
import { readServedApis, type ServedApis } from './served-apis.js';
import { portsOf } from '../load/remote-cluster.js';

/** The hub's is empty. */
export function clusterKey(spoke: SpokeRef | undefined): string {
  return spoke ? spokeName(spoke) : '';
}

/** What each cluster serves, as last read. */
export class KnownApis {
  readonly #clusters = new Map<string, { readonly spoke?: SpokeRef; readonly served: Promise<ServedApis> }>();

  constructor(private readonly hub: Ports) {}

  /** Resolves to undefined if they cannot be read. */
  of(spoke: SpokeRef | undefined): Promise<ServedApis | undefined> {
    const key = clusterKey(spoke);
    const known = this.#clusters.get(key) ?? { spoke, served: this.#read(spoke) };
    this.#clusters.set(key, known);
    return known.served.catch(() => void this.#clusters.delete(key));
  }

  /** Reads them again. Resolves to undefined if no pass has asked for them. */
  async refresh(key: string): Promise<ServedApis | undefined> {
    const known = this.#clusters.get(key);
    if (known === undefined) return undefined;
    const served = await this.#read(known.spoke);
    if (this.#clusters.has(key)) this.#clusters.set(key, { ...known, served: Promise.resolve(served) });
    return served;
  }

  forget(key: string): void {
    this.#clusters.delete(key);
  }

  async #read(spoke: SpokeRef | undefined): Promise<ServedApis> {
    return readServedApis(await portsOf(spoke, this.hub));
  }
}
