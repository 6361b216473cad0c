/**
 * The ReleaseTrace as it is stored. Later versions must read it, and ignore the fields that they lack. The same schemas
 * bound what is written and what is read.
 */
import * as z from 'zod/mini';
import { arrayAt, field, isRecord, parseJson, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { STANDINGS, type Reason } from '../domain/reasons.js';
import { isValidName, isValidNamespace, type Kind, type Ref } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { parseTime } from '../domain/time.js';
import type { HarmCode } from '../domain/trace/harms.js';
import { ACTIONS } from '../domain/trace/policy.js';
import { BLANK, type PastForce, type PastPause, type Status } from '../report/model.js';

export const RELEASE_TRACE: Kind = { apiGroup: 'rendergate.dev', kind: 'ReleaseTrace' };

export const LIMITS = { forces: 20, objects: 50, holds: 20, lines: 10, memoryBytes: 256 * 1024 } as const;

function text(length = 253): z.ZodMiniType<string> {
  return z.string().check(z.overwrite((value) => oneLine(value, length)));
}

function list<T>(item: z.ZodMiniType<T>, most: number): z.ZodMiniType<readonly T[]> {
  const cut = z.transform((value) => (Array.isArray(value) ? value.slice(0, most) : value));
  return z.pipe(cut, z.array(item));
}

/** A newer controller may know more of these words, and they are shown as they are. */
function word<T extends string>(): z.ZodMiniType<T> {
  return z.custom<T>((value) => typeof value === 'string' && /^[A-Za-z]{1,63}$/.test(value));
}

const time = z.string().check(z.refine((value) => value.length < 40 && parseTime(value) !== undefined));
const sentence = text(1000);
const kind = { apiGroup: text(), kind: text() };
const ref = { ...kind, namespace: z.optional(text()), name: text() };
const change = z.object({ action: z.enum(ACTIONS), ...ref, fields: list(text(), LIMITS.lines) });

const CONTROLLER = z.object({
  namespace: z.string().check(z.refine(isValidNamespace)),
  lease: z.optional(z.string().check(z.refine(isValidName))),
  selector: z.optional(sentence),
  observe: z.optional(z.boolean()),
  /** What it has to say about helm-controller. */
  warning: z.optional(sentence),
});

const PLAN = z.object({
  changes: list(change, LIMITS.objects),
  sideEffects: list(change, LIMITS.holds),
  restarts: list(z.object(ref), LIMITS.objects),
  hooks: list(z.object({ ...ref, events: list(text(63), LIMITS.lines) }), LIMITS.holds),
  holds: list(
    z.object({
      code: word<HarmCode>(),
      message: sentence,
      object: z.optional(z.object(ref)),
      paths: list(text(), LIMITS.lines),
    }),
    LIMITS.holds,
  ),
  notes: list(sentence, LIMITS.lines),
  dryRun: z.enum(['passed', 'refused', 'skipped']),
  /** One of these lists has been cut short. */
  truncated: z.optional(z.boolean()),
});

const VERDICT = z.object({
  gate: text(),
  cluster: z.optional(sentence),
  targetNamespace: z.optional(text()),
  releaseGeneration: z.optional(z.number()),
  revision: z.optional(z.number()),
  standing: z.enum(STANDINGS),
  reason: word<Reason>(),
  message: sentence,
  missing: z.optional(
    list(z.object({ ...ref, detail: z.optional(text()), stale: z.optional(z.boolean()) }), LIMITS.holds),
  ),
  unserved: list(z.object(kind), LIMITS.lines),
  hold: z.optional(word<Reason>()),
  cause: z.optional(sentence),
  causes: z.optional(
    list(
      z.object({ ...ref, name: z.optional(text()), change: z.enum(['created', 'changed', 'deleted']) }),
      LIMITS.objects,
    ),
  ),
  planId: z.optional(z.string().check(z.regex(/^[\w-]{1,63}$/))),
  plan: z.optional(PLAN),
  nextAttempt: z.optional(text(63)),
  command: z.optional(sentence),
  approve: z.optional(sentence),
  approval: z.optional(sentence),
  approved: z.optional(z.boolean()),
  allowanceError: z.optional(sentence),
  waveError: z.optional(sentence),
  haltedBy: z.optional(sentence),
  notReady: z.optional(text()),
  mismatch: z.optional(
    z.object({
      revision: z.number(),
      planId: text(63),
      objects: list(text(), LIMITS.objects),
      wouldBeHeld: z.boolean(),
    }),
  ),
});

const FORCE = z.object({
  time,
  cause: z.optional(text(300)),
  planId: z.optional(text(63)),
  changes: z.optional(list(text(), LIMITS.lines)),
  approved: z.optional(z.boolean()),
  approvedBy: z.optional(text()),
  revision: z.optional(z.number()),
  outcome: z.optional(text(63)),
  message: z.optional(text(300)),
});

const PAUSE = z.object({ time, on: sentence, user: z.optional(text()), reason: z.optional(text()) });

export type ControllerId = Readonly<z.infer<typeof CONTROLLER>>;
export type RecordedVerdict = Readonly<z.infer<typeof VERDICT>>;

/** The newest entry comes first. */
export interface History {
  readonly forces: readonly PastForce[];
  readonly pauseHistory?: readonly PastPause[];
}

/** Each part is read by itself, and one that is garbled is unset. */
export interface ReleaseRecord extends History {
  readonly releaseUID?: string;
  readonly controller?: ControllerId;
  readonly verdict?: RecordedVerdict;
  /** The tracer's own. */
  readonly memory?: object;
}

export function parseRecord(object: unknown): ReleaseRecord {
  const status = field(object, 'status');
  const entries = <T>(key: string, entry: z.ZodMiniType<T>): T[] =>
    arrayAt(status, key)
      .slice(0, LIMITS.forces)
      .flatMap((each) => entry.safeParse(each).data ?? []);
  const pauses = entries('pauseHistory', PAUSE);
  return {
    ...headOf(object),
    verdict: VERDICT.safeParse(status).data,
    forces: entries('forces', FORCE),
    pauseHistory: pauses.length > 0 ? pauses : undefined,
    memory: memoryIn(object),
  };
}

/** Whose record it is. */
export function headOf(object: unknown): Pick<ReleaseRecord, 'releaseUID' | 'controller'> {
  return {
    releaseUID: stringAt(object, 'spec', 'releaseUID'),
    controller: CONTROLLER.safeParse(field(object, 'status', 'controller')).data,
  };
}

/** The tracer's memory, if the record is that of this very release. */
export function recallFrom(object: unknown, releaseUID: string): object | undefined {
  return headOf(object).releaseUID === releaseUID ? memoryIn(object) : undefined;
}

function memoryIn(object: unknown): object | undefined {
  const memory = field(object, 'status', 'memory');
  return isRecord(memory) && Buffer.byteLength(JSON.stringify(memory)) <= LIMITS.memoryBytes
    ? memory
    : undefined;
}

/** The `spec` and `status` to store, as the API server will give them back. */
export function formatRecord({ releaseUID, verdict, ...rest }: ReleaseRecord): unknown {
  const { controller, forces, pauseHistory, memory } = parseRecord({ status: rest });
  return parseJson(
    JSON.stringify({
      spec: { releaseUID },
      status: { controller, ...verdict, forces, pauseHistory, memory },
    }),
  );
}

/** Cuts a status to the format's bounds, and drops every field that the format does not have. */
export function verdictToRecord(status: Status): RecordedVerdict {
  const { dryRun, missing } = status;
  const plan = dryRun && { ...status, dryRun };
  const cut = VERDICT.parse({ ...status, plan, missing: missing.length > 0 ? missing : undefined });
  return cut.plan && itemsIn(cut.plan) < itemsIn(plan)
    ? { ...cut, plan: { ...cut.plan, truncated: true } }
    : cut;
}

const GARBLED = {
  standing: 'unknown',
  reason: 'InvalidInput',
  message: 'its ReleaseTrace is garbled; delete it, and the controller writes a new one',
} as const;

export function statusFromRecord(ref: Ref, { verdict, forces, pauseHistory }: ReleaseRecord): Status {
  const base = { ...BLANK, ...ref, forces, pauseHistory, lastForce: forces[0] };
  if (verdict === undefined) return { ...base, ...GARBLED };
  const { plan, missing = [], ...rest } = verdict;
  const { truncated, notes = [], ...parts } = plan ?? {};
  const cut = truncated ? ['this is only a part of the plan; `rendergate trace` shows all of it'] : [];
  // In a record of 0.3.0, only `hold` has the hold's code.
  return {
    ...base,
    ...rest,
    ...parts,
    missing,
    reason: verdict.hold ?? verdict.reason,
    notes: [...notes, ...cut],
  };
}

function itemsIn(plan: RecordedVerdict['plan']): number {
  if (plan === undefined) return 0;
  const changes = [...plan.changes, ...plan.sideEffects];
  const lists = [changes, plan.restarts, plan.hooks, plan.holds, plan.notes];
  return [...lists, ...changes.map(({ fields }) => fields)].reduce((sum, { length }) => sum + length, 0);
}

/** It has none of the release's labels, or Flux and Argo CD would take it for an object of their own. */
export function metadataFor({ apiVersion, kind, metadata }: KubeObject): object {
  const { namespace, name, uid } = metadata;
  return { namespace, name, ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] };
}

/** Whether two are the same installation, which may have been switched to or from `--observe`. */
export function isSameController(a: ControllerId | undefined, b: ControllerId): boolean {
  return a?.namespace === b.namespace && a.lease === b.lease && a.selector === b.selector;
}
