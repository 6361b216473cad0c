/** Finds out where the words of one write come from, by seeing which of them move in an experiment. */
import { groupBy } from '../../domain/group-by.js';
import {
  haveSameWords,
  hunksBetween,
  indexesIn,
  isWord,
  itemsIn,
  placesIn,
  tokensOf,
  wordsIn,
  type Hunk,
  type Range,
} from '../compare/words.js';
import type { Write } from '../compare/writes.js';
import { OTHER_SEED, PINNED, type Experiment, type Experiments } from '../upgrade/experiments.js';

/** The words of a text, by their index among its tokens. */
export type Words = ReadonlySet<number>;

export class Origins {
  /** An experiment gave no result, so an origin may have been missed. */
  isIncomplete = false;
  /** The tokens of the stored text, and of the upgrade's. */
  readonly before: readonly string[];
  readonly after: readonly string[];
  readonly #texts = new Map<Experiment, Promise<string | undefined>>();

  /** `wholes` are values that count as one word. `normalize` sorts a text whose order varies by itself. */
  private constructor(
    readonly write: Write,
    readonly experiments: Experiments,
    private readonly wholes: readonly string[],
    private readonly normalize: (text: string) => string,
  ) {
    [this.before, this.after] = [this.#tokens(normalize(write.before)), this.#tokens(normalize(write.after))];
  }

  /** `values` are those of the inputs that have changed, old and new, the longest first. */
  static async of(write: Write, experiments: Experiments, values: readonly string[]): Promise<Origins> {
    const renders = await Promise.all([experiments.require(), experiments.require(OTHER_SEED)]);
    const [one = '', other = ''] = renders.map((render) => write.read(render));
    const isUnordered = one !== other && haveSameWords(one, other);
    const wholes = values.filter((value) => write.after.includes(value) || write.before.includes(value));
    return new Origins(write, experiments, wholes, (text) =>
      isUnordered ? itemsIn(text).sort().join('\n') : text,
    );
  }

  /** The upgrade's text of the field, or of the whole map or list whose entries the write changes. */
  get textAround(): string {
    return this.write.read(this.experiments.real, true);
  }

  /** Undefined if the texts differ in too many places to be aligned. */
  get hunks(): Hunk[] | undefined {
    return hunksBetween(this.before, this.after);
  }

  removed({ from }: Hunk): number[] {
    return indexesIn(from).filter((index) => isWord(this.before[index] ?? ''));
  }

  added({ to }: Hunk): number[] {
    return indexesIn(to).filter((index) => isWord(this.after[index] ?? ''));
  }

  /** The words that are added anywhere between the white space before this hunk and that after it. */
  addedAround(hunk: Hunk): number[] {
    const isApart = (other: Hunk): boolean =>
      this.after
        .slice(Math.min(hunk.to.end, other.to.end), Math.max(hunk.to.start, other.to.start))
        .some((token) => token.trim() === '');
    return (this.hunks ?? []).flatMap((other) => (isApart(other) ? [] : this.added(other)));
  }

  /** The last word before the hunk, and the first after it. */
  beside({ to }: Hunk): number[] {
    const words = this.after.flatMap((token, index) => (isWord(token) ? index : []));
    return [
      ...words.filter((at) => at < to.start).slice(-1),
      ...words.filter((at) => at >= to.end).slice(0, 1),
    ];
  }

  /** What the place holds in an experiment. */
  textIn(experiment: Experiment): Promise<string | undefined> {
    const text =
      this.#texts.get(experiment) ??
      this.experiments.textIn(this.write, experiment).then((found) => found && this.normalize(found));
    this.#texts.set(experiment, text);
    return text;
  }

  /** Whether the experiment changes anything in the field, or in the map or list around it. A failure counts. */
  async changesAround(experiment: Experiment): Promise<boolean> {
    const [pinned, other] = await Promise.all([this.experiments.require(), this.experiments.run(experiment)]);
    return !other || this.write.read(pinned, true) !== this.write.read(other, true);
  }

  /**
   * The words of `tokens` that differ between two experiments. With `inPlace`, a word that vanishes does not count,
   * since an altered value may have made a filter drop it.
   */
  async moved(
    experiment: Experiment,
    { tokens = this.after, base = PINNED, inPlace = false } = {},
  ): Promise<Words> {
    const [one, other] = await Promise.all([this.textIn(base), this.textIn(experiment)]);
    if (one !== undefined && one === other) return new Set();
    const [pinned, varied] = [this.#tokens(one ?? ''), this.#tokens(other ?? '')];
    const [hunks, toPinned] = [hunksBetween(pinned, varied), hunksBetween(tokens, pinned)];
    if (one === undefined || other === undefined || !hunks || !toPinned) {
      this.isIncomplete = true;
      return new Set();
    }
    const isInPlace = ({ from, to }: Hunk): boolean => {
      const [old = 0, now = 0] = [pinned.slice(from.start, from.end), varied.slice(to.start, to.end)].map(
        (part) => wordsIn(part.join('')).length,
      );
      return old === now || (now > 0 && from.end - from.start === 1);
    };
    const moving = new Set(
      hunks.filter((hunk) => !inPlace || isInPlace(hunk)).flatMap(({ from }) => indexesIn(from)),
    );
    const places = placesIn(tokens.length, toPinned);
    // A real time has parts that a pinned one lacks.
    const moves = (place: Range): boolean =>
      place.start === place.end ? experiment.noise === 1 : indexesIn(place).some((at) => moving.has(at));
    return new Set(places.flatMap((place, index) => (moves(place) ? index : [])));
  }

  /** Whether the experiment has the stored text where this hunk changes it. */
  async isUndoneBy(hunk: Hunk, experiment: Experiment): Promise<boolean> {
    const [pinned, text] = await Promise.all([this.textIn(PINNED), this.textIn(experiment)]);
    if (pinned === undefined || text === undefined || pinned === text) return false;
    const tokens = this.#tokens(text);
    const touches = ({ from }: Hunk): boolean => from.start <= hunk.from.end && hunk.from.start <= from.end;
    // In a text that repeats itself, the same hunk could be aligned elsewhere. So the words are counted too.
    const gained = this.#gains(pinned, text);
    const gone = this.removed(hunk).map((index) => gained(this.before[index] ?? ''));
    const come = this.added(hunk).map((index) => -gained(this.after[index] ?? ''));
    const isCounted = text === this.before.join('') || [...gone, ...come].some((count) => count > 0);
    return isCounted && hunksBetween(this.before, tokens)?.some(touches) === false;
  }

  /** Whether one of the words that the hunk adds occurs less often in the experiment. It needs no alignment. */
  async losesAddedWord(hunk: Hunk, experiment: Experiment): Promise<boolean> {
    const gained = await this.#gainsIn(experiment);
    return this.added(hunk).some((index) => gained(this.after[index] ?? '') < 0);
  }

  /** Likewise, whether one of the words that it removes occurs more often. */
  async regainsRemovedWord(hunk: Hunk, experiment: Experiment): Promise<boolean> {
    const gained = await this.#gainsIn(experiment);
    return this.removed(hunk).some((index) => gained(this.before[index] ?? '') > 0);
  }

  async #gainsIn(experiment: Experiment): Promise<(token: string) => number> {
    const [pinned, text] = await Promise.all([this.textIn(PINNED), this.textIn(experiment)]);
    return this.#gains(pinned ?? '', text ?? pinned ?? '');
  }

  #gains(old: string, now: string): (token: string) => number {
    const [before, after] = [old, now].map((text) => groupBy(this.#tokens(text), (token) => token));
    return (token) => (after?.get(token)?.length ?? 0) - (before?.get(token)?.length ?? 0);
  }

  #tokens(text: string): string[] {
    return tokensOf(text, this.wholes);
  }
}
