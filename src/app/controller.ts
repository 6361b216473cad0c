import { merge, NEVER, tap, type Observable } from 'rxjs';
import { StatusStore } from '../domain/status/store.js';
import type { GateStatus } from '../domain/status/status.js';
import type { Step } from '../domain/force/step.js';
import { BACKUP_GATE, releasesOf } from '../gates/cozystack/backup-gate.js';
import type { BackupSettings } from '../gates/cozystack/settings.js';
import type { Announcer } from '../telemetry/announcer.js';
import { BackupMetrics } from '../telemetry/backup-metrics.js';
import { logBug, type Log } from '../telemetry/log.js';
import type { Metrics, WatchState } from '../telemetry/metrics.js';
import { createEngine, type EngineOptions } from './engine/engine.js';
import { GateStatusWriter } from './reporting/gate-status-writer.js';
import type { GateObserver } from './engine/tasks.js';
import type { Tracing } from './tracing.js';

export interface ControllerOptions extends Omit<
  EngineOptions,
  'observer' | 'onWatchRestart' | 'onBug' | 'wake$'
> {
  readonly backup: BackupSettings | undefined;
  readonly tracing: Tracing | undefined;
  readonly log: Log;
  readonly metrics: Metrics;
  readonly announcer: Announcer;
}

export interface Controller {
  /** It runs for as long as this is subscribed to. */
  readonly running$: Observable<unknown>;
  isWarm(): boolean;
  gates(): GateStatus[];
  watchStates(): WatchState[];
}

/** What the leader runs: the engine, and all that reports on it. */
export function createController(options: ControllerOptions): Controller {
  const { cluster, catalog, policy, backup, tracing, log, metrics, announcer, isLeading } = options;
  const store = new StatusStore();
  const statusWriter = new GateStatusWriter(cluster, catalog, store, log);
  const backupMetrics =
    backup && new BackupMetrics(metrics.registry, backup.backupClass.name, releasesOf(backup));
  const onBug = (error: unknown): void => logBug(log, error);

  const observer: GateObserver = {
    listed: (entries) => entries.forEach(({ name }) => statusWriter.touch(name)),
    evaluated: ({ name, mode }, problem) => {
      metrics.addGate(name);
      statusWriter.touch(name);
      if (!store.putGate(name, mode, problem) || problem?.reason === 'Syncing') return;
      log(problem ? 'warn' : 'info', problem?.message ?? 'gate is running', {
        gate: name,
        reason: problem?.reason,
      });
    },
    removed: (name) => {
      store.dropGate(name);
      metrics.dropGate(name);
      log('info', 'gate is gone', { gate: name });
    },
  };
  const engine = createEngine({
    ...options,
    observer,
    onBug,
    wake$: tracing?.published$ ?? NEVER,
    onWatchRestart: (reason) => metrics.watchRestarted(reason),
  });

  const report = (step: Step): void => {
    const { update, state } = step;
    for (const news of store.take(step, Date.now())) {
      // In observe mode, a force can only be that of another controller, which reports it.
      if (news.type === 'ended' && policy.observe) continue;
      metrics.count(news);
      announcer.tell(news);
      if (news.type === 'forced' && news.ledger.missing.has(BACKUP_GATE))
        backupMetrics?.forced(news.known.ref);
    }
    for (const { gate } of state?.claims ?? []) statusWriter.touch(gate.name);
    if (update?.type === 'failed' && !update.routine) metrics.jobFailed(update.job);
    if (update?.type !== 'report') return;
    statusWriter.touch(update.gate.name);
    if (state === undefined) void tracing?.worker.forget(update.ref);
    if (update.verdict === undefined) return;
    metrics.evaluated(update.verdict.state);
    if (update.gate.name === BACKUP_GATE)
      backupMetrics?.checked(update.verdict, store.gate(BACKUP_GATE)?.targets ?? []);
  };

  return {
    running$: merge(
      statusWriter.run((gate) => isLeading() && engine.isSettled(gate)),
      engine.steps$.pipe(
        tap((step) => {
          try {
            report(step);
          } catch (error) {
            onBug(error);
          }
        }),
      ),
    ),
    isWarm: () =>
      engine.isWarm() &&
      store
        .gates()
        .every(({ problem, targets }) => [problem, ...targets].every((cause) => cause?.reason !== 'Syncing')),
    gates: () => store.gates(),
    watchStates: () => engine.watchStates(),
  };
}
