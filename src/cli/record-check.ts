/** A record says what was true when it was written. Only other objects can show that it still is. */
import { stringAt, stringsAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { idOf } from '../record/requests.js';
import { conditionOf, hasCurrentStatus, MAX_UNRECORDED } from '../report/cluster-gate-status.js';
import type { Status } from '../report/model.js';
import type { ControllerStatus } from './status-controllers.js';

/** Each is unset if it could not be read. */
interface Evidence {
  readonly controller?: ControllerStatus;
  readonly release?: KubeObject;
  readonly gates?: readonly KubeObject[];
}

/** Marks a record that is out of date. For evidence that could not be read, `status` has a warning. */
export function checkRecord(status: Status, evidence: Evidence): Status {
  const gate = evidence.gates?.find(({ metadata }) => metadata.name === status.gate);
  const outdated = status.gate && whyOutdated(status, evidence, gate);
  const doubt =
    outdated ??
    (gate && !hasCurrentStatus(gate) ? "no controller has reported on its gate's present spec" : undefined);
  if (doubt === undefined || status.standing !== 'in sync') return { ...status, outdated };
  const message = `the record says in sync, but ${doubt}`;
  return { ...status, outdated, standing: 'unknown', reason: 'RecordOutdated', message };
}

function whyOutdated(
  status: Status,
  { controller, release, gates }: Evidence,
  gate?: KubeObject,
): string | undefined {
  if (controller?.running === false) return 'its controller is not running';
  if (gates && gate === undefined) return 'its gate is gone';
  const reason = stringAt(conditionOf(gate, 'Ready'), 'reason');
  if (reason === 'InvalidGate') return 'its gate is invalid';
  if (reason === 'TracingDisabled') return 'its controller runs without --trace';
  const unrecorded = stringsAt(gate, 'status', 'unrecorded');
  if (unrecorded.includes(idOf(status)) || unrecorded.length >= MAX_UNRECORDED)
    return 'its controller cannot write it';
  const isBehind = (status.releaseGeneration ?? Infinity) < (release?.metadata.generation ?? 0);
  return isBehind ? 'the HelmRelease has been edited since' : undefined;
}
