/** What the other tests rely on Flux to do. Run on the real helm-controller, this shows that the stand-in is true to it. */
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { CONFIG_MAP, object, SECRET, type Json } from '../support/api.js';
import { Cluster } from '../support/cluster.js';
import { customKind, minimalCrd } from '../support/crds.js';
import { Flux } from '../support/flux.js';
import { fluxHasHelm4 } from '../support/helm-controller.js';
import { configMap, inlineChart, INPUT, secret } from '../support/inline-chart.js';
import { FORCE_AT, REQUESTED_AT } from '../support/releases.js';

let cluster: Cluster;
let flux: Flux;

beforeAll(async () => {
  cluster = await Cluster.start();
  flux = await Flux.start(cluster);
});
afterAll(async () => {
  await flux?.stop();
  await cluster?.stop();
});

const dataOf = async (id: string) => (await cluster.api.get(object(CONFIG_MAP, id))).data;

test.concurrent('a force reads valuesFrom afresh', async () => {
  const source = (size: string) =>
    object(CONFIG_MAP, 'values/source', { data: { 'values.yaml': `size: ${size}`, n: '7' } });
  await cluster.api.ensureNamespace('values');
  await cluster.api.apply(source('small'));
  const from = { kind: 'ConfigMap', name: 'source' };
  const release = await flux.install({
    id: 'values/app',
    chart: inlineChart(configMap('output', { all: 'toJson .Values' })),
    values: { a: { b: 1 } },
    spec: {
      valuesFrom: [
        from,
        { ...from, valuesKey: 'n', targetPath: 'a.b' },
        { ...from, name: 'absent', optional: true },
      ],
    },
  });
  await cluster.api.apply(source('large'));
  await flux.force(release);
  expect(await dataOf('values/output')).toEqual({ all: '{"a":{"b":7},"size":"large"}' });
  expect(await flux.revision(release)).toBe(2);
});

test.concurrent.each<[string, Json, boolean]>([
  ['unset', {}, fluxHasHelm4()],
  ['skip', { upgrade: { crds: 'Skip' } }, false],
  ['patched', { install: { serverSideApply: false } }, false],
  ['replace', { install: { serverSideApply: false }, upgrade: { crds: 'CreateReplace' } }, true],
])('crds/ under the policy %s, %j, overwrites a newer CRD: %s', async (name, spec, overwrites) => {
  const crd = minimalCrd(customKind(`${name}.example.com/v1`, 'Gizmo'));
  const chart = inlineChart(configMap('output'), { 'crds/gizmo.yaml': JSON.stringify(crd) });
  const release = await flux.install({ id: `${name}/app`, chart, spec });
  const [version] = crd.spec.versions;
  await cluster.api.patch(crd, { spec: { versions: [version, { ...version, name: 'v2', storage: false }] } });
  await flux.force(release);
  expect(await flux.revision(release)).toBe(2);
  expect((await cluster.api.get(crd)).spec.versions).toHaveLength(overwrites ? 1 : 2);
});

test.concurrent.each(['enabled', 'warn'])('drift uses up a force in the mode %s', async (mode) => {
  const release = await flux.install({
    id: `${mode}/app`,
    chart: inlineChart(
      secret('password', { value: 'randAlpha 9' }) + configMap('output', { a: '1', b: '1' }),
    ),
    spec: { driftDetection: { mode, ignore: [{ paths: ['/data/b'], target: { kind: 'ConfigMap' } }] } },
  });
  const password = await cluster.api.get(object(SECRET, `${mode}/password`));
  await cluster.api.delete(password);
  await cluster.api.patch(object(CONFIG_MAP, `${mode}/output`), { data: { a: '2', b: '2' } });
  await flux.force(release);
  expect(await flux.revision(release)).toBe(1);
  expect([(await cluster.api.find(password))?.data, await dataOf(`${mode}/output`)]).toEqual(
    mode === 'enabled' ? [password.data, { a: '1', b: '2' }] : [undefined, { a: '2', b: '2' }],
  );
});

test.concurrent('an upgrade that is paused after its force reads the inputs of later', async () => {
  const chart = inlineChart(INPUT + configMap('output', { value: '$input.value' }));
  const release = await flux.install({ id: 'paused/app', chart });
  const pause = await flux.pauseBeforeUpgrade(release);
  await cluster.api.annotate(release, { [FORCE_AT]: 'now', [REQUESTED_AT]: 'now' });
  await pause.forced();
  await cluster.api.apply(object(CONFIG_MAP, 'paused/input', { data: { value: 'later' } }));
  await pause.resume();
  expect([await flux.revision(release), await dataOf('paused/output')]).toEqual([2, { value: 'later' }]);
});
