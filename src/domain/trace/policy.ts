import type { Kind } from '../refs.js';

/** What a force does to one object. */
export const ACTIONS = ['Add', 'Change', 'Restore', 'Remove'] as const;
export type Action = (typeof ACTIONS)[number];

/** The words of `trace.allow`. */
export const PERMITS = [
  ...ACTIONS,
  'Regenerate',
  'FallBack',
  'Overwrite',
  'RecreateData',
  'RunNewHook',
] as const;
export type Permit = (typeof PERMITS)[number];

/** The words of `trace.deny`: what most upgrades do, and only some users mind. */
export const DISRUPTIONS = ['Restart', 'RunHook'] as const;
export type Disruption = (typeof DISRUPTIONS)[number];

/** A gate's `trace`. */
export interface TracePolicy {
  readonly allow: readonly Permit[];
  readonly deny: readonly Disruption[];
  readonly dataKinds: readonly Kind[];
  readonly settleMs: number;
}

export const DEFAULT_POLICY: TracePolicy = {
  allow: ['Add', 'Change', 'Restore'],
  deny: [],
  dataKinds: [],
  settleMs: 300_000,
};
