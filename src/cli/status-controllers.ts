/** What a command can find out about the controllers, with whatever rights it has. */
import { numberAt, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import type { Listing, Read, Reader } from '../domain/reads.js';
import { parseTime } from '../domain/time.js';
import type { ControllerId } from '../record/format.js';

/** A Lease lasts 15 s. The rest is for a failover, and for a difference between the clocks. */
const LEASE_SLACK_MS = 30_000;

export interface ControllerStatus extends ControllerId {
  /** Unset if that cannot be told. */
  readonly running?: boolean;
  /** Why it is not known to be running. */
  readonly message?: string;
}

/** An idle controller writes to no record, so its Lease is the only sign of life. */
export function controllerStatus(reader: Reader, id: ControllerId): ControllerStatus {
  const { namespace, lease: name } = id;
  const unsure = `cannot tell whether the controller in ${namespace} is keeping the records current`;
  if (name === undefined) return { ...id, message: `${unsure}: it runs without --leader-elect` };
  const read = reader.get({ apiGroup: 'coordination.k8s.io', kind: 'Lease', namespace, name }, 'full');
  if (read.state === 'unknown') return { ...id, message: `${unsure}: ${read.message}` };

  const spec = objectsOf(read)[0]?.spec;
  const renewed = stringAt(spec, 'renewTime')?.replace(/\.\d+/, '');
  const end = (parseTime(renewed) ?? 0) + (numberAt(spec, 'leaseDurationSeconds') ?? 0) * 1000;
  if (stringAt(spec, 'holderIdentity') && Date.now() < end + LEASE_SLACK_MS) return { ...id, running: true };
  const since = renewed === undefined ? 'does not exist' : `has had no holder since ${renewed}`;
  const message = `no controller is keeping the records current: the Lease ${namespace}/${name} ${since}`;
  return { ...id, running: false, message };
}

export function objectsOf(answer: Read | Listing<KubeObject>): readonly KubeObject[] {
  return answer.state !== 'present' ? [] : 'items' in answer ? answer.items : [answer.object];
}

export function faultsOf(answers: readonly (Read | Listing<KubeObject>)[]): string[] {
  return answers.flatMap((answer) => (answer.state === 'unknown' ? answer.message : []));
}
