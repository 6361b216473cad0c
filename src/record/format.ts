/** The ReleaseTrace as it is stored. Later versions must read it, and ignore the fields that they lack. */
import * as z from 'zod/mini';
import { arrayAt, field, isRecord, parseJson, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { isValidName, isValidNamespace, type Kind, type Ref } from '../domain/refs.js';
import { BLANK, type PastForce, type PastPause, type Status } from '../report/model.js';
import { BOUNDS, FORCE, PAUSE, PLAN, sentence, VERDICT } from '../report/schema.js';

export const RELEASE_TRACE: Kind = { apiGroup: 'rendergate.dev', kind: 'ReleaseTrace' };

export const LIMITS = { memoryBytes: 256 * 1024 } as const;

const CONTROLLER = z.object({
  namespace: z.string().check(z.refine(isValidNamespace)),
  lease: z.optional(z.string().check(z.refine(isValidName))),
  selector: z.optional(sentence),
  observe: z.optional(z.boolean()),
  /** What it has to say about helm-controller. */
  warning: z.optional(sentence),
});

/** `truncated`: one of the plan's lists has been cut short. */
const RECORDED = z.extend(VERDICT, {
  plan: z.optional(z.extend(PLAN, { truncated: z.optional(z.boolean()) })),
});

export type ControllerId = Readonly<z.infer<typeof CONTROLLER>>;
export type RecordedVerdict = Readonly<z.infer<typeof RECORDED>>;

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
      .slice(0, BOUNDS.history)
      .flatMap((each) => entry.safeParse(each).data ?? []);
  const pauses = entries('pauseHistory', PAUSE);
  return {
    ...headOf(object),
    verdict: RECORDED.safeParse(status).data,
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
  const plan = status.dryRun && status;
  const cut = RECORDED.parse({ ...status, plan });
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
  const { plan, ...rest } = verdict;
  const { truncated, notes = [], ...parts } = plan ?? {};
  const cut = truncated ? ['this is only a part of the plan; `rendergate trace` shows all of it'] : [];
  // In a record of 0.3.0, only `hold` has the hold's code.
  return {
    ...base,
    ...rest,
    ...parts,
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
