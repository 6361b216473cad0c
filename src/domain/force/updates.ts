import type { Attempt } from './phase.js';
import type { EndedLedger } from './ledger.js';
import type { Job } from './state.js';
import type { Read } from '../reads.js';
import type { Cause } from '../reasons.js';
import type { Ref } from '../refs.js';
import type { Protocol } from './protocol.js';
import type { Evaluated } from './claim.js';
import type { WorkloadStates } from './workloads.js';

/** A gate's verdict from the cache. */
export interface Report extends Evaluated {
  readonly type: 'report';
  readonly ref: Ref;
  readonly protocol?: Protocol;
  readonly target?: Read;
  readonly triggeredAt?: number;
  readonly workloads?: WorkloadStates;
}

/** The target, and then its gates' verdicts, read from the API server in that order. */
export interface Live {
  readonly target: Read;
  readonly verdicts: readonly Evaluated[];
}

export type Update =
  | Report
  | { readonly type: 'sending'; readonly flight: Attempt }
  | { readonly type: 'sent' }
  | { readonly type: 'judged'; readonly live: Live }
  | { readonly type: 'withdrawn'; readonly ledger: EndedLedger }
  | { readonly type: 'recorded' }
  | ({ readonly type: 'failed'; readonly job: Job } & Failure);

export interface Failure {
  readonly cause: Cause;
  /** A conflict, or a cache that lags. */
  readonly routine: boolean;
  readonly retryAfterMs?: number;
  /** The API server itself turned the patch down, so it was not applied. */
  readonly refused?: boolean;
}
