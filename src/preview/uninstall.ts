/** The report on a release whose HelmRelease would be deleted. */
import { arrayAt, field, isRecord, stringAt } from '../domain/json.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import { describeRef, describeRefs, HELM_RELEASE, refId, type Ref } from '../domain/refs.js';
import { previewReportOf } from './report.js';
import type { Status } from '../report/model.js';
import { isDataKind } from '../tracer/harms/data-kinds.js';
import type { TraceOptions } from '../tracer/request.js';
import { trace } from '../tracer/trace.js';
import type { Pruned } from './prune.js';

/** `cause` is the HelmRelease or its Namespace. `staying` has the specs that the other releases would have. */
export async function previewUninstall(
  live: KubeObject,
  cause: Pruned,
  staying: readonly { readonly ref: Ref; readonly spec: unknown }[],
  options: TraceOptions,
): Promise<Status> {
  const ref = refTo(HELM_RELEASE, live);
  const edit = { ref, spec: isRecord(live.spec) ? live.spec : {}, isRemoved: true };
  const traced = previewReportOf(ref, live, await trace({ release: live, edit }, options));
  const isSuspended = field(live.spec, 'suspend') === true;
  const changes = isSuspended ? [] : traced.changes;
  const data = changes.filter(
    (each) => isDataKind(each) || ['StatefulSet', 'HelmRelease'].includes(each.kind),
  );
  const dependants = staying.filter((other) =>
    arrayAt(other.spec, 'dependsOn').some((entry) => {
      const [name = '', namespace = other.ref.namespace] = ['name', 'namespace'].map((key) =>
        stringAt(entry, key),
      );
      return refId({ ...HELM_RELEASE, namespace, name }) === refId(ref);
    }),
  );
  const message = [
    `${describeRef(cause.by)} would delete ${describeRef(cause.ref)}`,
    isSuspended
      ? 'the release is suspended, so Flux would leave it installed and unmanaged'
      : 'Flux would uninstall the release',
    data.length > 0 && `that removes ${describeRefs(data)}, which may hold data`,
    dependants.length > 0 &&
      `${describeRefs(dependants.map((each) => each.ref))} would wait for it in dependsOn`,
  ]
    .filter(Boolean)
    .join('; ');
  const hold = { code: 'WouldUninstall', message, paths: [] } as const;
  return {
    ...traced,
    ...{ standing: 'held', hold: hold.code, reason: hold.code, message, holds: [hold], changes },
    notes: traced.reason === hold.code ? [] : [`its objects could not be listed: ${traced.message}`],
    lookups: undefined,
    preview: { action: 'uninstall', by: 'flux' },
  };
}
