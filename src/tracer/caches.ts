import type { LiveReader } from '../domain/reads.js';
import { ChartCache } from './load/chart-cache.js';
import { findFlux, type FluxFlags, type FoundFlux } from './load/find-flux.js';

/** Traces that start together share one look at helm-controller. A plan may be as old when it is forced. */
const FLUX_MS = 2_000;

/** What outlives a trace. It is all in memory, is bounded, and holds no release's values. */
export class Caches {
  readonly charts = new ChartCache();
  #flux?: { readonly readAt: number; readonly namespace?: string; readonly found: Promise<FoundFlux> };

  constructor(private readonly onFlux?: (found: FoundFlux) => void) {}

  flux(hub: LiveReader, flags: FluxFlags): Promise<FoundFlux> {
    const [now, namespace] = [performance.now(), flags.fluxServiceAccount?.namespace];
    if (this.#flux === undefined || this.#flux.namespace !== namespace || now - this.#flux.readAt > FLUX_MS) {
      this.#flux = { readAt: now, namespace, found: findFlux(hub, flags) };
      this.#flux.found.then(this.onFlux, () => (this.#flux = undefined));
    }
    return this.#flux.found;
  }
}
