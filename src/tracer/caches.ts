import { ChartCache } from './load/chart-cache.js';
import { makeCertificate, type Certificate } from './render/proxy.js';

/** A certificate is good for a year, and a process may run for longer. */
const CERTIFICATE_MS = 24 * 3_600_000;

/** What outlives a trace. It is all in memory, is bounded, and holds no release's values. */
export class Caches {
  readonly charts = new ChartCache();
  #certificate?: { readonly madeAt: number; readonly made: Promise<Certificate> };

  certificate(): Promise<Certificate> {
    const now = Date.now();
    if (this.#certificate === undefined || Math.abs(now - this.#certificate.madeAt) > CERTIFICATE_MS) {
      this.#certificate = { madeAt: now, made: makeCertificate() };
    }
    return this.#certificate.made;
  }
}
