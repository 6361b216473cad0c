import type { Pause } from '../../domain/force/pause.js';
import type { Step } from '../../domain/force/step.js';
import type { Report } from '../../domain/force/updates.js';
import type { Cause } from '../../domain/reasons.js';
import { describeRef } from '../../domain/refs.js';
import type { StatusStore } from '../../report/store.js';
import { missingOf, type Verdict } from '../../domain/verdicts.js';
import { BACKUP_GATE, releasesOf } from '../../gates/cozystack/backup-gate.js';
import type { BackupSettings } from '../../gates/cozystack/settings.js';
import type { Announcer } from '../../telemetry/announcer.js';
import { BackupMetrics } from '../../telemetry/backup-metrics.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { ListedGate } from '../engine/catalog.js';
import type { GateObserver } from '../engine/tasks.js';

export interface ReporterOptions {
  readonly backup: BackupSettings | undefined;
  readonly policy: { readonly observe: boolean };
  readonly log: Log;
  readonly metrics: Metrics;
  readonly announcer: Announcer;
}

/** Passes what the engine does on to the status store, the metrics, the log and Events. */
export class Reporter implements GateObserver {
  readonly #backupMetrics: BackupMetrics | undefined;

  constructor(
    private readonly options: ReporterOptions,
    private readonly store: StatusStore,
    /** Says that a gate's status may have changed. */
    private readonly touch: (gate: string) => void,
    private readonly onPauses?: () => void,
  ) {
    const { backup, metrics } = options;
    this.#backupMetrics =
      backup && new BackupMetrics(metrics.registry, backup.backupClass.name, releasesOf(backup));
  }

  listed(entries: readonly ListedGate[]): void {
    for (const { name } of entries) this.touch(name);
  }

  evaluated({ name, mode }: ListedGate, problem: Cause | undefined): void {
    const { metrics, log, policy } = this.options;
    metrics.addGate(name);
    this.touch(name);
    if (
      !this.store.putGate(name, policy.observe ? 'Observe' : mode, problem) ||
      problem?.reason === 'Syncing'
    )
      return;
    log(problem ? 'warn' : 'info', problem?.message ?? 'gate is running', {
      gate: name,
      reason: problem?.reason,
    });
  }

  removed(name: string): void {
    this.store.dropGate(name);
    this.options.metrics.dropGate(name);
    this.options.log('info', 'gate was removed', { gate: name });
  }

  paused(pauses: readonly Pause[]): void {
    this.store.putPauses(pauses);
    this.options.announcer.paused(pauses);
    this.onPauses?.();
    for (const name of this.store.gateNames()) this.touch(name);
  }

  stepped(step: Step, now: number): void {
    const { policy, metrics, announcer } = this.options;
    const { update, state } = step;
    for (const news of this.store.take(step, now)) {
      // In observe mode, a force can only be that of another controller, which reports it.
      if ((news.type === 'ended' || news.type === 'mismatch') && policy.observe) continue;
      metrics.count(news);
      announcer.tell(news);
      if (news.type === 'forced' && news.ledger.missing.has(BACKUP_GATE))
        this.#backupMetrics?.forced(news.known.ref);
    }
    for (const { gate } of state?.claims ?? []) this.touch(gate.name);
    if (update?.type === 'failed' && !update.routine) metrics.jobFailed(update.job);
    if (update?.type !== 'report') return;
    this.touch(update.gate.name);
    if (update.verdict) this.#checked(update, update.verdict);
  }

  #checked({ gate, ref }: Report, verdict: Verdict): void {
    const { metrics, log } = this.options;
    metrics.evaluated(verdict.state);
    log('debug', 'evaluated', {
      gate: gate.name,
      target: describeRef(ref),
      state: verdict.state,
      reason: 'reason' in verdict ? verdict.reason : undefined,
      objects: missingOf(verdict).length,
    });
    if (gate.name === BACKUP_GATE)
      this.#backupMetrics?.checked(verdict, this.store.gate(BACKUP_GATE)?.targets ?? []);
  }
}
