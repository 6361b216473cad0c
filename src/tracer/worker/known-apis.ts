import type { RemoteRef } from '../../domain/reads.js';
import { remoteName } from '../../domain/remote-clusters.js';
import type { Ports } from '../ports.js';
import { readServedApis, type ServedApis } from './served-apis.js';
import { portsOf } from '../load/remote-cluster.js';

/** The hub's is empty. */
export function clusterKey(remote: RemoteRef | undefined): string {
  return remote ? remoteName(remote) : '';
}

/** What each cluster serves, as last read. */
export class KnownApis {
  readonly #clusters = new Map<
    string,
    { readonly remote?: RemoteRef; readonly served: Promise<ServedApis> }
  >();

  constructor(private readonly hub: Ports) {}

  /** Resolves to undefined if they cannot be read. */
  of(remote: RemoteRef | undefined): Promise<ServedApis | undefined> {
    const key = clusterKey(remote);
    const known = this.#clusters.get(key) ?? { remote, served: this.#read(remote) };
    this.#clusters.set(key, known);
    return known.served.catch(() => void this.#clusters.delete(key));
  }

  /** Reads them again. Resolves to undefined if no trace has asked for them. */
  async refresh(key: string): Promise<ServedApis | undefined> {
    const known = this.#clusters.get(key);
    if (known === undefined) return undefined;
    const served = await this.#read(known.remote);
    if (this.#clusters.has(key)) this.#clusters.set(key, { ...known, served: Promise.resolve(served) });
    return served;
  }

  forget(key: string): void {
    this.#clusters.delete(key);
  }

  async #read(remote: RemoteRef | undefined): Promise<ServedApis> {
    return readServedApis(await portsOf(remote, this.hub));
  }
}
