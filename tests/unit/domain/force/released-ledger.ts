/** The ledger's reader and writer as release 0.1.0 has them. Never edit it: it stands for what is installed. */
import { hash } from '../../../../src/domain/hash.js';
import { field, isRecord, numberAt, parseJson, stringAt, stringsAt } from '../../../../src/domain/json.js';
import { OUTCOMES, type Outcome } from '../../../../src/domain/status/status.js';
import type { Baseline } from '../../../../src/domain/force/protocol.js';
import { oneLine } from '../../../../src/domain/text.js';
import { formatTime, parseTime } from '../../../../src/domain/time.js';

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
  readonly end?: { readonly outcome: Outcome; readonly at: number; readonly message: string };
  /** Forces in a row, up to the last one that ended, which were fruitless, were swallowed, and earned a wait. */
  readonly fruitless: number;
  readonly swallowed: number;
  readonly backoffs: number;
}

const MAX_GATES = 8;
const MAX_DIGESTS = 32;
const MAX_COUNT = 1_000_000;

/** A collision costs at worst one wait that could have ended early. */
export function digest(text: string): string {
  return hash(text).toString(36);
}

export function formatLedger(ledger: Ledger): string {
  const { token, at, spent, generation, baseline, inputs, end, fruitless, swallowed, backoffs } = ledger;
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
  });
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
      message: oneLine(stringAt(json, 'message') ?? outcome, 300),
    },
    fruitless: count('fruitless'),
    swallowed: count('swallowed'),
    backoffs: count('backoffs'),
  };
}

function entriesAt(json: unknown, name: string): [string, unknown][] {
  const value = field(json, name);
  return isRecord(value) ? Object.entries(value) : [];
}

function isScalar(value: unknown): boolean {
  return typeof value === 'string' || typeof value === 'number';
}
