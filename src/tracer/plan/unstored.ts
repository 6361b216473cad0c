/** A release whose last attempt left no revision in Helm's storage. Most often, the chart called `required` on a lookup. */
import { describeQuery } from '../../domain/trace/query.js';
import { isLasting, unlessTransient } from '../../domain/trace/failure.js';
import { causesSince } from '../inputs/inputs.js';
import { inputsFor, leftFailed, stale, waiting, withUpgrade, type Assessment } from './assessment.js';
import type { Subject } from '../upgrade/subject.js';
import { reproduce } from '../upgrade/reproduce.js';

/** `isUninstalled`: the chart did render, and Flux removed the install when it failed. */
export async function assessUnstored(subject: Subject, isUninstalled: boolean): Promise<Assessment> {
  const { release, vocabulary, answers, baseline, render, observer } = subject;
  if (!vocabulary.readsCluster) return leftFailed(subject, 'its chart looks nothing up');
  observer.step?.('rendering what Flux tried');
  try {
    await render({ mode: release.mode });
  } catch (error) {
    const missing = answers.lookups
      .filter(({ objects }) => objects.length === 0)
      .map(({ query }) => describeQuery(query));
    if (!isLasting(error) || missing.length === 0) throw error;
    const message = `${error.message}, and does not find ${missing.slice(-3).join(', ')}`;
    return waiting('InputMissing', message);
  }

  const inputs = await inputsFor(subject);
  if (isUninstalled) {
    if (!baseline || causesSince(baseline.inputs, inputs).length === 0)
      return leftFailed(subject, 'no input has been seen to change since');
  } else if (await render({ mode: release.mode, overrides: { findsNothing: true } }).catch(unlessTransient)) {
    return leftFailed(subject, 'the failure is not caused by a missing lookup');
  }
  // The chart or the values may be new, as they are after an edit.
  // A lookup that the failed render never got to is no loss.
  const known = baseline && { ...baseline, inputs: new Map([...inputs, ...baseline.inputs]) };
  return withUpgrade(subject, await reproduce(subject), (upgrade) =>
    stale(upgrade, { isEdit: true, baseline: known }),
  );
}
