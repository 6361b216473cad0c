import { isRemoteFault, rowFor, type Reason } from '../domain/reasons.js';
import type { GateStatus, PauseReport, Standing, TargetStatus } from '../report/model.js';
import { pausesIn } from '../report/pauses.js';
import type { HarmCode } from '../domain/trace/harms.js';
import type { State } from '../domain/verdicts.js';

export interface TargetCounts {
  readonly states: Readonly<Record<State, number>>;
  readonly standings: ReadonlyMap<Standing, number>;
  readonly holds: ReadonlyMap<HarmCode, number>;
  readonly unsatisfied: ReadonlyMap<Reason, number>;
  /** One for each target that its remote cluster makes unknown. */
  readonly remoteFaults: readonly { readonly remote: string; readonly reason: Reason }[];
  /** These two are capped, as each target in them gets a series. */
  readonly failing: readonly TargetStatus[];
  readonly troubled: readonly TargetStatus[];
}

/** Per gate. `rendergate_targets` still counts them all. */
const MAX_SERIES = 100;

/** What the gauges say of one gate's targets. It is one loop with no sort, since a scrape holds up every repair. */
export function countTargets(targets: readonly TargetStatus[]): TargetCounts {
  const states = { satisfied: 0, unsatisfied: 0, waiting: 0, unknown: 0 };
  const standings = new Map<Standing, number>();
  const holds = new Map<HarmCode, number>();
  const unsatisfied = new Map<Reason, number>();
  const remoteFaults = [];
  const failing: TargetStatus[] = [];
  const lacking: TargetStatus[] = [];
  const unclear: TargetStatus[] = [];
  const expected: TargetStatus[] = [];
  for (const target of targets) {
    const { state, reason, cluster } = target;
    states[state]++;
    increment(standings, target.standing);
    if (target.lastForce?.leftFailing && failing.length < MAX_SERIES) failing.push(target);
    if (state === 'satisfied') continue;
    if (state === 'unsatisfied') increment(unsatisfied, reason);
    if (target.plan)
      for (const code of new Set(target.plan.holds.map((hold) => hold.code))) increment(holds, code);
    const blamesRemote = isRemoteFault(reason);
    if (blamesRemote && cluster !== undefined) remoteFaults.push({ remote: cluster, reason });
    const rank = rowFor(reason).quiet ? expected : target.missing.length > 0 ? lacking : unclear;
    if (rank.length < MAX_SERIES) rank.push(target);
  }
  // The cap must never hide a target that lacks something behind those that wait.
  const troubled = [...lacking, ...unclear, ...expected].slice(0, MAX_SERIES);
  return { states, standings, holds, unsatisfied, remoteFaults, failing, troubled };
}

/** The cap keeps those that raise an alert. */
export function pausesToCount(gates: readonly GateStatus[]): ReturnType<typeof pausesIn> {
  const rank = ({ invalid, until }: PauseReport): number => (invalid ? 0 : until === undefined ? 1 : 2);
  return pausesIn(gates)
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MAX_SERIES);
}

function increment<Key>(counts: Map<Key, number>, key: Key): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}
