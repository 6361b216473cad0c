/** Gathers what `status` and `approve` show. `status -o json` prints these types as they are, so they are public. */
import type { Cluster } from '../app/cluster.js';
import { LiveReads } from '../app/reads/live-reader.js';
import { distinct } from '../domain/distinct.js';
import { pauseOn } from '../domain/force/pause.js';
import { arrayAt, stringAt } from '../domain/json.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import type { Detail, Listing, Read, Selection } from '../domain/reads.js';
import { CLUSTER_GATE, HELM_RELEASE, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { isSameController, parseRecord, RELEASE_TRACE } from '../record/format.js';
import type { RecordedForce, RecordedVerdict, ReleaseRecord } from '../record/format.js';
import { idOf } from '../record/requests.js';
import type { PauseReport, ReleaseReport } from '../report/model.js';
import { pauseReportOf, pausing } from '../report/pauses.js';
import { worstFirst } from '../report/standing.js';
import { traceReportOf } from '../report/trace-report.js';
import type { ReleaseScope } from './on-call-flags.js';
import { controllerStatus, faultsOf, namespacePauses, objectsOf } from './status-controllers.js';
import type { ControllerStatus } from './status-controllers.js';

export interface StatusReport {
  readonly version: 1;
  /** The worst comes first. */
  readonly releases: readonly ReleaseStatus[];
  /** Unset if they may not be read. */
  readonly gates?: readonly GateSummary[];
  readonly controllers: readonly ControllerStatus[];
  readonly pauses: readonly PauseReport[];
  /** What makes the answer doubtful or incomplete. */
  readonly warnings: readonly string[];
}

export interface ReleaseStatus
  extends ReleaseReport, Partial<Omit<RecordedVerdict, keyof ReleaseReport | 'plan'>> {
  readonly forces: readonly RecordedForce[];
  /** Why the record is known to be out of date. */
  readonly outdated?: string;
}

/** The last three are those of its Ready condition. */
type GateSummary = Readonly<Record<'name' | 'mode' | 'ready' | 'reason' | 'message', string | undefined>>;

export async function readStatus(cluster: Cluster, scope: ReleaseScope): Promise<StatusReport> {
  const { namespace, name, selector } = scope;
  const live = new LiveReads(cluster);
  const [stored, listed, gateList] = await live.evaluate((reader) => {
    const read = (selection: Selection, detail: Detail): Read | Listing<KubeObject> =>
      name === undefined ? reader.list(selection, detail) : reader.get({ ...selection, name }, detail);
    return [
      read({ ...RELEASE_TRACE, namespace }, 'full'),
      read({ ...HELM_RELEASE, namespace, selector }, 'metadata'),
      reader.list(CLUSTER_GATE, 'full'),
    ] as const;
  });
  const [fault] = faultsOf(selector ? [stored, listed] : [stored]);
  if (fault !== undefined) throw new UsageError(fault);
  if (stored.state === 'unserved')
    throw new UsageError("the cluster lacks the ReleaseTrace CRD of rendergate's chart");
  if (listed.state === 'absent') throw new UsageError(`there is no HelmRelease ${idOf(listed.ref)}`);

  const byId = new Map(objectsOf(listed).map((release) => [idOf(release.metadata), release]));
  const records = objectsOf(stored).flatMap((object) => {
    const [record, release] = [parseRecord(object), byId.get(idOf(object.metadata))];
    const isOrphan = listed.state !== 'unknown' && (!release || release.metadata.uid !== record.releaseUID);
    return isOrphan ? [] : { ...record, release, ref: refTo(HELM_RELEASE, object) };
  });
  if (name !== undefined && records.length === 0)
    throw new UsageError(
      `${name} has no ReleaseTrace: no gate traces it, or no controller with --trace has seen it`,
    );

  const named = records.flatMap(({ controller }) => controller ?? []);
  const ids = distinct(named, (id) => JSON.stringify(id));
  const homes = ids.map((id) => id.namespace);
  const { controllers, ...frozen } = await live.evaluate((reader) => ({
    controllers: ids.map((id) => controllerStatus(reader, id)),
    ...namespacePauses(reader, namespace, homes),
  }));
  const own = objectsOf(listed).flatMap((each) => pauseOn(refTo(HELM_RELEASE, each), each, Date.now()) ?? []);
  const pauses = [...frozen.pauses, ...own];
  const withPauses = pausing(pauses);
  const gates = gateList.state === 'unknown' ? undefined : objectsOf(gateList).map(summarize);

  const releases = records.map(({ ref, release, ...record }) => {
    const isDown = controllers.some(
      (each) => each.running === false && isSameController(record.controller, each),
    );
    const outdated = isDown ? 'its controller is not running' : whyOutdated(record, release, gates);
    return withPauses(ref, { ...statusOf(ref, record), outdated });
  });
  const warnings = [
    ...controllers.flatMap(({ message }) => message ?? []),
    ...frozen.warnings,
    ...faultsOf([listed]).map((why) => `the records are not checked against their releases: ${why}`),
  ];
  return {
    version: 1,
    releases: worstFirst(releases),
    gates,
    controllers,
    pauses: pauses.map(pauseReportOf),
    warnings,
  };
}

function summarize(gate: KubeObject): GateSummary {
  const condition = arrayAt(gate, 'status', 'conditions').find((each) => stringAt(each, 'type') === 'Ready');
  const [ready, reason, message] = ['status', 'reason', 'message'].map((key) => stringAt(condition, key));
  return { name: gate.metadata.name, mode: stringAt(gate, 'spec', 'mode'), ready, reason, message };
}

function whyOutdated(
  { verdict }: ReleaseRecord,
  release?: KubeObject,
  gates?: GateSummary[],
): string | undefined {
  if (verdict === undefined) return undefined;
  const gate = gates?.find(({ name }) => name === verdict.gate);
  if (gates && gate === undefined) return `its gate ${verdict.gate} is gone`;
  if (gate?.reason === 'InvalidGate') return `its gate ${verdict.gate} is invalid`;
  if (gate?.reason === 'TracingDisabled') return 'its controller runs without --trace';
  const isBehind = (verdict.releaseGeneration ?? Infinity) < (release?.metadata.generation ?? 0);
  return isBehind ? 'the HelmRelease has been edited since' : undefined;
}

const GARBLED: Omit<RecordedVerdict, 'gate'> = {
  state: 'unknown',
  standing: 'unknown',
  reason: 'InvalidInput',
  message: 'its ReleaseTrace is garbled; delete it, and the controller writes a new one',
  unserved: [],
};

function statusOf({ namespace, name }: Ref, { verdict, forces }: ReleaseRecord): ReleaseStatus {
  const { plan, revision, ...report } = verdict ?? GARBLED;
  const cut = plan?.truncated ? ['this is only a part of the plan; `rendergate trace` shows all of it'] : [];
  const notes = [...(plan?.notes ?? []), ...cut];
  return { ...traceReportOf({ namespace, name, ...report }, { revision, plan: { ...plan, notes } }), forces };
}
