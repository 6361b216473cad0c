import type { Kind } from '../refs.js';
import type { Disruption, Permit } from './harms.js';

/** What a force does to one object. */
export const ACTIONS = ['Add', 'Change', 'Restore', 'Remove'] as const;
export type Action = (typeof ACTIONS)[number];

export { DISRUPTIONS, PERMITS, type Disruption, type Permit } from './harms.js';

/** A gate's `trace`. */
export interface TracePolicy {
  readonly allow: readonly Permit[];
  readonly deny: readonly Disruption[];
  readonly dataKinds: readonly Kind[];
  readonly settleMs: number;
  /** How long a wave must stay Ready before the next one starts. */
  readonly soakMs?: number;
}

export const DEFAULT_POLICY: TracePolicy = {
  allow: ['Add', 'Change', 'Restore'],
  deny: [],
  dataKinds: [],
  settleMs: 300_000,
};
