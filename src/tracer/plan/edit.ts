/** What Flux would do if a HelmRelease were applied. */
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Forecast } from '../../domain/trace/plan.js';
import { storedSecrets } from '../diff/secrets.js';
import { renderBlind } from '../diff/show-diff.js';
import { changesSince, deployedChart, localChart, type Chart } from '../load/deployed-chart.js';
import type { Context } from '../request.js';
import { effectsOn } from '../upgrade/effects.js';
import { Experiments } from '../upgrade/experiments.js';
import { openSubject } from '../upgrade/open-subject.js';
import { reproduce } from '../upgrade/reproduce.js';
import type { Subject } from '../upgrade/subject.js';
import { planUpgrade, type Upgrade } from '../upgrade/upgrade.js';
import { inputsFor, type Assessment } from './assessment.js';
import { forecastOfEdit } from './edit-harms.js';
import type { Edit, EditedUpgrade } from './edit-job.js';
import { withUnapplied } from './failed.js';
import { renderedForecast } from './forecast.js';

export async function assessEdit(subject: Subject, edit: Edit, context: Context): Promise<Assessment> {
  const { action } = edit;
  const noted = (forecast: Forecast, ...notes: readonly (string | false)[]): Forecast => ({
    ...forecast,
    notes: [...notes.filter((note) => note !== false), ...edit.notes, ...forecast.notes],
    harms: [
      ...forecast.harms,
      ...(edit.mismatch ? [{ code: 'UpgradeDoesNotRender', detail: edit.mismatch } as const] : []),
    ],
  });
  if (edit.action === 'reinstall') {
    const removals = subject.stored.objects.flatMap((stored) =>
      effectsOn({ ref: stored.ref, stored, due: [[]] }, subject.absent),
    );
    const harms = [{ code: 'WouldUninstall', detail: edit.identity } as const];
    const forecast = renderedForecast(subject, removals, await inputsFor(subject), harms);
    return { action, conclusion: noted(forecast, 'only the uninstall is shown') };
  }

  const rendered = await planUpgrade(subject, await reproduce(subject));
  if (edit.action === 'install') {
    const conclusion = noted(await forecastOfEdit(rendered, undefined));
    return { action, conclusion, upgrade: rendered, secrecy: { secrets: edit.secrets } };
  }

  const upgrade = edit.failed ? withUnapplied(rendered) : rendered;
  if (action === 'none' && !upgrade.effects.some(({ due }) => due))
    return { action, conclusion: { state: 'fresh', unserved: upgrade.unserved } };
  const { base, failed, before } = edit;
  const { request, sources } = context;
  const unedited = await uneditedUpgrade(edit, context);
  const secrets = [
    ...edit.secrets,
    ...(await storedSecrets([base.values, failed?.values], before, sources.hub)),
  ];
  const blind = unedited && (await renderBlind(unedited, secrets, request.isSubstituted));
  return {
    action,
    upgrade,
    conclusion: noted(
      await forecastOfEdit(upgrade, unedited),
      action === 'none' &&
        "Flux would not upgrade, because the chart's version and the values stay the same; this is the plan of its next upgrade",
      unedited === undefined &&
        upgrade.lookups.length > 0 &&
        'the deployed chart could not be rendered, so the plan is not checked for FallBack and RunNewHook',
    ),
    secrecy: { secrets, unedited: blind ?? [] },
  };
}

/** What a force would do now, if the deployed chart is still available and renders. */
async function uneditedUpgrade(
  { base, before: settings, deployedChartPath: path }: EditedUpgrade,
  context: Context,
): Promise<Upgrade | undefined> {
  const { sources, space } = context;
  const start = async (chart: Chart | undefined): Promise<Experiments | undefined> =>
    chart &&
    Experiments.start(
      await openSubject({ action: 'upgrade', settings, chart, rendered: base, newest: base }, context),
    );
  const unlessFailed = (error: unknown): undefined => {
    if (!(error instanceof TraceFailure)) throw error;
  };
  // The proposed chart does as well if it is the deployed one, and the source may be out of reach.
  const findChanges: Chart['findChanges'] = (rendered) => changesSince(base, settings, rendered)[0];
  const proposed =
    path === undefined
      ? undefined
      : { ...(await localChart(path, base, settings, space, base)), findChanges };
  const own = await start(proposed).catch(unlessFailed);
  try {
    const started =
      own && !own.real.chartChanged ? own : await start(await deployedChart(base, settings, sources, base));
    return started && (await planUpgrade(started.subject, await reproduce(started.subject, started)));
  } catch (error) {
    unlessFailed(error);
    return undefined;
  }
}
