/**
 * The part of a status that a ReleaseTrace stores, from which its type comes too. Parsing cuts it to these bounds, both
 * when it is written and when it is read. Later versions must read it, and every field is public.
 */
import * as z from 'zod/mini';
import { STANDINGS, type Reason } from '../domain/reasons.js';
import { oneLine } from '../domain/text.js';
import { parseTime } from '../domain/time.js';
import type { HarmCode } from '../domain/trace/harms.js';
import { ACTIONS } from '../domain/trace/policy.js';

export const BOUNDS = { history: 20, objects: 50, holds: 20, lines: 10 } as const;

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
export const sentence = text(1000);
const kind = { apiGroup: text(), kind: text() };
const ref = { ...kind, namespace: z.optional(text()), name: text() };
const change = z.object({ action: z.enum(ACTIONS), ...ref, fields: list(text(), BOUNDS.lines) });

const flag = z.optional(z.boolean());
const remark = z.optional(sentence);

export const HOLD = z.object({
  code: word<HarmCode>(),
  message: sentence,
  object: z.optional(z.object(ref)),
  paths: list(text(), BOUNDS.lines),
});

/** What an upgrade would do. A release that is in sync has a plan only with `--always-plan`, and then no id. */
export const PLAN = z.object({
  changes: list(change, BOUNDS.objects),
  sideEffects: list(change, BOUNDS.holds),
  restarts: list(z.object(ref), BOUNDS.objects),
  hooks: list(z.object({ ...ref, events: list(text(63), BOUNDS.lines) }), BOUNDS.holds),
  /** The gravest comes first. */
  holds: list(HOLD, BOUNDS.holds),
  notes: list(sentence, BOUNDS.lines),
  dryRun: z.optional(z.enum(['passed', 'refused', 'skipped'])),
});

/** `stale` marks an object that exists, and that a force would change or remove. */
const missing = z.object({
  ...ref,
  detail: z.optional(text()),
  cluster: z.optional(z.literal('Hub')),
  stale: flag,
});
const cause = z.object({
  ...ref,
  name: z.optional(text()),
  change: z.enum(['created', 'changed', 'deleted']),
});

export const VERDICT = z.object({
  gate: z.optional(text()),
  /** The remote cluster that its objects are in, named by the Secret with the kubeconfig. */
  cluster: remark,
  /** Set if a release deploys to another namespace than its own. */
  targetNamespace: z.optional(text()),
  releaseGeneration: z.optional(z.number()),
  revision: z.optional(z.number()),
  standing: z.enum(STANDINGS),
  reason: word<Reason>(),
  message: sentence,
  /** The reason again, if the target is held or failed. */
  hold: z.optional(word<Reason>()),
  missing: z.prefault(list(missing, BOUNDS.holds), []),
  unserved: z.prefault(list(z.object(kind), BOUNDS.lines), []),
  cause: remark,
  causes: z.optional(list(cause, BOUNDS.objects)),
  planId: z.optional(z.string().check(z.regex(/^[\w-]{1,63}$/))),
  nextAttempt: z.optional(text(63)),
  /** The next step for a person. `approve` repeats it if it approves the plan. */
  command: remark,
  approve: remark,
  /** Someone has approved this plan, and it has not been forced yet. */
  approved: flag,
  /** Why `rendergate.dev/approve` does nothing, and what is wrong with `rendergate.dev/allow` and `/wave`. */
  approval: remark,
  allowanceError: remark,
  waveError: remark,
  /** The input whose halted rollout holds it. */
  haltedBy: remark,
  /** The reason that the target's own controller gives, if it is not ready. */
  notReady: remark,
  /** Set while the newest revision comes from a force that did not go as planned. */
  mismatch: z.optional(
    z.object({
      revision: z.number(),
      planId: text(63),
      objects: list(text(), BOUNDS.objects),
      wouldBeHeld: z.boolean(),
    }),
  ),
});

export const FORCE = z.object({
  time,
  cause: z.optional(text(300)),
  planId: z.optional(text(63)),
  changes: z.optional(list(text(), BOUNDS.lines)),
  approved: flag,
  /** This, like the user of a pause, is self-reported. */
  approvedBy: z.optional(text()),
  revision: z.optional(z.number()),
  /** A force that has not ended has none. */
  outcome: z.optional(text(63)),
  message: z.optional(text(300)),
});

export const PAUSE = z.object({ time, on: sentence, user: z.optional(text()), reason: z.optional(text()) });
