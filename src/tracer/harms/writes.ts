/** Holds each write of an upgrade against the allowlist. */
import { hash } from '../../domain/hash.js';
import { groupBy } from '../../domain/group-by.js';
import { formatPath, overlap } from '../../domain/paths.js';
import { refId, type Ref } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { itemsIn } from '../compare/words.js';
import type { Write } from '../compare/writes.js';
import type { Baseline } from '../inputs/inputs.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { HunkJudge, type Verdict } from './allowlist.js';
import { namesHook, verdictOnDroppedHook, verdictOnNewHook } from './hooks.js';
import { Origins } from './origins.js';
import { trialsFor, type Trials } from './trials.js';
import type { Effect } from '../upgrade/effects.js';
import { ifInconclusive } from '../upgrade/experiments.js';

export interface Judgement {
  readonly harms: readonly Harm[];
  /** For each list that has lost items and may get them back, an id that changes with each further loss. */
  readonly shrunk: readonly string[];
}

export interface Scope {
  readonly writes?: readonly Write[];
  readonly baseline?: Baseline;
  /** The chart or the values are new, so the upgrade is meant to write the chart's own words. */
  readonly isEdit?: boolean;
}

const GRAVEST_FIRST = ['Regenerate', 'FallBack', 'Remove', 'Unproven', 'wait'] as const;
const UNPROVEN =
  'the chart refused the made-up inputs of a safety check, or the change is of no kind known to be safe';

export async function judgeWrites(upgrade: Upgrade, scope: Scope = {}): Promise<Judgement> {
  const { subject, hooks, refs } = upgrade;
  const { writes = pendingWrites(upgrade), baseline = subject.baseline, isEdit = false } = scope;
  if (writes.length === 0) return { harms: [], shrunk: [] };
  const trials = await trialsFor(upgrade, baseline, isEdit);
  // The inputs may have changed before the baseline was taken: a hook can differ in a release that is in sync, and a
  // trace may have seen a newer input than Flux did.
  const hasHooks = writes.some(({ stored, next = stored }) => next && 'events' in next);
  const mayBeLate = (hasHooks || !trials.hasCause) && baseline !== undefined && !isEdit;
  const guessed = mayBeLate ? await trialsFor(upgrade, undefined) : trials;
  const verdictOn = async (write: Write, isHook: boolean): Promise<Verdict | 'RunNewHook'> => {
    if (write.next === undefined) return verdictOnDroppedHook(write, upgrade, guessed);
    if (namesHook(write) && !isEdit) return verdictOnNewHook(write, upgrade, guessed);
    const verdict = await verdictByHunks(write, upgrade, trials, isEdit);
    const tryAgain = verdict === 'FallBack' && mayBeLate && (isHook || !trials.hasCause);
    const second = tryAgain ? await verdictByHunks(write, upgrade, guessed, isEdit) : verdict;
    return second === 'Unproven' ? verdict : second;
  };

  const [found, shrunk]: [Harm[], string[]] = [[], []];
  for (const write of writes) {
    const { stored, next = stored, keys, paths, after } = write;
    if (next === undefined) continue;
    const [isHook, object] = ['events' in next, refs.get(next) ?? next.ref];
    const verdict = await ifInconclusive(verdictOn(write, isHook), 'Unproven');
    if (verdict === 'wait')
      shrunk.push(hash([refId(object), keys, itemsIn(after).length].join()).toString(36));
    if (verdict === 'wait' || verdict === 'safe') continue;
    const details: Partial<Record<Harm['code'], string>> = {
      FallBack: (isHook ? guessed : trials).why,
      Unproven: UNPROVEN,
      RunNewHook: hooks.find(({ ref }) => ref === object)?.hook.events.join(' and '),
    };
    const fields = verdict === 'RunNewHook' ? [] : paths.map(formatPath).filter(Boolean);
    found.push({ code: verdict, object, paths: fields, detail: details[verdict] });
  }
  const harms = [
    ...groupBy(found, ({ code, object }) => `${code} ${object ? refId(object) : ''}`).values(),
  ].flatMap(([first, ...rest]) =>
    first ? { ...first, paths: [first, ...rest].flatMap(({ paths = [] }) => paths) } : [],
  );
  return { harms, shrunk };
}

async function verdictByHunks(
  write: Write,
  { reproduction }: Upgrade,
  trials: Trials,
  isEdit: boolean,
): Promise<Verdict> {
  const origins = await Origins.of(write, reproduction.experiments, trials.values);
  const { hunks } = origins;
  const verdicts: Verdict[] = hunks || isEdit ? [] : ['Unproven'];
  for (const hunk of hunks ?? []) {
    const judge = new HunkJudge(hunk, origins, trials);
    verdicts.push(await ifInconclusive(isEdit ? judge.verdictOnEdit() : judge.verdict(), 'Unproven'));
  }
  return GRAVEST_FIRST.find((each) => verdicts.includes(each)) ?? 'safe';
}

/** Those that the live objects do not have yet. */
export function pendingWrites({ reproduction, effects, refs }: Upgrade): Write[] {
  const byRef = groupBy(effects, ({ tracked }): Ref | undefined => tracked.ref);
  return reproduction.writes.filter(({ stored, next, paths }) => {
    const touches = ({ action, paths: written }: Effect): boolean =>
      action !== 'Change' || written.some((one) => paths.some((other) => overlap(one, other)));
    return (
      'events' in (next ?? stored ?? {}) || (next !== undefined && byRef.get(refs.get(next))?.some(touches))
    );
  });
}
