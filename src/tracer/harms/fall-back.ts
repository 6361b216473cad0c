import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../domain/group-by.js';
import { formatPath, valueAt, type Path } from '../../domain/paths.js';
import { sameKind, SECRET } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { describeQuery } from '../../domain/trace/query.js';
import { noveltiesOf, type Novelty } from '../compare/novelty.js';
import { lookupOf } from '../inputs/inputs.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { bodyOf, type ManifestObject, type Render } from '../render/manifest.js';
import { alteredAnswers } from './altered.js';

/** A part of a change that may owe itself to an input's absence. An empty path is the whole of a new object. */
interface Suspect {
  readonly object: ManifestObject;
  readonly path: Path;
  readonly novelty: Novelty;
}

const PRESENT: Novelty = {
  text: '',
  loses: false,
  isIn: (other) => other !== undefined,
  isAllOf: (other) => other !== undefined,
};

/**
 * A field would follow an input, or a value of one, that has gone. This needs no memory: such a field is as it would be if
 * no lookup found anything, and stays so whatever the inputs that are found hold.
 */
export async function fallsBack(upgrade: Upgrade): Promise<Harm[]> {
  const { lookups, whatIf } = upgrade;
  if (lookups.length === 0) return [];
  const { emptied, suspects } = suspectsOf(upgrade);
  const empty = suspects.length > 0 ? await whatIf('empty') : undefined;
  const asIfEmpty = suspects.filter(({ novelty, ...at }) => !empty || novelty.isAllOf(valueIn(empty, at)));
  const canBeSupplied = asIfEmpty.length > 0 && lookups.some(({ objects }) => objects.length > 0);
  const altered = canBeSupplied ? await whatIf(alteredAnswers(lookups)) : undefined;
  const unsupplied = asIfEmpty.filter(({ novelty, ...at }) => {
    if (empty && altered) return novelty.isIn(valueIn(altered, at));
    // A chart need not render on made-up answers. Then it has to do that no input has the new text, which a digest never is.
    if (altered && !novelty.isIn(valueIn(altered, at))) return false;
    return !isQuoted(novelty.text, upgrade) && (empty !== undefined || !/^[0-9a-f]{32,}$/.test(novelty.text));
  });

  const absent = lookups
    .filter(({ objects }) => objects.length === 0)
    .map(({ query }) => describeQuery(query));
  const why =
    absent.length > 0
      ? `an input is gone (not found: ${absent.slice(0, 3).join(', ')})`
      : 'a value of an input is gone';
  return [...groupBy([...emptied, ...unsupplied], ({ object }) => object)].map(([{ ref }, found]) => {
    const paths = [...new Set(found.map(({ path }) => path))].filter(({ length }) => length > 0);
    return { code: 'FallBack', object: ref, paths: paths.map(formatPath), detail: why };
  });
}

function suspectsOf({ effects, inputChanges, inputs, lookups, subject }: Upgrade): {
  emptied: Omit<Suspect, 'novelty'>[];
  suspects: Suspect[];
} {
  const emptied: Omit<Suspect, 'novelty'>[] = [];
  const suspects: Suspect[] = [];
  // What an input decides, rather than supplies, can look like a default. Having seen that nothing has gone settles that.
  const nothingLost = inputChanges?.lost === false;
  const onlyLists = [...inputs.values()].every(
    ({ input, own, count }) => own || (input.name === undefined && count > 0),
  );
  // An object, or an item of a list, is also added when an API arrives, which leaves no trace.
  const addsAreSuspect = inputChanges ? inputChanges.lost : !subject.vocabulary.names('APIVersions');

  for (const { action, due, paths, lineage } of effects) {
    const { ref, stored, next: object } = lineage;
    if (object === undefined) continue;
    const tried = (subject.tried ?? []).flatMap(
      (manifest) => manifest.find(({ id }) => id === object.id) ?? [],
    );
    if (action === 'Add' && due && addsAreSuspect && tried.length === 0 && !lookupOf(ref, lookups))
      suspects.push({ object, path: [], novelty: PRESENT });
    const isSecret = sameKind(ref, SECRET);
    if (stored === undefined || !(due || isSecret)) continue;
    const [old, now] = [bodyOf(stored), bodyOf(object)];
    for (const path of paths) {
      const [before, after] = [valueAt(old, path), valueAt(now, path)];
      if (before === undefined || before === '') continue;
      if (tried.some((known) => isDeepStrictEqual(valueAt(bodyOf(known), path), after))) continue;
      if (after === '' || (after === undefined && !due && path[0] === 'data')) emptied.push({ object, path });
      // A key that goes with a member of a list is waited for instead.
      else if (due && (after === undefined ? !nothingLost && !onlyLists : isSecret || !nothingLost))
        suspects.push(
          ...noveltiesOf(before, after)
            .filter(({ loses }) => loses || addsAreSuspect)
            .map((novelty) => ({ object, path, novelty })),
        );
    }
  }
  return { emptied, suspects };
}

function valueIn({ objects }: Render, { object, path }: Omit<Suspect, 'novelty'>): unknown {
  const same = objects.find(({ id }) => id === object.id);
  return same && valueAt(bodyOf(same), path);
}

function isQuoted(text: string, { lookups }: Upgrade): boolean {
  const forms = [text, Buffer.from(text).toString('base64')].map((form) => JSON.stringify(form));
  return (
    text !== '' && lookups.some(({ objects }) => forms.some((form) => JSON.stringify(objects).includes(form)))
  );
}
