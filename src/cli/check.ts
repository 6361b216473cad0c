import { StatusStore } from '../report/store.js';
import type { GateStatus, Status } from '../report/model.js';
import { exitCodeFor } from '../report/standing.js';
import { isObserved } from '../report/cluster-gate-status.js';
import type { Report } from '../domain/force/updates.js';
import { pauseOn } from '../domain/force/pause.js';
import { stepsOf } from '../domain/force/survey.js';
import type { Policy } from '../domain/force/throttle.js';
import { refId } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import type { Gate } from '../domain/verdicts.js';
import type { CompileOptions } from '../gates/cluster-gate/compile.js';
import { readGateFile } from '../gates/cluster-gate/file.js';
import { backupGate } from '../gates/cozystack/backup-gate.js';
import { readBackupSettings } from '../gates/cozystack/settings.js';
import { createLog, logBug, type Log } from '../telemetry/log.js';
import { jsonReport, textReport } from '../report/check-text.js';
import type { Arguments } from './arguments.js';
import { readInputFile } from './input-file.js';
import { readNamespacePauses } from './read-pauses.js';
import { screenOf } from './terminal.js';
import { Catalog } from '../app/engine/catalog.js';
import { clusterOf, type Cluster, type Environment } from '../app/cluster.js';
import { evaluate } from '../app/engine/evaluate.js';
import { Freeze } from '../app/engine/freeze.js';
import { FLAGS, policyOf, reachOf } from './flags.js';
import { LiveReads } from '../app/reads/live-reader.js';
import { canForce } from '../app/engine/protocols.js';
import type { Tracing } from '../app/tracing.js';

/** An input that is written all the time takes a few traces to see through. */
const TRACE_ROUNDS = 5;

/** `rendergate check`: one read-only evaluation, on live reads. Resolves to the exit code. */
export async function check(args: Arguments, env: Environment): Promise<number> {
  const { get } = args;
  const policy = policyOf(args);
  const backup = readBackupSettings(env, get(FLAGS.cozystack));
  const file = get(FLAGS.filename);
  const tracing = get(FLAGS.trace) ? await startTracing(args, env) : undefined;
  const options = { canForce, trace: tracing?.check, ...reachOf(args) };
  const fixed = [
    ...(backup ? [backupGate(backup)] : []),
    ...(file === undefined ? [] : await gatesIn(file, options)),
  ];
  const catalog = new Catalog(
    fixed,
    file === undefined && get(FLAGS.gates) ? get(FLAGS.selector) : undefined,
    options,
  );

  const cluster = clusterOf(args, env);
  const log = createLog('warn', 'console');
  const controllerNamespace = get(FLAGS.controllerNamespace) ?? cluster.namespace;
  const freeze = new Freeze(controllerNamespace, (text) => log('warn', text));
  const look = (): Promise<GateStatus[]> =>
    survey(catalog, new LiveReads(cluster), { freeze, controllerNamespace }, policy, log);
  let gates = await look();
  for (let round = 0; round < TRACE_ROUNDS && (await tracing?.worker.catchUp()); round++)
    gates = await look();
  await tracing?.worker.stop();
  if (gates.length === 0)
    throw new UsageError('no gate to check: create a ClusterGate, or pass --cozystack or -f FILE');
  if (file === undefined) gates = await withRecords(gates, cluster);
  process.stdout.write(
    get(FLAGS.output) === 'json'
      ? jsonReport(gates)
      : textReport(gates, screenOf(process.stdout, env), Date.now()),
  );
  if (gates.some(({ problem }) => problem)) return 2;
  return gates.flatMap(({ targets }) => targets).reduce((code, each) => Math.max(code, exitCodeFor(each)), 0);
}

/** Without --trace, a traced release is shown as its controller has recorded it, if the record can be read. */
async function withRecords(gates: GateStatus[], cluster: Cluster): Promise<GateStatus[]> {
  const isUntraced = ({ reason }: Status): boolean => reason === 'TracingDisabled';
  if (!gates.some(({ targets }) => targets.some(isUntraced))) return gates;
  const { readReleases } = await import('./status-report.js');
  const lists = (cluster.watched ?? [undefined]).map((namespace) => readReleases(cluster, { namespace }));
  const records = (await Promise.all(lists)).flat();
  const byId = new Map(
    records.map((status) => [refId(status), { ...status, forces: undefined, pauseHistory: [] }]),
  );
  return gates.map((gate) => ({
    ...gate,
    targets: gate.targets.map((status) => {
      const recorded = isUntraced(status) ? byId.get(refId(status)) : undefined;
      return recorded
        ? { ...recorded, fruitlessForces: status.fruitlessForces, lastForce: status.lastForce }
        : status;
    }),
  }));
}

async function startTracing(args: Arguments, env: Environment): Promise<Tracing> {
  const { beforeInterrupt, createTracing } = await import('../app/tracing.js');
  const { loadRecall } = await import('../record/requests.js');
  const cluster = clusterOf(args, env);
  const recall = await loadRecall(cluster.api, cluster.watched);
  const tracing = await createTracing(cluster, args, env, createLog('error', 'console'), {}, recall);
  beforeInterrupt(() => tracing.worker.stop());
  return tracing;
}

/** The verdicts go through the controller's own state machine, so that both give the same reasons. */
async function survey(
  catalog: Catalog,
  live: LiveReads,
  { freeze, controllerNamespace }: { readonly freeze: Freeze; readonly controllerNamespace: string },
  policy: Policy,
  log: Log,
): Promise<GateStatus[]> {
  const store = new StatusStore();
  const onBug = (error: unknown): void => logBug(log, error);
  const entries = await live.evaluate((reader) => catalog.read(reader));
  const reports = await Promise.all(
    entries.map(async ({ name, mode: ownMode, gate: own, problem }): Promise<Report[]> => {
      const mode = isObserved(catalog.resource(name)) ? 'Observe' : ownMode;
      const gate = own && (mode === ownMode ? own : { ...own, mode });
      const listing = gate && (await live.evaluate((reader) => gate.candidates(reader)));
      store.putGate(name, mode, listing?.state === 'unknown' ? listing : problem);
      if (!gate || listing?.state !== 'present') return [];
      return Promise.all(
        listing.items.map((ref) =>
          live.evaluate((reader) => evaluate(gate, ref, reader, freeze.live, onBug)),
        ),
      );
    }),
  );

  const now = Date.now();
  const steps = stepsOf(reports.flat(), policy, now);
  for (const step of steps) store.take(step, now);
  const known = steps.flatMap(({ state }) => state ?? []);
  const targets = store.gates().flatMap((gate) => gate.targets);
  const { pauses } = await readNamespacePauses(live, targets, [controllerNamespace]);
  store.putPauses([
    ...known.flatMap(({ ref, target }) => (target && pauseOn(ref, target, now)) ?? []),
    ...pauses,
  ]);
  return store.gates();
}

async function gatesIn(file: string, options: CompileOptions): Promise<Gate[]> {
  const { bytes, name } = await readInputFile(file);
  const result = readGateFile(bytes, name, options);
  if ('error' in result) throw new UsageError(result.error);
  return result.gates;
}
