/** Chooses what to render and how to assess it, by the release's state and the request. */
import { describeRef } from '../../domain/refs.js';
import { readAttemptedRelease, readReferences } from '../../flux/attempted-release.js';
import type { Failed, ReleaseState } from '../../flux/release-state.js';
import type { Renderable, StoredRelease } from '../../flux/stored-release.js';
import { deployedChart, localChart } from '../load/deployed-chart.js';
import { terminatingNamespaces } from '../load/read-log.js';
import type { Context } from '../request.js';
import { checkAccess } from '../upgrade/open-subject.js';
import type { Setup, Subject } from '../upgrade/subject.js';
import { assessDeployed, waiting, type Assessment } from './assessment.js';
import { whyValuesDiffer } from './changed-values.js';
import { editJobOf, type Edit } from './edit-job.js';
import { assessEdit } from './edit.js';
import { assessFailed } from './failed.js';
import { assessUnstored } from './unstored.js';

type Goal =
  { readonly type: 'deployed' } | Failed | { readonly type: 'unstored'; readonly isUninstalled: boolean };
export type Job = Setup & { readonly goal: Goal | Edit };

const NOT_TRIED = waiting(
  'TargetBusy',
  'the release is traced once Flux has deployed the chart and the values that it has now',
);

/** Resolves to an assessment if there is nothing to render. */
export async function jobOf(state: ReleaseState, context: Context): Promise<Job | Assessment> {
  const { request, release, settings, cluster, sources, log, space } = context;
  if (state.type === 'busy') return { conclusion: state.cause };
  await checkAccess(context);
  if (state.type === 'changed-by-hand') {
    // Helm's storage goes with its namespace, too.
    const [namespace] = await terminatingNamespaces([settings.storageNamespace ?? ''], cluster, log);
    return namespace
      ? waiting('ObjectTerminating', `${describeRef(namespace)} is still being deleted`)
      : waiting('ChangedByHand', state.message);
  }
  if (request.edit) return editJobOf(request.edit, state, context);

  const job = async (
    goal: Goal,
    rendered: Renderable,
    stored?: StoredRelease,
    newest = stored,
  ): Promise<Job | Assessment> => {
    const chart = await (request.chart === undefined
      ? deployedChart(rendered, settings, sources, stored)
      : localChart(request.chart, rendered, settings, space, stored));
    return chart ? { goal, action: 'upgrade', settings, chart, rendered, newest } : NOT_TRIED;
  };
  switch (state.type) {
    case 'deployed':
    case 'unmanaged':
      return job({ type: 'deployed' }, state.deployed, state.deployed);
    case 'failed':
      return job(state, state.failed, state.failed, state.isRolledBack ? state.deployed : state.failed);
    case 'unstored': {
      const { deployed } = state;
      const attempted = await readAttemptedRelease(release, settings, sources.hub, log.dependOnHub);
      if (attempted === undefined) return NOT_TRIED;
      if (deployed) {
        const mode = { upgradeTo: deployed.revision + 1 };
        const chart = { ...attempted.chart, name: deployed.chart.name };
        return job(state, { ...attempted, mode, chart, defaults: deployed.defaults }, undefined, deployed);
      }
      const first = await job(state, attempted);
      if ('conclusion' in first) return first;
      const namespace = { apiGroup: '', kind: 'Namespace', name: attempted.namespace };
      const isComing =
        settings.createsNamespace &&
        (await cluster.read((reader) => reader.get(namespace, 'metadata').state === 'absent'));
      return {
        ...first,
        action: 'install',
        settings: { ...settings, upgrade: settings.install },
        comingNamespaces: isComing ? [namespace.name] : [],
      };
    }
  }
}

export function assess({ goal, rendered }: Job, subject: Subject, context: Context): Promise<Assessment> {
  // A release that is in sync stays so: its new values are Flux's to deploy, and no force is at stake.
  const unlessValuesChanged = async (assessment: Assessment): Promise<Assessment> => {
    const { settings, sources, log } = context;
    const isFixed = goal.type === 'deployed' && settings.valuesFrom.length === 0;
    if (assessment.conclusion.state !== 'stale' || isFixed) return assessment;
    const references = await readReferences(settings, sources.hub, log.dependOnHub);
    const why = whyValuesDiffer(rendered.values, settings, references);
    return why === undefined ? assessment : waiting('ValuesChanged', `the release is stale, but ${why}`);
  };
  switch (goal.type) {
    case 'deployed':
      return assessDeployed(subject, context.request.alwaysPlan).then(unlessValuesChanged);
    case 'failed':
      return assessFailed(subject, goal).then(unlessValuesChanged);
    case 'unstored':
      return assessUnstored(subject, goal.isUninstalled);
    case 'edit':
      return assessEdit(subject, goal, context);
  }
}
