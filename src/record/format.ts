/**
 * The ReleaseTrace as it is stored. Later versions must read it, so fields are only ever added. The same schemas
 * bound what is written and what is read.
 */
import * as z from 'zod/mini';
import { arrayAt, field, isRecord, parseJson, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import type { Reason } from '../domain/reasons.js';
import { isValidName, isValidNamespace, type Kind } from '../domain/refs.js';
import { oneLine } from '../domain/text.js';
import { parseTime } from '../domain/time.js';
import type { HarmCode } from '../domain/trace/harms.js';
import { ACTIONS } from '../domain/trace/policy.js';
import { STATES } from '../domain/verdicts.js';
import { STANDINGS } from '../report/model.js';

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
});

const PLAN = z.object({
  changes: list(change, LIMITS.objects),
  sideEffects: list(change, LIMITS.holds),
  restarts: list(z.object(ref), LIMITS.objects),
  hooks: list(z.object({ ...ref, events: list(text(63), LIMITS.lines) }), LIMITS.holds),
  holds: list(
    z.object({
      code: word<HarmCode>(),
      reason: word<HarmCode>(),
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
  releaseGeneration: z.optional(z.number()),
  revision: z.optional(z.number()),
  standing: z.enum(STANDINGS),
  state: z.enum(STATES),
  reason: word<Reason>(),
  message: sentence,
  unserved: list(z.object(kind), LIMITS.lines),
  hold: z.optional(text(63)),
  cause: z.optional(sentence),
  causes: z.optional(list(z.object({ ...ref, name: z.optional(text()), change: text(63) }), LIMITS.objects)),
  planId: z.optional(z.string().check(z.regex(/^[\w-]{1,63}$/))),
  plan: z.optional(PLAN),
  nextAttempt: z.optional(text(63)),
  command: z.optional(sentence),
  force: z.optional(sentence),
  approve: z.optional(sentence),
  approval: z.optional(sentence),
  allowanceError: z.optional(sentence),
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
  cause: text(300),
  planId: z.optional(text(63)),
  changes: z.optional(list(text(), LIMITS.lines)),
  approved: z.optional(z.boolean()),
  revision: z.optional(z.number()),
  outcome: z.optional(text(63)),
  message: z.optional(text(300)),
});

export type ControllerId = Readonly<z.infer<typeof CONTROLLER>>;
export type RecordedVerdict = Readonly<z.infer<typeof VERDICT>>;
export type RecordedForce = Readonly<z.infer<typeof FORCE>>;

/** Each part is read by itself, and one that is garbled is unset. */
export interface ReleaseRecord {
  readonly releaseUID?: string;
  readonly controller?: ControllerId;
  readonly verdict?: RecordedVerdict;
  /** The newest comes first. */
  readonly forces: readonly RecordedForce[];
  /** The tracer's own. */
  readonly memory?: object;
}

export function parseRecord(object: unknown): ReleaseRecord {
  const status = field(object, 'status');
  return {
    ...headOf(object),
    verdict: VERDICT.safeParse(status).data,
    forces: arrayAt(status, 'forces')
      .slice(0, LIMITS.forces)
      .flatMap((force) => FORCE.safeParse(force).data ?? []),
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
  const { controller, forces, memory } = parseRecord({ status: rest });
  return parseJson(
    JSON.stringify({ spec: { releaseUID }, status: { controller, ...verdict, forces, memory } }),
  );
}

/** Cuts a verdict to the format's bounds, and drops every field that the format does not have. */
export function bounded(verdict: RecordedVerdict): RecordedVerdict {
  const cut = VERDICT.parse(verdict);
  const isCut = itemsIn(cut.plan) < itemsIn(verdict.plan);
  return cut.plan && isCut ? { ...cut, plan: { ...cut.plan, truncated: true } } : cut;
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
