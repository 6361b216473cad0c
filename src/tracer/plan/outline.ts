/** Checks a force against its plan, by comparing the revision that it stored with the one before. */
import { createHash, createHmac } from 'node:crypto';
import { distinct } from '../../domain/distinct.js';
import { groupBy } from '../../domain/group-by.js';
import { formatPath, overlap, valueAt, type Path } from '../../domain/paths.js';
import { kindId, kindOf, refId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Deviation } from '../../domain/trace/finding.js';
import type { Harm } from '../../domain/trace/harms.js';
import type { Forecast } from '../../domain/trace/plan.js';
import type { Renderable } from '../../flux/stored-release.js';
import { changedPaths } from '../compare/fields.js';
import { lookupOf } from '../inputs/inputs.js';
import { inputChanges } from '../upgrade/reproduce.js';
import type { Outline } from '../inputs/memory.js';
import { bodyOf, type Render } from '../render/manifest.js';
import { isWorkload } from '../upgrade/restarts.js';
import { running } from '../upgrade/settings.js';
import type { Subject } from '../upgrade/subject.js';

/** One difference between two manifests, or a hook that runs. Only a `Change` has a path. */
interface Write {
  readonly action: 'Add' | 'Change' | 'Remove' | 'RunHook';
  readonly ref: Ref;
  readonly path: Path;
}

/** `renders` are the real upgrade and the pinned one. What only one of them writes has a random name or key, and stands for one other. */
export function outlineOf(
  { id, revision, changes }: Forecast,
  renders: readonly Render[],
  subject: Subject,
): Outline {
  const key = keyOf(subject.stored);
  const writes = renders.map((render) => writesOf(subject.stored, render, subject));
  const tokens = writes.map((each) => new Set(each.map((write) => tokenOf(write, key))));
  const isStable = (token: string): boolean => tokens.every((each) => each.has(token));
  const [random = []] = writes
    .map((each) => each.filter((write) => !isStable(tokenOf(write, key))))
    .sort((a, b) => b.length - a.length);
  const planned = [
    ...[...(tokens[0] ?? [])].filter(isStable),
    ...random.map((write) => tokenOf(widened(write), key)),
  ];
  const expected = changes
    .filter((change) => isStable(tokenOf({ ...change, ref: change, path: [] }, key)))
    .map(({ action, namespace, name, ...kind }) => ({ action, ref: { ...kindOf(kind), namespace, name } }));
  return { planId: id, revision, writes: planned.sort(), expected };
}

/** Resolves to undefined if `forced` is as planned, or is not the revision that followed the plan. */
export async function checkForce(
  outline: Outline,
  forced: Renderable,
  subject: Subject,
): Promise<Deviation | undefined> {
  const before = forced.revision === outline.revision + 1 ? await subject.previous() : undefined;
  if (before === undefined) return undefined;
  const after = await subject.parse(forced);
  const [planned, key] = [groupBy(outline.writes, (token) => token), keyOf(before)];
  const isNamed = (write: Write): boolean =>
    [write, ...write.path.map((_, depth) => ({ ...write, path: write.path.slice(0, depth) }))].some((each) =>
      planned.has(tokenOf(each, key)),
    );
  const writes = writesOf(before, after, subject);
  const others = groupBy(
    writes.filter((write) => !isNamed(write)),
    (write) => tokenOf(widened(write), key),
  );
  const unplanned = [...others].flatMap(([token, alike]) =>
    alike.length > (planned.get(token)?.length ?? 0) ? alike : [],
  );
  const done = new Set(writes.map(({ action, ref }) => `${action} ${refId(ref)}`));
  const undone = outline.expected.filter(({ action, ref }) => !done.has(`${action} ${refId(ref)}`));
  const objects = distinct(
    [...unplanned, ...undone].map(({ ref }) => ref),
    refId,
  );
  if (objects.length === 0) return undefined;

  const hasLoss = inputChanges(subject, after, subject.baseline).some(
    ({ query, state, fields = [] }) =>
      (state === 'lost' && query.name !== undefined) || fields.some(({ type }) => type === 'lost'),
  );
  const harms = unplanned.flatMap(({ action, ref: object, path }): Harm[] => {
    const isKept =
      sameKind(object, SECRET) && path[0] === 'data' && lookupOf(object, subject.answers.lookups);
    const codes = [
      action,
      action === 'RunHook' && 'RunNewHook',
      action === 'Change' && isWorkload(object) && overlap(path, ['spec', 'template']) && 'Restart',
      (action === 'Change' || action === 'Add') && hasLoss && 'FallBack',
      isKept ? 'WouldRegenerateSecret' : false,
    ] as const;
    return codes.flatMap((code) => (code ? { code, object } : []));
  });
  return { revision: outline.revision + 1, planId: outline.planId, objects, harms };
}

function writesOf(before: Pick<Render, 'objects'>, after: Render, subject: Subject): Write[] {
  const old = new Map(before.objects.map((object) => [object.id, object]));
  const ids = new Set(after.objects.map(({ id }) => id));
  return [
    ...after.objects.flatMap((object): Write[] => {
      const [was, { ref }] = [old.get(object.id), object];
      if (was === undefined) return [{ action: 'Add', ref, path: [] }];
      const paths = was.json === object.json ? [] : changedPaths(bodyOf(was), bodyOf(object));
      // Where a chart ranges over an unsorted map, a position in a list means nothing.
      const cut = (path: Path): Path => {
        const index = ['keys', 'values'].some((name) => subject.vocabulary.calls(name))
          ? path.findIndex((step) => typeof step === 'number')
          : -1;
        return index === -1 ? path : path.slice(0, index);
      };
      // Versions of Helm differ in how many newlines they keep at the end of a document.
      const isEdited = (path: Path): boolean =>
        textAt(was, path) === undefined || textAt(was, path) !== textAt(object, path);
      return paths.filter(isEdited).map((path) => ({ action: 'Change', ref, path: cut(path) }));
    }),
    ...before.objects.flatMap(({ id, ref, kept }): Write[] =>
      ids.has(id) || kept ? [] : [{ action: 'Remove', ref, path: [] }],
    ),
    ...running(after.hooks, subject).map(({ ref }): Write => ({ action: 'RunHook', ref, path: [] })),
  ];
}

function textAt(object: Render['objects'][number], path: Path): string | undefined {
  const value = valueAt(bodyOf(object), path);
  return typeof value === 'string' ? value.trimEnd() : undefined;
}

/** The same write to any object of that kind, or to any key of that map. */
function widened({ action, ref, path }: Write): Write {
  return path.length > 0
    ? { action, ref, path: [...path.slice(0, -1), '*'] }
    : { action, ref: { ...ref, name: '*' }, path };
}

/** An outline is stored, and a name or a key may come from a Secret. So it has only digests, keyed by the whole manifest. */
function tokenOf(
  { action, ref, path }: Omit<Write, 'action'> & { readonly action: string },
  key: Buffer,
): string {
  const text = [action, kindId(ref), ref.namespace, ref.name, formatPath(path)].join('/');
  return createHmac('sha256', key).update(text).digest('base64').slice(0, 12);
}

function keyOf({ objects }: Pick<Render, 'objects'>): Buffer {
  return objects.reduce((digest, { json }) => digest.update(json), createHash('sha256')).digest();
}
