import type { LiveReader } from '../domain/reads.js';
import { ChartCache } from './load/chart-cache.js';
import { findFlux, type FluxFlags, type FoundFlux } from './load/find-flux.js';
import { makeCertificate, type Certificate } from './render/proxy.js';

/** A certificate is good for a year, and a process may run for longer. */
const CERTIFICATE_MS = 24 * 3_600_000;
/** Traces that start together share one look at helm-controller. A plan may be as old when it is forced. */
const FLUX_MS = 2_000;

/** What outlives a trace. It is all in memory, is bounded, and holds no release's values. */
export class Caches {
  readonly charts = new ChartCache();
  #certificate?: { readonly madeAt: number; readonly made: Promise<Certificate> };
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

  certificate(): Promise<Certificate> {
    const now = Date.now();
    if (this.#certificate === undefined || Math.abs(now - this.#certificate.madeAt) > CERTIFICATE_MS) {
      this.#certificate = { madeAt: now, made: makeCertificate() };
    }
    return this.#certificate.made;
  }
}
