import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { blake3 } from '@noble/hashes/blake3';
import { parseRelease } from '../../../src/domain/helm-release.js';
import { parseHelmSettings } from '../../../src/domain/helm-settings.js';
import { Caches } from '../../../src/tracer/caches.js';
import { readAttemptedRelease } from '../../../src/flux/attempted-release.js';
import { deployedChart } from '../../../src/tracer/load/deployed-chart.js';
import { readStoredRelease } from '../../../src/flux/stored-release.js';
import { LIMITS } from '../../../src/domain/trace/limits.js';
import { Answers } from '../../../src/tracer/render/answers.js';
import { Renderer } from '../../../src/tracer/render/renderer.js';
import { Workspace } from '../../../src/tracer/workspace.js';
import { CONFIG_MAP, object, SECRET, type Json, type Manifest } from '../../support/api.js';
import { customKind, HELM_CHART, installCrds } from '../../support/crds.js';
import { fluxHasNewestFields } from '../../support/helm-controller.js';
import { configMap, document, INPUT, inlineChart, job, secret } from '../../support/inline-chart.js';
import { DETACHED } from '../../support/releases.js';
import { TraceBed, type App, type AppOptions } from '../../support/trace-bed.js';

const WIDGET = customKind('example.com/v1', 'Widget');
const OUTPUT = INPUT + configMap('output', { value: '$input.value | default "none"' });
const CHART = 'apiVersion: v2\nname: app\nversion: 1.0.0\n';
const SUBCHART = 'apiVersion: v2\nname: sub\nversion: 1.0.0\n';
const FOLDED = document(
  'v1/ConfigMap',
  'folded',
  'data:\n  text: >\n    a\n      indented\n    b\n  last: x',
);
const PATCH = {
  kustomize: {
    patches: [{ target: { kind: 'ConfigMap' }, patch: '- {op: add, path: /data/b, value: "2"}' }],
  },
};
const hook = (events: string) => `annotations: {helm.sh/hook: "${events}"}`;

let bed: TraceBed;
const caches = new Caches();
beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [WIDGET]);
});
afterAll(() => bed?.stop());

/** Gives `work` what a trace has once it has fetched all that it needs. */
async function fetched<T>(ref: Manifest, work: (parts: Json) => T | Promise<T>): Promise<T> {
  const { ports } = bed;
  const found: Json = await bed.api.get(ref);
  const [release, settings] = [parseRelease(found), parseHelmSettings(found)];
  return Workspace.use(LIMITS, new AbortController().signal, async (space) => {
    const dependencies: Json[] = [];
    const dependOn = (dependency: Json) => void dependencies.push(dependency);
    const stored = release.newest && (await readStoredRelease(release.newest, settings, ports, LIMITS));
    const subject = stored ?? (await readAttemptedRelease(release, settings, ports, dependOn));
    if (subject === undefined) return work({ dependencies });
    const chart = await deployedChart(
      subject,
      settings,
      { hub: ports, inCluster: false, cache: caches.charts, space, dependOn },
      stored,
    );
    const answers = new Answers(ports, undefined, space);
    const setting = {
      release: subject,
      chart: chart!,
      answers,
      space,
    };
    return work({
      subject,
      chart,
      answers,
      dependencies,
      renderer: new Renderer(settings, setting, {}, { stored: stored?.helmVersion }),
    });
  });
}

const sent = ({ objects }: Json) =>
  Object.fromEntries(objects.map(({ id, applied }: Json) => [id, JSON.parse(applied)]));
const compared = ({ objects }: Json) =>
  Object.fromEntries(objects.map(({ id, json }: Json) => [id, JSON.parse(json)]));

/** The first render must be what Flux stored, with nothing masked. */
const expectFaithful = (app: App) =>
  fetched(app.release, async ({ renderer, subject }) => {
    const [stored, render] = [
      await renderer.stored(),
      await renderer.render({ mode: subject.mode, byStoredHelm: true }),
    ];
    expect(compared(render)).toEqual(compared(stored));
    expect(stored.objects).not.toEqual([]);
    expect(render.chartChanged).toBeUndefined();
    return render;
  });

describe('a render is what Flux stored', () => {
  const scenarios: [string, string, AppOptions?][] = [
    ['a folded scalar with a more indented line', FOLDED],
    ['the same behind two post-renderers', FOLDED, { spec: { postRenderers: [PATCH, PATCH] } }],
    [
      'an annotation and a label that render as nothing',
      configMap(
        'empty',
        {},
        'annotations:\n    note: {{ .Values.none }}\n  labels:\n    tier: {{ .Values.none }}',
      ),
    ],
    [
      'an object that kustomize would drop',
      configMap('local', {}, 'annotations: {config.kubernetes.io/local-config: "true"}'),
    ],
    [
      'scalars that parsers disagree on',
      document(
        'example.com/v1/Widget',
        'odd',
        `spec:
  plain: [0644, 0o17, 08, 0x1F, 1_000, 1e3, 1e+06, .5, 9223372036854775807, 1:30, yes, "no", on, ~, 2020-1-2, 2020-01-02T03:04:05.60+01:00]
  tagged: [!!str 1, !!binary aGk=, !local text]
  base: &base {a: 1, b: 2}
  merged: {a: 0, <<: *base}
  quoted: 'ends in a break

    '`,
      ),
    ],
    [
      'a disabled dependency that is absent',
      configMap('chart', { dependencies: 'toJson .Chart.Dependencies', values: 'toJson .Values' }),
      {
        files: {
          'Chart.yaml': `${CHART}dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]`,
          'values.yaml': 'db: {enabled: false}',
        },
      },
    ],
    [
      'a name that Flux shortens',
      configMap('name', { name: '.Release.Name' }),
      { spec: { targetNamespace: 'n'.repeat(60), storageNamespace: 'n'.repeat(60) } },
    ],
  ];
  beforeAll(() => bed.api.ensureNamespace('n'.repeat(60)));

  test.concurrent.each(scenarios)('with %s', async (...[, template, options]) => {
    await expectFaithful(await bed.install(template, options));
  });

  test.concurrent(
    'with texts that end a document, but for a last newline that makes nothing stale',
    async () => {
      const texts = ['"x\\n"', '"x\\n\\n"', '|\n    x', '|-\n    x', '|+\n    x\n', '>\n    x', '|\n    x']
        .flatMap((text) => [`z: ${text}\n  a: b`, `a: b\n  z: ${text}`])
        .map((spec, index) => document('example.com/v1/Widget', `w${index}`, `spec:\n  ${spec}`));
      const app = await bed.install(OUTPUT + texts.join('').trimEnd());
      // The stand-in runs our own helm. A real controller's may be on the other side of Helm 4.2.4.
      if (!bed.flux.isReal) await expectFaithful(app);
      expect((await app.trace()).summary).toEqual([]);
      await app.setInput({ value: 'one' });
      const { summary, holds, outline } = await app.trace();
      expect([summary, holds]).toEqual([['Change ConfigMap/output data.value'], []]);
      await app.force();
      expect(await app.trace({ forced: outline })).toMatchObject({ summary: [], deviation: undefined });
    },
  );

  test.concurrent('with values whose characters YAML takes for line breaks, or refuses', async () => {
    const app = await bed.install(configMap('values', { text: '.Values.text | default "" | b64enc' }));
    await bed.api.patch(app.release, { spec: { values: { text: 'a\u0085b \u2028 c\u007f' } } });
    await bed.flux.until(app.release, ({ status }) => status.observedGeneration === 2);
    await expectFaithful(app);
  });

  test.concurrent('with a blake3 digest on the artifact', async () => {
    const app = await bed.install(configMap('blake'));
    const source = app.ref(HELM_CHART, 'app');
    const { url } = (await bed.api.get(source)).status.artifact;
    const archive = new Uint8Array(await (await fetch(url)).arrayBuffer());
    await bed.api.patchStatus(source, {
      artifact: { digest: `blake3:${Buffer.from(blake3(archive)).toString('hex')}` },
    });
    await app.force();
    await expectFaithful(app);
  });

  test.concurrent(
    'with preserveValues, after an upgrade that changed a default, and at the next force',
    async () => {
      const template = configMap('values', { all: 'toJson .Values' });
      const spec = { upgrade: { preserveValues: true } };
      const values = { own: 1 };
      const app = await bed.install(template, { files: { 'values.yaml': 'size: old' }, values, spec });
      const chart = inlineChart(template, { 'values.yaml': 'size: new\nadded: 1' });
      await bed.flux.install({ id: app.id, chart, version: '2.0.0', values, spec });
      await expectFaithful(app);
      const next = await fetched(app.release, ({ renderer }) => renderer.render({ mode: { upgradeTo: 3 } }));
      await app.force();
      expect(sent(next)).toEqual(sent(await fetched(app.release, ({ renderer }) => renderer.stored())));
      expect((await bed.api.get(app.ref(CONFIG_MAP, 'values'))).data.all).toBe('{"own":1,"size":"old"}');
    },
  );
});

describe('a render', () => {
  test.concurrent('gives each object as Helm sent it', async () => {
    const app = await bed.install(
      document('v1/Secret', 'key', 'stringData:\n  pem: |\n    line\ntype: Opaque') +
        document('v1/Namespace', 'made-by-chart'),
      {
        spec: { commonMetadata: { labels: { team: 'a' }, annotations: { note: 'b' } } },
      },
    );
    const render = await expectFaithful(app);
    const { labels, annotations } = (await bed.api.get(app.ref(SECRET, 'key'))).metadata;
    expect(sent(render)[`Secret/${app.namespace}/key`]).toEqual({
      ...app.ref(SECRET, 'key', { metadata: { labels, annotations } }),
      stringData: { pem: 'line\n' },
      type: 'Opaque',
    });
    expect(sent(render)['Namespace//made-by-chart'].metadata).toEqual({
      name: 'made-by-chart',
      labels,
      annotations,
    });
    expect(render.objects[0].resource).toEqual({ apiVersion: 'v1', plural: 'namespaces', namespaced: false });
  });

  test.concurrent.each([[[]], [[PATCH]]])(
    'gives the hooks, however odd, with the post-renderers %#',
    async (postRenderers) => {
      const odd =
        configMap('output', { a: '1' }, hook('Pre-Upgrade, post-delete')) +
        configMap('unknown', { a: '1' }, hook('crd-install')) +
        job('""', `generateName: run-\n  ${hook('pre-upgrade')}`) +
        document('v1/ConfigMap', 'a/b', '', hook('post-upgrade'));
      const app = await bed.install(
        `${OUTPUT}${secret('check', {}, hook('test-success'))}{{ if $input }}${odd}{{ end }}`,
        { spec: { postRenderers } },
      );
      await app.setInput({ value: 'one' });
      await fetched(app.release, async ({ renderer }) => {
        const hooks = (render: Json) =>
          render.hooks.map(({ ref, events }: Json) => `${ref.name} ${events}`).sort();
        const render = await renderer.render({ mode: { upgradeTo: 2 } });
        expect(hooks(await renderer.stored())).toEqual(['check test']);
        expect(hooks(render)).toEqual([
          '* post-upgrade',
          'check test',
          'output pre-upgrade,post-delete',
          'run-* pre-upgrade',
        ]);
        expect(render.objects.map(({ ref }: Json) => ref.name)).toEqual(['output']);
      });
    },
  );

  test.concurrent('can be shown another cluster, beside other renders', async () => {
    const app = await bed.install(
      `${INPUT}{{ $all := list }}
      {{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}{{ $all = append $all .data.value }}{{ end }}
      ${secret('seen', { seen: 'list $input.value $all' })}`,
      { input: { value: 'real' } },
    );
    const id = `ConfigMap/${app.namespace}/input`;
    await fetched(app.release, async ({ renderer, answers }) => {
      const seen = async (overrides?: Json) =>
        JSON.parse((await renderer.render({ mode: 'install', overrides })).objects[0].json).data.seen;
      expect([await seen({ findsNothing: true }), answers.lookups]).toEqual(['[<nil> []]', []]);
      const shown = new Map([[id, app.ref(CONFIG_MAP, 'input', { data: { value: 'shown' } })]]);
      expect(
        await Promise.all([undefined, { objects: shown }, { objects: new Map([[id, undefined]]) }].map(seen)),
      ).toEqual(['[real [real]]', '[shown [shown]]', '[<nil> []]']);
    });
  });

  test.concurrent('fails, as Flux would, if an object stands twice', async () => {
    const app = await bed.install(`${OUTPUT}{{ if $input }}${configMap('output')}{{ end }}`);
    await app.setInput({ value: 'one' });
    await expect(
      fetched(app.release, ({ renderer }) => renderer.render({ mode: 'install' })),
    ).rejects.toThrow(/renders ConfigMap.*output twice/);
  });
});

describe('an artifact that is rebuilt under the same version', () => {
  const files = {
    'Chart.yaml': `${CHART}appVersion: 1.10\ndependencies: [{name: sub, version: 1.x, import-values: [shared]}]`,
    'values.yaml': 'size: 1\nword: yes\nglobal: {a: 1}\nsub: {b: 2}',
    'files/a.txt': 'a',
    'charts/sub/Chart.yaml': SUBCHART,
    'charts/sub/values.yaml': 'c: 3\nexports: {shared: {imported: 4}}',
    'charts/sub/templates/sub.yaml': configMap('sub'),
  };
  let app: App;
  const changed = () =>
    fetched(
      app.release,
      async ({ renderer }) =>
        (await renderer.render({ mode: { upgradeTo: 2 }, byStoredHelm: true })).chartChanged,
    );
  beforeAll(async () => {
    app = await bed.install(OUTPUT, { files });
    await changed();
  });

  test.each([
    [undefined, {}],
    ['templates/all.yaml', { 'templates/all.yaml': configMap('unreleased') }],
    [
      'files/a.txt, files/b, files/c and 1 more',
      { 'files/a.txt': 'b', 'files/b': 'b', 'files/c': 'c', 'files/d': 'd' },
    ],
    ['values.yaml', { 'values.yaml': files['values.yaml'].replace('b: 2', 'b: 3') }],
    [undefined, { 'values.yaml': `# A comment.\n${files['values.yaml']}` }],
    ['Chart.yaml', { 'Chart.yaml': files['Chart.yaml'].replace('1.10', 'v2') }],
    ['charts/', { 'charts/sub/templates/sub.yaml': configMap('unreleased') }],
  ])('differs in %s', async (expected, edits) => {
    await bed.flux.charts.publish(app.id, inlineChart(OUTPUT, { ...files, ...edits }));
    expect(await changed()).toBe(expected);
  });
});

test('a revision whose Secret has gone can be told from other failures', async () => {
  const app = await bed.install(OUTPUT);
  await bed.flux.detach(app.release);
  await bed.api.delete(app.ref(SECRET, 'sh.helm.release.v1.app.v1'));
  const found: Json = await bed.api.get(app.release);
  expect(
    await readStoredRelease(parseRelease(found).newest!, parseHelmSettings(found), bed.ports, LIMITS),
  ).toBeUndefined();
});

test('a release that was never installed is rendered with the values that Flux tried', async () => {
  /** What helm-controller 1.6.2 gave for these values. */
  const lastAttemptedConfigDigest = 'sha256:7ec15530bbafc0abbd746dffd687bbad5d67c5fb15a6c10ba00a245a162fc83e';
  const { api, flux } = bed;
  await api.ensureNamespace('never');
  const file = object(CONFIG_MAP, 'never/file', {
    data: {
      'values.yaml': `a: {kept: yes, lost: 1, mode: 0644}\nlong: ${'word '.repeat(30)}\nfloat: 1234567.5\ntext: "a\\n b\\n"`,
    },
  });
  // An older Flux gets the same value by escapes.
  const literal = fluxHasNewestFields() ? 'a,b=\\c' : 'a\\,b=\\\\c';
  const stringData = { million: '1000000', quoted: '"1"', list: '{a,2}', literal };
  await api.applyAll([file, object(SECRET, 'never/set', { stringData })]);
  const set = (valuesKey: string, targetPath: string) => ({
    kind: 'Secret',
    name: 'set',
    valuesKey,
    targetPath,
  });
  const release = await flux.create({
    id: 'never/app',
    chart: inlineChart(
      INPUT +
        configMap('output', { value: 'required "" $input.value', a: '.Values.a', name: '.Release.Name' }),
    ),
    values: { a: { lost: 2, size: 'inline' }, B10: [{}, [], null], B9: '' },
    // The stand-in cannot set a list or an item at a targetPath.
    metadata: flux.isReal ? {} : { labels: { [DETACHED]: 'true' } },
    spec: {
      targetNamespace: 'never',
      valuesFrom: [
        { kind: 'ConfigMap', name: 'file' },
        { kind: 'ConfigMap', name: 'absent', optional: true },
        set('million', 'a.size'),
        set('million', 'a.million'),
        set('quoted', 'b[1].x\\.y'),
        set('list', 'c'),
        { ...set('literal', 'd'), literal: fluxHasNewestFields() || undefined },
      ],
    },
  });
  if (flux.isReal) await flux.until(release, ({ status }) => status?.failures > 0);
  else await api.patchStatus(release, { lastAttemptedRevision: '1.0.0', lastAttemptedConfigDigest });
  await flux.detach(release);
  expect((await api.get(release)).status.lastAttemptedConfigDigest).toBe(lastAttemptedConfigDigest);

  const render = () => fetched(release, ({ renderer, subject }) => renderer.render({ mode: subject.mode }));
  await expect(render()).rejects.toThrow('the chart calls fail or required');
  await api.apply(object(CONFIG_MAP, 'never/input', { data: { value: 'one' } }));
  expect(sent(await render())['ConfigMap/never/output'].data).toEqual({
    value: 'one',
    a: 'map[kept:true lost:2 million:1000000 mode:420 size:inline]',
    name: 'never-app',
  });

  await api.patch(file, { data: { 'values.yaml': 'other: 1' } });
  const { subject, dependencies } = await fetched(release, (traced) => traced);
  expect(subject).toBeUndefined();
  expect(new Set(dependencies.map(({ name }: Json) => name))).toEqual(new Set(['file', 'absent', 'set']));
});
