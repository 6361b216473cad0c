/** What a command can find out about the controllers, with whatever rights it has. */
import { distinct } from '../domain/distinct.js';
import { NAMESPACE, pauseOn, type Pause } from '../domain/force/pause.js';
import { numberAt, stringAt } from '../domain/json.js';
import { refTo, type KubeObject } from '../domain/objects.js';
import { parseTime } from '../domain/time.js';
import { UsageError } from '../domain/usage-error.js';
import type { Api } from '../kube/api.js';
import type { Resource } from '../kube/discovery.js';
import { headOf, type ControllerId } from '../record/format.js';
import { RECORDS } from '../record/requests.js';
import { find, list, NAMESPACES, orRefusal } from './on-call-requests.js';

const resource = (apiGroup: string, kind: string, plural: string): Resource => ({
  ...{ apiGroup, kind, plural },
  ...{ apiVersion: `${apiGroup}/v1`, namespaced: true },
});
const LEASES = resource('coordination.k8s.io', 'Lease', 'leases');
const DEPLOYMENTS = resource('apps', 'Deployment', 'deployments');

/** A Lease lasts 15 s. The rest is for a failover, and for a difference between the clocks. */
const LEASE_SLACK_MS = 30_000;

/** `status -o json` prints it as it is. */
export interface ControllerStatus extends ControllerId {
  /** Unset if that cannot be told. */
  readonly running?: boolean;
  /** Why it is not known to be running. */
  readonly message?: string;
}

/** An idle controller writes to no record, so its Lease is the only sign of life. */
export async function controllerStatus(api: Api, id: ControllerId, now: number): Promise<ControllerStatus> {
  const { namespace, lease: name } = id;
  const unsure = (why: string): ControllerStatus => ({
    ...id,
    message: `cannot tell whether the controller in ${namespace} is keeping the records current: ${why}`,
  });
  if (name === undefined) return unsure('it runs without --leader-elect, and so has no Lease');
  const found = await orRefusal(find(api, LEASES, { namespace, name }));
  if (found instanceof UsageError) return unsure(found.message);

  const spec = found?.object.spec;
  const renewed = stringAt(spec, 'renewTime');
  const expiry = (parseTime(renewed) ?? 0) + (numberAt(spec, 'leaseDurationSeconds') ?? 0) * 1000;
  if (stringAt(spec, 'holderIdentity') && now < expiry + LEASE_SLACK_MS) return { ...id, running: true };
  const since =
    renewed === undefined ? 'does not exist' : `has had no holder since ${renewed.replace(/\.\d+/, '')}`;
  const message = `no controller is keeping the records current: the Lease ${namespace}/${name} ${since}`;
  return { ...id, running: false, message };
}

/** By the chart's Deployments, and by the records of `namespace`, which name a controller that was installed otherwise. */
export async function findControllerNamespaces(api: Api, namespace: string | undefined): Promise<string[]> {
  const selector = { matchLabels: { 'app.kubernetes.io/name': 'rendergate' } };
  const [deployments, records] = await Promise.all([
    orRefusal(list(api, DEPLOYMENTS, { selector, detail: 'metadata' })),
    orRefusal(list(api, RECORDS, { namespace, detail: 'full' })),
  ]);
  const names = [
    ...itemsOf(deployments).flatMap(({ metadata }) => metadata.namespace ?? []),
    ...itemsOf(records).flatMap((record) => headOf(record).controller?.namespace ?? []),
  ];
  return distinct(names, (name) => name);
}

/** The pauses on one Namespace and on the controllers' own or, without `namespace`, on all. */
export async function namespacePauses(
  api: Api,
  namespace: string | undefined,
  controllers: readonly string[],
): Promise<{ readonly pauses: Pause[]; readonly unread: string[] }> {
  const names = namespace === undefined ? [undefined] : distinct([namespace, ...controllers], (name) => name);
  // `view` in a namespace may get that Namespace, but list none.
  const read = async (name: string | undefined): Promise<readonly KubeObject[]> =>
    name === undefined
      ? list(api, NAMESPACES, { detail: 'metadata' })
      : [await find(api, NAMESPACES, { name })].flatMap((found) => found?.object ?? []);
  const reads = await Promise.all(names.map((name) => orRefusal(read(name))));
  const pauses = reads.flatMap(itemsOf).flatMap((object) => {
    const own = controllers.find((name) => name === object.metadata.name);
    return pauseOn(refTo(NAMESPACE, object), object, Date.now(), own) ?? [];
  });
  const unread = names.flatMap((name, index) =>
    reads[index] instanceof UsageError ? (name === undefined ? 'any Namespace' : `Namespace/${name}`) : [],
  );
  return { pauses, unread };
}

export function itemsOf(answer: readonly KubeObject[] | UsageError): readonly KubeObject[] {
  return answer instanceof UsageError ? [] : answer;
}
