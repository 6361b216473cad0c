import { groupBy } from '../../domain/group-by.js';
import type { Ref } from '../../domain/refs.js';
import { counterparts, type Compared } from '../compare/pairing.js';
import { tokensOf } from '../compare/words.js';
import { writesBetween, type Write } from '../compare/writes.js';
import { changedInputs, type ChangedInput } from '../inputs/changes.js';
import type { Baseline } from '../inputs/inputs.js';
import { helmIsMissing } from '../render/helms.js';
import type { Manifest, ManifestObject, Render } from '../render/manifest.js';
import { findCauses, type Causes } from './causes.js';
import { wouldBeDeleted } from './effects.js';
import { Experiments } from './experiments.js';
import { lastingHooks, running } from './settings.js';
import type { Subject } from './subject.js';
import { SALTED_HASH, withoutSalt } from '../compare/salted.js';

/** The stored revision, compared with a new render. */
export interface Reproduction extends Causes {
  readonly experiments: Experiments;
  /** Every difference in an object, or in a hook that runs. */
  readonly writes: readonly Write[];
  readonly compared: readonly Compared[];
  /** The same for the hooks that stay in the cluster for pods to read. */
  readonly comparedHooks: readonly Compared[];
}

export async function reproduce(subject: Subject, started?: Experiments): Promise<Reproduction> {
  const { release, stored, absent, observer } = subject;
  observer.step?.(`rendering it to compare with revision ${release.revision}`);
  const experiments = started ?? (await Experiments.start(subject));
  const { real } = experiments;
  const hooksIn = (render: Render): Manifest => running(render.hooks, subject);
  const writes: Write[] = [];
  for (const part of [objectsIn, hooksIn])
    for (const found of await writesBetween(stored, real, part)) {
      const pinned = SALTED_HASH.test(found.after) ? await experiments.run() : undefined;
      const write = pinned ? await withoutSalt(found, pinned) : found;
      // The same password with another salt is no change.
      if (write.before !== write.after || found.before === found.after) writes.push(write);
    }

  const lasting = new Set(lastingHooks(subject).map(({ id }) => id));
  const couldBeDue = writes.filter(({ stored: old, next }) => {
    if ('events' in (next ?? old ?? {})) return next !== undefined && lasting.has(next.id);
    return next !== undefined || (old !== undefined && wouldBeDeleted(old, absent));
  });
  const changes = couldBeDue.length > 0 ? inputChanges(subject, real, subject.baseline) : [];
  const causes = await findCauses(couldBeDue, subject, experiments, changes);
  if (real.missingHelm && causes.due.size > 0) throw helmIsMissing(real.missingHelm);

  const due = groupBy([...causes.due], (write) => write.next ?? write.stored);
  const compare = (part: (render: Render) => Manifest): Compared[] => {
    const pairs = counterparts(part(real), part(stored));
    const rendered = part(real).map((next): Compared => {
      const [old, found = []] = [pairs.get(next), due.get(next)];
      // A new name that has a cause makes it another object.
      const isSame =
        old && (old.id === next.id || !found.some(({ keys }) => keys.join() === 'metadata,name'));
      if (isSame) return { ref: old.ref, stored: old, next, due: found.flatMap(({ paths }) => paths) };
      return { ref: next.ref, next, due: found.length > 0 ? [[]] : [] };
    });
    const [stay, renamed] = [new Set(rendered.map((each) => each.stored)), new Set(pairs.values())];
    const gone = part(stored).filter((old) => !stay.has(old));
    return [
      ...rendered,
      ...gone.map((old) => ({
        ref: old.ref,
        stored: old,
        due: renamed.has(old) || due.has(old) ? [[]] : [],
      })),
    ];
  };
  const comparedHooks = compare(hooksIn).filter(({ next }) => lasting.has(next?.id ?? ''));
  return { ...causes, experiments, writes, compared: compare(objectsIn), comparedHooks };
}

export function objectsIn({ objects }: Render): Manifest {
  return objects;
}

export function inputChanges(
  subject: Subject,
  rendered: Render,
  baseline: Baseline | undefined,
): ChangedInput[] {
  const { stored, answers, release, vocabulary } = subject;
  // An object that the upgrade would create is the release's own only while nobody else has made it.
  const absent = new Set(
    answers.lookups.flatMap(({ query, objects }) => (objects.length === 0 ? [query.name] : [])),
  );
  const coming = [...rendered.objects, ...rendered.hooks].filter(({ ref }) => absent.has(ref.name));
  const owned = new Set([...stored.objects, ...stored.hooks, ...coming].map(({ id }) => id));
  return changedInputs(answers.lookups, { baseline, owned, vocabulary, deployedAt: release.deployedAt });
}

/** An object's ref, with `*` for each word of its name that varies by itself. */
export async function stableRef(
  object: ManifestObject,
  part: (render: Render) => Manifest,
  experiments: Experiments,
): Promise<Ref> {
  const nameIn = (render: Render | undefined): string =>
    (render && counterparts(part(experiments.real), part(render)).get(object)?.ref.name) ?? object.ref.name;
  const pinned = tokensOf(nameIn(await experiments.run()));
  const words = tokensOf(object.ref.name).map((token) => (pinned.includes(token) ? token : '*'));
  return { ...object.ref, name: words.join('').replace(/\*(?:[-.]\*)+/g, '*') };
}
