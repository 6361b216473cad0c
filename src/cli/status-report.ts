/** Gathers what `status` and `approve` show. */
import type { Cluster } from '../app/cluster.js';
import { distinct } from '../domain/distinct.js';
import { pauseOn } from '../domain/force/pause.js';
import { arrayAt, stringAt } from '../domain/json.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import { CLUSTER_GATE, HELM_RELEASE, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import {
  isSameController,
  parseRecord,
  type RecordedForce,
  type RecordedVerdict,
  type ReleaseRecord,
} from '../record/format.js';
import { idOf, RECORDS } from '../record/requests.js';
import type { PauseReport, ReleaseReport } from '../report/model.js';
import { pauseReportOf, pausing } from '../report/pauses.js';
import { worstFirst } from '../report/standing.js';
import { traceReportOf } from '../report/trace-report.js';
import type { ReleaseScope } from './on-call-flags.js';
import { helmReleasesOf, list, orRefusal } from './on-call-requests.js';
import { controllerStatus, itemsOf, namespacePauses, type ControllerStatus } from './status-controllers.js';

/** `status -o json` prints these as they are, so they are public. */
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
  extends
    ReleaseReport,
    Pick<RecordedVerdict, 'releaseGeneration' | 'hold' | 'cause' | 'causes' | 'nextAttempt' | 'approval'> {
  readonly gate?: string;
  readonly forces: readonly RecordedForce[];
  /** Why the record is known to be out of date. */
  readonly outdated?: string;
}

export interface GateSummary {
  readonly name: string;
  readonly mode?: string;
  /** These three are those of its Ready condition. */
  readonly ready?: string;
  readonly reason?: string;
  readonly message?: string;
}

const GATES = { ...RECORDS, ...CLUSTER_GATE, plural: 'clustergates', namespaced: false };

export async function readStatus(cluster: Cluster, scope: ReleaseScope, now: number): Promise<StatusReport> {
  const { api } = cluster;
  const { namespace, name, selector } = scope;
  const [objects, listed, gates] = await Promise.all([
    list(api, RECORDS, { namespace, name, detail: 'full' }),
    orRefusal(
      helmReleasesOf(cluster).then((resource) => list(api, resource, { ...scope, detail: 'metadata' })),
    ),
    orRefusal(list(api, GATES, { detail: 'full' })),
  ]);
  if (listed instanceof UsageError && selector) throw listed;
  const byId = new Map(itemsOf(listed).map((release) => [idOf(release.metadata), release]));
  const records = objects
    .map((object) => ({ object, record: parseRecord(object), release: byId.get(idOf(object.metadata)) }))
    .filter(
      ({ record, release }) =>
        listed instanceof UsageError || (release && release.metadata.uid === record.releaseUID),
    );

  if (name !== undefined && records.length === 0) throw new UsageError(whyNoRecord(scope, listed));

  const ids = distinct(
    records.flatMap(({ record }) => record.controller ?? []),
    (id) => JSON.stringify(id),
  );
  const [controllers, frozen] = await Promise.all([
    Promise.all(ids.map((id) => controllerStatus(api, id, now))),
    namespacePauses(
      api,
      namespace,
      ids.map((id) => id.namespace),
    ),
  ]);
  const own = itemsOf(listed).flatMap((release) => pauseOn(refTo(HELM_RELEASE, release), release, now) ?? []);
  const pauses = [...frozen.pauses, ...own];
  const withPauses = pausing(pauses);
  const summaries = gates instanceof UsageError ? undefined : gates.map(summarize);

  const releases = records.map(({ object, record, release }) => {
    const controller = controllers.find((each) => isSameController(record.controller, each));
    const outdated = whyOutdated(record, release, controller, summaries);
    const ref = refTo(HELM_RELEASE, object);
    return withPauses(ref, { ...statusOf(ref, record), outdated });
  });
  const warnings = [
    ...controllers.flatMap(({ message }) => message ?? []),
    ...(frozen.unread.length > 0
      ? [`cannot read ${frozen.unread.join(' or ')}, so a pause there is not listed`]
      : []),
    ...(listed instanceof UsageError
      ? [`the records are not checked against their releases: ${listed.message}`]
      : []),
  ];
  return {
    version: 1,
    releases: worstFirst(releases),
    gates: summaries,
    controllers,
    pauses: pauses.map(pauseReportOf),
    warnings,
  };
}

function whyNoRecord(
  { namespace, name = '' }: ReleaseScope,
  releases: readonly KubeObject[] | UsageError,
): string {
  const id = idOf({ namespace, name });
  return releases instanceof UsageError || releases.length > 0
    ? `${id} has no ReleaseTrace: no gate traces it, or no controller with --trace has seen it`
    : `there is no HelmRelease ${id}`;
}

function summarize(gate: KubeObject): GateSummary {
  const condition = arrayAt(gate, 'status', 'conditions').find((each) => stringAt(each, 'type') === 'Ready');
  const [ready, reason, message] = ['status', 'reason', 'message'].map((key) => stringAt(condition, key));
  return { name: gate.metadata.name, mode: stringAt(gate, 'spec', 'mode'), ready, reason, message };
}

function whyOutdated(
  { verdict }: ReleaseRecord,
  release: KubeObject | undefined,
  controller: ControllerStatus | undefined,
  gates: readonly GateSummary[] | undefined,
): string | undefined {
  if (controller?.running === false) return 'its controller is not running';
  if (verdict === undefined) return undefined;
  const gate = gates?.find(({ name }) => name === verdict.gate);
  if (gates && gate === undefined) return `its gate ${verdict.gate} is gone`;
  if (gate?.reason === 'InvalidGate') return `its gate ${gate.name} is invalid`;
  if (gate?.reason === 'TracingDisabled') return 'its controller runs without --trace';
  const isBehind = (verdict.releaseGeneration ?? Infinity) < (release?.metadata.generation ?? 0);
  return isBehind ? 'the HelmRelease has been edited since' : undefined;
}

const GARBLED: RecordedVerdict = {
  gate: '',
  state: 'unknown',
  standing: 'unknown',
  reason: 'InvalidInput',
  message: 'its ReleaseTrace is garbled; delete it, and the controller writes a new one',
  unserved: [],
};

function statusOf({ namespace, name }: Ref, { verdict = GARBLED, forces }: ReleaseRecord): ReleaseStatus {
  const { plan, revision, ...report } = verdict;
  const notes = [
    ...(plan?.notes ?? []),
    ...(plan?.truncated ? ['this is only a part of the plan; `rendergate trace` shows all of it'] : []),
  ];
  return {
    ...traceReportOf({ namespace, name, ...report }, { revision, plan: { ...plan, notes } }),
    forces,
  };
}
