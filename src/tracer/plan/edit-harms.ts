/**
 * A lookup that falls back to a default, or switches a hook on, looks like what an edit does on purpose. So the
 * allowlist judges an upgrade of the unedited release, as far as the edited release would write the same.
 */
import { refId } from '../../domain/refs.js';
import { distinct } from '../../domain/distinct.js';
import type { Forecast } from '../../domain/trace/plan.js';
import { wordsIn } from '../compare/words.js';
import type { Write } from '../compare/writes.js';
import { harmsOf } from '../harms/harms.js';
import { judgeWrites, pendingWrites } from '../harms/writes.js';
import type { Upgrade } from '../upgrade/upgrade.js';
import { forecastOf } from './forecast.js';
import { upgradeId } from './plan-id.js';

/** `unedited` is unset for an install, and where the release does not render as it is. */
export async function forecastOfEdit(edited: Upgrade, unedited: Upgrade | undefined): Promise<Forecast> {
  const known = await harmsOf(edited);
  // An edit may point the chart at an input that is not there, so the lookups before the edit are a baseline too.
  const baseline = edited.subject.baseline ?? { inputs: (unedited ?? edited).inputs };
  const { harms } = await judgeWrites(edited, { baseline, isEdit: true });
  const isShared = (write: Write): boolean => {
    const [before, after, other] = [write.before, write.after, write.read(edited.renders[0])].map(
      (text) => new Set(wordsIn(text)),
    );
    const changed = [...(before ?? []), ...(after ?? [])].filter(
      (word) => before?.has(word) !== after?.has(word),
    );
    return changed.every((word) => other?.has(word) === after?.has(word));
  };
  const shared =
    unedited && (await judgeWrites(unedited, { writes: pendingWrites(unedited).filter(isShared) }));
  const all = distinct(
    [...harms, ...(shared?.harms ?? [])],
    ({ code, object }) => `${code} ${object ? refId(object) : ''}`,
  );
  return forecastOf(edited, upgradeId(edited, known), [...known, ...all]);
}
