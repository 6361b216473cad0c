import { expect, test } from '@jest/globals';
import { forecastOfEdit } from '../../../../src/tracer/plan/edit-harms.js';
import { assessEdit } from '../../../../src/tracer/plan/edit.js';
import { reproduce } from '../../../../src/tracer/upgrade/reproduce.js';
import { planUpgrade } from '../../../../src/tracer/upgrade/upgrade.js';
import type { Json } from '../../../support/api.js';
import { configMap, secret, World, type Chart } from '../world.js';

const INPUT = configMap('input', { host: 'db.example' });
const hook = (name: string) => configMap(name, {}, { annotations: { 'helm.sh/hook': 'pre-upgrade' } });

/** The arguments stand for Helm values. */
const chartWith =
  ({ from = 'input', host = '', mode = 'fast', migrate = false, random = false }): Chart =>
  (helm) => [
    configMap('out', { host: host || (helm.data('ConfigMap', from).host ?? 'localhost'), mode }),
    migrate && hook('migrate'),
    random && secret('random', { key: helm.randAlphaNum() }),
  ];

async function upgradeOf(world: World) {
  const subject = world.subject();
  return planUpgrade(subject, await reproduce(subject));
}

test.each<[string, Json, Json, Json[], string[]]>([
  ['that empties a value on purpose', {}, { mode: '' }, [], []],
  ['that switches a hook on', {}, { migrate: true }, [], []],
  ['that points the chart at an input which is not there', {}, { from: 'typo' }, [], ['FallBack out']],
  ['that brings a lost input along', {}, { mode: 'slow' }, [INPUT], ['FallBack out']],
  ['that replaces a lost input by a value', {}, { host: 'other.example' }, [INPUT], []],
  [
    'of a chart that regenerates a Secret',
    { random: true },
    { random: true, mode: 'slow' },
    [],
    ['Regenerate random'],
  ],
])('the harms of an edit %s', async (_, before, after, deleted, expected) => {
  const world = (await World.install(chartWith(before), [INPUT])).delete(...deleted);
  const unedited = await upgradeOf(world);
  world.chart = chartWith(after);
  const { harms } = await forecastOfEdit(await upgradeOf(world), unedited);
  expect(harms.map(({ code, object }) => `${code} ${object?.name}`)).toEqual(expected);
});

test.each<[string, Json, Json]>([
  ['changes nothing that Flux looks at', { action: 'none' }, { state: 'fresh' }],
  [
    'renames the release',
    { action: 'reinstall', identity: 'release name' },
    {
      changes: [{ action: 'Remove', name: 'out' }],
      harms: [{ code: 'WouldUninstall', detail: 'release name' }],
    },
  ],
])('the plan of an edit that %s', async (_, edit, expected) => {
  const world = await World.install(chartWith({}), [INPUT]);
  const assessment = await assessEdit(world.subject(), { secrets: [], notes: [], ...edit }, {} as Json);
  expect(assessment).toMatchObject({ action: edit.action, conclusion: expected });
});
