import { distinct } from '../../domain/distinct.js';
import { describeRefs } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import type { Forecast, InputChange } from '../../domain/trace/plan.js';
import { queryId } from '../../domain/trace/query.js';
import { causesSince, changedApis, type Inputs } from '../inputs/inputs.js';
import { changeOf, removesFinishedJob, type Effect } from '../upgrade/effects.js';
import { changedDriftOf, deletedDriftOf, driftNotesOn } from '../upgrade/drift.js';
import { effectsId } from './plan-id.js';
import { restartsOf } from '../upgrade/restarts.js';
import { notesOn } from '../upgrade/settings.js';
import type { Subject } from '../upgrade/subject.js';
import type { Upgrade } from '../upgrade/upgrade.js';

export function forecastOf(upgrade: Upgrade, id: string, harms: readonly Harm[]): Forecast {
  const { subject, effects, live, inputs, unserved } = upgrade;
  const hooks = upgrade.hooks.map(({ ref, hook }) => ({ ...ref, events: hook.events }));
  const skipped =
    live.skipped &&
    `the dry run was skipped, because ${live.skipped}; the plan is based on reading the live objects only`;
  const notSent =
    live.notSent?.[0] &&
    `not dry-run, and planned from the live state only: ${describeRefs(live.notSent)}. An aggregated API may treat a dry run as a real write, so one is sent only where the APIService can be read and is local`;
  const isRefused = !skipped && harms.some(({ code }) => code === 'WouldFail' || code === 'NotOwned');
  return {
    ...renderedForecast(subject, effects, inputs, harms),
    id,
    hooks,
    notes: [
      ...notesOn(subject, hooks),
      ...driftNotesOn(upgrade),
      ...[skipped, notSent].flatMap((note) => note ?? []),
    ],
    dryRun: isRefused ? 'refused' : (skipped ?? notSent) ? 'skipped' : 'passed',
    unserved,
    changedDrift: changedDriftOf(upgrade),
    finished: effects.filter((effect) => removesFinishedJob(effect, live)).map(({ tracked }) => tracked.ref),
  };
}

/** The part of a forecast that needs no dry run. */
export function renderedForecast(
  subject: Subject,
  effects: readonly Effect[],
  inputs: Inputs,
  harms: readonly Harm[] = [],
): Forecast {
  const due = effects.filter((effect) => effect.due);
  const written = new Set(effects.map(({ tracked }) => tracked.next?.id));
  return {
    state: 'stale',
    id: effectsId(subject, due, harms),
    revision: subject.release.revision,
    causes: causesOf(subject, due, inputs),
    lookups: [...inputs.values()].flatMap(({ own, input }) =>
      own || written.has(queryId(input)) ? [] : input,
    ),
    changes: due.map(changeOf),
    sideEffects: effects.filter((effect) => !effect.due).map(changeOf),
    restarts: restartsOf(effects),
    hooks: [],
    notes: [],
    dryRun: 'skipped',
    deletedDrift: deletedDriftOf(subject).map(({ ref }) => ref),
    retriesByDefault: subject.settings.controller.featureGates.includes('DefaultToRetryOnFailure'),
    leftover: false,
    failedRelease: subject.failure !== undefined || subject.hasFailed === true,
    unserved: [],
    harms,
  };
}

function causesOf(
  { baseline, apis, vocabulary }: Subject,
  due: readonly Effect[],
  inputs: Inputs,
): InputChange[] | undefined {
  const deleted = due
    .filter(({ action }) => action === 'Restore')
    .map(({ tracked }): InputChange => ({ ...tracked.ref, version: '', change: 'deleted' }));
  if (deleted.length > 0 && deleted.length === due.length) return deleted;
  const objects = baseline ? causesSince(baseline.inputs, inputs) : [];
  // Where the chart's text does not tell which groups it asks about, most of them have nothing to do with it.
  const isLikely = ({ kind, name = '' }: InputChange): boolean =>
    objects.length === 0 ||
    kind !== 'APIGroup' ||
    vocabulary.namedGroups.includes(name) ||
    !!vocabulary.apiGroups;
  const changed = [...objects, ...(changedApis(baseline, apis, vocabulary) ?? []).filter(isLikely)];
  return changed.length > 0 ? distinct([...changed, ...deleted], queryId) : undefined;
}
