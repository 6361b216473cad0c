/**
 * The kinds of write that are known to be safe. Every other write is held. By itself, rendergate restores what was
 * deleted, adds what a late input brings, and copies a changed input. It never takes anything away.
 */
import { runsToCompletion } from '../../domain/inventory.js';
import { holdsKeys } from '../../domain/refs.js';
import { haveSameWords, isWord, itemsIn, wordsIn, type Hunk } from '../compare/words.js';
import type { Write } from '../compare/writes.js';
import { Inconclusive, OTHER_SEED, PINNED, type Experiment } from '../upgrade/experiments.js';
import type { Origins } from './origins.js';
import type { Trials } from './trials.js';

/** `wait`: items have gone from a list, and may yet be replaced. */
export type Verdict = 'safe' | 'wait' | 'Regenerate' | 'FallBack' | 'Remove' | 'Unproven';

const OTHER_VALUES: Experiment = { random: 1 };
const OTHER_TIME: Experiment = { noise: 1 };

/** One place in a field where words are added, replaced or dropped. */
export class HunkJudge {
  readonly #added: readonly number[];
  readonly #removed: readonly number[];
  readonly #old: string;
  readonly #new: string;

  constructor(
    private readonly hunk: Hunk,
    private readonly origins: Origins,
    private readonly trials: Trials,
  ) {
    [this.#added, this.#removed] = [origins.added(hunk), origins.removed(hunk)];
    this.#old = origins.before.slice(hunk.from.start, hunk.from.end).join('');
    this.#new = origins.after.slice(hunk.to.start, hunk.to.end).join('');
  }

  async verdict(): Promise<Verdict> {
    if (this.#old.trim() === this.#new.trim()) return 'safe';
    const generated = await this.#verdictOnGenerated();
    if (generated) return generated;
    const verdict = await this.#verdictByOrigin();
    if (verdict !== 'safe' && verdict !== 'wait') return verdict;
    // What an arrival adds is as a fresh install would have it, defaults included.
    const isNew = async (): Promise<boolean> => this.#removed.length === 0 && (await this.#isSwitchedOn());
    return (await this.#followsLoss(isNew)) ? 'FallBack' : verdict;
  }

  /** An edit writes the chart's own words on purpose, so only a generated value and a loss count. */
  async verdictOnEdit(): Promise<Verdict> {
    if (this.#removed.length > 0 && !this.#isDisposable && (await this.addsGenerated())) return 'Regenerate';
    const isNew = (): boolean => this.#removed.length === 0 && !this.trials.hasBaseline;
    return (await this.#followsLoss(isNew)) ? 'FallBack' : 'safe';
  }

  async addsGenerated(): Promise<boolean> {
    const varying = await this.origins.moved(OTHER_SEED);
    if (!this.#added.some((word) => varying.has(word))) return false;
    await this.origins.experiments.require(OTHER_VALUES);
    const generated = await this.origins.moved(OTHER_VALUES);
    return this.#added.some((word) => generated.has(word));
  }

  async #verdictOnGenerated(): Promise<Verdict | undefined> {
    if (this.#removed.length === 0) return undefined;
    if (await this.addsGenerated()) return this.#isDisposable ? 'safe' : 'Regenerate';
    if (!(await this.#removesGenerated())) return undefined;
    // A chart copies a password from its own Secret, where someone may have rotated it.
    const { withoutOwn } = this.trials;
    // Some charts refuse to upgrade without that Secret.
    const base: Experiment =
      (await this.origins.textIn(withoutOwn)) === undefined ? { mode: 'install' } : PINNED;
    const copied = await this.origins.moved({ ...withoutOwn, ...base }, { base });
    const isKept = this.#added.length > 0 && this.#added.every((word) => copied.has(word));
    if (isKept && !(await this.#followsLoss())) return 'safe';
    return this.#isDisposable ? undefined : 'Regenerate';
  }

  async #removesGenerated(): Promise<boolean> {
    const { origins, trials } = this;
    if (!origins.experiments.generates) return false;
    let wasChecked = false;
    for (const base of trials.firstInstalls) {
      if ((await origins.textIn(base)) === undefined) continue;
      await origins.experiments.require({ ...base, random: 1 });
      const generated = await origins.moved({ ...base, random: 1 }, { base, tokens: origins.before });
      if (this.#removed.some((word) => generated.has(word))) return true;
      // Without its inputs, the chart may render nothing in this place, which shows nothing.
      if (base === trials.firstInstalls[0] && (await origins.textIn(base)) !== '') return false;
      wasChecked = true;
    }
    if (!wasChecked) throw new Inconclusive();
    return false;
  }

  async #verdictByOrigin(): Promise<Verdict> {
    const { origins, trials } = this;
    const onlyDrops = this.#added.length === 0 && this.#removed.length > 0;
    if (!onlyDrops && !this.#dropsItems && (await this.#fromInputs()) === 'all') return 'safe';
    // A count falls when a member gains a key that the chart filters by, as a Node does that is cordoned.
    const falls = trials.emptyLists.length > 0 && !onlyDrops && Number(this.#new) < Number(this.#old);
    if (!falls && (await this.#isSwitchedOn())) {
      if (onlyDrops) return origins.write.staying ? 'Remove' : 'FallBack';
      const rises = Number(this.#new) > Number(this.#old) || (this.#old === 'false' && this.#new === 'true');
      if (this.#removed.length === 0 || rises) return 'safe';
      // A chart may put words of its own around an input, such as the scheme of a URL.
      if ((await this.#fromInputs(origins.addedAround(this.hunk))) !== 'none') return 'safe';
      if (!isConfiguration(origins.write)) return 'Unproven';
      if (origins.write.staying && this.#dropsItems) return 'Remove';
      return (await this.#isDefault()) ? 'FallBack' : 'safe';
    }
    if (onlyDrops && (await this.#isPartOfTime())) return 'safe';
    if ((!onlyDrops || isOneOff(origins.write)) && (await this.#isNoise()))
      return (await this.#removesInput()) ? 'FallBack' : 'safe';
    if (await this.#followsShorterList()) return (await this.#isListReplaced()) ? 'safe' : 'wait';
    if (trials.hasCause && haveSameWords(origins.write.before, origins.write.after)) return 'safe';
    return origins.isIncomplete && !onlyDrops ? 'Unproven' : 'FallBack';
  }

  /** How many of the words move with a changed input, or with the clock. */
  async #fromInputs(words = this.#added): Promise<'all' | 'some' | 'none'> {
    const { origins, trials } = this;
    const left = new Set(words);
    let hasFailed = false;
    for (const [index, experiment] of trials.altered.entries()) {
      // Altering one input at a time helps only where the chart refuses them all altered.
      if (left.size === 0 || (index > 2 && !hasFailed)) break;
      hasFailed ||= (await origins.textIn(experiment)) === undefined;
      for (const word of await origins.moved(experiment, { inPlace: !trials.isExact })) left.delete(word);
    }
    if (left.size === words.length) return 'none';
    if (left.size > 0) for (const word of await origins.moved(OTHER_TIME)) left.delete(word);
    return left.size === 0 ? 'all' : 'some';
  }

  async #isSwitchedOn(): Promise<boolean> {
    const { origins, hunk } = this;
    for (const { all, parts } of this.trials.withoutArrivals) {
      if (await origins.isUndoneBy(hunk, all)) return true;
      for (const part of (await origins.changesAround(all)) ? parts : [])
        if (await origins.isUndoneBy(hunk, part)) return true;
    }
    return false;
  }

  /** The words stand in for a key that an arrival lacks, or for a list with no member that counts. */
  async #isDefault(): Promise<boolean> {
    const { origins, trials, hunk } = this;
    // A template turns what is no number into 0.
    if (this.#new === '0' || (await origins.losesAddedWord(hunk, trials.anyLossUndone()))) return true;
    const { oldLists, emptyLists } = trials;
    if (typeof oldLists !== 'object' || !(await origins.isUndoneBy(hunk, oldLists))) return false;
    for (const empty of emptyLists) if (!(await origins.changesAround(empty))) return true;
    return false;
  }

  /** Any upgrade writes it: the time, the revision's number, or what the chart does once it is installed. */
  async #isNoise(): Promise<boolean> {
    const { origins, hunk, trials } = this;
    const timed = await origins.moved(OTHER_TIME);
    if (this.#added.some((word) => timed.has(word))) return this.#added.every((word) => timed.has(word));
    return (
      (await origins.isUndoneBy(hunk, trials.own.asThen)) ||
      origins.isUndoneBy(hunk, trials.own.beforeCreated)
    );
  }

  /** Two times that share a number can be aligned so that one part seems to go, and another to come. */
  async #isPartOfTime(): Promise<boolean> {
    const { origins, hunk } = this;
    const { before, after } = origins.write;
    if (/[^\dT:.+-]/.test(this.#old.trim()) || wordsIn(before).length > wordsIn(after).length) return false;
    const timed = await origins.moved(OTHER_TIME);
    const beside = [-2, -1, 0, 1]
      .map((step) => hunk.to.start + step)
      .filter((at) => isWord(origins.after[at] ?? ''));
    return beside.length > 0 && beside.every((word) => timed.has(word));
  }

  async #removesInput(): Promise<boolean> {
    const { origins, trials } = this;
    const base = { mode: trials.own.asThen.mode };
    // This render comes first, since it records what only the stored revision looks up.
    if (this.#removed.length === 0 || (await origins.textIn(base)) === (await origins.textIn(PINNED)))
      return false;
    for (const altered of trials.alteredThen()) {
      if ((await origins.textIn(altered)) === undefined) continue;
      const moved = await origins.moved(altered, { base, tokens: origins.before });
      return this.#removed.some((word) => moved.has(word));
    }
    throw new Inconclusive();
  }

  /** The old lists give the stored text, and what is left still comes from a list and is not a default. */
  async #followsShorterList(): Promise<boolean> {
    const { origins, trials } = this;
    const { oldLists } = trials;
    if (oldLists !== 'only' && !(oldLists && (await origins.isUndoneBy(this.hunk, oldLists)))) return false;
    for (const empty of trials.emptyLists) {
      // A chart that refuses an empty list has no default for it. The field must still have something of the list.
      if ((await origins.textIn(empty)) === undefined) {
        const ofInputs = new Set([...trials.items()].flatMap(wordsIn));
        return Number(this.#new) > 0 || wordsIn(origins.textAround).some((word) => ofInputs.has(word));
      }
      const moved = await origins.moved(empty);
      // One text may have several lists, so a member must be left right beside those that go.
      const isLeft =
        this.#added.length > 0
          ? this.#added.every((word) => moved.has(word))
          : origins.write.staying !== undefined || origins.beside(this.hunk).some((word) => moved.has(word));
      if (isLeft && (await origins.changesAround(empty))) return true;
    }
    return false;
  }

  /** New items have come, and either there are as many as before, or none of the old ones is left. */
  async #isListReplaced(): Promise<boolean> {
    const { origins, trials } = this;
    const { before, after, staying } = origins.write;
    const added = (origins.hunks ?? []).flatMap((hunk) => origins.added(hunk));
    if ((await this.#fromInputs(added)) === 'none') return false;
    const [old, now] = [itemsIn(before), itemsIn(after)];
    if (now.length >= old.length) return true;
    const [ofInputs, kept] = [trials.items(), new Set(old)];
    const around = itemsIn(origins.textAround);
    return !(
      staying ? around.filter((item) => !now.includes(item)) : now.filter((item) => kept.has(item))
    ).some((item) => [item, ...item.split(/[=:"']/)].some((part) => ofInputs.has(part)));
  }

  /** With what is lost put back, the words would not be written. So they are second choice, such as another input. */
  async #followsLoss(mayHaveDefaults = (): boolean | Promise<boolean> => false): Promise<boolean> {
    const { origins, hunk, trials } = this;
    const { lossesUndone, isExact } = trials;
    if (await origins.isUndoneBy(hunk, lossesUndone)) return true;
    if (isExact && (await origins.regainsRemovedWord(hunk, lossesUndone))) return true;
    // Made-up keys move any checksum.
    if (!isExact && this.#isDisposable && /^[0-9a-f]+$/.test(this.#new)) return false;
    await origins.experiments.require(lossesUndone);
    if (await origins.losesAddedWord(hunk, lossesUndone)) return !(await mayHaveDefaults());
    const [undone, pinned] = await Promise.all([origins.textIn(lossesUndone), origins.textIn(PINNED)]);
    return wordsIn(this.#old).length > wordsIn(this.#new).length && undone !== pinned;
  }

  /** A value that is copied whole replaces the old one, however many items either has. */
  get #dropsItems(): boolean {
    const count = (words: readonly number[], text: string): number =>
      Math.min(words.length, itemsIn(text).length);
    const isWholeList = this.#added.length === 1 && itemsIn(this.#new).length > 1;
    return !isWholeList && count(this.#removed, this.#old) > count(this.#added, this.#new);
  }

  /** A pod's annotations, and the name and labels of a Job or hook, may change at any upgrade. */
  get #isDisposable(): boolean {
    const { write } = this.origins;
    return isOneOff(write)
      ? write.keys.includes('metadata')
      : write.keys.join('.').includes('template.metadata.annotations');
  }
}

/** A Job or a hook is made anew for one run, so the last one's fields are nothing to keep. */
function isOneOff({ next }: Write): boolean {
  return next !== undefined && ('events' in next || runsToCompletion(next.ref));
}

function isConfiguration({ next, keys }: Write): boolean {
  const hasData = next !== undefined && holdsKeys(next.ref);
  return (hasData && keys[0] === 'data') || keys.some((key) => ['env', 'args', 'annotations'].includes(key));
}
