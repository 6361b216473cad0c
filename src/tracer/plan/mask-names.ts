/** The one place where the names in a trace's result are masked, before any is stored or shown. */
import { sameKind, SECRET } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Conclusion, Deviation } from '../../domain/trace/finding.js';
import type { Change } from '../../domain/trace/plan.js';
import type { Query } from '../../domain/trace/query.js';
import {
  mapNames,
  maskRef,
  maskText,
  wordsOfNames,
  type SecretWords,
} from '../../domain/trace/secret-words.js';
import { renderWithoutSecrets } from '../diff/without-secrets.js';
import { everyValue, hasSecrets, storedSecrets } from '../diff/secrets.js';
import { secretWords, unexplainedWords } from '../diff/secret-words.js';
import type { Context } from '../request.js';
import { upgradeMode } from '../upgrade/experiments.js';
import type { Subject } from '../upgrade/subject.js';
import { inputsFor, type Assessment } from './assessment.js';

type Mask = (text: string) => string;
type Told = Assessment & { readonly deviation?: Deviation };

/** It renders once more only if the result has a word that nothing but a Secret explains. */
export async function withNamesMasked<Result extends Told>(
  result: Result,
  subject: Subject,
  context: Pick<Context, 'sources' | 'request'>,
): Promise<Result & { readonly secretWords: SecretWords }> {
  const { conclusion, deviation } = result;
  const [names, sentences]: [string[], string[]] = [[], []];
  const note: Mask = (name) => (names.push(name), name);
  masked(conclusion, note, (text) => (sentences.push(text), text));
  for (const ref of [...queriesOf(subject), ...(deviation?.objects ?? [])]) mapNames(ref, note);
  // A sentence has our own words, and may name a stored object.
  const stored = subject.stored.objects.map(({ ref }) => ref.name);
  names.push(...stored.filter((name) => sentences.some((text) => text.includes(name))));

  // If it cannot be found out what is secret, no name is shown.
  const words = await findSecretWords(names, result, subject, context).catch((error: unknown) => {
    if (error instanceof TraceFailure) return wordsOfNames([...names, ...stored]);
    throw error;
  });
  const mask: Mask = (text) => maskText(text, words);
  return {
    ...{ ...result, secretWords: words, conclusion: masked(conclusion, mask, mask) },
    deviation: deviation && { ...deviation, objects: deviation.objects.map((ref) => maskRef(ref, words)) },
  };
}

async function findSecretWords(
  names: readonly string[],
  { upgrade, secrecy }: Assessment,
  subject: Subject,
  { sources, request }: Pick<Context, 'sources' | 'request'>,
): Promise<SecretWords> {
  const { settings, release, stored } = subject;
  const secrets = [
    ...(secrecy?.secrets ?? (await storedSecrets(release.values, settings, sources.hub))),
    ...(request.isSubstituted && upgrade ? everyValue(upgrade) : []),
  ];
  if (
    secrets.length === 0 &&
    !hasSecrets(settings) &&
    !queriesOf(subject).some((query) => sameKind(query, SECRET))
  )
    return new Set();
  const [mode, isSecret] = [upgrade ? upgradeMode(subject) : release.mode, new Set(secrets)];
  const words = await secretWords(names, {
    ...{ ...secrecy, subject, secrets, inputs: await inputsFor(subject) },
    next: upgrade && [...upgrade.renders[0].objects, ...upgrade.renders[0].hooks],
    experiment: () => renderWithoutSecrets(subject, mode, (text) => isSecret.has(text)),
  });
  // The finding names every stored object too. Those names are seldom shown, so they are not worth a render.
  const told = wordsOfNames(names);
  const others = [...stored.objects, ...stored.hooks].flatMap(({ ref }) => [ref.name, ref.namespace ?? '']);
  return new Set([...words, ...unexplainedWords(others, subject, secrets).filter((word) => !told.has(word))]);
}

/** What the chart looks up now, and what it did when the release was last in sync. */
function queriesOf({ answers, baseline }: Subject): Query[] {
  return [
    ...answers.lookups.map(({ query }) => query),
    ...[...(baseline?.inputs.values() ?? [])].map(({ input }) => input),
  ];
}

/** `name` gets each name and path, and `text` each sentence. */
function masked<Each extends Conclusion>(conclusion: Each, name: Mask, text: Mask): Each {
  if (conclusion.state === 'fresh')
    return { ...conclusion, ifForced: conclusion.ifForced && masked(conclusion.ifForced, name, text) };
  if (conclusion.state !== 'stale') return { ...conclusion, message: text(conclusion.message) };
  const ref = <Named extends Query>(each: Named): Named => mapNames(each, name);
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
  };
}
