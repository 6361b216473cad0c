import { hash } from '../hash.js';
import { field, isRecord, numberAt, parseJson, stringAt, stringsAt } from '../json.js';
import { refId, type Ref } from '../refs.js';
import { OUTCOMES, type Outcome } from '../status/status.js';
import type { Baseline } from './protocol.js';
import { oneLine } from '../text.js';
import { formatTime, parseTime } from '../time.js';

export const LEDGER_ANNOTATION = 'rendergate.dev/ledger';

/** A target's last force, and the state of its throttle. Times are in milliseconds since the epoch. */
export interface Ledger {
  readonly token: string;
  readonly at: number;
  /** How many tokens the bucket lacked just after this force. */
  readonly spent: number;
  readonly generation?: number;
  readonly baseline: Baseline;
  /** Digests of what each gate was missing, and of the inputs that were there. */
  readonly missing: ReadonlyMap<string, readonly string[]>;
  readonly inputs: readonly string[];
  /** The digests were too many to store, so one that is not listed may not be new. */
  readonly partial: boolean;
  readonly end?: End;
  /** Forces in a row, up to the last one that ended, which were fruitless, were swallowed, and earned a wait. */
  readonly fruitless: number;
  readonly swallowed: number;
  readonly backoffs: number;
  /** Set for a traced force. */
  readonly plan?: { readonly id: string; readonly because: string; readonly approved: boolean };
  /** The approval that this force or an earlier one has used, while it is still on the target. */
  readonly usedApproval?: string;
  readonly rollout?: RolloutEntry;
}

/** The last force of a target that an input may have caused. */
export interface RolloutEntry {
  /** Digests of each such input, and of its version. */
  readonly inputs: ReadonlyMap<string, string>;
  /** When the plan was first seen, and when it was forced. */
  readonly since: number;
  readonly at: number;
  readonly result?: 'succeeded' | 'failed';
  /** The workloads that the force restarts, and those that an earlier force left unproven. */
  readonly workloads?: readonly Ref[];
  /** The upgrade has succeeded, and those workloads have yet to stay ready. */
  readonly watching?: true;
  /**
   * The failure counts although the release is healthy, and no retry will test the input again. The release was edited
   * or deleted, or the upgrade did harm that its plan did not show.
   */
  readonly final?: true;
}

export interface End {
  readonly outcome: Outcome;
  readonly at: number;
  readonly message: string;
}

export type EndedLedger = Ledger & { readonly end: End };

const MAX_GATES = 8;
export const MAX_DIGESTS = 32;
export const MAX_TEXT = 300;
const MAX_COUNT = 1_000_000;

/** A collision costs at worst one wait that was not needed. */
export function digest(text: string): string {
  return hash(text).toString(36);
}

export function formatLedger(ledger: Ledger): string {
  const { token, at, spent, generation, baseline, inputs, end, fruitless, swallowed, backoffs } = ledger;
  const { plan, usedApproval, rollout } = ledger;
  const missing = [...ledger.missing];
  const cut =
    missing.length > MAX_GATES ||
    [inputs, ...ledger.missing.values()].some(({ length }) => length > MAX_DIGESTS);
  return JSON.stringify({
    version: 1,
    token,
    at: formatTime(at),
    spent,
    generation,
    baseline,
    missing: Object.fromEntries(
      missing.slice(0, MAX_GATES).map(([gate, digests]) => [gate, digests.slice(0, MAX_DIGESTS)]),
    ),
    inputs: inputs.slice(0, MAX_DIGESTS),
    partial: ledger.partial || cut || undefined,
    outcome: end?.outcome,
    endedAt: end && formatTime(end.at),
    message: end?.message,
    fruitless,
    swallowed,
    backoffs,
    planId: plan?.id,
    because: plan?.because,
    approved: plan?.approved || undefined,
    usedApproval,
    rollout: rollout && formatRolloutEntry(rollout),
  });
}

export function formatRolloutEntry(entry: RolloutEntry): object {
  return {
    ...entry,
    inputs: Object.fromEntries(entry.inputs),
    since: formatTime(entry.since),
    at: formatTime(entry.at),
    workloads: entry.workloads?.map(refId),
  };
}

/** Anyone may edit the annotation, so this takes what makes sense and fills in the rest. It needs only a time. */
export function parseLedger(text: string): Ledger | undefined {
  const json = parseJson(text);
  const at = parseTime(stringAt(json, 'at'));
  if (at === undefined) return undefined;
  const outcome = OUTCOMES.find((known) => known === field(json, 'outcome'));
  const count = (name: string): number =>
    Math.floor(Math.min(Math.max(numberAt(json, name) ?? 0, 0), MAX_COUNT));
  return {
    token: stringAt(json, 'token') ?? formatTime(at),
    at,
    spent: Math.max(numberAt(json, 'spent') ?? 1, 1),
    generation: numberAt(json, 'generation'),
    baseline: Object.fromEntries(
      entriesAt(json, 'baseline').filter((entry): entry is [string, string | number] => isScalar(entry[1])),
    ),
    missing: new Map(entriesAt(json, 'missing').map(([gate, digests]) => [gate, stringsAt(digests)])),
    inputs: stringsAt(json, 'inputs'),
    partial: field(json, 'partial') === true || !isRecord(field(json, 'missing')),
    end: outcome && {
      outcome,
      at: parseTime(stringAt(json, 'endedAt')) ?? at,
      message: oneLine(stringAt(json, 'message') ?? outcome, MAX_TEXT),
    },
    fruitless: count('fruitless'),
    swallowed: count('swallowed'),
    backoffs: count('backoffs'),
    plan: parsePlan(json),
    usedApproval: stringAt(json, 'usedApproval'),
    rollout: parseRolloutEntry(field(json, 'rollout')),
  };
}

function parsePlan(json: unknown): Ledger['plan'] {
  const id = stringAt(json, 'planId');
  if (id === undefined) return undefined;
  const because = oneLine(stringAt(json, 'because') ?? 'of a cause that was not recorded', MAX_TEXT);
  return { id: oneLine(id, MAX_TEXT), because, approved: field(json, 'approved') === true };
}

export function parseRolloutEntry(json: unknown): RolloutEntry | undefined {
  const at = parseTime(stringAt(json, 'at'));
  if (at === undefined) return undefined;
  const inputs = entriesAt(json, 'inputs').filter(
    (entry): entry is [string, string] => typeof entry[1] === 'string',
  );
  const result = stringAt(json, 'result');
  const workloads = stringsAt(json, 'workloads').slice(0, MAX_DIGESTS).flatMap(parseWorkload);
  return {
    inputs: new Map(inputs.slice(0, MAX_DIGESTS)),
    since: Math.min(parseTime(stringAt(json, 'since')) ?? at, at),
    at,
    result: result === 'succeeded' || result === 'failed' ? result : undefined,
    final: (result === 'failed' && field(json, 'final') === true) || undefined,
    workloads: workloads.length > 0 ? workloads : undefined,
    watching: (workloads.length > 0 && field(json, 'watching') === true) || undefined,
  };
}

function parseWorkload(id: string): Ref[] {
  const [, kind, apiGroup, namespace, name] = /^(\w+)\.([-.\w]+)\/([-\w]+)\/([-.\w]+)$/.exec(id) ?? [];
  return kind && apiGroup && name ? [{ apiGroup, kind, namespace, name }] : [];
}

function entriesAt(json: unknown, name: string): [string, unknown][] {
  const value = field(json, name);
  return isRecord(value) ? Object.entries(value) : [];
}

function isScalar(value: unknown): boolean {
  return typeof value === 'string' || typeof value === 'number';
}
