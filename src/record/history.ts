/** A release's last forces and pauses. The ledger on the release knows only the newest force. */
import { distinct } from '../domain/distinct.js';
import { APPROVE_ANNOTATION, approvalOn } from '../domain/force/approval.js';
import { ledgerOf } from '../domain/force/phase.js';
import type { Ledger } from '../domain/force/ledger.js';
import type { Step } from '../domain/force/step.js';
import { firstFew } from '../domain/first-few.js';
import { parseRelease } from '../domain/helm-release.js';
import { numberAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { describeRef } from '../domain/refs.js';
import { signatureOn } from '../domain/signature.js';
import { formatTime } from '../domain/time.js';
import type { PastForce, PastPause, Status } from '../report/model.js';
import { BOUNDS } from '../report/schema.js';
import type { History } from './format.js';

/** Takes in a step's ledger. Gives the same array if that says nothing new. */
export function withLastForce(
  forces: readonly PastForce[],
  { before, state }: Pick<Step, 'before' | 'state'>,
): readonly PastForce[] {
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
        BOUNDS.lines - 1,
        (change) => `${change.action.toLowerCase()} ${describeRef(change)}`,
      ),
    approved: plan?.approved || undefined,
    approvedBy:
      plan?.approved && plan.id === approvalOn(state.target)
        ? signatureOn(state.target, APPROVE_ANNOTATION)?.user
        : undefined,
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
export function mergeForces(known: readonly PastForce[], seen: readonly PastForce[]): PastForce[] {
  const byTime = new Map(known.map((force) => [force.time, force]));
  for (const force of seen) {
    const old = byTime.get(force.time);
    const isFinal = old?.outcome !== undefined && old.outcome === (force.outcome ?? old.outcome);
    if (!isFinal)
      byTime.set(force.time, {
        ...force,
        changes: force.changes ?? old?.changes,
        approvedBy: old?.approvedBy ?? force.approvedBy,
      });
  }
  return newest([...byTime.values()]);
}

/** A pause of a whole namespace counts only for a release that is not in sync, or it would rewrite every record. */
export function signedPauses({ pauses = [], standing }: Status): PastPause[] {
  return pauses.flatMap(({ on, scope, signature }) =>
    signature && (scope === 'target' || standing === 'stale' || standing === 'held')
      ? { on, ...signature }
      : [],
  );
}

export function mergeHistories(stored: History | undefined, seen: History): History {
  const pauses = [...(stored?.pauseHistory ?? []), ...(seen.pauseHistory ?? [])];
  return {
    forces: mergeForces(stored?.forces ?? [], seen.forces),
    pauseHistory: newest(distinct(pauses, ({ time, on }) => `${time} ${on}`)),
  };
}

function newest<Entry extends { readonly time: string }>(entries: readonly Entry[]): Entry[] {
  return entries.toSorted((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, BOUNDS.history);
}
