import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { CONFIG_MAP, NAMESPACE, object, SECRET, type Json } from '../../support/api.js';
import { customKind, installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { fluxHasHelm4 } from '../../support/helm-controller.js';
import { configMap, document, INPUT, KEPT_PASSWORD, secret } from '../../support/inline-chart.js';
import { conditionOf } from '../../support/releases.js';
import { summarize, TraceBed, type App, type AppOptions } from '../../support/trace-bed.js';
import {
  DB,
  DEPLOYMENT,
  deployment,
  hook,
  OUTPUT,
  password,
  reportReady,
  setImage,
} from '../../support/workloads.js';

const WIDGET = customKind('example.com/v1', 'Widget');
const KEEP = 'annotations: {helm.sh/resource-policy: keep}';
const dbSecret = (stringData: Json = { password: 'hunter2' }) => object(SECRET, 'db', { stringData });

let bed: TraceBed;
beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [WIDGET]);
});
afterAll(() => bed?.stop());

/** A release whose `input` has changed from one to two since its install. */
async function changed(template: string, options?: AppOptions): Promise<App> {
  const app = await bed.install(INPUT + OUTPUT + template, { input: { value: 'one' }, ...options });
  await app.setInput({ value: 'two' });
  return app;
}

/** The release has this one hold, which repeats no value, and which the word lifts. */
async function expectHold(app: App, word: Json, message: RegExp) {
  const traced = await app.trace();
  expect(traced.holds).toEqual([expect.stringMatching(message)]);
  expect(traced.plan.holds[0]).toMatchObject({
    code: word,
  });
  expect(JSON.stringify(traced.verdict)).not.toMatch(/hunter2|aHVudGVyMg/);
  expect(traced.under({ allow: ['Add', 'Change', 'Restore', word] })).toMatchObject({
    state: 'unsatisfied',
    hold: undefined,
  });
  return traced;
}

async function expectForce(app: App) {
  const traced = await app.trace();
  expect(traced.holds).toEqual([]);
  expect(traced.verdict.state).toBe('unsatisfied');
  return traced;
}

const scale = async (app: App, replicas: number) =>
  bed.api.request(
    'PATCH',
    `${await bed.api.path(app.ref(DEPLOYMENT, 'web'))}/scale?fieldManager=autoscaler`,
    { spec: { replicas } },
    'application/merge-patch+json',
  );

describe('Regenerate holds a force that would regenerate', () => {
  test.concurrent('a password that the chart does not keep, as the force then does', async () => {
    const app = await changed(secret('db', { user: '"me"', password: 'randAlphaNum 20' }));
    await expectHold(app, 'Regenerate', /regenerate data.password of Secret\/db/);
    const before = await bed.api.get(app.ref(SECRET, 'db'));
    await app.force();
    expect((await bed.api.get(before)).data.password).not.toBe(before.data.password);
  });

  test.concurrent('a certificate and the caBundle that goes with it', async () => {
    const bundle = document(
      'example.com/v1/Widget',
      'hook',
      'spec: {clientConfig: {caBundle: {{ $ca.Cert | b64enc }} } }',
    );
    const app = await changed(`{{- $ca := genCA "ca" 1 }}${secret('tls', { crt: '$ca.Cert' })}${bundle}`);
    expect((await app.trace()).holds.sort()).toEqual([
      expect.stringMatching(/regenerate data.crt of Secret\/tls/),
      expect.stringMatching(/regenerate spec.clientConfig.caBundle of Widget\/hook/),
    ]);
  });
});

describe('FallBack holds a force that would follow the loss of', () => {
  const without = async (template: string, loss: Json = null) => {
    const app = await bed.install(INPUT + DB + template, {
      input: { value: 'one' },
      objects: [dbSecret({ user: 'me', password: 'hunter2' })],
    });
    await (loss ? bed.api.patch(app.ref(SECRET, 'db'), loss) : bed.api.delete(app.ref(SECRET, 'db')));
    return app;
  };

  test.concurrent.each(['', 'changeme'])(
    'a Secret, to the default %j, until it is back',
    async (fallback) => {
      const checksum = `{checksum: {{ ${password(fallback)} | sha256sum }} }`;
      const app = await without(
        secret('copy', { password: password(fallback) }) + deployment({ annotations: checksum }),
      );
      const traced = await app.trace();
      expect(traced.holds).toContainEqual(
        expect.stringMatching(/^FallBack: .*data.password of Secret\/copy .*Secret\/db/),
      );
      expect(traced.plan.restarts).toMatchObject([{ kind: 'Deployment', name: 'web' }]);
      await bed.api.apply(app.ref(SECRET, 'db', dbSecret()));
      expect((await app.trace()).summary).toEqual([]);
    },
  );

  test.concurrent('and an item that a newly served API adds to a list', async () => {
    const items = '[a{{ if .Capabilities.APIVersions.Has "late.example.com/v1" }}, b{{ end }}]';
    const app = await bed.install(
      DB + document('example.com/v1/Widget', 'rules', `spec: {items: ${items} }`),
    );
    await installCrds(bed.api, [customKind('late.example.com/v1', 'Latecomer')]);
    await expectForce(app);
  });
});

test.concurrent(
  'a looked-up list that shrinks is waited for, and held if it was never seen longer',
  async () => {
    const quorum = configMap('quorum', {
      size: 'len (lookup "example.com/v1" "Widget" .Release.Namespace "").items',
    });
    const app = await bed.install(quorum, { objects: ['a', 'b', 'c'].map((name) => object(WIDGET, name)) });
    const baseline = { inputs: (await app.trace()).inputs! };
    await bed.api.delete(app.ref(WIDGET, 'c'));
    const traced = await app.trace({ baseline });
    expect([traced.holds, traced.shrunk?.length]).toEqual([[], 1]);
    expect((await app.trace()).plan.holds).toMatchObject([{ code: 'FallBack' }]);
    await bed.api.applyAll([app.ref(WIDGET, 'd'), app.ref(WIDGET, 'e')]);
    expect((await app.trace({ baseline })).shrunk).toEqual([]);
  },
);

describe('Overwrite holds a force that would', () => {
  const replicas = async (app: App) => (await bed.api.get(app.ref(DEPLOYMENT, 'web'))).spec.replicas;

  test.concurrent('undo an autoscaler, as the force then does', async () => {
    const app = await changed(deployment());
    await scale(app, 5);
    const { plan } = await expectHold(
      app,
      'Overwrite',
      /overwrite spec.replicas of Deployment\/web, which autoscaler set/,
    );
    expect([summarize(plan.sideEffects), plan.restarts]).toEqual([
      ['Change Deployment/web spec.replicas'],
      [],
    ]);
    await app.force();
    expect(await replicas(app)).toBe(1);
  });

  test.concurrent("undo a person's hotfix of an image, and restart the pods", async () => {
    const app = await changed(deployment());
    await setImage(bed.api, app.ref(DEPLOYMENT, 'web'), 'hotfix');
    const { plan } = await expectHold(app, 'Overwrite', /containers\[0].image of Deployment\/web/);
    expect(plan.restarts).toMatchObject([{ name: 'web' }]);
  });

  test.concurrent('bring back a probe that a person took off', async () => {
    const app = await changed(deployment({ env: '[]\n          livenessProbe: {tcpSocket: {port: 80} }' }));
    const path = await bed.api.path(app.ref(DEPLOYMENT, 'web'));
    const removal = [{ op: 'remove', path: '/spec/template/spec/containers/0/livenessProbe' }];
    await bed.api.request('PATCH', path, removal, 'application/json-patch+json');
    await expectHold(app, 'Overwrite', /livenessProbe of Deployment\/web/);
  });

  test.concurrent(
    'but not for a writer that agrees with the chart, or sets what the chart leaves open',
    async () => {
      const app = await changed(deployment());
      await scale(app, 5);
      await scale(app, 1);
      await bed.api.patch(app.ref(DEPLOYMENT, 'web'), { spec: { minReadySeconds: 5 } });
      await bed.api.patch(app.ref(CONFIG_MAP, 'output'), { data: { extra: 'theirs' } });
      expect((await expectForce(app)).plan.sideEffects).toEqual([]);
    },
  );
});

describe('ChartChanged holds a force while the source has, under the deployed version, another', () => {
  const sub = (text: string) => ({
    'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0',
    'charts/sub/templates/a.yaml': configMap('sub', { text }),
  });
  const template = INPUT + OUTPUT + configMap('rest', { a: '.Values.a', b: '.Files.Get "b.txt"' });
  const files = { 'values.yaml': 'a: 1', 'b.txt': 'one', ...sub('1') };

  test.concurrent.each([
    ['template', { 'templates/new.yaml': configMap('unreleased') }, 'templates/new.yaml'],
    ['default value', { 'values.yaml': 'a: 2' }, 'values.yaml'],
    ['file', { 'b.txt': 'two' }, 'b.txt'],
  ])('%s', async (_, edit, file) => {
    const app = await bed.install(template, { files });
    await app.republish(template, { ...files, ...edit });
    expect((await app.trace()).holds[0]).toMatch(new RegExp(`^ChartChanged: .*${file}`));
    await app.republish(template, files);
    expect((await app.trace()).summary).toEqual([]);
  });

  test.concurrent('subchart, which a new process tells by a difference that no input explains', async () => {
    const plain = configMap('plain');
    const app = await bed.install(plain, { files: sub('1') });
    await bed.api.delete(app.ref(CONFIG_MAP, 'plain'));
    await app.republish(plain, sub('2'));
    expect((await app.trace({ caches: undefined })).holds).toEqual([
      expect.stringMatching(/^FallBack: .*ConfigMap\/sub/),
    ]);
    await app.republish(plain, sub('1'));
    expect(await app.trace({ caches: undefined })).toMatchObject({
      summary: ['Restore ConfigMap/plain'],
      holds: [],
    });
  });
});

describe('ObjectTerminating holds a force into a namespace that is being deleted', () => {
  const inOther = async (name: string, spec: Json, template = configMap('plain')) => {
    await bed.api.ensureNamespace(name);
    const app = await bed.install(template, { spec });
    await bed.flux.detach(app.release);
    await bed.api.delete(object(NAMESPACE, name));
    await bed.api.delete(object(CONFIG_MAP, `${name}/plain`));
    return app;
  };
  const terminating = (name: string) => ({
    message: expect.stringContaining(`Namespace/${name} is still being deleted`),
  });

  test.concurrent('the target namespace', async () => {
    const app = await inOther('doomed', { targetNamespace: 'doomed', storageNamespace: 'doomed' });
    expect((await app.trace()).verdict).toMatchObject({ hold: terminating('doomed') });
  });

  test.concurrent(
    "the same once Helm's storage has gone with it, although createNamespace could install it all again",
    async () => {
      const app = await inOther('gone', {
        targetNamespace: 'gone',
        storageNamespace: 'gone',
        install: { createNamespace: true },
      });
      await bed.api.delete(object(SECRET, 'gone/sh.helm.release.v1.gone-app.v1'));
      expect((await app.trace()).verdict).toMatchObject({
        state: 'waiting',
        reason: 'ObjectTerminating',
        ...terminating('gone'),
      });
    },
  );

  test.concurrent('one that the chart puts a single object into', async () => {
    const app = await inOther('aside', {}, configMap('plain', {}, 'namespace: aside'));
    expect((await app.trace()).verdict).toMatchObject({ hold: terminating('aside') });
  });
});

describe('a chart that reads its own objects', () => {
  const own = (type: string, name: string) =>
    `(lookup "${type.replace(/\/(\w+)$/, '" "$1')}" .Release.Namespace "${name}")`;
  const leaving = (source: string) => `dig "metadata" "annotations" "version" "none" ${source}`;
  const VERSION = 'annotations: {version: "{{ .Chart.Version }}"}';
  const byDeployment = deployment({
    metadata: VERSION,
    env: `[{name: FROM, value: "{{ ${leaving(own('apps/v1/Deployment', 'web'))} }}"}]`,
  });
  const byConfigMap =
    configMap('state', {}, VERSION) + configMap('plan', { from: leaving(own('v1/ConfigMap', 'state')) });

  test.concurrent.each([
    ['Deployment', byDeployment],
    ['ConfigMap', byConfigMap],
  ])(
    'gets no second rollout after its upgrade for reading from its %s which version it leaves',
    async (_, template) => {
      const app = await bed.install(INPUT + OUTPUT + template);
      await bed.flux.install({ id: app.id, chart: app.chart, version: '2.0.0' });
      expect((await app.trace()).summary).toEqual([]);
      await app.setInput({ value: 'one' });
      const { summary, plan } = await expectForce(app);
      expect([summary, plan.sideEffects.length]).toEqual([['Change ConfigMap/output data.value'], 1]);
    },
  );

  test.concurrent(
    'is not forced for copying its own replicas, but is for telling another object of them',
    async () => {
      const live = `dig "spec" "replicas" 1 ${own('apps/v1/Deployment', 'web')}`;
      const [copying, telling] = await Promise.all(
        ['', configMap('peers', { count: live })].map((more) =>
          bed.install(deployment({ replicas: `{{ ${live} }}` }) + more),
        ),
      );
      await Promise.all([scale(copying!, 5), scale(telling!, 5)]);
      expect((await copying!.trace()).summary).toEqual([]);
      expect((await expectForce(telling!)).summary).toEqual(['Change ConfigMap/peers data.count']);
    },
  );
});

describe('a release whose valuesFrom has changed', () => {
  const values = (text: string) => ({ data: { 'values.yaml': text } });

  test.concurrent('stays in sync, and waits once it is stale, until the values are as deployed', async () => {
    const app = await bed.install(`${INPUT}${OUTPUT}{{ if .Values.disk }}${configMap('disk')}{{ end }}`, {
      objects: [object(CONFIG_MAP, 'values', values('disk: true')), dbSecret({ size: '1000000' })],
      values: { ratio: 0.5, none: null },
      spec: {
        valuesFrom: [
          { kind: 'ConfigMap', name: 'values' },
          { kind: 'Secret', name: 'db', valuesKey: 'size', targetPath: 'db.size' },
          { kind: 'Secret', name: 'absent', optional: true },
        ],
      },
    });
    await bed.api.apply(app.ref(CONFIG_MAP, 'values', values('disk: false')));
    expect((await app.trace()).summary).toEqual([]);
    await app.setInput({ value: 'one' });
    const { verdict, dependencies } = await app.trace();
    expect(verdict).toMatchObject({ state: 'waiting', reason: 'ValuesChanged' });
    expect(dependencies.map(({ name }) => name)).toEqual(expect.arrayContaining(['values', 'db', 'absent']));
    await bed.api.delete(app.ref(CONFIG_MAP, 'values'));
    expect((await app.trace()).verdict.message).toMatch(/values of spec.valuesFrom is absent/);
    await bed.api.apply(app.ref(CONFIG_MAP, 'values', values('{disk: yes} # written otherwise')));
    expect((await expectForce(app)).summary).toEqual(['Change ConfigMap/output data.value']);
  });
});

describe("a CRD of the chart's crds/", () => {
  const crd = (group: string, ...fields: string[]) => {
    const properties = Object.fromEntries(fields.map((name) => [name, { type: 'string', nullable: false }]));
    const versions = [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', properties } },
      },
    ];
    const spec = { group, scope: 'Namespaced', names: { kind: 'Gizmo', plural: 'gizmos' }, versions };
    return object(
      { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
      `gizmos.${group}`,
      { spec },
    );
  };
  const files = (group: string) => ({ 'crds/gizmo.yaml': JSON.stringify(crd(group, 'old')) });

  test.concurrent.each([
    ['applied', {}, fluxHasHelm4()],
    ['spared', { install: { serverSideApply: false } }, false],
    ['replaced', { install: { serverSideApply: false }, upgrade: { crds: 'CreateReplace' } }, true],
    ['skipped', { upgrade: { crds: 'Skip' } }, false],
  ])(
    'over a newer one is held if, and only if, the force then overwrites it: %s',
    async (name, spec, isHeld) => {
      const group = `${name}.example.com`;
      const app = await changed('', { files: files(group), spec });
      expect((await expectForce(app)).plan.sideEffects).toEqual([]);
      const newer = crd(group, 'old', 'new');
      await bed.api.patch(newer, { spec: newer.spec });
      if (isHeld)
        await expectHold(app, 'OverwriteCRD', /openAPIV3Schema.properties.new of CustomResourceDefinition/);
      else await expectForce(app);
      await app.force();
      expect('new' in (await bed.api.get(newer)).spec.versions[0].schema.openAPIV3Schema.properties).toBe(
        !isHeld,
      );
    },
  );

  test.concurrent('that the install skipped is no loss, and holds a force that then creates it', async () => {
    const app = await bed.install(INPUT + OUTPUT, {
      files: {
        'Chart.yaml': `apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: sub, version: 1.0.0, condition: sub.enabled}]`,
        'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0',
        'charts/sub/crds/off.yaml': JSON.stringify(crd('off.example.com')),
        ...files('declined.example.com'),
      },
      values: { sub: { enabled: false } },
      spec: { install: { crds: 'Skip' } },
    });
    expect((await app.trace()).summary).toEqual([]);
    await app.setInput({ value: 'one' });
    await expectHold(app, 'CreateCRD', /create CustomResourceDefinition\/gizmos.declined/);
    await app.force();
    const exists = (group: string) => bed.api.exists(crd(`${group}.example.com`));
    expect([await exists('declined'), await exists('off')]).toEqual([true, false]);
  });

  test.concurrent('that was deleted is restored, with the objects that went with it', async () => {
    const gizmos =
      document('lost.example.com/v1/Gizmo', 'g') +
      `{{ if $input }}${document('lost.example.com/v1/Gizmo', 'new')}{{ end }}`;
    const app = await bed.install(INPUT + gizmos, { files: files('lost.example.com') });
    await app.setInput({ value: 'one' });
    await bed.api.delete(crd('lost.example.com'));
    await eventually(async () => !(await bed.api.exists(crd('lost.example.com'))));
    await eventually(async () =>
      expect(await app.trace()).toMatchObject({
        summary: [
          'Add Gizmo/new',
          'Restore CustomResourceDefinition/gizmos.lost.example.com',
          'Restore Gizmo/g',
        ],
        holds: [],
      }),
    );
    await app.force();
    expect(await bed.api.exists(app.ref({ apiVersion: 'lost.example.com/v1', kind: 'Gizmo' }, 'g'))).toBe(
      true,
    );
  });
});

describe('the plan is what the force then does', () => {
  const ACCOUNT = { apiVersion: 'v1', kind: 'ServiceAccount' };
  const EVERY_TIME = 'annotations: {helm.sh/hook: "pre-install,pre-upgrade"}';

  test.concurrent('to objects that are marked keep, Keep, and keep until someone removed that', async () => {
    const marked =
      configMap('kept', {}, KEEP) +
      configMap('capital', {}, KEEP.replace('keep', 'Keep')) +
      configMap('unmarked', {}, KEEP);
    const app = await changed(`{{ if eq $input.value "one" }}${marked}{{ end }}`);
    await bed.api.patch(app.ref(CONFIG_MAP, 'unmarked'), {
      metadata: { annotations: { 'helm.sh/resource-policy': null } },
    });
    expect((await app.trace()).holds.sort()).toEqual([
      'Remove: the upgrade would remove ConfigMap/capital',
      'Remove: the upgrade would remove ConfigMap/unmarked',
    ]);
    await app.force();
    const exist = ['kept', 'capital', 'unmarked'].map((name) => bed.api.exists(app.ref(CONFIG_MAP, name)));
    expect(await Promise.all(exist)).toEqual([true, false, false]);
  });

  test.concurrent('to a hook that is the account of a running pod', async () => {
    const app = await changed(document('v1/ServiceAccount', 'proxy', '', EVERY_TIME));
    await expectForce(app);
    const spec = { serviceAccountName: 'proxy', containers: [{ name: 'main', image: 'none' }] };
    await bed.api.apply(app.ref({ apiVersion: 'v1', kind: 'Pod' }, 'proxy', { spec }));
    await expectHold(app, 'ReplaceHookObject', /ServiceAccount\/proxy, and running pods use it/);
    const { metadata } = await bed.api.get(app.ref(ACCOUNT, 'proxy'));
    await app.force();
    expect((await bed.api.get(app.ref(ACCOUNT, 'proxy'))).metadata.uid).not.toBe(metadata.uid);
  });

  test.concurrent('to a hook that exists, and that its policy does not delete', async () => {
    const policy = EVERY_TIME.replace('}', ', helm.sh/hook-delete-policy: hook-failed}');
    const app = await changed(configMap('note', {}, policy), {
      spec: { install: { serverSideApply: false } },
    });
    expect((await app.trace()).holds).toEqual([expect.stringMatching(/^HookExists: .*ConfigMap\/note/)]);
    await app.force();
    expect((await bed.api.get(app.release)).status.history[0].status).toBe('failed');
  });

  test.concurrent(
    'with a migration that the install stored and never ran, once its marker is deleted',
    async () => {
      const migration = `{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "marker") }}${hook('migrate')}{{ end }}`;
      const app = await changed(configMap('marker') + migration);
      await expectForce(app);
      await bed.api.delete(app.ref(CONFIG_MAP, 'marker'));
      await expectHold(app, 'RunNewHook', /pre-upgrade hook ConfigMap\/migrate/);
      await app.force();
      expect(await bed.api.exists(app.ref(CONFIG_MAP, 'migrate'))).toBe(true);
    },
  );

  test.concurrent('while a workload is not ready, which fails it', async () => {
    const app = await changed(deployment(), { spec: { timeout: '2s', upgrade: { disableWait: false } } });
    const web = await bed.api.get(app.ref(DEPLOYMENT, 'web'));
    await reportReady(bed.api, web);
    await expectForce(app);
    await reportReady(bed.api, web, false);
    expect((await app.trace()).plan.blocker).toMatchObject({ reason: 'WorkloadUnready' });
    await app.force();
    expect(conditionOf(await bed.api.get(app.release), 'Ready').status).toBe('False');
  });

  test.concurrent(
    'to a password that loses its last newline, and to a key that someone removed',
    async () => {
      const app = await bed.install(INPUT + secret('copy', { password: '$input.value', user: '"me"' }), {
        input: { value: 'x\n' },
      });
      expect((await app.trace()).summary).toEqual([]);
      await app.setInput({ value: 'x' });
      await bed.api.patch(app.ref(SECRET, 'copy'), { data: { user: null } });
      const { summary, plan } = await expectForce(app);
      expect([summary, summarize(plan.sideEffects)]).toEqual([
        ['Change Secret/copy data.password'],
        ['Change Secret/copy data.user'],
      ]);
      await app.force();
      expect((await bed.api.get(app.ref(SECRET, 'copy'))).data).toEqual({
        password: btoa('x'),
        user: btoa('me'),
      });
    },
  );

  test.concurrent('to a field that the schema lacks, in a release that Helm patches', async () => {
    const app = await changed(deployment({ replicas: '1\n  unknown: {{ $input.value }}' }), {
      spec: { install: { serverSideApply: false } },
    });
    await expectForce(app);
    await app.force();
    expect((await app.trace()).summary).toEqual([]);
  });

  test.concurrent(
    'under drift detection, which restores a Secret as it was and leaves the input for later',
    async () => {
      const app = await changed(KEPT_PASSWORD, { spec: { driftDetection: { mode: 'enabled' } } });
      const before = await bed.api.get(app.ref(SECRET, 'password'));
      await bed.api.delete(before);
      expect((await expectForce(app)).summary).toEqual(['Restore Secret/password']);
      await app.force();
      expect([(await bed.api.get(before)).data, await bed.flux.revision(app.release)]).toEqual([
        before.data,
        1,
      ]);
      expect((await expectForce(app)).summary).toEqual(['Change ConfigMap/output data.value']);
    },
  );

  test.concurrent(
    'to pods with a short checksum of a generated token, only once someone has rotated it',
    async () => {
      const app = await bed.install(
        deployment({ annotations: '{token: "{{ include "password" . | sha256sum | trunc 6 }}"}' }) +
          '{{ include "password" . }}',
        { files: { 'templates/_password.tpl': `{{ define "password" }}${KEPT_PASSWORD}{{ end }}` } },
      );
      expect((await app.trace()).summary).toEqual([]);
      await bed.api.patch(app.ref(SECRET, 'password'), { data: { password: btoa('hunter2') } });
      expect((await expectForce(app)).summary).toEqual([
        'Change Deployment/web spec.template.metadata.annotations.token',
      ]);
      await app.force();
      expect((await app.trace()).summary).toEqual([]);
    },
  );
});

test.concurrent('an upgrade with a hook that cannot be read is held', async () => {
  const twice = document('v1/ConfigMap', 'broken', 'data:\n  key: hunter2\n  key: two', hook('pre-upgrade'));
  const { plan, verdict } = await (await changed(`{{ if .Release.IsUpgrade }}${twice}{{ end }}`)).trace();
  // Helm 3 does not hand hooks to Flux's post-renderer, which is what refuses a repeated key.
  expect(plan.holds.map(({ code }) => code)).toEqual(fluxHasHelm4() ? ['Unproven'] : []);
  expect(JSON.stringify(verdict)).not.toContain('hunter2');
});
