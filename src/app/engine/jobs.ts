import { concat, defer, EMPTY, map, mergeMap, of, type Observable } from 'rxjs';
import type { Fleet } from '../../domain/force/decide.js';
import { demandsOf } from '../../domain/force/demands.js';
import type { TargetState, Job } from '../../domain/force/state.js';
import { CACHE_BEHIND, confirm, confirmSpentMark, type Patch } from '../../domain/force/confirm.js';
import type { Failure, Update, Live } from '../../domain/force/updates.js';
import { haltMarkPatch } from '../../domain/force/halt-mark.js';
import { formatLedger, LEDGER_ANNOTATION } from '../../domain/force/ledger.js';
import { ledgerOf } from '../../domain/force/phase.js';
import { confirmWithdrawal } from '../../domain/force/withdraw.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Ref } from '../../domain/refs.js';
import type { Gate } from '../../domain/verdicts.js';

export type LiveResult = Live & { readonly retryAfterMs?: number };

/** The I/O of the sink's jobs. */
export interface JobPorts {
  /** Makes the target's plan again if it has waited, or an input has been written since. */
  renewPlan(ref: Ref): Observable<unknown>;
  /** Never fails: a read that does is unknown. With `seen`, the target itself is not read. */
  readLive(ref: Ref, gates: readonly Gate[], seen?: KubeObject): Observable<LiveResult>;
  /** Never fails: it emits what went wrong, if anything did. */
  patch(ref: Ref, patch: Patch): Observable<Failure | undefined>;
  newToken(now: number): string;
  now(): number;
}

/** What the sink runs. Each job tells the target's state machine how it went. */
export function runJob(
  ports: JobPorts,
  fleet: Fleet,
  job: Job,
  latest: () => TargetState | undefined,
): Observable<Update> {
  const known = latest();
  if (known === undefined) return EMPTY;
  const { ref, target, claims } = known;
  const gates = claims.map(({ gate }) => gate);
  const ledger = ledgerOf(known.phase);
  const write = (patch: Patch, done: Update): Observable<Update> =>
    defer(() => ports.patch(ref, patch)).pipe(
      map((failure) => (failure ? { type: 'failed', job, ...failure } : done)),
    );
  const awaitWatch = ({ retryAfterMs }: Partial<LiveResult>): Update => ({
    type: 'failed',
    job,
    cause: CACHE_BEHIND,
    routine: true,
    retryAfterMs,
  });

  switch (job) {
    case 'force': {
      const demands = demandsOf(known);
      return (demands.some(({ verdict }) => verdict.plan) ? ports.renewPlan(ref) : of(undefined)).pipe(
        mergeMap(() =>
          ports.readLive(
            ref,
            demands.map(({ gate }) => gate),
            // The patch names this version, so the API server itself checks that it is current. If not, the retry reads it.
            known.retry ? undefined : latest()?.target,
          ),
        ),
        mergeMap((live) => {
          const current = latest();
          if (current === undefined) return EMPTY;
          const now = ports.now();
          const result = confirm(current, live, ports.newToken(now), fleet, now);
          if ('refusal' in result)
            return of<Update>({ type: 'failed', job, ...result.refusal, retryAfterMs: live.retryAfterMs });
          return concat(
            of<Update>({ type: 'sending', flight: result.flight }),
            write(result.patch, { type: 'sent' }),
          );
        }),
      );
    }
    case 'judge':
      return ports.readLive(ref, gates).pipe(map((live) => ({ type: 'judged', live })));
    case 'withdraw':
      return ports.readLive(ref, gates).pipe(
        mergeMap((live) => {
          const result = confirmWithdrawal(latest() ?? known, live, fleet, ports.now());
          return result
            ? write(result.patch, { type: 'withdrawn', ledger: result.ledger })
            : of(awaitWatch(live));
        }),
      );
    case 'approval':
      // Live reads, as a person may have approved a plan whose cause the watches have not shown yet.
      return ports.readLive(ref, gates).pipe(
        mergeMap((live) => {
          const patch = confirmSpentMark(latest() ?? known, live, fleet.policy, ports.now());
          // Even after the patch, the job stays due until the watch shows the mark.
          return patch ? write(patch, awaitWatch(live)) : of(awaitWatch(live));
        }),
      );
    case 'halt': {
      const patch = haltMarkPatch(known, fleet.rollouts);
      return patch ? write(patch, awaitWatch({})) : EMPTY;
    }
    case 'record':
      return target && ledger
        ? write({ target, annotations: { [LEDGER_ANNOTATION]: formatLedger(ledger) } }, { type: 'recorded' })
        : of({ type: 'recorded' });
  }
}
