/** What a ReleaseTrace keeps for the tracer, in `status.memory`. This is stored data: add to it, and change nothing. */
import * as z from 'zod/mini';
import { kindOf } from '../../domain/refs.js';
import { queryId } from '../../domain/trace/query.js';
import type { Baseline, Found } from './inputs.js';

const kind = { apiGroup: z.string(), kind: z.string() };
const query = { ...kind, namespace: z.optional(z.string()), name: z.optional(z.string()) };
const ref = z.object({ ...query, name: z.string() });
/** One part that is garbled takes no other with it. */
const part = <Shape extends z.core.$ZodShape>(
  shape: Shape,
): z.ZodMiniCatch<z.ZodMiniOptional<z.ZodMiniObject<Shape>>> =>
  z.catch(z.optional(z.object(shape)), undefined);

/** What a plan would write, in a form that is small and has no value, to check its upgrade against. */
const outline = z.object({
  planId: z.string(),
  revision: z.number(),
  /** A keyed digest of each object or field. */
  writes: z.array(z.string()),
  /** The objects that it adds or removes. */
  expected: z.array(z.object({ action: z.string(), ref })),
});
export type Outline = z.infer<typeof outline>;

const schema = z.object({
  version: z.literal(1),
  baseline: part({
    revision: z.number(),
    /** A member is its id and its version. Release 0.3.0 wrote a number after those, and lists of keys, which nothing needs. */
    lookups: z.array(
      z.object({
        ...query,
        own: z.boolean(),
        members: z.array(z.tuple([z.string(), z.string()], z.number())),
      }),
    ),
    tolerated: z.optional(z.record(z.string(), z.string())),
    claimOwners: z.optional(z.readonly(z.array(z.string()))),
    proven: part({ planId: z.string(), shrunk: z.readonly(z.array(z.string())) }),
  }),
  /** The last plans, one of which may be forced. */
  plans: z.catch(z.optional(z.array(outline)), undefined),
  /** The losses that the force waits for, and since when. */
  shrunk: part({ losses: z.array(z.string()), at: z.number() }),
  /** All that the verdict "in sync" rests on, so that the next process need not render to repeat it. */
  inSync: part({
    basis: z.string(),
    tracer: z.string(),
    apis: z.object({ groups: z.union([z.array(z.string()), z.literal('any')]), digest: z.string() }),
    unserved: z.array(z.object(kind)),
    dependencies: z.array(
      z.object({
        ...query,
        version: z.string(),
        found: z.optional(z.number()),
        inHub: z.optional(z.boolean()),
      }),
    ),
    objects: z.array(z.object({ ref, state: z.enum(['present', 'absent', 'unserved']) })),
  }),
});

export type Memory = z.infer<typeof schema>;

const MAX_BYTES = 256 * 1024;

/** Anything that is no memory of this version counts as none. */
export function parseMemory(json: unknown): Memory | undefined {
  return json === undefined ? undefined : schema.safeParse(json).data;
}

/** Leaves out what does not fit. Losing the verdict costs one render, so that goes first. */
export function bounded(memory: Memory): Memory {
  const smaller = [
    memory,
    { ...memory, inSync: undefined, plans: undefined },
    { ...memory, baseline: undefined },
  ];
  return smaller.find((each) => Buffer.byteLength(JSON.stringify(each)) <= MAX_BYTES) ?? { version: 1 };
}

export function storedBaseline(
  { inputs, tolerated, claimOwners, proven }: Baseline,
  revision: number,
): Memory['baseline'] {
  const lookups = [...inputs.values()].map(({ input, own, members }) => ({
    ...{ ...kindOf(input), namespace: input.namespace, name: input.name, own },
    members: members.map(({ id, version }): [string, string] => [id, version]),
  }));
  return { revision, lookups, tolerated, claimOwners, proven };
}

/** The baseline of another revision does not tell what this one was rendered from. */
export function recalledBaseline(memory: Memory | undefined, revision: number): Baseline | undefined {
  if (memory?.baseline?.revision !== revision) return undefined;
  const { lookups, tolerated, claimOwners, proven } = memory.baseline;
  const entries = lookups.map(({ own, members, ...asked }): [string, Found] => [
    queryId(asked),
    {
      own,
      input: { ...asked, version: '' },
      members: members.map(([id, version]) => ({ id, version })),
    },
  ]);
  return { inputs: new Map(entries), tolerated, claimOwners, proven };
}
