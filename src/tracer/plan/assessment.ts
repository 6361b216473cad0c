import { distinct } from '../../domain/distinct.js';
import type { Reason } from '../../domain/reasons.js';
import { describeRefs, kindId, refId, type Kind } from '../../domain/refs.js';
import type { Conclusion } from '../../domain/trace/finding.js';
import { isLasting } from '../../domain/trace/failure.js';
import type { Forecast } from '../../domain/trace/plan.js';
import type { Secrecy } from '../diff/secrets.js';
import { dependencyOn } from '../dry-run/readiness.js';
import { judgeWrites, type Scope } from '../harms/writes.js';
import { upgradeId } from './plan-id.js';
import { harmsOf } from '../harms/harms.js';
import { inputsOf, type Baseline, type Inputs } from '../inputs/inputs.js';
import { lostCrdsOf } from '../upgrade/crds.js';
import { effectsOn, isMissing, removesFinishedJob } from '../upgrade/effects.js';
import { correctionOf } from './drift-correction.js';
import { isRevert } from './revert.js';
import { failsWaitOf, unreadyIn } from './unready.js';
import { forecastOf, renderedForecast } from './forecast.js';
import { reproduce, type Reproduction } from '../upgrade/reproduce.js';
import type { Subject } from '../upgrade/subject.js';
import { planUpgrade, unservedIn, type Upgrade } from '../upgrade/upgrade.js';
import { listFew } from '../../domain/first-few.js';

/** What Flux would do if an edit were applied. With `none`, a plan is that of whatever upgrade comes next. */
export type FluxAction = 'install' | 'upgrade' | 'reinstall' | 'none';

export interface Assessment extends Pick<Baseline, 'tolerated' | 'proven'> {
  /** The lists that the force waits for. */
  readonly shrunk?: readonly string[];
  readonly conclusion: Conclusion;
  readonly provisional?: boolean;
  /** The failed revision has what these inputs give, although the release is stale. */
  readonly failedOnTheseInputs?: boolean;
  /** What a forecast was made from. It has Secret values, and is not to be kept. */
  readonly upgrade?: Upgrade;
  /** These two are set for an edit. */
  readonly action?: FluxAction;
  readonly secrecy?: Secrecy;
}

/** Finds out what a force would do to a deployed release, and whether one is needed. */
export async function assessDeployed(subject: Subject, alwaysPlan = false): Promise<Assessment> {
  const { stored, absent, vocabulary, failure, settings } = subject;
  const correction = await correctionOf(subject);
  if (correction) return { conclusion: correction };
  const lostCrds = lostCrdsOf(subject);
  // With `upgrade.crds: Skip`, a force would not bring a CRD back.
  const skipped = settings.upgrade.crds === 'Skip' ? lostCrds.map(({ defines }) => defines) : [];
  const hasLoss =
    lostCrds.length > skipped.length ||
    [...stored.objects, ...stored.hooks].some((object) => isMissing(object, absent));
  const gone: Kind[] = [];
  const { namespace, name } = subject.release;
  for (const kind of unservedIn(stored.objects))
    if ((await subject.read({ ...kind, namespace, name }, 'metadata')) === undefined) gone.push(kind);
  const needsRender = alwaysPlan || vocabulary.readsCluster || hasLoss;
  const reproduction = needsRender ? await reproduce(subject) : undefined;
  const noForce = (kinds: readonly Kind[] = unservedIn(stored.objects), ifForced?: Forecast): Assessment => {
    if (failure !== undefined) return leftFailed(subject);
    if (gone.length > 0)
      return waiting(
        'InputMissing',
        `the release's objects of ${listFew(gone, 3, kindId)} have gone with their CRD`,
      );
    const unserved = distinct([...kinds, ...skipped], kindId);
    return { conclusion: { state: 'fresh', unserved, ifForced }, tolerated: reproduction?.tolerated };
  };
  if (reproduction === undefined) return noForce();
  const differs = hasLoss || reproduction.due.size > 0;
  if (!alwaysPlan && !differs) return noForce();
  const isDue = (upgrade: Upgrade): boolean =>
    differs && upgrade.effects.some((effect) => effect.due && !removesFinishedJob(effect, upgrade.live));
  const planned = await withUpgrade(subject, reproduction, (upgrade) =>
    alwaysPlan || isDue(upgrade) ? stale(upgrade) : noForce(upgrade.unserved),
  );
  const { conclusion, upgrade } = planned;
  if (conclusion.state !== 'stale') return differs ? planned : noForce();
  if (!(upgrade ? isDue(upgrade) : differs)) return noForce(conclusion.unserved, conclusion);

  const unready = upgrade ? unreadyIn(upgrade) : [];
  for (const ref of unready) subject.log.dependOn(dependencyOn(ref, failsWaitOf(subject)));
  const why = `a force would fail: Flux waits for every object, and these are not ready: ${describeRefs(unready)}`;
  return unready.length === 0
    ? planned
    : blocked(planned, 'WorkloadUnready', `the release is stale, but ${why}`);
}

/** Plans the upgrade and passes it to `next`. If the chart does not render as an upgrade, that is a hold. */
export async function withUpgrade(
  subject: Subject,
  reproduction: Reproduction,
  next: (upgrade: Upgrade) => Assessment | Promise<Assessment>,
): Promise<Assessment> {
  let upgrade: Upgrade;
  try {
    upgrade = await planUpgrade(subject, reproduction);
  } catch (error) {
    if (!isLasting(error) || error.reason !== 'RenderFailed') throw error;
    // The render of the stored revision has to show what is stale.
    const effects = reproduction.compared.flatMap((compared) => effectsOn(compared, subject.absent));
    const harms = [{ code: 'UpgradeDoesNotRender', detail: error.message } as const];
    return {
      conclusion: renderedForecast(
        subject,
        effects.filter(({ due }) => due),
        await inputsFor(subject),
        harms,
      ),
    };
  }
  return next(upgrade);
}

export async function stale(upgrade: Upgrade, scope?: Scope): Promise<Assessment> {
  const known = await harmsOf(upgrade);
  // The allowlist's holds follow from the writes, and may have other details without a baseline. So they are not in the id.
  const planId = upgradeId(upgrade, known);
  const { proven } = upgrade.subject.baseline ?? {};
  const { harms: unsafe, shrunk } =
    proven?.planId === planId ? { ...proven, harms: [] } : await judgeWrites(upgrade, scope);
  const kept = known.flatMap(({ code, object }) =>
    code === 'WouldRegenerateSecret' && object ? refId(object) : [],
  );
  const harms = [...known, ...unsafe.filter(({ object }) => !(object && kept.includes(refId(object))))];
  return {
    ...{ upgrade, shrunk, proven: unsafe.length === 0 ? { planId, shrunk } : undefined },
    conclusion: { ...forecastOf(upgrade, planId, harms), isRevert: await isRevert(upgrade) },
    // A quota, a webhook, a pod or another writer's ownership of a field can change with no event to watch.
    provisional: harms.some(({ code }) =>
      ['WouldFail', 'NotOwned', 'HookExists', 'Overwrite', 'ReplaceHookObject'].includes(code),
    ),
  };
}

export function leftFailed(subject: Subject, why = 'a force would render the same again'): Assessment {
  return waiting('ReleaseFailed', describeFailure(subject, why));
}

export function describeFailure({ failure = 'and was rolled back' }: Subject, why: string): string {
  return `Flux's last attempt failed (${failure}), and ${why}`;
}

/** Keeps the plan, so that a person can approve it. */
export function blocked(planned: Assessment, reason: Reason, message: string): Assessment {
  const { conclusion } = planned;
  return conclusion.state === 'stale'
    ? { ...planned, conclusion: { ...conclusion, blocker: { reason, message } } }
    : planned;
}

export function waiting(reason: Reason, message: string): Assessment {
  return { conclusion: { state: 'waiting', reason, message } };
}

export function inputsFor({ answers, stored }: Subject): Promise<Inputs> {
  return inputsOf(answers.lookups, new Set(stored.objects.map(({ id }) => id)));
}
