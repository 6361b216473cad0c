/** Gathers what the controllers have recorded. `status -o json` prints these types as they are, so they are public. */
import type { Cluster } from '../app/cluster.js';
import { LiveReads } from '../app/reads/live-reader.js';
import { distinct } from '../domain/distinct.js';
import { pauseOn } from '../domain/force/pause.js';
import { arrayAt, isRecord, stringAt } from '../domain/json.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import type { Detail, Listing, Read, Selection } from '../domain/reads.js';
import { CLUSTER_GATE, HELM_RELEASE, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { isSameController, parseRecord, RELEASE_TRACE, statusFromRecord } from '../record/format.js';
import { idOf } from '../record/requests.js';
import { conditionOf, isObserved } from '../report/cluster-gate-status.js';
import type { PauseReport, Status } from '../report/model.js';
import { pauseReportOf, pausing } from '../report/pauses.js';
import { worstFirst, worstOf } from '../report/standing.js';
import type { ReleaseScope } from './on-call-flags.js';
import { readNamespacePauses } from './read-pauses.js';
import { checkRecord } from './record-check.js';
import { controllerStatus, faultsOf, objectsOf, type ControllerStatus } from './status-controllers.js';

export interface StatusReport {
  readonly version: 1;
  /** The worst comes first. */
  readonly releases: readonly Status[];
  /** Unset if they may not be read. */
  readonly gates?: readonly GateSummary[];
  readonly controllers: readonly ControllerStatus[];
  readonly pauses: readonly PauseReport[];
  /** What makes the answer doubtful or incomplete. */
  readonly warnings: readonly string[];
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
  const gates = gateList.state === 'unknown' ? undefined : objectsOf(gateList);

  const byId = new Map(objectsOf(listed).map((release) => [idOf(release.metadata), release]));
  const records = objectsOf(stored).flatMap((object) => {
    const [record, release] = [parseRecord(object), byId.get(idOf(object.metadata))];
    const isOrphan = listed.state !== 'unknown' && (!release || release.metadata.uid !== record.releaseUID);
    return isOrphan ? [] : { ...record, release, ref: refTo(HELM_RELEASE, object) };
  });
  const ids = distinct(
    records.flatMap(({ controller }) => controller ?? []),
    (id) => JSON.stringify(id),
  );
  const controllers = await live.evaluate((reader) => ids.map((id) => controllerStatus(reader, id)));
  const statuses = records.map((record) => {
    const status = statusFromRecord(record.ref, record);
    const controller = controllers.find((each) => isSameController(record.controller, each));
    return checkRecord(status, { controller, release: record.release, gates });
  });
  if (name !== undefined && statuses.length === 0) {
    const found = statusInGates({ ...HELM_RELEASE, namespace, name }, gates ?? []);
    if (found) statuses.push(found);
    else if (listed.state === 'absent') throw new UsageError(`there is no HelmRelease ${idOf(listed.ref)}`);
    else if (stored.state !== 'unserved')
      throw new UsageError(
        `${name} has no ReleaseTrace, and no gate lists it as out of sync; try rendergate check or rendergate trace`,
      );
  }
  if (stored.state === 'unserved' && statuses.length === 0)
    throw new UsageError("the cluster lacks the ReleaseTrace CRD of rendergate's chart");

  const homes = ids.map((id) => id.namespace);
  const frozen = await readNamespacePauses(live, namespace ? [{ namespace }, ...statuses] : undefined, homes);
  const own = objectsOf(listed).flatMap((each) => pauseOn(refTo(HELM_RELEASE, each), each, Date.now()) ?? []);
  const pauses = [...frozen.pauses, ...own];
  return {
    version: 1,
    releases: worstFirst(statuses.map(pausing(pauses))),
    gates: gates?.map(summarize),
    controllers,
    pauses: pauses.map(pauseReportOf),
    warnings: [
      ...new Set(controllers.flatMap(({ message, warning }) => [message ?? [], warning ?? []].flat())),
      ...frozen.warnings,
      ...faultsOf([listed, gateList]).map((why) => `cannot tell whether the records are current: ${why}`),
    ],
  };
}

/** For a command that can do without them: there are none if the records cannot be read. */
export async function readReleases(cluster: Cluster, scope: ReleaseScope): Promise<readonly Status[]> {
  try {
    return (await readStatus(cluster, scope)).releases;
  } catch (error) {
    if (error instanceof UsageError) return [];
    throw error;
  }
}

function summarize(gate: KubeObject): GateSummary {
  const condition = conditionOf(gate, 'Ready');
  const [ready, reason, message] = ['status', 'reason', 'message'].map((key) => stringAt(condition, key));
  const mode = isObserved(gate) ? 'Observe' : stringAt(gate, 'spec', 'mode');
  return { name: gate.metadata.name, mode, ready, reason, message };
}

/** A target without a record, such as one of a gate that does not trace, is in its gates' status while it has trouble. */
function statusInGates(ref: Ref, gates: readonly KubeObject[]): Status | undefined {
  const statuses = gates.flatMap((gate) =>
    arrayAt(gate, 'status', 'targets')
      .filter(isRecord)
      .filter((row) => row.namespace === ref.namespace && row.name === ref.name)
      .map((row) => ({
        ...row,
        gate: gate.metadata.name,
        plan: undefined,
        forces: [row.lastForce],
      })),
  );
  return worstOf(statuses.map((status) => statusFromRecord(ref, parseRecord({ status }))));
}
