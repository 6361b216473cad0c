/** What Flux would do if a HelmRelease were applied. */
import { isDeepStrictEqual } from 'node:util';
import { parseHelmSettings, type HelmSettings } from '../../domain/helm-settings.js';
import { field, isRecord, parseJson } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Forecast } from '../../domain/trace/plan.js';
import { secretValues, type Origins } from '../diff/origins.js';
import { Evidence } from '../load/read-log.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { composeValues, helmReleaseOf, readReferences } from '../../flux/attempted-release.js';
import { changedFiles, changedValues } from '../../flux/chart-content.js';
import { integerAssignments } from '../../flux/integers.js';
import type { Renderable, StoredRelease } from '../../flux/stored-release.js';
import { mergeValues, type Values } from '../../flux/values.js';
import { gather, type Context } from '../upgrade/open-subject.js';
import { toJson } from '../../flux/go-yaml/read.js';
import { runPass, type Pass, type PassOptions } from '../trace.js';
import { inputsFor, waiting, type Assessment } from './assessment.js';
import { effectsOn } from '../upgrade/effects.js';
import { withUnapplied } from './failed.js';
import { forecastOf, renderedForecast } from './forecast.js';
import { reproduce } from '../upgrade/reproduce.js';
import type { Subject } from '../upgrade/subject.js';
import { foresee, type Upgrade } from '../upgrade/upgrade.js';
import { Workspace } from '../workspace.js';
import { harmsOfEdit } from './edit-harms.js';
import { proposedChart, type ProposedChart } from '../load/proposed-chart.js';
import { foreseeInstall, installSettings } from './install.js';
import { asApplied, referencesOf, type Proposal } from '../load/proposal.js';
import { changedIdentity, startOf, type Start } from './start.js';

/** What applying the file has Flux do. With `none`, a plan is that of whatever upgrade comes next. */
export type FluxAction = 'install' | 'upgrade' | 'reinstall' | 'none';

interface Outcome {
  readonly action?: FluxAction;
  readonly origins?: Origins;
}

/** A proposal with all that has been fetched for it. */
interface Edit {
  readonly proposal: Proposal;
  readonly context: Context;
  /** The settings before the edit. */
  readonly before: HelmSettings;
  readonly chart: ProposedChart;
  readonly values: Values;
  /** Those of them that come from Secrets. */
  readonly secrets: readonly string[];
  readonly notes: readonly (string | false)[];
}

/** `live` is the HelmRelease that the cluster has under that name. It rejects as `runPass` does. */
export async function runPreview(
  proposal: Proposal,
  live: KubeObject | undefined,
  options: PassOptions,
): Promise<Pass & Outcome> {
  let outcome: Outcome = {};
  const pass = await runPass(asApplied(proposal, live), options, async (object, context) => {
    const { action, origins, ...assessment } = await assessProposal(proposal, object, live, context);
    outcome = { action, origins };
    return assessment;
  });
  return { ...pass, ...outcome };
}

async function assessProposal(
  proposal: Proposal,
  object: KubeObject,
  live: KubeObject | undefined,
  context: Context,
): Promise<Assessment & Outcome> {
  const { release, settings, options } = context;
  options.observer.step?.('reading the stored release');
  const start = await startOf(context);
  if ('reason' in start) return waiting(start.reason, start.message);
  const { base } = start;
  const references = await referencesOf(proposal, settings, options.ports);
  const values = composeValues(settings, references.objects);
  const chart = await proposedChart(proposal, context, base?.chart.version);
  const edit: Edit = {
    proposal,
    context,
    before: live ? parseHelmSettings(live) : settings,
    chart,
    values,
    secrets: secretValues(values, settings, references.objects),
    notes: [
      release.suspended && 'spec.suspend: Flux does nothing until the release is resumed',
      ...references.notes,
      ...chart.notes,
    ],
  };
  if (base === undefined)
    return install({ ...edit, context: { ...context, settings: installSettings(object) } });

  const named = field(proposal.spec, 'chart', 'spec', 'chart');
  if (options.chart !== undefined && chart.name !== base.chart.name && named !== chart.name) {
    const message = `the release's chart is ${JSON.stringify(base.chart.name)}, and --chart is another`;
    throw new TraceFailure('ChartUnavailable', message);
  }
  const identity =
    start.unsettled === 'unmanaged' ? undefined : changedIdentity(proposal, context, base, chart.name);
  return identity === undefined ? upgrade(edit, base, start) : reinstall(edit, base, identity);
}

async function install(edit: Edit): Promise<Assessment & Outcome> {
  const { proposal, context, chart, values, secrets } = edit;
  const { settings } = context;
  const target = helmReleaseOf(settings);
  const subject = await subjectOf(edit, {
    ...target,
    revision: 0,
    mode: 'install',
    chart,
    values,
    manifest: '',
    hooks: [],
  });
  const { namespace } = settings.origin;
  const isCreated =
    field(proposal.spec, 'install', 'createNamespace') === true ||
    [...proposal.companions.keys()].some(
      (id) => id.startsWith('Namespace/') && id.endsWith(`/${target.namespace}`),
    );
  // The HelmRelease cannot be applied before its own namespace is there.
  const coming = new Set([namespace, ...(isCreated ? [target.namespace] : [])]);
  const foreseen = await foreseeInstall(subject, [...coming], context.evidence.ports);
  const forecast = forecastOf(foreseen, await harmsOfEdit(foreseen, undefined));
  const notes = forecast.notes.filter((note) => !note.startsWith('upgrade.'));
  return {
    ...noted({ ...forecast, notes }, edit.notes),
    upgrade: foreseen,
    action: 'install',
    origins: { secrets, lookups: foreseen.lookups, reproduced: [] },
  };
}

async function upgrade(
  edit: Edit,
  base: StoredRelease,
  { unsettled, failedValues }: Start,
): Promise<Assessment & Outcome> {
  const { context, before, chart, values } = edit;
  const { settings, options, space } = context;
  const kept = settings.upgrade.preserveValues && isRecord(base.values) ? base.values : {};
  const subject = await subjectOf(edit, { ...base, chart, values: mergeValues(kept, values) }, base);
  const rendered = await foresee(subject, await reproduce(subject));
  const foreseen = unsettled === 'failed' ? withUnapplied(rendered) : rendered;
  const triggers = (
    version: string,
    used: unknown,
    { postRenderers, commonMetadata }: HelmSettings,
  ): unknown => parseJson(toJson([version, used, postRenderers, commonMetadata ?? null]));
  const isTriggered =
    unsettled !== undefined ||
    !isDeepStrictEqual(
      triggers(chart.version, values, settings),
      triggers(base.chart.version, base.values, before),
    );
  if (!isTriggered && !foreseen.effects.some(({ due }) => due))
    return { conclusion: { state: 'fresh', unserved: foreseen.unserved }, action: 'none' };

  return Workspace.use(space.limits, space.signal, async (scratch) => {
    const unedited = await uneditedUpgrade(edit, base, scratch);
    const forecast = forecastOf(foreseen, await harmsOfEdit(foreseen, unedited));
    // What cannot be read accounts for no value, so more is masked.
    const references = await readReferences(before, options.ports).catch(() => []);
    const oldSecrets = secretValues([base.values, failedValues], before, references);
    return {
      ...noted(forecast, [
        !isTriggered &&
          "Flux would not upgrade, as the chart's version and the values stay the same; this is the plan of its next upgrade",
        unsettled === 'unmanaged' &&
          `Flux would take over the Helm release ${base.name}, which it has not installed`,
        unedited === undefined &&
          foreseen.lookups.length > 0 &&
          'the deployed chart could not be rendered, so fall backs and hooks that a lookup has switched on were not looked for',
        ...edit.notes,
      ]),
      upgrade: foreseen,
      action: isTriggered ? 'upgrade' : 'none',
      origins: {
        secrets: [...edit.secrets, ...oldSecrets],
        lookups: [...foreseen.lookups, ...(unedited?.lookups ?? [])],
        reproduced: unedited?.reproduction.renders[0]?.objects ?? [],
      },
    };
  });
}

async function reinstall(edit: Edit, base: StoredRelease, identity: string): Promise<Assessment & Outcome> {
  const subject = await subjectOf(edit, { ...base, chart: edit.chart }, base);
  const removals = subject.stored.objects.flatMap((stored) =>
    effectsOn({ ref: stored.ref, stored, renders: [] }, [], subject.absent),
  );
  const message = `the ${identity} changes, so Flux would uninstall the release and install it anew`;
  const harms = [{ reason: 'WouldUninstall', message }] as const;
  const forecast = { ...renderedForecast(subject, removals, inputsFor(subject)), harms };
  return { ...noted(forecast, ['only the uninstall is shown', ...edit.notes]), action: 'reinstall' };
}

async function subjectOf(
  { context, chart }: Edit,
  rendered: Omit<Renderable, 'integers'>,
  newest?: StoredRelease,
): Promise<Subject> {
  const { release, settings, options } = context;
  const { name, version, path } = chart;
  const subject = await gather(
    { ...context, release: { ...release, attemptedChart: version }, options: { ...options, chart: path } },
    {
      rendered: {
        ...rendered,
        chart: { name, version },
        integers: integerAssignments(settings, rendered.values),
      },
      newest,
    },
  );
  if (subject === undefined) throw new TraceFailure('ChartUnavailable', 'the chart has no version');
  return subject;
}

/** What a force would do now, if the deployed chart can still be had, and renders. */
async function uneditedUpgrade(
  { context, before, chart }: Edit,
  base: StoredRelease,
  space: Workspace,
): Promise<Upgrade | undefined> {
  const isDeployedChart =
    chart.version === base.chart.version &&
    changedFiles(base.content, chart.content).length === 0 &&
    !changedValues(base.content, chart.content, chart.subcharts);
  const options = { ...context.options, chart: isDeployedChart ? chart.path : undefined };
  const rendered = { ...base, integers: integerAssignments(before, base.values) };
  try {
    const subject = await gather(
      { ...context, settings: before, options, space, evidence: new Evidence(context.evidence.ports) },
      { rendered, stored: base, newest: base },
    );
    return subject && (await foresee(subject, await reproduce(subject)));
  } catch (error) {
    if (error instanceof TraceFailure) return undefined;
    throw error;
  }
}

function noted(forecast: Forecast, notes: Edit['notes']): Assessment {
  return {
    conclusion: { ...forecast, notes: [...notes.filter((note) => note !== false), ...forecast.notes] },
  };
}
