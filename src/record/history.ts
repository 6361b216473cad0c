/** A release's last forces. The ledger on the release knows only the newest. */
import { ledgerOf } from '../domain/force/phase.js';
import type { Ledger } from '../domain/force/ledger.js';
import type { Step } from '../domain/force/step.js';
import { firstFew } from '../domain/first-few.js';
import { parseRelease } from '../domain/helm-release.js';
import { numberAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { describeRef } from '../domain/refs.js';
import { formatTime } from '../domain/time.js';
import { LIMITS, type RecordedForce } from './format.js';

/** Takes in a step's ledger. Gives the same array if that says nothing new. */
export function withLastForce(
  forces: readonly RecordedForce[],
  { before, state }: Pick<Step, 'before' | 'state'>,
): readonly RecordedForce[] {
  const ledger = state && ledgerOf(state.phase);
  if (state?.target === undefined || ledger === undefined) return forces;
  const { plan, end } = ledger;
  const time = formatTime(ledger.at);
  if (forces.some((force) => force.time === time && force.outcome === end?.outcome)) return forces;

  const sent = before?.phase.name === 'sending' ? before.phase.demands : [];
  const changes = sent.find(({ verdict }) => plan && verdict.plan?.id === plan.id)?.verdict.plan?.changes;
  const force = {
    time,
    cause: plan?.because ?? `gate ${[...ledger.missing.keys()].join(', ')} found objects missing`,
    planId: plan?.id,
    changes:
      changes &&
      firstFew(
        changes,
        LIMITS.lines - 1,
        (change) => `${change.action.toLowerCase()} ${describeRef(change)}`,
      ),
    approved: plan?.approved || undefined,
    revision: revisionMadeBy(ledger, state.target),
    outcome: end?.outcome,
    message: end?.outcome === 'repaired' ? undefined : end?.message,
  };
  return mergeForces(forces, [force]);
}

/** A force that fails before Helm stores anything makes no revision, and the next one is then another upgrade's. */
function revisionMadeBy({ baseline, end }: Ledger, release: KubeObject): number | undefined {
  const next = (numberAt(baseline, 'revision') ?? 0) + 1;
  const { newest, history } = parseRelease(release);
  const isMade =
    end?.outcome === 'failed'
      ? history.some(
          ({ version, status }) => version === next && (status === 'failed' || version === newest?.version),
        )
      : (end?.outcome === 'repaired' || end?.outcome === 'futile') && (newest?.version ?? 0) >= next;
  return isMade ? next : undefined;
}

/** A force is known by its time. An entry that has its outcome is final. */
export function mergeForces(
  known: readonly RecordedForce[],
  seen: readonly RecordedForce[],
): RecordedForce[] {
  const byTime = new Map(known.map((force) => [force.time, force]));
  for (const force of seen) {
    const old = byTime.get(force.time);
    const isFinal = old?.outcome !== undefined && old.outcome === (force.outcome ?? old.outcome);
    if (!isFinal) byTime.set(force.time, { ...force, changes: force.changes ?? old?.changes });
  }
  return [...byTime.values()].sort((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, LIMITS.forces);
}
