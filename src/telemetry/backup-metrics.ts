import { Counter, Gauge, type Registry } from 'prom-client';
import { isWarmUp } from '../domain/reasons.js';
import type { Ref } from '../domain/refs.js';
import type { Status } from '../report/model.js';
import { isUnknown } from '../report/standing.js';
import type { Verdict } from '../domain/verdicts.js';

const PREFIX = 'cozystack_backup_default_objects';

/** The three series of Cozystack's own gate, under its names, so that existing alerts keep working. */
export class BackupMetrics {
  readonly #labels: { readonly backupclass: string };
  readonly #releases: readonly Ref[];
  readonly #missing: Gauge<'backupclass'>;
  readonly #errors: Counter<'backupclass'>;
  readonly #forces: Counter<'namespace' | 'name'>;

  constructor(registry: Registry, backupclass: string, releases: readonly Ref[]) {
    const registers = [registry];
    this.#labels = { backupclass };
    this.#releases = releases;
    this.#missing = new Gauge({
      name: `${PREFIX}_missing`,
      help: 'Objects that the default backups need and lack.',
      labelNames: ['backupclass'],
      registers,
    });
    this.#errors = new Counter({
      name: `${PREFIX}_check_errors_total`,
      help: 'Checks that could not conclude, and left the gauge as it was.',
      labelNames: ['backupclass'],
      registers,
    });
    this.#forces = new Counter({
      name: `${PREFIX}_force_reconciles_total`,
      help: 'Forces sent to a release.',
      labelNames: ['namespace', 'name'],
      registers,
    });
    this.#errors.inc(this.#labels, 0);
    for (const release of releases) this.forced(release, 0);
  }

  /** `targets` is the gate's status once this verdict is in. */
  checked(verdict: Verdict, targets: readonly Status[]): void {
    if (verdict.state === 'unknown' && !isWarmUp(verdict.reason)) this.#errors.inc(this.#labels);
    if (targets.length < this.#releases.length || targets.some(isUnknown)) return;
    this.#missing.set(this.#labels, targets.flatMap(({ missing }) => missing).length);
  }

  forced({ namespace = '', name }: Ref, count = 1): void {
    this.#forces.inc({ namespace, name }, count);
  }
}
