/** A release whose last attempt left no revision in Helm's storage. Most often, the chart called `required` on a lookup. */
import { describeQuery } from '../../domain/trace/query.js';
import { compare } from '../compare/differences.js';
import { isLasting, unlessPassing } from '../../domain/trace/failure.js';
import { causesSince } from '../inputs/inputs.js';
import type { Render } from '../render/manifest.js';
import { inputsFor, leftFailed, waiting, type Assessment } from './assessment.js';
import { effectsOn } from '../upgrade/effects.js';
import { renderedForecast } from './forecast.js';
import type { Subject } from '../upgrade/subject.js';

/** `isUninstalled`: the chart did render, and Flux removed the install when it failed. */
export async function assessUnstored(subject: Subject, isUninstalled: boolean): Promise<Assessment> {
  const { release, stored, absent, vocabulary, answers, baseline, render, observer } = subject;
  if (!vocabulary.readsCluster) return leftFailed(subject, 'its chart looks nothing up');
  observer.step?.('rendering what Flux tried');
  let next: Render;
  try {
    next = await render({ mode: release.mode });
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
  } else if (await render({ mode: release.mode, overrides: 'empty' }).catch(unlessPassing)) {
    return leftFailed(subject, 'the failure is not caused by a missing lookup');
  }
  const effects = (await compare(stored.objects, [next.objects])).flatMap((tracked) =>
    effectsOn({ ...tracked, next: tracked.renders[0] }, tracked.paths, absent),
  );
  // There is no live object to harm, or else Flux is about to run this very upgrade by itself.
  const notes = [
    `the chart renders now, so a force asks Flux to ${release.revision === 0 ? 'install' : 'upgrade'} it at once; the plan is not checked for harm`,
  ];
  return { conclusion: { ...renderedForecast(subject, effects, inputs), notes } };
}
