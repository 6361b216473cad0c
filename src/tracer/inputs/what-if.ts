/** Other inputs than the real ones, made from what has changed. A render on each shows what that change explains. */
import { field, isRecord } from '../../domain/json.js';
import { valueAt, withValueAt, type Path } from '../../domain/paths.js';
import { holdsKeys, refId, sameKind, SECRET } from '../../domain/refs.js';
import { queryId } from '../../domain/trace/query.js';
import type { Vocabulary } from '../load/vocabulary.js';
import type { Lookup, Overrides } from '../render/answers.js';
import { mapScalars, throughBase64 } from './alter.js';
import { isEncoded, textOf, type ChangedInput, type FieldChange } from './changes.js';
import { refOf } from './inputs.js';
import { withEveryKey } from './text-keys.js';

type Replacement = readonly [id: string, object: unknown];

/** It is a number, a name and a host alike, so few charts refuse it. */
const FILLER = '7357';
const OWN_METADATA = ['labels', 'annotations', 'uid', 'resourceVersion', 'generation'];

/** The values that have changed or arrived, each passed through `change`. */
export function withChangedValues(
  inputs: readonly ChangedInput[],
  change: (text: string) => string,
): Overrides {
  return replacing(
    inputs.flatMap((input): Replacement[] => {
      const edit = (object: unknown, path: Path): unknown => {
        const value = valueAt(object, path);
        const changed = mapScalars(value, isEncoded(path, input.query) ? throughBase64(change) : change);
        return value === undefined ? object : withValueAt(object, path, changed);
      };
      return input.now === undefined ? [] : [[input.id, changedPathsOf(input).reduce(edit, input.now)]];
    }),
  );
}

/** Those values as texts, with what stood in their place before, if that is known. */
export function changedTexts(inputs: readonly ChangedInput[]): string[] {
  const texts: string[] = [];
  for (const input of inputs)
    for (const path of changedPathsOf(input))
      for (const object of [input.old, input.now])
        mapScalars(valueAt(object, path), (text) => void texts.push(textOf(text, path, input.query)));
  return texts;
}

/** Without the old content, any value may have changed. A lookup by name gives the chart no name that it did not have. */
function changedPathsOf({ query, now, old, fields }: ChangedInput): Path[] {
  // A flag that has come, such as `unschedulable`, is tried by hiding it. What it switches is no copy of it.
  const isValue = ({ path, type }: FieldChange): boolean =>
    type !== 'lost' && !(type === 'arrived' && valueAt(now, path) === true);
  if (fields) return fields.filter(isValue).map(({ path }) => path);
  const object = now ?? old;
  const parts = Object.keys(isRecord(object) ? object : {}).filter(
    (key) => !/^(apiVersion|kind|metadata)$/.test(key),
  );
  const metadata = query.name === undefined ? [...OWN_METADATA, 'name'] : OWN_METADATA;
  return [...parts.map((key) => [key]), ...metadata.map((key) => ['metadata', key])];
}

/** Without the objects, keys and items that have arrived. The status of the release's own object comes after it. */
export function withoutArrivals(inputs: readonly ChangedInput[]): Overrides {
  return replacing(
    inputs.flatMap((input): Replacement[] => {
      const { id, state, isOwn, now, fields } = input;
      if (state === 'arrived') return [[id, undefined]];
      if (fields) return undoing(input, ['arrived']);
      return isOwn && field(now, 'status') !== undefined ? [[id, withValueAt(now, ['status'], {})]] : [];
    }),
  );
}

/** With every list as it was: the members of a looked-up list, and the items of an array or a text. */
export function withOldLists(inputs: readonly ChangedInput[]): Overrides {
  const replacements = inputs.flatMap((input): Replacement[] => {
    const { query, id, state, old } = input;
    if (query.name !== undefined) return undoing(input, ['shrunk']);
    if (state === 'changed') return undoing(input, ['shrunk', 'changed', 'arrived']);
    return id === '' ? [] : [[id, old]];
  });
  return replacing(replacements);
}

/** With nothing left in the lists that have lost members or items, or may have. */
export function withEmptyLists(inputs: readonly ChangedInput[], lookups: readonly Lookup[]): Overrides[] {
  const lists = new Set(inputs.flatMap(({ query }) => (query.name === undefined ? queryId(query) : [])));
  const members = lookups.flatMap(({ query, objects }) =>
    lists.has(queryId(query))
      ? objects.map((object): Replacement => [refId(refOf(query, object)), undefined])
      : [],
  );
  const emptied = inputs.flatMap(({ id, now, fields = [] }): Replacement[] => {
    const empty = (object: unknown, { path }: FieldChange): unknown =>
      withValueAt(object, path, Array.isArray(valueAt(object, path)) ? [] : '');
    const shrunk = fields.filter(({ type }) => type === 'shrunk');
    return shrunk.length > 0 ? [[id, shrunk.reduce(empty, now)]] : [];
  });
  return [{ ...replacing(members), onlyInLists: true }, replacing(emptied)].filter(
    ({ objects }) => objects?.size,
  );
}

/**
 * With what has been lost put back. Where that is unknown, an object that may have gone is made up, and so is every
 * key that the chart names and that an input, or a YAML or JSON text in it, lacks.
 */
export function withLossesUndone(inputs: readonly ChangedInput[], vocabulary: Vocabulary): Overrides {
  return replacing(
    inputs.flatMap((input): Replacement[] => {
      const { query, id, state, isOwn, isCertain, old, now, fields } = input;
      if (fields) return undoing(input, ['lost']);
      if (isOwn || query.name === undefined || (state === 'arrived' && isCertain)) return [];
      if (old !== undefined) return [[id, old]];
      const hasData = holdsKeys(query);
      if (now !== undefined && !hasData) return [];
      const filler = sameKind(query, SECRET) ? Buffer.from(FILLER).toString('base64') : FILLER;
      const inText = (text: string): string => withEveryKey(text, vocabulary.keys, FILLER);
      const fill = sameKind(query, SECRET) ? throughBase64(inText) : inText;
      const had = Object.entries(isRecord(now) && isRecord(now.data) ? now.data : {});
      const data = [
        ...(hasData ? vocabulary.keys : []).map((key) => [key, filler] as const),
        ...had.flatMap(([key, value]) => (value ? [[key, mapScalars(value, fill)] as const] : [])),
      ];
      const metadata = { namespace: query.namespace, name: query.name, labels: {}, annotations: {} };
      return [
        [id, withValueAt(now ?? { metadata, spec: {}, status: {} }, ['data'], Object.fromEntries(data))],
      ];
    }),
  );
}

function undoing(
  { id, old, now, fields = [] }: ChangedInput,
  types: readonly FieldChange['type'][],
): Replacement[] {
  const paths = fields.flatMap(({ path, type }) => (types.includes(type) ? [path] : []));
  const undone = paths.reduce((object, path) => withValueAt(object, path, valueAt(old, path)), now);
  return paths.length > 0 ? [[id, undone]] : [];
}

export function replacing(replacements: Iterable<Replacement>): Overrides {
  return { objects: new Map(replacements) };
}
