/** Did the loss of an input matter? Each loss is put back for one more render, to see whether the output changes. */
import { isDeepStrictEqual } from 'node:util';
import { listFew } from '../../domain/first-few.js';
import { groupBy } from '../../domain/group-by.js';
import { formatPath, valueAt, type Path } from '../../domain/paths.js';
import { refId, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import { unlessPassing } from '../../domain/trace/failure.js';
import type { Harm } from '../../domain/trace/harms.js';
import { describeQuery, queryId } from '../../domain/trace/query.js';
import { zoneOfAnotherDay } from '../compare/variance.js';
import { compare } from '../compare/differences.js';
import type { Baseline, Found, Inputs, Member } from '../inputs/inputs.js';
import { describeLoss, idOfMember, lossesOf, newMembers, undoing, type Loss } from '../inputs/losses.js';
import type { Overrides } from '../render/answers.js';
import { bodyOf, type ManifestObject, type Render } from '../render/manifest.js';
import { running } from '../upgrade/settings.js';
import type { Subject } from '../upgrade/subject.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { cameLate, dueWrites, unexplained, type Write } from './no-baseline.js';

export interface Judgement {
  readonly harms: Harm[];
  /** The ids of the lost members and items that the force waits for, since they may be replaced. */
  readonly shrunk: readonly string[];
  readonly decisions?: Baseline['decisions'];
}

/** Beyond this many, losses and new members are not tried one by one. */
const MOST_TRIED = 8;

/** `isEdit`: the spec has changed, which explains a new lookup. */
export async function judgeLosses(
  upgrade: Upgrade,
  baseline = upgrade.subject.baseline,
  isEdit = false,
): Promise<Judgement> {
  if (baseline === undefined) {
    const { writes, why, shrunk } = await unexplained(upgrade);
    return { harms: [...harmsTo(writes, why, upgrade), ...emptiedSecrets(upgrade)], shrunk };
  }
  // The baseline knows nothing of a lookup that only an upgrade makes, and an object of the upgrade is no input.
  const isNews = ({ query, old }: Loss): boolean =>
    upgrade.reproducedQueries.has(queryId(query)) &&
    !upgrade.trackedObjects.some(({ next }) => next?.id === queryId(query)) &&
    (!isEdit || old !== undefined);
  const losses = lossesOf(baseline.inputs, upgrade.inputs).filter(
    (loss) => loss.type !== 'never-found' || isNews(loss),
  );
  const isReplaceable = ({ type }: Loss): boolean => type === 'member' || type === 'item';
  const gone = await thoseThatMatter(
    losses.filter((loss) => !isReplaceable(loss)),
    upgrade,
    baseline,
  );
  const fewer = await thoseThatMatter(losses.filter(isReplaceable), upgrade, baseline);

  const harms = harmsTo(gone.writes, listFew(gone.losses, 3, describeLoss), upgrade);
  const shrunk: string[] = [];
  for (const [id, lost] of groupBy(fewer.losses, ({ type, query }) =>
    type === 'member' ? queryId(query) : '',
  )) {
    const list = upgrade.inputs.get(id);
    if (list && !(await usesAny(list.members, list, upgrade)))
      harms.push(...harmsTo(fewer.writes, listFew(lost.slice(0, 1), 1, describeLoss), upgrade));
    else if (!list || !(await areReplaced(lost.length, list, upgrade, baseline)))
      shrunk.push(...lost.map((loss) => loss.id));
  }
  const matter = new Set([...gone.losses, ...fewer.losses]);
  return {
    harms: [...harms, ...(await lostKinds(upgrade, baseline)), ...emptiedSecrets(upgrade)],
    shrunk,
    decisions: Object.fromEntries(losses.map((loss) => [loss.id, matter.has(loss)])),
  };
}

/**
 * A release stays in sync after a loss that only a hook, or a branch that only an upgrade takes, depends on. Such a
 * loss must be remembered for the next force. Resolves to undefined if there is none.
 */
export async function lossesToRemember(subject: Subject, inputs: Inputs): Promise<Baseline['decisions']> {
  const { baseline, stored, vocabulary, release, render } = subject;
  const mayHide = stored.hooks.length > 0 || vocabulary.names('IsUpgrade') || vocabulary.names('IsInstall');
  const all = baseline && mayHide ? lossesOf(baseline.inputs, inputs) : [];
  const losses = all.filter(({ type }) => type === 'object' || type === 'value');
  const decisions = Object.fromEntries(losses.map(({ id }) => [id, true]));
  const isKnown = losses.every(({ old }) => old?.content !== undefined);
  if (losses.length === 0) return undefined;
  if (!isKnown && losses.some(({ id }) => baseline?.decisions?.[id])) return decisions;

  // Without the old content, the stored hooks have to show what it gave.
  const mode = isKnown ? { upgradeTo: release.revision + 1 } : release.mode;
  const [other, ...renders] =
    (await Promise.all([
      isKnown ? render({ mode, overrides: undoing(losses) }) : stored,
      render({ mode }),
      render({ mode, zone: zoneOfAnotherDay(Date.now()) }),
    ]).catch(unlessPassing)) ?? [];
  const writes = other ? await differences(other, renders, subject) : [];
  return writes.some(({ next }) => next && (isKnown || 'events' in next)) ? decisions : undefined;
}

/** Those of the losses that change the upgrade, and where they do. */
async function thoseThatMatter(
  losses: readonly Loss[],
  upgrade: Upgrade,
  { decisions = {} }: Baseline,
): Promise<{ losses: Loss[]; writes: Write[] }> {
  const known = losses.filter(({ old }) => old?.content !== undefined);
  const writes = known.length > 0 ? await differencesWith(undoing(known), upgrade) : [];
  const alone: Loss[] = [];
  for (const loss of writes.length > 0 && known.length > 1 && known.length <= MOST_TRIED ? known : [])
    if ((await differencesWith(undoing([loss]), upgrade)).length > 0) alone.push(loss);
  // Some matter only together.
  const tried = writes.length === 0 ? [] : alone.length > 0 ? alone : known;

  // Without its old content, a loss counts, unless it was found not to or the diff has another explanation.
  const untried = losses.filter(({ id, old }) => old?.content === undefined && decisions[id] !== false);
  const isExplained =
    untried.length === 0 ||
    (untried.every(({ id, type }) => decisions[id] === undefined && type !== 'never-found') &&
      (await cameLate(upgrade)));
  return isExplained
    ? { losses: tried, writes }
    : { losses: [...tried, ...untried], writes: [...writes, ...dueWrites(upgrade)] };
}

/** Where the upgrade differs from the one that these answers would give. */
async function differencesWith(overrides: Overrides, upgrade: Upgrade): Promise<Write[]> {
  const other = await upgrade.whatIf(overrides);
  const writes = other ? await differences(other, upgrade.renders, upgrade.subject) : dueWrites(upgrade);
  // An upgrade that recreates the lost object is a repair of it.
  return writes.filter(({ ref }) => !(overrides instanceof Map && overrides.has(refId(ref))));
}

/** Where objects and hooks that run differ, beyond what varies between `renders`. */
async function differences(other: Render, renders: readonly Render[], subject: Subject): Promise<Write[]> {
  const written = ({ objects, hooks }: Render): ManifestObject[] => [...objects, ...running(hooks, subject)];
  return (await compare(written(other), renders.map(written))).flatMap(
    ({ ref, stored, renders: [next], paths }) =>
      stored && next && paths.length === 0 ? [] : { ref, next, paths },
  );
}

/** Whether the chart uses any of these as a member of the list. Reading one by its name does not count. */
async function usesAny(members: readonly Member[], list: Found, upgrade: Upgrade): Promise<boolean> {
  if (members.length === 0) return false;
  const objects = new Set(members.map((member) => idOfMember(list.input, member)));
  const writes = await differencesWith({ objects, groups: new Set(), onlyFromLists: true }, upgrade);
  return writes.some(({ ref }) => !objects.has(refId(ref)));
}

/** Whether as many members that matter to the chart have come. */
async function areReplaced(
  count: number,
  list: Found,
  upgrade: Upgrade,
  { inputs }: Baseline,
): Promise<boolean> {
  const come = newMembers(list, inputs).slice(0, MOST_TRIED);
  let needed = count;
  for (const [index, member] of come.entries()) {
    if (needed === 0 || needed > come.length - index) break;
    if (await usesAny([member], list, upgrade)) needed--;
  }
  return needed === 0;
}

/** An input that went with its CRD is no longer looked up, and cannot be put back. */
async function lostKinds(upgrade: Upgrade, { inputs }: Baseline): Promise<Harm[]> {
  for (const [id, { input, own, members }] of inputs) {
    if (own || members.length === 0 || upgrade.inputs.has(id) || (await upgrade.subject.isServed(input)))
      continue;
    return harmsTo(
      dueWrites(upgrade),
      `${describeQuery(input)} is missing, and its kind is no longer served`,
      upgrade,
    );
  }
  return [];
}

/** A chart may write a password at the install only. No input is lost, and yet any upgrade would empty it. */
function emptiedSecrets(upgrade: Upgrade): Harm[] {
  const writes = upgrade.effects.flatMap(({ due, paths, tracked: { ref, stored, next } }) => {
    if (due || !sameKind(ref, SECRET) || !stored || !next) return [];
    const isEmptied = (path: Path): boolean => path[0] === 'data' && !!at(stored, path) && !at(next, path);
    return paths.some(isEmptied) ? { ref, next, paths: paths.filter(isEmptied) } : [];
  });
  return harmsTo(writes, 'the chart does not keep the value in an upgrade', upgrade);
}

/** One harm for each object. An object that would be removed has a hold of its own. */
function harmsTo(writes: readonly Write[], detail: string, { subject: { tried = [] } }: Upgrade): Harm[] {
  // Going back to what a failed release had before is the fix.
  const wasTried = (next: ManifestObject, path: Path): boolean =>
    tried
      .flat()
      .some(
        (old) =>
          old.id === next.id && (path.length === 0 || isDeepStrictEqual(at(old, path), at(next, path))),
      );
  const fields = writes.flatMap(({ ref, next, paths }): { ref: Ref; path: Path }[] =>
    (paths.length > 0 ? paths : [[]]).flatMap((path) => (next && !wasTried(next, path) ? { ref, path } : [])),
  );
  return [...groupBy(fields, ({ ref }) => refId(ref)).values()].map((found) => ({
    code: 'FallBack',
    object: found[0]?.ref,
    paths: [...new Set(found.map(({ path }) => formatPath(path)))].filter(Boolean),
    detail,
  }));
}

function at(object: ManifestObject, path: Path): unknown {
  return valueAt(bodyOf(object), path);
}
