/** Tells the differences that have a cause, and so make a release stale, from those that any upgrade would bring. */
import { createHmac } from 'node:crypto';
import { couldBeSame } from '../compare/words.js';
import type { Write } from '../compare/writes.js';
import { mapScalars } from '../inputs/alter.js';
import type { ChangedInput } from '../inputs/changes.js';
import { structureOf } from '../inputs/text-keys.js';
import { replacing, withChangedValues } from '../inputs/what-if.js';
import { standIns } from '../load/pin.js';
import { OTHER_SEED, PINNED, type Experiment, type Experiments } from './experiments.js';
import { changesOnceCreated, copiesSecret, findOwnObjects } from './own-objects.js';
import { isWorkload } from './restarts.js';
import type { Subject } from './subject.js';
import { runsToCompletion } from '../../domain/inventory.js';

export interface Causes {
  readonly due: ReadonlySet<Write>;
  /** For the baseline. By a digest of each other write, one of what the pinned chart renders there. */
  readonly tolerated: Readonly<Record<string, string>>;
}

/** Another version of the stand-ins renders other text, so the digests of one mean nothing to the next. */
const STAND_INS = standIns({ random: 0, noise: 0, unorderedKeys: [] });

export async function findCauses(
  writes: readonly Write[],
  subject: Subject,
  experiments: Experiments,
  changes: readonly ChangedInput[],
): Promise<Causes> {
  const pinned = writes.length > 0 ? await experiments.run() : undefined;
  if (pinned === undefined) return { due: new Set(writes), tolerated: {} };
  // Keyed by the stored release, so that nobody can test a guess against a digest.
  const key = createHmac('sha256', subject.release.bytes ?? '')
    .update(STAND_INS)
    .digest();
  const digest = (text: string): string =>
    createHmac('sha256', key).update(text).digest('base64').slice(0, 12);
  const idOf = ({ stored, keys, isOrder, read }: Write): string =>
    digest(JSON.stringify([stored?.id ?? read(pinned), keys, isOrder]));
  const contentOf = (write: Write): string => digest(write.read(pinned).trimEnd());

  const due = new Set<Write>();
  const hasNoCause = causeFinder(subject, experiments, changes);
  for (const write of writes) {
    // Our own render shows a change even inside a hash with random parts, where the stored text cannot.
    const seen = subject.baseline?.tolerated?.[idOf(write)];
    if (seen === undefined ? !(await hasNoCause(write)) : seen !== contentOf(write)) due.add(write);
  }
  const others = writes.filter((write) => !due.has(write));
  return { due, tolerated: Object.fromEntries(others.map((write) => [idOf(write), contentOf(write)])) };
}

function causeFinder(
  subject: Subject,
  experiments: Experiments,
  changes: readonly ChangedInput[],
): (write: Write) => Promise<boolean> {
  let ownObjects: ReturnType<typeof findOwnObjects> | undefined;
  const newer = changes.filter(({ isOwn, isCertain, now }) => !isOwn && isCertain && now !== undefined);
  const withoutNewer = replacing(newer.map(({ id }) => [id, undefined]));
  const oldInputs = replacing(
    changes.flatMap(({ id, old }) => (old === undefined ? [] : [[id, old] as const])),
  );
  const otherNewline = (text: string): string => (text.endsWith('\n') ? text.trimEnd() : `${text}\n`);
  /** The same for the values of a YAML or JSON text with which `field` ends. */
  const otherNewlineInside = (text: string, field: string): string => {
    const change = (value: string): string =>
      value !== '' && field.endsWith(value) ? otherNewline(value) : value;
    const structure = structureOf(text);
    return structure === undefined ? text : JSON.stringify(mapScalars(structure, change));
  };

  return async (write) => {
    const { before, after, next, keys } = write;
    const textIn = (experiment?: Experiment): Promise<string | undefined> =>
      experiments.textIn(write, experiment);
    /** Whether the stored text is what this experiment gives, exactly or but for what varies by itself. */
    const match = async (experiment: Experiment): Promise<'exact' | 'varying' | undefined> => {
      const [one, other] = await Promise.all([textIn(experiment), textIn({ ...experiment, ...OTHER_SEED })]);
      if (one === undefined || other === undefined) return undefined;
      if (one === other) return one === before && one !== (await textIn()) ? 'exact' : undefined;
      const real = one === (await textIn()) ? after : one;
      return couldBeSame(before, real, one, other) ? 'varying' : undefined;
    };
    const isUnmovedBy = async (experiment: Experiment): Promise<boolean> =>
      (await textIn(experiment)) === (await textIn());

    // Versions of Helm differ in whether they keep the last newline of a document.
    if (before !== after && before.trimEnd() === after.trimEnd()) {
      const guesses = [otherNewline, (text: string): string => otherNewlineInside(text, after)];
      for (const experiment of [oldInputs, ...guesses.map((guess) => withChangedValues(changes, guess))])
        if ((await textIn(experiment)) === before) return false;
      return true;
    }

    const own = await (ownObjects ??= findOwnObjects(subject));
    const hasSameInputs = async (): Promise<boolean> =>
      (await isUnmovedBy(own.asWritten)) && isUnmovedBy(withoutNewer);
    // A checksum of what the revision created is not worth a restart or another run of a Job, and an object that is
    // rendered only while it is absent is no reason to delete it. A second copy that was generated apart is worth a force.
    const isIncidental =
      next === undefined ||
      (isWorkload(next.ref) && keys.join('.').startsWith('spec.template.metadata')) ||
      (runsToCompletion(next.ref) && keys[0] === 'metadata');
    const mayBeOwn =
      own.read.length > 0 && (isIncidental || experiments.generates) && !copiesSecret(after, own);
    // The commonest case comes first, to save renders: a checksum of a password that the revision generated.
    const isLikelyOwn = mayBeOwn && experiments.generates && (await textIn()) === after;
    if (isLikelyOwn && (await match(own.beforeCreated)) === 'varying' && (await hasSameInputs())) return true;

    if (await match(PINNED)) return true;
    // An upgrade may look up an input that the install did not.
    if (await match(own.asThen)) return hasSameInputs();
    const matched = mayBeOwn ? await match(own.beforeCreated) : undefined;
    if (matched === undefined || !(await isUnmovedBy(own.asWritten))) return false;
    if (matched === 'exact') return isIncidental;
    return (await isUnmovedBy(withoutNewer)) || changesOnceCreated(write, own, experiments);
  };
}
