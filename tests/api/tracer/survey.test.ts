import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { aggregateApi } from '../../support/aggregated-api.js';
import { CONFIG_MAP, object, SECRET, type Json, type Manifest } from '../../support/api.js';
import { ChartRepository } from '../../support/chart-repository.js';
import { bareRelease, clusterGate, clusterGateCrd } from '../../support/cluster-gates.js';
import { READ_ONLY } from '../../support/cluster.js';
import { CRD, customKind, HELM_CHART, HELM_RELEASE, installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { fluxHasNewestFields } from '../../support/helm-controller.js';
import { configMap, INPUT, inlineChart, KEPT_PASSWORD, secret } from '../../support/inline-chart.js';
import { output, tempDir, type ProcessOptions } from '../../support/processes.js';
import { rendergate } from '../../support/rendergate.js';
import { summarize, TraceBed, type App } from '../../support/trace-bed.js';
import { DB, deployment, DEPLOYMENT, hook, OUTPUT, password, statefulSet } from '../../support/workloads.js';

let bed: TraceBed;
beforeAll(async () => {
  bed = await TraceBed.start({ audit: true });
});
afterAll(() => bed?.stop());

const trace = (args: string[], options?: ProcessOptions) =>
  rendergate(['trace', `--kubeconfig=${bed.cluster.kubeconfig}`, ...args], options);

async function json(args: string[], options?: ProcessOptions): Promise<Json> {
  const { code, stdout, stderr } = await trace([...args, '-o', 'json'], options);
  expect(stderr).toBe('');
  return { code, ...JSON.parse(stdout) };
}

const db = (value: string) => object(SECRET, 'db', { stringData: { password: value } });
const setDb = (app: App, value: string) =>
  bed.api.apply(app.ref(SECRET, 'db', { data: { password: btoa(value) } }));
const idsOf = (reports: Json[]) => reports.map(({ namespace, name }) => `${namespace}/${name}`);
const changedLines = (diff: string) => diff.split('\n').filter((line) => /^[-+] /.test(line));

describe('a survey', () => {
  const FLEET = ['-A', '-l', 'fleet'];
  let fresh: App, stale: App, held: App, broken: App;
  beforeAll(async () => {
    const metadata = (fleet: string) => ({ labels: { fleet } });
    const input = { value: 'one' };
    const lister = configMap('seen', { count: 'len (lookup "v1" "ConfigMap" "shared" "").items' });
    await bed.api.ensureNamespace('shared');
    await bed.api.applyAll(['a', 'b'].map((name) => object(CONFIG_MAP, `shared/${name}`)));
    [fresh, stale, held, broken] = await Promise.all([
      bed.install(INPUT + OUTPUT + lister + KEPT_PASSWORD, { input, metadata: metadata('fresh') }),
      bed.install(INPUT + OUTPUT, { input, metadata: metadata('stale') }),
      bed.install(DB + secret('copy', { password: password() }), {
        objects: [db('hunter2')],
        metadata: metadata('held'),
      }),
      bed.install(INPUT + OUTPUT, { input, metadata: metadata('broken') }),
    ]);
    await stale.setInput({ value: 'two' });
    await bed.api.delete(held.ref(SECRET, 'db'));
    await bed.flux.detach(broken.release);
    await bed.api.delete(broken.ref(HELM_CHART, 'app'));
    const unseen = bareRelease('default/unseen');
    await bed.api.apply({
      ...unseen,
      metadata: { ...unseen.metadata, labels: { ...unseen.metadata.labels, fleet: 'unseen' } },
    });
  });

  test('gives a line to each release, the worst first, with the rights of a reader and nothing left on disk', async () => {
    const reader = await bed.cluster.account('default/reader', READ_ONLY);
    const TMPDIR = tempDir();
    const { code, stdout, stderr } = await trace([...FLEET, `--kubeconfig=${reader.kubeconfig}`], {
      env: { TMPDIR },
    });
    expect(stdout.split('\n').map((line) => line.split(/ {2,}/))).toEqual([
      ['RELEASE', 'STATE', 'LOOKUPS', 'HOLD', 'A FORCE WOULD'],
      [held.id, 'held', '0/1', 'FallBack', 'change Secret/copy'],
      [stale.id, 'stale', '1/1', 'change ConfigMap/output'],
      [broken.id, 'unknown', '-', `ChartUnavailable: HelmChart/${broken.id} has no artifact`],
      ['default/unseen', 'waiting', '-', 'TargetBusy: the release is traced once it is Ready'],
      [fresh.id, 'in sync', '3/3'],
      [''],
      ['Lookups that find nothing:'],
      ['', `Secret/${held.namespace}/db: ${held.id}`],
      [''],
      [expect.stringMatching(/^No gate traces/)],
      [''],
      ['5 releases: 1 held, 1 stale, 1 unknown, 1 waiting, 1 in sync'],
      [''],
    ]);
    expect({ code, stderr, left: readdirSync(TMPDIR) }).toEqual({ code: 2, stderr: '', left: [] });
  });

  test('has in JSON what `trace NAMESPACE/NAME` prints', async () => {
    const { code, ...one } = await json([stale.id]);
    expect(await json(['-n', stale.namespace])).toEqual({ code, version: 1, releases: [one] });
    expect(await json(['-n', stale.namespace, 'app'])).toEqual({ code, ...one });
  });

  test('keeps to the namespace of the context with -l alone, as kubectl does', async () => {
    expect(idsOf((await json(['-l', 'fleet'])).releases)).toEqual(['default/unseen']);
    expect(await trace(['-n', 'shared'])).toMatchObject({ code: 0, stdout: 'No HelmRelease matches.\n' });
  });

  test('fails with --fail-on only for the states that it lists, and warns of what it could not trace', async () => {
    const run = (fleets: string, list: string) =>
      trace(['-A', '-l', `fleet in (${fleets})`, `--fail-on=${list}`]);
    expect(await run('broken,unseen', 'stale')).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^rendergate: warning: 1 of 2 releases could not be traced/),
    });
    expect(await run('broken,stale', 'stale')).toMatchObject({ code: 1 });
    expect(await run('broken', 'stale,unknown')).toMatchObject({ code: 2, stderr: '' });
  });

  test('plans with --always-plan a force of a release that is in sync', async () => {
    expect(await json([fresh.id, '--always-plan'])).toMatchObject({
      code: 0,
      standing: 'in sync',
      dryRun: 'passed',
    });
  });

  test('keeps with --uses who looks an object up, by name or in a list, and says who could not be asked', async () => {
    const byName = await json(['-l', 'fleet', `--uses=cm/${stale.namespace}/input`]);
    expect([idsOf(byName.releases), idsOf(byName.untraced)]).toEqual([
      [stale.id],
      [broken.id, 'default/unseen'],
    ]);
    const inList = await json(['-l', 'fleet in (fresh,stale)', '--uses=ConfigMap/shared/a']);
    expect([inList.code, idsOf(inList.releases)]).toEqual([0, [fresh.id]]);
  });

  test('lists with --uses the workloads that mount the object', async () => {
    const spec = {
      containers: [{ name: 'main', image: 'none', envFrom: [{ configMapRef: { name: 'a' } }] }],
    };
    const labels = { app: 'web' };
    const template = { metadata: { labels }, spec };
    await bed.api.apply(
      object(DEPLOYMENT, 'shared/web', { spec: { selector: { matchLabels: labels }, template } }),
    );
    const mounts = async (name: string) =>
      (await json(['-n', 'shared', `--uses=ConfigMap/${name}`])).mountedBy;
    expect([await mounts('a'), await mounts('b')]).toMatchObject([[{ kind: 'Deployment', name: 'web' }], []]);
  });

  test('judges by the gate that traces the release, and says if none does', async () => {
    await installCrds(bed.api, [clusterGateCrd()]);
    const spec = {
      target: { namespace: held.namespace, name: 'app' },
      trace: { allow: ['Change', 'FallBack'] },
    };
    const gate = await bed.api.apply(clusterGate('lenient', spec));
    const { releases } = await json(['-A', '-l', 'fleet in (held,stale)']).finally(() =>
      bed.api.delete(gate),
    );
    expect(releases).toMatchObject([
      { namespace: stale.namespace, traced: false },
      { namespace: held.namespace, traced: true, gate: 'lenient', standing: 'stale' },
    ]);
  });

  test.each([
    ['an input', 'ConfigMap/NS/input', ['Change ConfigMap/output data.value'], 'FallBack'],
    ['a member of a list', 'ConfigMap/shared/a', ['Change ConfigMap/seen data.count'], 'InputSettling'],
    ['an object of the release', 'ConfigMap/NS/output', ['Restore ConfigMap/output'], 'ForceDue'],
    ['a Secret that it keeps', 'Secret/NS/password', ['Restore Secret/password'], 'WouldRegenerateSecret'],
  ])(
    'plans with --without as if %s were gone, and offers nothing to run',
    async (_, name, changes, reason) => {
      const { releases } = await json([
        '-l',
        'fleet=fresh',
        `--without=${name.replace('NS', fresh.namespace)}`,
      ]);
      expect(releases).toMatchObject([{ reason, without: { name: name.split('/')[2] } }]);
      expect(summarize(releases[0].changes)).toEqual(changes);
      expect(JSON.stringify(releases)).not.toMatch(/"(planId|command|approve)"/);
    },
  );

  test.each([
    ['--uses=Secrte/a/b', '--uses: the cluster serves no kind Secrte'],
    ['--without=Deployment/web', '--without: a Deployment has a namespace; write Deployment/NAMESPACE/web'],
    [
      '--uses=storageclasses.storage.k8s.io/a/b',
      '--uses: a StorageClass has no namespace; write StorageClass/b',
    ],
  ])('exits 2 with one line for %s', async (flag, line) => {
    expect(await trace([flag])).toMatchObject({ code: 2, stdout: '', stderr: `rendergate: ${line}\n` });
  });
});

describe('a preview', () => {
  const edited = ({ release }: App, spec: Json = {}): Manifest =>
    object(HELM_RELEASE, `${release.metadata.namespace}/app`, { spec: { ...release.spec, ...spec } });
  const fileOf = (...documents: Json[]) => ({
    input: documents.map((each) => stringify(each)).join('---\n'),
  });
  const preview = async (documents: Json[], ...args: string[]): Promise<Json> => {
    const { code, releases } = await json(['-f', '-', ...args], fileOf(...documents));
    return { code, ...releases[0] };
  };
  const applied = async (release: Manifest) => {
    await bed.api.apply(release);
    return bed.flux.idle(release);
  };

  const WEB =
    INPUT +
    DB +
    OUTPUT +
    secret('copy', { password: password('default') }) +
    deployment({ image: '{{ .Values.image | default "first" }}' }) +
    configMap('settings', { mode: '.Values.mode | default ""' }) +
    `{{ if .Values.extra }}${configMap('extra')}${hook('migrate')}{{ end }}`;
  const installWeb = () =>
    bed.install(WEB, {
      input: { value: 'one' },
      objects: [db('hunter2')],
      values: { image: 'old', mode: 'fast' },
    });

  test('gives the plan that Flux then follows, calls no edit a fall back, and cannot be approved', async () => {
    const app = await installWeb();
    const file = edited(app, { values: { extra: true } });
    const plan = await preview([file], '--diff');
    expect(plan).toMatchObject({
      code: 1,
      reason: 'WouldUpgrade',
      holds: [],
      dryRun: 'passed',
      preview: { action: 'upgrade' },
    });
    expect(summarize(plan.changes)).toEqual([
      'Add ConfigMap/extra',
      'Change ConfigMap/settings data.mode',
      'Change Deployment/web spec.template.spec.containers[0].image',
    ]);
    expect([plan.restarts, plan.hooks]).toMatchObject([[{ name: 'web' }], [{ name: 'migrate' }]]);
    expect(changedLines(plan.diff).join('\n')).toMatch(/- +image: old\n\+ +image: first/);
    expect(JSON.stringify(plan)).not.toMatch(/"(planId|command|approve)"/);
    expect(await bed.flux.revision(app.release)).toBe(1);

    await applied(file);
    expect((await bed.api.get(app.ref(DEPLOYMENT, 'web'))).spec.template.spec.containers[0].image).toBe(
      'first',
    );
    expect((await bed.api.get(app.ref(CONFIG_MAP, 'settings'))).data).toEqual({ mode: '' });
    for (const name of ['extra', 'migrate'])
      expect(await bed.api.exists(app.ref(CONFIG_MAP, name))).toBe(true);
    expect(await preview([file])).toMatchObject({
      code: 0,
      standing: 'in sync',
      preview: { action: 'none' },
    });
  });

  test('warns of a fall back that an edit would bring along, even with another chart', async () => {
    const app = await installWeb();
    await bed.api.delete(app.ref(SECRET, 'db'));
    const chart = inlineChart(WEB.replace('first', 'second'), {
      'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 2.0.0',
    });
    const plan = await preview([edited(app, { values: {} })], '--chart', chart);
    expect(plan.holds).toMatchObject([
      { code: 'FallBack', object: { name: 'copy' }, paths: ['data.password'] },
    ]);
    expect(summarize(plan.changes)).toContain('Change Deployment/web spec.template.spec.containers[0].image');
  });

  test('finds what the edit itself would harm', async () => {
    const template =
      '{{- $db := lookup "v1" "Secret" .Release.Namespace .Values.secret }}' +
      secret('copy', { password: password('default') }) +
      secret('random', { key: 'randAlphaNum 16' }) +
      statefulSet('{{ .Values.class }}');
    const app = await bed.install(template, {
      objects: [db('hunter2')],
      values: { secret: 'db', class: 'slow' },
    });
    const { holds, preview: plan } = await preview([
      edited(app, { values: { secret: 'typo', class: 'fast' } }),
    ]);
    expect(holds.map(({ code, message }: Json) => `${code}: ${message}`)).toEqual([
      expect.stringMatching(/^WouldFail: .*storageClassName.*StatefulSet/),
      expect.stringMatching(/^FallBack: .*Secret.*typo is not found/),
    ]);
    // Every upgrade of this release does that, so it does not fail the check.
    expect(plan.warnings).toMatchObject([{ code: 'Regenerate', paths: ['data.key'] }]);
    const harmless = edited(app, { values: { secret: 'db', class: 'slow', unused: 1 } });
    expect(await preview([harmless], '--fail-on=held')).toMatchObject({ code: 0, reason: 'WouldUpgrade' });
    const renamed = await preview([edited(app, { releaseName: 'other' })]);
    expect(renamed).toMatchObject({ reason: 'WouldUninstall', preview: { action: 'reinstall' } });
    expect(summarize(renamed.changes)).toContain('Remove StatefulSet/db');
  });

  test('plans the install of a release, and of a namespace, that the cluster does not have', async () => {
    const chart = inlineChart(
      KEPT_PASSWORD +
        configMap('mode', {
          install: '.Release.IsInstall',
          system: '(lookup "v1" "Namespace" "" "kube-system").metadata.name',
        }) +
        hook('seed', 'post-install') +
        hook('migrate'),
    );
    const spec = { interval: '1h', chartRef: { kind: 'HelmChart', name: 'app' } };
    const file = object(HELM_RELEASE, 'unborn/app', { spec });
    expect(await preview([file])).toMatchObject({
      code: 2,
      message: expect.stringMatching(
        /^Flux has not fetched the chart of HelmChart.unborn.app, which is not in the cluster.*--chart$/,
      ),
    });
    const plan = await preview([file], '--chart', chart, '--diff');
    expect(plan).toMatchObject({ code: 1, reason: 'WouldInstall', holds: [], hooks: [{ name: 'seed' }] });
    expect(summarize(plan.changes)).toEqual(['Add ConfigMap/mode', 'Add Secret/password']);
    expect(changedLines(plan.diff)).toEqual(
      expect.arrayContaining(['+  install: "true"', '+  system: kube-system', '+  password: (masked)']),
    );

    await bed.flux.install({ id: 'unborn/app', chart });
    const names = (await bed.api.list(CONFIG_MAP, { namespace: 'unborn' })).map(
      ({ metadata }) => metadata.name,
    );
    expect(names.filter((name) => name !== 'kube-root-ca.crt')).toEqual(['mode', 'seed']);
  });

  test('plans an upgrade where Flux would take over what the helm command installed', async () => {
    const chart = inlineChart(configMap('settings', { mode: '.Values.mode' }));
    await bed.api.ensureNamespace('by-hand');
    await output('helm', [
      'install',
      'app',
      chart,
      '-n',
      'by-hand',
      '--set=mode=old',
      `--kubeconfig=${bed.cluster.kubeconfig}`,
    ]);
    const spec = { interval: '1h', chartRef: { kind: 'HelmChart', name: 'app' }, values: { mode: 'new' } };
    const plan = await preview([object(HELM_RELEASE, 'by-hand/app', { spec })], '--chart', chart);
    expect(plan).toMatchObject({ reason: 'WouldUpgrade', notes: [expect.stringContaining('take over')] });
    expect(summarize(plan.changes)).toEqual(['Change ConfigMap/settings data.mode']);
  });

  test('takes several releases, with the values and the sources of the same file', async () => {
    const source = await bed.api
      .ensureNamespace('many')
      .then(() =>
        bed.flux.charts.publish(
          'many/many-other',
          inlineChart(configMap('{{ .Release.Name }}', { mode: '.Values.mode' })),
        ),
      );
    const release = (name: string, spec: Json) => ({
      apiVersion: HELM_RELEASE.apiVersion,
      kind: HELM_RELEASE.kind,
      metadata: { name, labels: { many: '' } },
      spec: { interval: '1h', ...spec },
    });
    const chart = (version: string) => ({
      spec: { chart: 'app', version, sourceRef: source.spec.sourceRef },
    });
    const file = fileOf(
      release('fetched', { chart: chart('1.0.0'), valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] }),
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'values' },
        data: { 'values.yaml': 'mode: filed' },
      },
      release('newer', { chart: chart('2.0.0') }),
      release('moved', { chartRef: { kind: 'HelmChart', name: 'many-other' } }),
      object(HELM_CHART, 'many/many-other', { spec: { ...source.spec, version: '3.0.0' } }),
    );
    expect(await json(['-f', '-', '-n', 'many', '--diff', '-l', 'many'], file)).toMatchObject({
      code: 2,
      releases: [
        { name: 'fetched', reason: 'WouldInstall', diff: expect.stringContaining('+  mode: filed') },
        {
          name: 'newer',
          message: expect.stringContaining(
            'Flux has not fetched version 2.0.0 of the chart app from HelmRepository/many/test',
          ),
        },
        { name: 'moved', message: expect.stringContaining("with the file's spec.version") },
      ],
    });
  });

  test('refuses a field that the API server does not know, and names its line', async () => {
    const spec = { interval: '1h', chartRef: { kind: 'HelmChart', name: 'app' } };
    // Only upstream's CRD has a schema; the minimal one takes any field.
    const { code, stderr, stdout } = await trace(
      ['-f', '-'],
      fileOf(object(HELM_RELEASE, 'default/typo', { spec: { ...spec, value: {} } })),
    );
    const crd = await bed.api.get(object(CRD, 'helmreleases.helm.toolkit.fluxcd.io'));
    expect(code).toBe(2);
    expect(stderr + stdout).toMatch(
      crd.spec.versions[0].schema.openAPIV3Schema.properties
        ? /^rendergate: stdin:\d+: spec.value: is not a field of a HelmRelease/
        : /has not fetched/,
    );
  });

  test('masks the values of a valuesFrom Secret, old and new', async () => {
    const values = (token: string) => ({ stringData: { 'values.yaml': `token: ${token}` } });
    const valuesFrom = [{ kind: 'Secret', name: 'values' }];
    const template = configMap('settings', {
      url: 'printf "https://%s@%s" .Values.token .Values.host',
      auth: 'printf "u:%s" .Values.token | b64enc',
    });
    const objects = [object(SECRET, 'values', values('old-token'))];
    const app = await bed.install(template, { objects, spec: { valuesFrom }, values: { host: 'one' } });
    await bed.flux.detach(app.release);
    const { diff } = await preview(
      [
        {
          ...edited(app, { values: { host: 'two' } }),
          metadata: { ...app.ref(HELM_RELEASE, 'app').metadata, labels: { masked: '' } },
        },
        app.ref(SECRET, 'values', values('new-token')),
      ],
      '--diff',
      '-l',
      'masked',
    );
    expect(changedLines(diff)).toEqual([
      '-  auth: (masked)',
      '-  url: (masked)',
      '+  auth: (masked)',
      '+  url: (masked)',
    ]);
    await bed.api.delete(app.ref(CONFIG_MAP, 'settings'));
    expect(changedLines((await json([app.id, '--diff'])).diff)).toContain('+  url: (masked)');
    const { valuesFrom: named } = await json([`--uses=Secret/values`, '-n', app.namespace]);
    expect(idsOf(named)).toEqual([app.id]);
  });
});

describe('a check of a pull request', () => {
  const metadata = { labels: { pull: '' } };
  const check = (documents: Json[], ...args: string[]) =>
    json(['-f', '-', '-l', 'pull', ...args], {
      input: documents.map((each) => stringify(each)).join('---\n'),
    });
  const filed = ({ id, release }: App, spec: Json = {}) =>
    object(HELM_RELEASE, id, { metadata, spec: { ...release.spec, ...spec } });
  const values = (mode: string) => ({ data: { 'values.yaml': `mode: ${mode}` } });
  const MODE = configMap('settings', { mode: '.Values.mode' });
  let reader: App, valued: App, broken: App;
  beforeAll(async () => {
    const spec = { valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] };
    [reader, valued, broken] = await Promise.all([
      bed.install(INPUT + DB + configMap('output', { value: '$input.value | default "none"' }), {
        ...{ input: { value: 'one', unused: 'x' }, objects: [db('hunter2')], metadata },
      }),
      bed.install(MODE, { objects: [object(CONFIG_MAP, 'values', values('old'))], spec, metadata }),
      bed.install(INPUT + OUTPUT, { input: { value: 'one' }, metadata }),
    ]);
    await bed.flux.detach(broken.release);
    await bed.api.delete(broken.ref(HELM_CHART, 'app'));
  });

  test('plans the releases that read the objects of a file, and says who would act, with the rights of a reader', async () => {
    const { kubeconfig } = await bed.cluster.account('default/checker', READ_ONLY);
    const file = [
      reader.ref(CONFIG_MAP, 'input', { data: { unused: 'x' } }),
      valued.ref(CONFIG_MAP, 'values', values('new')),
    ];
    const { code, releases, untraced } = await check(file, `--kubeconfig=${kubeconfig}`);
    expect(releases).toMatchObject([
      {
        namespace: reader.namespace,
        holds: [{ code: 'FallBack' }],
        preview: { by: 'rendergate', changedInputs: [{ name: 'input' }] },
      },
      {
        namespace: valued.namespace,
        reason: 'WouldUpgrade',
        changes: [{ fields: ['data.mode'] }],
        preview: { by: 'flux' },
      },
    ]);
    expect([code, idsOf(untraced)]).toEqual([2, [broken.id]]);
  });

  test('sends no dry run for a stale release that does not read the file', async () => {
    const labels = { bystander: '' };
    const app = await bed.install(INPUT + OUTPUT, { input: { value: 'one' }, metadata: { labels } });
    await app.setInput({ value: 'two' });
    const account = await bed.cluster.account('default/bystander', READ_ONLY);
    const run = (name: string) =>
      check(
        [app.ref(CONFIG_MAP, name, { data: { value: 'x' } })],
        '-l',
        'bystander',
        `--kubeconfig=${account.kubeconfig}`,
      );
    const dryRuns = () => account.requests().filter(({ verb }) => verb === 'patch');
    expect(await run('unread')).toMatchObject({ code: 0, releases: [] });
    expect(dryRuns()).toEqual([]);
    expect((await run('input')).releases).toHaveLength(1);
    await eventually(() => expect(dryRuns()).not.toEqual([]));
  });

  test('leaves out with --changed what the file does not affect, and names who reads what SOPS has encrypted', async () => {
    const file = [
      ...[reader, valued, broken].map((app) => filed(app)),
      reader.ref(CONFIG_MAP, 'input', { data: { value: 'one', unused: 'x' } }),
      valued.ref(CONFIG_MAP, 'values', values('old')),
      reader.ref(SECRET, 'db', { data: { password: 'ENC[AES256_GCM,data:x]' }, sops: { version: '3.9.0' } }),
    ];
    expect(await check(file, '--changed')).toMatchObject({
      code: 2,
      releases: [],
      untraced: [reader, broken].map(({ namespace }) => ({ namespace, reason: 'NotJudged' })),
      notJudged: [{ name: 'db' }],
    });
  });

  test('does not pass an object of an aggregated API, which may make a release of it', async () => {
    const withdraw = await aggregateApi(bed.cluster, 'apps.example.com/v1');
    try {
      await eventually(() => bed.api.request('GET', '/apis/apps.example.com/v1'));
      const file = [
        reader.ref({ apiVersion: 'apps.example.com/v1', kind: 'Gauge' }, 'new'),
        reader.ref(HELM_CHART, 'local', { spec: {} }),
      ];
      expect(await check(file, '-l', 'nothing', '--fail-on=held')).toMatchObject({
        code: 2,
        releases: [],
        untraced: [{ kind: 'Gauge', name: 'new', reason: 'NotJudged' }],
      });
    } finally {
      await withdraw();
    }
  });

  test('writes Markdown', async () => {
    const input = stringify(reader.ref(CONFIG_MAP, 'input', { data: { value: 'two' } }));
    const { code, stdout } = await trace(
      ['-f', '-', '-l', 'pull', '--changed', '--diff', '-o', 'markdown', '--fail-on=stale'],
      {
        input,
      },
    );
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/^### rendergate: [^]*<details>[^]*\+ {2}value: two/),
    ]);
  });

  test('gives each --chart to the releases of that chart, and follows chartNameChangeStrategy', async () => {
    const chartOf = (name: string) =>
      inlineChart(MODE + configMap(`from-${name}`), {
        'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: 1.0.0`,
      });
    const renamed = (app: App, chart: string, upgrade?: Json) =>
      filed(app, {
        chartRef: undefined,
        chart: { spec: { chart, sourceRef: { kind: 'GitRepository', name: 'git' } } },
        upgrade,
      });
    const file = [
      renamed(reader, './charts/one'),
      renamed(
        valued,
        'two',
        fluxHasNewestFields() ? { chartNameChangeStrategy: 'InPlaceUpdate' } : undefined,
      ),
    ];
    const { releases, notes } = await check(
      file,
      ...['one', 'two', 'three'].map((name) => `--chart=${chartOf(name)}`),
    );
    expect(releases).toMatchObject([
      { reason: 'WouldUninstall' },
      fluxHasNewestFields()
        ? { preview: { action: 'upgrade' }, changes: [{ action: 'Add', name: 'from-two' }] }
        : { reason: 'WouldUninstall' },
    ]);
    expect(notes).toEqual([expect.stringContaining('no release of the file uses --chart')]);
  });

  test("pulls only with --pull, from HTTP and OCI repositories, with the user's Helm credentials", async () => {
    await installCrds(
      bed.api,
      ['Helm', 'OCI'].map((type) =>
        customKind(HELM_CHART.apiVersion, `${type}Repository`, {
          plural: `${type.toLowerCase()}repositories`,
        }),
      ),
    );
    const repository = await ChartRepository.start(inlineChart(MODE));
    try {
      const env = { DOCKER_CONFIG: tempDir(), HELM_CONFIG_HOME: tempDir(), HELM_CACHE_HOME: tempDir() };
      const source = (kind: string, name: string, spec: Json) =>
        object({ ...HELM_CHART, kind }, `default/${name}`, {
          spec: { interval: '1h', insecure: true, ...spec },
        });
      const release = (name: string, spec: Json) =>
        object(HELM_RELEASE, `default/${name}`, { metadata, spec: { interval: '1h', ...spec } });
      const from = (name: string, version = '1.x') => ({
        chart: { spec: { chart: 'app', version, sourceRef: { kind: 'HelmRepository', name } } },
      });
      const byRef = (name: string, ref: Json) => [
        source('OCIRepository', name, { url: `oci://${repository.host}/charts/app`, ref }),
        release(name, { chartRef: { kind: 'OCIRepository', name } }),
      ];
      const file = [
        source('HelmRepository', 'http', { url: `http://${repository.host}/` }),
        source('HelmRepository', 'oci', { type: 'oci', url: `oci://${repository.host}/charts` }),
        release('by-http', from('http')),
        release('by-oci', from('oci')),
        release('by-minor', from('oci', '1.0')),
        // A digest wins over a range, and that over a tag.
        ...byRef('by-tag', { tag: '1.0.0' }),
        ...byRef('by-range', { semver: '1.x', tag: '2.0.0' }),
        ...byRef('by-digest', { digest: repository.digest, semver: '2.x' }),
      ];
      const messages = async (...args: string[]) => {
        const input = file.map((each) => stringify(each)).join('---\n');
        const { releases } = await json(['-f', '-', '-l', 'pull', ...args], { input, env });
        return releases.map(({ message }: Json) => message);
      };
      const all = (text: string) => Array(6).fill(expect.stringContaining(text));
      expect([await messages(), repository.requests]).toEqual([all('add --pull'), 0]);
      expect(await messages('--pull')).toEqual(all('cannot pull'));
      repository.logIn(env.HELM_CONFIG_HOME);
      expect(await messages('--pull')).toEqual(all('Flux would install'));
    } finally {
      repository.stop();
    }
  });
});

describe('a build of a Kustomization', () => {
  const KUSTOMIZATION = customKind('kustomize.toolkit.fluxcd.io/v1', 'Kustomization');
  const FLUX = 'kustomize.toolkit.fluxcd.io';
  const labels = { built: '', [`${FLUX}/namespace`]: 'built', [`${FLUX}/name`]: 'apps' };
  const SPEC = {
    prune: true,
    commonMetadata: { labels: { team: 'blue' } },
    postBuild: { substituteFrom: [{ kind: 'Secret', name: 'variables' }] },
  };
  const apps = (spec: Json = {}) => object(KUSTOMIZATION, 'built/apps', { spec: { ...SPEC, ...spec } });
  const variables = (PASSWORD: string) => object(SECRET, 'built/variables', { stringData: { PASSWORD } });
  const site = (metadata: Json) => object(CONFIG_MAP, 'built/site', { metadata, data: { url: 'one' } });
  const filed = ({ spec, metadata: { name } }: Manifest, more: Json = {}, metadata: Json = {}) =>
    object(HELM_RELEASE, `built/${name}`, { metadata: { labels, ...metadata }, spec: { ...spec, ...more } });
  const inputOf = (documents: Json[]) => ({ input: documents.map((each) => stringify(each)).join('---\n') });
  const check = (documents: Json[], ...args: string[]) =>
    json(['-f', '-', '-l', 'built', ...args], inputOf(documents));
  const ONLY_DSN = JSON.stringify({ additionalProperties: false, properties: { dsn: {}, mode: {} } });
  let db: Manifest, web: Manifest;
  beforeAll(async () => {
    await installCrds(bed.api, [KUSTOMIZATION]);
    await bed.api.ensureNamespace('built');
    await bed.api.applyAll([variables('hunter2'), site({ labels: { ...labels, team: 'blue' } })]);
    const metadata = { labels };
    db = await bed.flux.install({
      id: 'built/db',
      chart: inlineChart(secret('db', { password: '"fixed"' }) + statefulSet('slow')),
      metadata,
    });
    const team = '(lookup "v1" "ConfigMap" "built" "site").metadata.labels.team';
    const template =
      DB +
      secret('copy', { password: password('default') }) +
      configMap('web', { dsn: '.Values.dsn', mode: '.Values.mode', team });
    web = await bed.flux.install({
      ...{ id: 'built/web', chart: inlineChart(template, { 'values.schema.json': ONLY_DSN }), metadata },
      ...{ values: { dsn: 'app:hunter2@one', mode: 'slow' }, spec: { dependsOn: [{ name: 'db' }] } },
    });
    const ids = [
      'built_site__ConfigMap',
      ...['db', 'web'].map((name) => `built_${name}_helm.toolkit.fluxcd.io_HelmRelease`),
    ];
    await bed.api.patchStatus(await bed.api.apply(apps()), {
      inventory: { entries: ids.map((id) => ({ id, v: 'v1' })) },
    });
  });
  const whole = (values: Json, metadata?: Json) => [
    site({ labels }),
    filed(db),
    filed(web, { values }, metadata),
  ];

  test('is refused if it has the Kustomization and none of its objects', async () => {
    expect(await trace(['-f', '-'], inputOf([apps()]))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('flux build kustomization apps -n built'),
    });
  });

  test('holds an uninstall, and plans who looks up what would go', async () => {
    const { code, releases } = await check([site({ labels }), filed(web)], '--fail-on=held');
    expect({ code, releases }).toMatchObject({
      code: 1,
      releases: [
        {
          name: 'db',
          reason: 'WouldUninstall',
          message: expect.stringMatching(/StatefulSet.built.db.*HelmRelease.built.web/),
        },
        {
          name: 'web',
          holds: [{ code: 'FallBack' }],
          preview: { changedInputs: [{ kind: 'Secret', name: 'db' }] },
        },
      ],
    });
  });

  test('is taken to be whole without the labels of flux build only with --changed, and gets commonMetadata', async () => {
    const plain = { labels: { built: '' } };
    const file = [site({ labels: { built: '' } }), filed(db, {}, plain)];
    expect(await check(file)).toMatchObject({
      code: 0,
      notes: [expect.stringContaining('Kustomization/built/apps')],
    });
    expect((await check(file, '--changed')).releases).toMatchObject([
      { name: 'web', preview: { action: 'uninstall' } },
    ]);
  });

  test('prunes nothing for what kubectl get prints, and needs no right to read its Kustomization', async () => {
    const apiGroups = ['', 'apps', 'helm.toolkit.fluxcd.io', 'source.toolkit.fluxcd.io'];
    const { kubeconfig } = await bed.cluster.account('built/tenant', [{ ...READ_ONLY[0]!, apiGroups }]);
    const file = [await bed.api.get(db)];
    for (const rights of [[], [`--kubeconfig=${kubeconfig}`]])
      expect(await check(file, '--changed', ...rights)).toMatchObject({
        code: 0,
        releases: [],
        notes: [expect.stringContaining('Kustomization/built/apps')],
      });
  });

  test("cannot judge a release whose chart is in the Kustomization's own source, or that moves", async () => {
    const sourceRef = { kind: 'HelmChart', name: 'db' };
    const moving = filed(web, {}, { labels: { ...labels, [`${FLUX}/name`]: 'other' } });
    const { releases, untraced } = await check(
      [apps({ sourceRef }), site({ labels }), filed(db), moving],
      '--changed',
    );
    expect({ releases, untraced }).toMatchObject({
      releases: [],
      untraced: [
        { name: 'db', message: expect.stringContaining('--chart') },
        { name: 'web', preview: {} },
      ],
    });
  });

  test('plans with --without the releases that a file of HelmReleases lacks', async () => {
    const { releases } = await check([filed(db, {}, { labels: { built: '' } })], '--without=Secret/built/db');
    expect(releases.map(({ name }: Json) => name)).toContain('web');
  });

  test.each([
    ['its patches', apps({ patches: [{ patch: '[]' }] })],
    ['its variables', variables('other')],
  ])(
    'cannot judge its releases if the file changes %s, and fails whatever --fail-on says',
    async (_, edit) => {
      const { code, untraced } = await check(
        [edit, ...whole(web.spec.values)],
        '--changed',
        '--fail-on=held',
      );
      expect([code, idsOf(untraced)]).toEqual([2, ['built/db', 'built/web']]);
    },
  );

  test('holds a misspelt value, and ignores an edit that kustomize-controller would not apply', async () => {
    const values = { ...web.spec.values, mdoe: 'fast' };
    expect((await check(whole(values), '--changed')).releases).toMatchObject([
      { standing: 'held', message: expect.stringContaining('mdoe') },
    ]);
    const annotations = { [`${FLUX}/ssa`]: 'IfNotPresent' };
    expect(await check(whole(values, { annotations }), '--changed')).toMatchObject({ code: 0, releases: [] });
  });

  test('says that Flux does nothing after flux suspend', async () => {
    const suspend = (value: boolean | null) =>
      bed.api.request(
        'PATCH',
        '/apis/helm.toolkit.fluxcd.io/v2/namespaces/built/helmreleases/db?fieldManager=flux',
        { spec: { suspend: value } },
        'application/merge-patch+json',
      );
    await suspend(true);
    const file = [site({ labels }), filed(db, { values: { a: 1 } }), filed(web)];
    const { releases } = await check(file, '--changed').finally(() => suspend(null));
    await bed.flux.idle(db);
    expect(releases).toMatchObject([{ name: 'db', reason: 'WouldNotUpgrade', preview: { suspended: true } }]);
  });

  test('shows no value that may be substituted from a Secret: whole, cut, or no longer used', async () => {
    const { releases } = await check(whole({ dsn: 'none', mode: 'hunt' }), '--changed', '--diff');
    expect(changedLines(releases[0].diff)).toEqual(
      ['-  dsn', '-  mode', '+  dsn', '+  mode'].map((key) => `${key}: (masked)`),
    );
    await bed.api.delete(object(CONFIG_MAP, 'built/web'));
    const { diff } = await json(['built/web', '--diff']);
    await bed.flux.force(web);
    await bed.flux.idle(web);
    expect(diff).toContain('+  dsn: (masked)');
    expect(diff).not.toContain('hunter');
  });
});

describe('--diff', () => {
  const TEMPLATE =
    INPUT +
    DB +
    secret('copy', { password: password() }) +
    configMap('output', {
      value: '$input.value',
      url: `printf "db://app:%s@host" (${password('none')})`,
      auth: `printf "app:%s" (${password('none')}) | b64enc`,
    });
  const install = () => bed.install(TEMPLATE, { input: { value: 'one' }, objects: [db('old-hunter2')] });

  test('shows values as text, but no Secret value, nor what a Secret held before', async () => {
    const app = await install();
    await app.setInput({ value: 'two\x1b[2J\u202e' });
    await setDb(app, 'new-hunter2');
    const { stdout } = await trace([app.id, '--diff']);
    expect(stdout).toContain(
      `--- ConfigMap/${app.namespace}/output\n+++ ConfigMap/${app.namespace}/output\n@@ `,
    );
    expect(changedLines(stdout).sort()).toEqual(
      [
        ...['-  auth: (masked)', '-  url: (masked)', '-  value: one', '-  password: (masked)'],
        ...['+  auth: (masked)', '+  url: (masked)', '+  value: "two\\e[2J\\u202e"', '+  password: (masked)'],
      ].sort(),
    );
  });

  test('hides the old values that a deleted Secret may have given', async () => {
    const app = await install();
    await bed.api.delete(app.ref(SECRET, 'db'));
    const { releases } = await json(['-n', app.namespace, '--diff']);
    expect(releases[0].diff).toContain('+  url: db://app:none@host');
    expect(
      changedLines(releases[0].diff).filter((line) => line.startsWith('-') && !line.endsWith(': (masked)')),
    ).toEqual([]);
  });

  test("masks a key and a name that are a Secret's value, in the plan too, and a value that is cut from one", async () => {
    const template =
      INPUT +
      DB +
      configMap(`user-{{ ${password()} | splitList ":" | last }}`, {
        [`{{ ${password()} | splitList ":" | last | upper }}`]: '$input.value',
        cut: `${password()} | splitList ":" | last | printf "%s-%s" $input.value`,
      });
    const app = await bed.install(template, { input: { value: 'one' }, objects: [db('app:planted')] });
    await app.setInput({ value: 'two' });
    const report = await json([app.id, '--diff']);
    expect(report.changes).toMatchObject([{ name: 'user-*' }]);
    expect(JSON.stringify(report)).not.toMatch(/planted/i);
  });

  test("shows another writer's value that the force would undo", async () => {
    const app = await bed.install(INPUT + OUTPUT + deployment(), { input: { value: 'one' } });
    await bed.api.patch(app.ref(DEPLOYMENT, 'web'), { spec: { replicas: 5 } });
    await app.setInput({ value: 'two' });
    expect(changedLines((await json([app.id, '--diff'])).diff)).toEqual([
      '-  value: one',
      '+  value: two',
      '-  replicas: 5',
      '+  replicas: 1',
    ]);
  });
});
