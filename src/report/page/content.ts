import type { Ref } from '../../domain/refs.js';
import type { PlanSummary } from '../model.js';
import type { Outcome } from '../../domain/status/status.js';
import type { GateStatus } from '../model.js';
import type { Findings } from '../../domain/trace/finding.js';

export interface RecentForce {
  readonly ref: Ref;
  readonly at: number;
  readonly gates: readonly string[];
  readonly plan?: { readonly id: string; readonly because: string; readonly approved?: boolean };
  /** The ledger has neither, so they are unset for an earlier leader's force. */
  readonly objects?: string;
  readonly summary?: PlanSummary;
  readonly end?: { readonly outcome: Outcome; readonly message?: string };
}

export interface PageContent {
  readonly version: string;
  /** What this replica is doing. */
  readonly role: string;
  /** Unset on a standby, which knows nothing. */
  readonly gates?: readonly GateStatus[];
  /** The newest comes first. */
  readonly forces: readonly RecentForce[];
  /** Unset without tracing. */
  readonly findings?: Pick<Findings, 'latest'>;
  readonly now: number;
}

export interface Reply {
  readonly status?: number;
  readonly type?: string;
  readonly body: string;
}
