import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../app/cluster.js';
import { idOf } from '../record/requests.js';
import type { Status } from '../report/model.js';
import { isHeld } from '../report/standing.js';
import { verdictLine } from '../report/status-text.js';
import { isWarmUp } from '../domain/reasons.js';
import { readStatus } from './status-report.js';
import { say } from './status-text.js';

const POLL_MS = 500;
/** The record may show the force a little later than its effect, and the approval later than it was set. */
const GRACE_MS = 15_000;

/** Follows the record until the force of this approved plan has ended, or cannot come. True if it repaired the release. */
export async function awaitForce(cluster: Cluster, approved: Status): Promise<boolean> {
  const { namespace, name, planId } = approved;
  let [said, deadline] = ['', performance.now() + GRACE_MS];
  for (;;) {
    const [status = approved] = (await readStatus(cluster, { namespace, name })).releases;
    const force = status.forces?.find(
      (each) => each.planId === planId && !approved.forces?.some(({ time }) => time === each.time),
    );
    if (force?.outcome !== undefined) {
      say(`${idOf(status)}: the force ended as ${force.outcome}`, force.message);
      return force.outcome === 'repaired';
    }
    const line = `${idOf(status)}: ${verdictLine(status)}`;
    if (line !== said && status.reason !== approved.reason) say((said = line));
    const isComing = status.approved && !isHeld(status) && status.reason !== 'Paused';
    if (!status.outdated && (force ?? (isComing || isWarmUp(status.reason))))
      deadline = performance.now() + GRACE_MS;
    if (performance.now() > deadline) {
      say(`${idOf(status)}: no force is under way; see rendergate status ${idOf(status)}`);
      return false;
    }
    await sleep(POLL_MS);
  }
}
