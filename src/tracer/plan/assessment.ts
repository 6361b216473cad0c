import type { Reason } from '../../domain/reasons.js';
import type { Kind } from '../../domain/refs.js';
import type { Conclusion } from '../../domain/trace/finding.js';
import { isLasting } from '../../domain/trace/failure.js';
import type { Origins } from '../diff/origins.js';
import { harmsOf } from '../harms/harms.js';
import { inputsOf, type Inputs } from '../inputs/inputs.js';
import { anyDiffers, effectsOn, isMissing } from '../upgrade/effects.js';
import { forecastOf, renderedForecast, shrunkLists } from './forecast.js';
import { reproduce, type Reproduction } from '../upgrade/reproduce.js';
import type { Subject } from '../upgrade/subject.js';
import { foresee, unservedIn, type Upgrade } from '../upgrade/upgrade.js';

/** What applying an edit has Flux do. With `none`, a plan is that of whatever upgrade comes next. */
export type FluxAction = 'install' | 'upgrade' | 'reinstall' | 'none';

export interface Assessment {
  readonly conclusion: Conclusion;
  /** Unset if the trace did not get as far. */
  readonly inputs?: Inputs;
  /** The lengths of the looked-up lists that have shrunk, or may have. */
  readonly shrunk?: readonly number[];
  readonly provisional?: boolean;
  /** What a forecast was made from. It has Secret values, and is not to be kept. */
  readonly upgrade?: Upgrade;
  /** These two are set for an edit. */
  readonly action?: FluxAction;
  readonly origins?: Origins;
}

/** Finds out what a force would do to a deployed release, and whether it is called for. */
export async function assessDeployed(subject: Subject): Promise<Assessment> {
  const { stored, absent, vocabulary, failure } = subject;
  const hasLoss = stored.objects.some((object) => isMissing(object, absent));
  const asItIs = (unserved: readonly Kind[] = unservedIn(stored.objects)): Assessment =>
    failure === undefined
      ? { conclusion: { state: 'fresh', unserved }, inputs: inputsFor(subject) }
      : leftFailed(subject);
  if (!vocabulary.readsCluster && !hasLoss) return asItIs();
  const reproduction = await reproduce(subject);
  if (!hasLoss && !anyDiffers(reproduction.compared, absent)) return asItIs();
  return withUpgrade(subject, reproduction, (upgrade) =>
    upgrade.effects.some(({ due }) => due) ? stale(upgrade) : asItIs(upgrade.unserved),
  );
}

/** Goes on with the upgrade, or ends in a hold if the chart fails as one. */
export async function withUpgrade(
  subject: Subject,
  reproduction: Reproduction,
  next: (upgrade: Upgrade) => Assessment | Promise<Assessment>,
): Promise<Assessment> {
  let upgrade: Upgrade;
  try {
    upgrade = await foresee(subject, reproduction);
  } catch (error) {
    if (!isLasting(error) || error.reason !== 'RenderFailed') throw error;
    // The render of the stored revision has to show what is stale.
    const effects = reproduction.compared.flatMap((lineage) =>
      effectsOn({ ...lineage, next: lineage.renders[0] }, lineage.paths, subject.absent),
    );
    const harms = [{ code: 'UpgradeDoesNotRender', detail: error.message } as const];
    const inputs = inputsFor(subject);
    return {
      conclusion: renderedForecast(
        subject,
        effects.filter(({ due }) => due),
        inputs,
        harms,
      ),
      inputs,
    };
  }
  return next(upgrade);
}

export async function stale(upgrade: Upgrade): Promise<Assessment> {
  const harms = await harmsOf(upgrade);
  return {
    conclusion: forecastOf(upgrade, harms),
    inputs: upgrade.inputs,
    shrunk: shrunkLists(upgrade),
    upgrade,
    // A quota, a webhook or another writer's ownership of a field can change with no event to watch.
    provisional: harms.some(({ code }) => ['WouldFail', 'NotOwned', 'Overwrite'].includes(code)),
  };
}

export function leftFailed(subject: Subject, why = 'a force would render the same again'): Assessment {
  const message = `Flux's last attempt failed (${subject.failure ?? 'and was rolled back'}), and ${why}`;
  return { ...waiting('ReleaseFailed', message), inputs: inputsFor(subject) };
}

export function waiting(reason: Reason, message: string): Assessment {
  return { conclusion: { state: 'waiting', reason, message } };
}

export function inputsFor({ answers, stored }: Subject): Inputs {
  return inputsOf(answers.lookups, new Set(stored.objects.map(({ id }) => id)));
}
