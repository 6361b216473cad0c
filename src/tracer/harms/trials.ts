/** The experiments that can explain a write, given what is known of the inputs' past. Each list has the likeliest first. */
import { listFew } from '../../domain/first-few.js';
import { holdsKeys, refId } from '../../domain/refs.js';
import { queryId } from '../../domain/trace/query.js';
import { isBuiltIn } from '../../flux/built-in-kinds.js';
import { isWord, itemsIn, tokensOf } from '../compare/words.js';
import { alterText, mapScalars } from '../inputs/alter.js';
import { describeLosses, type ChangedInput } from '../inputs/changes.js';
import { changedApis, refOf, type Baseline } from '../inputs/inputs.js';
import {
  changedTexts,
  replacing,
  withChangedValues,
  withEmptyLists,
  withLossesUndone,
  withOldLists,
  withoutArrivals,
} from '../inputs/what-if.js';
import { structureOf } from '../inputs/text-keys.js';
import type { Experiment } from '../upgrade/experiments.js';
import { findOwnObjects, type OwnObjects } from '../upgrade/own-objects.js';
import { inputChanges } from '../upgrade/reproduce.js';
import type { Subject } from '../upgrade/subject.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { KUBERNETES } from '../load/vocabulary.js';

export interface Trials {
  /** Whether the old content of every changed input is known, so that only what has really changed is altered. */
  readonly isExact: boolean;
  readonly hasBaseline: boolean;
  readonly hasCause: boolean;
  /** The changed values, old and new, which count as one word each. */
  readonly values: readonly string[];
  /** The items of every value that the inputs have now. */
  readonly items: () => ReadonlySet<string>;
  readonly altered: readonly Experiment[];
  /** Each hides a group of arrivals. Its parts are tried if that is too much. */
  readonly withoutArrivals: readonly { readonly all: Experiment; readonly parts: readonly Experiment[] }[];
  /** Unset if no list is known to have changed. `only`: nothing else has changed, but the old members are unknown. */
  readonly oldLists?: Experiment | 'only';
  readonly emptyLists: readonly Experiment[];
  readonly lossesUndone: Experiment;
  /** The same, if what seems to have arrived was deleted and came back with fewer keys. */
  readonly anyLossUndone: () => Experiment;
  /** Installs that find neither what the release has generated, nor an input that may have come since. */
  readonly firstInstalls: readonly Experiment[];
  readonly own: OwnObjects;
  readonly withoutOwn: Experiment;
  /** The stored revision's mode, with every input of others altered. */
  readonly alteredThen: () => Experiment[];
  /** For a hold's message. */
  readonly why: string;
}

const MOST_PARTS = 6;
const NO_RECORD = 'there is no record of the earlier inputs';
const NO_CAUSE = 'no input explains it; another Helm, or a subchart that has changed under its version, may';

/** `isEdit`: an edit may point the chart at an input that was never there. */
export async function trialsFor(
  upgrade: Upgrade,
  baseline: Baseline | undefined,
  isEdit = false,
): Promise<Trials> {
  const { subject, reproduction } = upgrade;
  const { vocabulary, answers, release, stored } = subject;
  const changes = inputChanges(subject, reproduction.experiments.real, baseline);
  const present = changes.filter(({ now }) => now !== undefined);
  const isExact =
    baseline !== undefined &&
    present.every(({ state, isOwn, fields }) => state === 'arrived' || isOwn || fields);
  const alter = (text: string): string => alterText(text, vocabulary);
  // A value that the chart spells out is likely one that it filters by.
  const alterUnnamed = (text: string): string => (vocabulary.names(text) ? text : alter(text));
  const checkable = withoutSecondChoices(changes, subject, baseline);
  const alterations = (isExact ? [alter, alterUnnamed] : [alterUnnamed, alter]).map((change) =>
    withChangedValues(checkable, change),
  );
  const groups = arrivedGroups(upgrade, baseline);
  const kubernetes = mayBeNewer(subject, baseline) ? [{ olderKubernetes: true }] : [];
  const apis = [...(groups.length > 0 ? [{ hiddenGroups: groups }] : []), ...kubernetes];
  const own = await findOwnObjects(subject);
  const withoutOwn = replacing([...stored.objects, ...stored.hooks].map(({ id }) => [id, undefined]));
  // A chart may render a password only while an input exists, and generate it while a key of that is missing.
  const blanked = withChangedValues(present, () => '').objects;
  const blank = changes.map((each) => ({ ...each, old: each.old ?? blanked?.get(each.id) }));
  const firstInstall = (inputs: readonly ChangedInput[]): Experiment => {
    const earlier = inputs.flatMap(({ id, old, isOwn }) => (isOwn || id === '' ? [] : [[id, old] as const]));
    return { ...replacing([...earlier, ...(withoutOwn.objects ?? [])]), mode: 'install' };
  };
  // Taking a key away leaves no time on an object, so without a baseline any input may have lost one.
  const unnoticed = baseline
    ? []
    : everyInput(subject).filter(({ id }) => !changes.some((each) => each.id === id));
  const losses = [...changes, ...unnoticed].filter(
    ({ state }) => state !== 'absent' || baseline === undefined || isEdit,
  );
  const anyLossUndone = (): Experiment =>
    withLossesUndone(
      losses.map((each) => ({ ...each, isCertain: false })),
      vocabulary,
    );
  // Where the chart splits texts, a shorter one is a list that has lost members, even if it is joined again.
  const splits = ['split', 'splitList', 'regexSplit'].some((name) => vocabulary.calls(name));
  const withoutLists = (input: ChangedInput): ChangedInput => ({
    ...input,
    fields: input.fields?.filter(({ type }) => !splits || type !== 'shrunk'),
  });
  // What the release itself has written is the stored text, and no value of an input.
  const sources = changes.filter(({ isOwn, fields }) => !isOwn || fields).map(withoutLists);
  const texts = [...new Set(changedTexts(sources).flatMap(withItsValues))];
  const hasCause = changes.some(({ state }) => state !== 'absent') || apis.length > 0;
  const named = listFew(describeLosses(changes, vocabulary), 3, String);
  return {
    ...{ isExact, hasCause, own, withoutOwn },
    hasBaseline: baseline !== undefined,
    values: texts
      .filter((text) => isWord(text) && tokensOf(text).length > 1)
      .sort((a, b) => b.length - a.length),
    items: () => new Set(changedTexts(everyInput(subject)).flatMap(itemsIn)),
    altered: [...alterations, ...kubernetes, ...oneByOne(checkable, (one) => withChangedValues(one, alter))],
    withoutArrivals: [
      { all: withoutArrivals(changes), parts: oneByOne(present, withoutArrivals) },
      ...apis.map((all) => ({ all, parts: oneByOne(groups, (hiddenGroups) => ({ hiddenGroups })) })),
      // A chart looks up an object of a CRD only once that is served.
      { all: { ...withoutArrivals(changes), hiddenGroups: groups }, parts: [] },
    ],
    oldLists: oldListsOf(changes),
    emptyLists: withEmptyLists(changes, answers.lookups),
    lossesUndone: baseline ? withLossesUndone(losses, vocabulary) : anyLossUndone(),
    anyLossUndone,
    firstInstalls: [
      ...[changes, blank].map(firstInstall),
      ...oneByOne(changes, firstInstall),
      firstInstall([]),
    ],
    alteredThen: () =>
      [alter, alterUnnamed].map((change) => ({
        ...withChangedValues(everyInput(subject), change),
        mode: release.mode,
      })),
    why: baseline
      ? named || (hasCause ? 'the new value is not from an input, and may be a default' : NO_CAUSE)
      : [named, NO_RECORD].filter(Boolean).join(', and '),
  };
}

/** A chart may copy a value of a YAML or JSON text as it would a whole one. */
function withItsValues(text: string): string[] {
  const values = [text, text.trim()];
  mapScalars(structureOf(text), (value) => void values.push(value.trim()));
  return values;
}

/**
 * After a loss, a chart may take a second choice that is an input too. Putting the loss back shows that, but without the
 * old content only the keys of a ConfigMap or Secret can be made up. So an input counts only where no other loss can hide.
 */
function withoutSecondChoices(
  changes: readonly ChangedInput[],
  { apis, vocabulary }: Subject,
  baseline: Baseline | undefined,
): ChangedInput[] {
  const canBeMadeUp = ({ query }: ChangedInput): boolean => holdsKeys(query) && query.name !== undefined;
  const isUnknownChange = ({ state, isOwn, fields }: ChangedInput): boolean =>
    state === 'changed' && !isOwn && !fields;
  const hasOtherLoss =
    changes.some((each) => each.state === 'lost' && each.old === undefined && !canBeMadeUp(each)) ||
    changedApis(baseline, apis, vocabulary)?.some(({ change }) => change === 'deleted') === true;
  return changes.filter((input) => {
    const { query, state, now } = input;
    // A new member of a list may take the place of what another member has lost.
    if (state === 'arrived') return !changes.some((each) => each.query === query && isUnknownChange(each));
    if (!isUnknownChange(input)) return now !== undefined;
    const isNewlyRead = baseline?.inputs.has(queryId(query)) === false;
    return isNewlyRead ? !hasOtherLoss : canBeMadeUp(input);
  });
}

function oneByOne<T>(all: readonly T[], make: (one: T[]) => Experiment): Experiment[] {
  return all.length < 2 ? [] : all.slice(0, MOST_PARTS).map((one) => make([one]));
}

/** Each object of others that the chart finds, as if all of it had changed. */
function everyInput({ answers, stored }: Subject): ChangedInput[] {
  const owned = new Set([...stored.objects, ...stored.hooks].map(({ id }) => id));
  return answers.lookups
    .flatMap(({ query, objects }) => objects.map((now) => ({ query, now, id: refId(refOf(query, now)) })))
    .filter(({ id }) => !owned.has(id))
    .map((input) => ({ ...input, state: 'changed', isOwn: false, isCertain: false }));
}

function oldListsOf(changes: readonly ChangedInput[]): Trials['oldLists'] {
  const inputs = changes.filter(({ isOwn, state }) => !isOwn && state !== 'absent');
  if (inputs.every(({ id }) => id !== '')) return withOldLists(changes);
  return inputs.every(({ query, state }) => query.name === undefined && state !== 'changed')
    ? 'only'
    : undefined;
}

/** Without a record of the served APIs, any group may have come that the chart asks about or adds an object of. */
function arrivedGroups({ subject, effects }: Upgrade, baseline: Baseline | undefined): string[] {
  const { vocabulary, apis } = subject;
  const known = changedApis(baseline, apis, vocabulary)?.filter(({ change }) => change !== 'deleted');
  const added = effects.flatMap(({ action, tracked }) => (action === 'Add' ? tracked.ref.apiGroup : []));
  const asked = [...(vocabulary.apiGroups ?? [...added, ...vocabulary.namedGroups])];
  const groups = known?.map(({ name = '' }) => name) ?? asked;
  return [...new Set(groups)].filter(
    (apiGroup) => apiGroup.includes('.') && !isBuiltIn({ apiGroup, kind: '' }),
  );
}

function mayBeNewer({ vocabulary, apis }: Subject, baseline: Baseline | undefined): boolean {
  const known = changedApis(baseline, apis, vocabulary);
  return known ? known.some(({ kind }) => kind === KUBERNETES) : vocabulary.names('KubeVersion');
}
