/** A chart may use a Secret's value as a key or as the name of an object, and a plan names both. */
import { sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Conclusion } from '../../domain/trace/finding.js';
import type { Change, Forecast } from '../../domain/trace/plan.js';
import type { Query } from '../../domain/trace/query.js';
import { renderWithoutSecrets } from '../diff/experiment.js';
import { hasSecrets, storedSecrets } from '../diff/origins.js';
import { secretWords, withoutWords } from '../diff/secret-words.js';
import type { Context } from '../request.js';
import type { Subject } from '../upgrade/subject.js';
import { inputsFor, type Assessment } from './assessment.js';
import { upgradeMode } from '../upgrade/experiments.js';

type Mask = (text: string) => string;

/** It renders once more only if the plan has a word that nothing but a Secret explains. */
export async function withNamesMasked(
  assessment: Assessment,
  subject: Subject,
  context: Pick<Context, 'sources'>,
): Promise<Assessment> {
  const { conclusion } = assessment;
  const told = conclusion.state === 'fresh' ? conclusion.ifForced : conclusion;
  if (told === undefined) return assessment;
  const names: string[] = [];
  const sentences: string[] = [];
  masked(
    told,
    (name) => (names.push(name), name),
    (text) => (sentences.push(text), text),
  );
  // A sentence has our own words, and may name a lookup or a stored object.
  const named = [...queriesOf(subject), ...subject.stored.objects.map(({ ref }) => ref)].flatMap(
    ({ name }) => (name !== undefined && sentences.some((text) => text.includes(name)) ? name : []),
  );
  const mask = await nameMask([...names, ...named], subject, context, assessment);
  const result = masked(told, mask, mask);
  const isIfForced = conclusion.state === 'fresh' && result.state === 'stale';
  return { ...assessment, conclusion: isIfForced ? { ...conclusion, ifForced: result } : result };
}

/** Gives a function that masks what is secret in these names. The names of lookups need no render. */
export async function nameMask(
  names: readonly string[],
  subject: Subject,
  { sources }: Pick<Context, 'sources'>,
  { upgrade, origins }: Pick<Assessment, 'upgrade' | 'origins'> = {},
): Promise<Mask> {
  const { settings, release } = subject;
  const readsSecrets =
    hasSecrets(settings) ||
    !!origins?.secrets.length ||
    queriesOf(subject).some((query) => sameKind(query, SECRET));
  if (!readsSecrets || names.length === 0) return (text) => text;
  const secrets = origins?.secrets ?? (await storedSecrets(release.values, settings, sources.hub));
  const [mode, isSecret] = [upgrade ? upgradeMode(subject) : release.mode, new Set(secrets)];
  const words = await secretWords(names, {
    ...{ ...origins, subject, secrets, inputs: await inputsFor(subject) },
    next: upgrade && [...upgrade.renders[0].objects, ...upgrade.renders[0].hooks],
    experiment: () => renderWithoutSecrets(subject, mode, (text) => isSecret.has(text)),
  });
  return (text) => withoutWords(text, words);
}

/** What the chart looks up now, and what it did when the release was last in sync. */
function queriesOf({ answers, baseline }: Subject): Query[] {
  return [
    ...answers.lookups.map(({ query }) => query),
    ...[...(baseline?.inputs.values() ?? [])].map(({ input }) => input),
  ];
}

/** `name` gets each name and path, and `text` each sentence. */
function masked(conclusion: Exclude<Conclusion, { state: 'fresh' }>, name: Mask, text: Mask): Conclusion {
  if (conclusion.state !== 'stale') return { ...conclusion, message: text(conclusion.message) };
  const ref = <Each extends Query | Ref>(each: Each): Each => ({
    ...each,
    ...(each.name !== undefined && { name: name(each.name) }),
    ...(each.namespace !== undefined && { namespace: name(each.namespace) }),
  });
  const change = (each: Change): Change => ({ ...ref(each), fields: each.fields.map(name) });
  const { causes, lookups, changes, sideEffects, restarts, hooks, finished, notes, harms } = conclusion;
  return {
    ...conclusion,
    ...{ causes: causes?.map(ref), lookups: lookups.map(ref), finished: finished?.map(ref) },
    ...{ changes: changes.map(change), sideEffects: sideEffects.map(change) },
    ...{ restarts: restarts.map(ref), hooks: hooks.map(ref), notes: notes.map(text) },
    ...{ deletedDrift: conclusion.deletedDrift?.map(ref), changedDrift: conclusion.changedDrift?.map(ref) },
    blocker: conclusion.blocker && { ...conclusion.blocker, message: text(conclusion.blocker.message) },
    harms: harms.map((harm) => ({
      ...harm,
      ...(harm.object && { object: ref(harm.object) }),
      ...(harm.paths && { paths: harm.paths.map(name) }),
      ...(harm.detail !== undefined && { detail: text(harm.detail) }),
    })),
  } satisfies Forecast;
}
