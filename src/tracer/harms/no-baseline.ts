/** Whether an input may have been lost, where nothing is known of what the lookups found before. */
import { distinct } from '../../domain/distinct.js';
import { listFew } from '../../domain/first-few.js';
import { stringAt } from '../../domain/json.js';
import { asText, overlap, valueAt, type Path } from '../../domain/paths.js';
import { refId, type Ref } from '../../domain/refs.js';
import { unlessPassing } from '../../domain/trace/failure.js';
import { describeQuery, queryId } from '../../domain/trace/query.js';
import { changedPaths } from '../compare/fields.js';
import { refOf } from '../inputs/inputs.js';
import type { Hidden } from '../render/answers.js';
import { bodyOf, type ManifestObject, type Render } from '../render/manifest.js';
import { anyDiffers } from '../upgrade/effects.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { alteredAnswers } from './altered.js';

/** Fields that the upgrade writes. Without paths, it adds the whole object, or without `next` removes it. */
export interface Write {
  readonly ref: Ref;
  readonly stored?: ManifestObject;
  readonly next?: ManifestObject;
  readonly paths: readonly Path[];
}

const UNKNOWN = 'the cause is unknown, as there is no record of the earlier inputs';
const MOST_EXPERIMENTS = 12;
const WORD = /[A-Za-z0-9]+|[^]/g;
/** Splitting a longer line would hold up the event loop. */
const LONGEST_LINE = 100_000;

/** The writes that may be a fall back, and the lists that may have shrunk. */
export async function unexplained(
  upgrade: Upgrade,
): Promise<{ writes: Write[]; why: string; shrunk: string[] }> {
  const planned = new Set(upgrade.trackedObjects.map(({ next }) => next?.id));
  const inputs = [...upgrade.inputs].flatMap(([id, found]) => (found.own || planned.has(id) ? [] : found));
  const absent = inputs.filter(({ members }) => members.length === 0).map(({ input }) => input);
  const lists = inputs.filter(({ input, members }) => input.name === undefined && members.length > 0);
  const due = inputs.length > 0 ? dueWrites(upgrade) : [];
  const writes = absent.length > 0 ? due : await defaultsIn(due, lists.length === inputs.length, upgrade);
  const shrunk = due.some(losesSomething)
    ? lists.map(({ input, members }) => `${queryId(input)} ${members.length}`)
    : [];
  const why = absent.length > 0 ? `not found: ${listFew(absent, 3, describeQuery)}; ${UNKNOWN}` : UNKNOWN;
  const isSuspect = writes.some(({ next }) => next) || shrunk.length > 0;
  return isSuspect && !(await cameLate(upgrade)) ? { writes, why, shrunk } : { writes: [], why, shrunk: [] };
}

/** What the upgrade writes because a render differs. An object that is restored as it was is not among them. */
export function dueWrites({ effects }: Upgrade): Write[] {
  return effects.flatMap(({ action, due, paths, tracked: { ref, stored, next } }) =>
    due && (action !== 'Restore' || paths.length > 0) ? { ref, stored, next, paths } : [],
  );
}

/**
 * The fields that turn empty, or become what they are with every lookup empty and stay so when the inputs are altered.
 * A chart that fails without its inputs has no defaults.
 */
async function defaultsIn(
  writes: readonly Write[],
  onlyLists: boolean,
  { whatIf, lookups }: Upgrade,
): Promise<Write[]> {
  const asIn = (render: Render | undefined, suspects: readonly Write[]): Write[] => {
    const byId = new Map(render?.objects.map((object) => [object.id, object]));
    return suspects.flatMap((write) => {
      const { stored, next } = write;
      if (next === undefined || stored === undefined) return next && byId.has(next.id) ? write : [];
      const [old, now, other] = [stored, next, byId.get(next.id)].map((object) => object && bodyOf(object));
      const paths = write.paths.filter((path) => {
        const [before, after] = [valueAt(old, path), valueAt(now, path)];
        // A key that goes with a member of a list is waited for instead.
        if (after === undefined || after === '')
          return asText(before) !== '' && !(after === undefined && onlyLists);
        return other !== undefined && hasSameChange(before, after, valueAt(other, path));
      });
      return paths.length > 0 ? { ...write, paths } : [];
    });
  };
  const asIfEmpty = asIn(writes.length > 0 ? await whatIf('empty') : undefined, writes);
  const altered = asIfEmpty.length > 0 ? await whatIf(alteredAnswers(lookups)) : undefined;
  return altered ? asIn(altered, asIfEmpty) : asIfEmpty;
}

/** Whether `other` has the new value or, since several inputs may share a text, the words that are new in one of its lines. */
export function hasSameChange(before: unknown, after: unknown, other: unknown): boolean {
  if (asText(after) === asText(other)) return true;
  if (typeof before !== 'string' || typeof after !== 'string' || typeof other !== 'string') return false;
  const [old = [], lines = [], others = []] = [before, after, other].map((text) => text.split('\n'));
  return (
    lines.length === old.length &&
    lines.length === others.length &&
    lines.some(
      (line, index) =>
        line !== old[index] && `\n${others[index] ?? ''}\n`.includes(newWords(old[index] ?? '', line)),
    )
  );
}

/** The words in which a line has changed, with the character on either side. */
function newWords(before: string, after: string): string {
  if (Math.max(before.length, after.length) > LONGEST_LINE) return `\n${after}\n`;
  const [old = [], now = []] = [before, after].map((line): string[] => line.match(WORD) ?? []);
  const most = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === now[start]) start++;
  while (start + end < most && old.at(-1 - end) === now.at(-1 - end)) end++;
  const words = now.slice(start, now.length - end).join('');
  return `${now[start - 1]?.at(-1) ?? '\n'}${words}${now[now.length - end]?.[0] ?? '\n'}`;
}

/** Anything that the release would lose may be a member of a list that is being replaced. */
function losesSomething({ stored, next, paths }: Write): boolean {
  const [old, now] = [stored, next].map((object) => object && bodyOf(object));
  return (
    next === undefined ||
    paths.some((path) => {
      const [before, after] = [asText(valueAt(old, path)), asText(valueAt(now, path))];
      return after.length < before.length || Number(after) < Number(before);
    })
  );
}

/** Whether hiding some of the objects or APIs that exist now gives the stored manifest. Then they came late, and nothing was lost. */
export async function cameLate(upgrade: Upgrade): Promise<boolean> {
  const { render, release, absent } = upgrade.subject;
  if (!anyDiffers(upgrade.reproduction.compared, absent)) return true;
  for (const overrides of latecomersOf(upgrade).slice(0, MOST_EXPERIMENTS)) {
    const without = await render({ mode: release.mode, overrides }).catch(unlessPassing);
    if (without && isAsStored(without, upgrade)) return true;
  }
  return false;
}

/** What may have come since the stored revision, the likeliest first. */
function latecomersOf({ lookups, effects, subject: { release, vocabulary } }: Upgrade): Hidden[] {
  const found = lookups.flatMap(({ query, objects }) =>
    objects.map((object) => ({
      id: refId(refOf(query, object)),
      isNamed: query.name !== undefined,
      // The time of creation is cut to the second.
      isNew:
        Date.parse(stringAt(object, 'metadata', 'creationTimestamp') ?? '') + 1000 >
        (release.deployedAt ?? 0),
    })),
  );
  const own = new Set(effects.map(({ tracked }) => tracked.stored?.id));
  const recent = found.filter(({ id, isNew }) => isNew && !own.has(id));
  const added = effects.flatMap(({ action, tracked }) => (action === 'Add' ? tracked.ref.apiGroup : []));
  const asked = vocabulary.apiGroups;
  const addedGroups = added.filter((group) => group.includes('.') && (asked?.has(group) ?? true));
  const hiding = (objects: typeof found, groups: readonly string[] = []): Hidden => ({
    objects: new Set(objects.map(({ id }) => id)),
    groups: new Set(groups),
  });
  const all = [
    hiding(recent, addedGroups),
    hiding(recent),
    ...[...addedGroups, ...(asked ?? [])]
      .filter((group) => group.includes('.'))
      .map((group) => hiding([], [group])),
    ...found.filter(({ isNamed }) => isNamed).map((one) => hiding([one])),
    hiding(found),
  ].filter(({ objects, groups }) => objects.size + groups.size > 0);
  const keyOf = ({ objects, groups }: Hidden): string => [...objects, ...groups].join();
  const once = new Set(distinct(all.toReversed(), keyOf));
  return all.filter((hidden) => once.has(hidden));
}

/** Whether a render differs from the stored manifest only where renders differ for no reason, as in a random value. */
function isAsStored({ objects }: Render, { reproduction, subject }: Upgrade): boolean {
  const byId = new Map(objects.map((object) => [object.id, object]));
  return (
    objects.length === subject.stored.objects.length &&
    reproduction.compared.every(({ stored, renders: [render], paths }) => {
      if (stored === undefined) return !byId.has(render?.id ?? '');
      const other = byId.get(stored.id);
      // An object with a random name is not found by its id.
      if (other === undefined) return render !== undefined && render.id !== stored.id && paths.length === 0;
      if (other.json === stored.json) return true;
      const differences = (object: ManifestObject): Path[] => changedPaths(bodyOf(stored), [bodyOf(object)]);
      const random = (render ? differences(render) : []).filter(
        (path) => !paths.some((real) => overlap(real, path)),
      );
      return differences(other).every((path) => random.some((each) => overlap(each, path)));
    })
  );
}
