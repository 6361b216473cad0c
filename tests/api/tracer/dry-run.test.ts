import { Readable } from 'node:stream';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { aggregateApi } from '../../support/aggregated-api.js';
import { CONFIG_MAP, NAMESPACE, object, SECRET, type Json } from '../../support/api.js';
import { ALL_RIGHTS, READ_ONLY, type Account } from '../../support/cluster.js';
import { customKind, HELM_RELEASE, installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { configMap, document, inlineChart, INPUT, job, secret } from '../../support/inline-chart.js';
import { conditionOf } from '../../support/releases.js';
import { rendergate } from '../../support/rendergate.js';
import { TraceBed, type App, type AppOptions } from '../../support/trace-bed.js';
import {
  DEPLOYMENT,
  deployment,
  hook,
  OUTPUT,
  STATEFUL_SET,
  statefulSet,
  setImage,
} from '../../support/workloads.js';

const WIDGET = customKind('example.com/v1', 'Widget');
const IMPERSONATE = { apiGroups: [''], resources: ['serviceaccounts'], verbs: ['impersonate'] };
const onceTwo = (template: string) => `{{ if eq (toString $input.value) "hunter2" }}${template}{{ end }}`;

let bed: TraceBed;
let reader: Account;
beforeAll(async () => {
  bed = await TraceBed.start({ audit: true });
  await installCrds(bed.api, [WIDGET]);
  reader = await bed.cluster.account('default/reader', READ_ONLY);
  await bed.cluster.account('flux-system/helm-controller', ALL_RIGHTS);
});
afterAll(() => bed?.stop());

async function changed(template: string, options?: AppOptions): Promise<App> {
  const app = await bed.install(INPUT + OUTPUT + template, { input: { value: 'one' }, ...options });
  await app.setInput({ value: 'hunter2' });
  return app;
}

async function traceAs({ kubeconfig }: { kubeconfig: string }, app: App, ...args: string[]): Promise<Json> {
  const { stdout } = await rendergate(['trace', app.id, '-o', 'json', `--kubeconfig=${kubeconfig}`, ...args]);
  expect(stdout).not.toContain('hunter2');
  return JSON.parse(stdout);
}

async function expectRefusal(app: App, message: RegExp): Promise<void> {
  const traced = await app.trace();
  expect(traced.holds).toEqual([expect.stringMatching(message)]);
  expect(traced.plan).toMatchObject({ dryRun: 'refused', holds: [{ code: 'WouldFail' }] });
  expect(JSON.stringify(traced.verdict)).not.toContain('hunter2');
}

describe('WouldFail holds an upgrade that the API server would refuse', () => {
  test.concurrent("for a StatefulSet's storage class, until the StatefulSet has made way", async () => {
    const app = await changed(statefulSet('{{ $input.value }}'));
    await expectRefusal(
      app,
      /refuses spec.volumeClaimTemplates\[0].spec.storageClassName of StatefulSet\/db \(Invalid\)/,
    );
    await bed.api.delete(app.ref(STATEFUL_SET, 'db'));
    expect((await app.trace()).holds).toEqual([]);
  });

  test.concurrent('for a value that is not valid, as the force then fails', async () => {
    const app = await changed(
      configMap('labelled', {}, `labels: {a: "x${onceTwo(' {{ $input.value }}!')}"}`),
    );
    await expectRefusal(app, /refuses metadata.labels of ConfigMap\/labelled \(Invalid\)/);
    await app.force();
    expect((await bed.api.get(app.release)).status.history[0].status).toBe('failed');
  });

  test.concurrent('for a value of the wrong type', async () => {
    await expectRefusal(
      await changed(deployment({ replicas: '{{ $input.value | replace "one" "1" }}' })),
      /spec.replicas of Deployment\/web \(it does not fit its schema\)/,
    );
  });

  test.concurrent('for the template of a Job', async () => {
    await expectRefusal(
      await changed(job('once').replace('image: none', 'image: {{ $input.value }} ')),
      /spec.template.* of Job\/once \(Invalid\)/,
    );
  });

  test.concurrent('for a hook that is left over and immutable, as the force then fails', async () => {
    const leftOver = 'annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-failed}';
    const app = await bed.install(
      INPUT + OUTPUT + configMap('frozen', { value: '$input.value' }, leftOver) + 'immutable: true\n',
      { input: { value: 'one' } },
    );
    await app.force();
    await app.setInput({ value: 'two' });
    expect((await app.trace()).plan.holds).toMatchObject([
      { code: 'HookExists', object: { name: 'frozen' } },
    ]);
    await app.force();
    expect((await bed.api.get(app.release)).status.history[0].status).toBe('failed');
  });

  test.concurrent('for a namespace that is not there', async () => {
    await expectRefusal(
      await changed(onceTwo(configMap('far', {}, 'namespace: nowhere'))),
      /its namespace does not exist/,
    );
  });

  test.concurrent('by an admission policy, whose words it does not repeat', async () => {
    const app = await changed('');
    const apiVersion = 'admissionregistration.k8s.io/v1';
    const rule = {
      apiGroups: [''],
      apiVersions: ['v1'],
      operations: ['UPDATE'],
      resources: ['configmaps'],
      resourceNames: ['output'],
    };
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': app.namespace } };
    await bed.api.applyAll([
      object({ apiVersion, kind: 'ValidatingAdmissionPolicy' }, 'no', {
        spec: {
          matchConstraints: { resourceRules: [rule], namespaceSelector },
          validations: [{ expression: 'false', messageExpression: '"not " + string(object.data.value)' }],
        },
      }),
      object({ apiVersion, kind: 'ValidatingAdmissionPolicyBinding' }, 'no', {
        spec: { policyName: 'no', validationActions: ['Deny'] },
      }),
    ]);
    await eventually(() => expectRefusal(app, /an admission policy denies it/), { interval: 500 });
  });

  test.concurrent(
    'but a namespace that the same upgrade creates is no refusal, and is not created',
    async () => {
      const app = await changed(
        onceTwo(document('v1/Namespace', 'coming') + configMap('far', {}, 'namespace: coming')),
      );
      expect((await app.trace()).plan).toMatchObject({ dryRun: 'passed', holds: [] });
      expect(await bed.api.exists(object(NAMESPACE, 'coming'))).toBe(false);
    },
  );

  test.concurrent('nor is what only an apply would meet, in a release that Helm patches', async () => {
    const service = document(
      'v1/Service',
      'web',
      'spec: {ports: [{name: http, port: {{ $input.value | toString | adler32sum | trunc -3 | add 1000 }} }]}',
    );
    const app = await changed(service, { spec: { install: { serverSideApply: false } } });
    expect(await app.trace()).toMatchObject({
      holds: [],
      summary: expect.arrayContaining(['Change Service/web spec.ports[0].port']),
    });
    await app.force();
    expect((await app.trace()).summary).toEqual([]);
  });

  test.concurrent.each([429, 504])('nor is a %d, after which the trace is repeated', async (status) => {
    const app = await changed('');
    const dryRunApply = async () => ({
      status,
      headers: {},
      body: Readable.from([Buffer.from('{"kind":"Status"}')]),
    });
    expect(await app.trace({ ports: { ...bed.ports, dryRunApply } })).toMatchObject({
      verdict: { state: 'unknown', reason: 'ApiError' },
      provisional: true,
    });
  });
});

describe('a change that the live object has already is no reason to force', () => {
  test.concurrent('if someone has made it by hand, until that is undone', async () => {
    const app = await changed('');
    await bed.api.patch(app.ref(CONFIG_MAP, 'output'), { data: { value: 'hunter2' } });
    expect((await app.trace()).summary).toEqual([]);
    expect(await traceAs(reader, app)).toMatchObject({ standing: 'in sync' });
    await bed.api.patch(app.ref(CONFIG_MAP, 'output'), { data: { value: 'one' } });
    expect((await app.trace()).summary).toEqual(['Change ConfigMap/output data.value']);
  });

  test.concurrent('if it is in a list, beside what the server has filled in', async () => {
    const app = await bed.install(INPUT + deployment({ image: '{{ $input.value }}' }), {
      input: { value: 'one' },
    });
    await app.setInput({ value: 'two' });
    await setImage(bed.api, app.ref(DEPLOYMENT, 'web'), 'two');
    expect((await app.trace()).summary).toEqual([]);
  });
});

test.concurrent(
  "Flux's shard label and lost Helm labels are no Overwrite, but another release's claim is",
  async () => {
    const app = await changed(
      configMap('child', { value: '$input.value' }, 'labels: {sharding.fluxcd.io/key: tenants}'),
    );
    const edit = (name: string | null) =>
      bed.api.patch(app.ref(CONFIG_MAP, 'child'), {
        metadata: {
          labels: { 'sharding.fluxcd.io/key': 'shard0', 'app.kubernetes.io/managed-by': null },
          annotations: { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': null },
        },
      });
    await edit('another');
    expect((await app.trace()).plan.holds[0]).toMatchObject({ code: 'Overwrite', paths: [] });
    await edit(null);
    expect((await app.trace()).holds).toEqual([]);
    await app.force();
    expect((await app.trace()).summary).toEqual([]);
  },
);

describe('the dry run', () => {
  const AS_FLUX = '--flux-service-account=flux-system/helm-controller';

  test.concurrent("persists nothing, and acts as Flux's account with Flux's field manager", async () => {
    const account = await bed.cluster.account('default/rendergate', [...READ_ONLY, IMPERSONATE]);
    const app = await changed(secret('copy', { value: '$input.value' }) + onceTwo(configMap('new')));
    const everything = async () =>
      (await bed.api.list(CONFIG_MAP, { namespace: app.namespace })).map(
        ({ metadata }) => metadata.resourceVersion,
      );
    const before = await everything();
    expect(await traceAs(account, app, AS_FLUX)).toMatchObject({
      reason: 'ForceDue',
      dryRun: 'passed',
      notes: [],
    });

    const writes = () => account.requests().filter(({ verb }) => !['get', 'list'].includes(verb));
    await eventually(() => expect(writes()).toHaveLength(3));
    for (const { verb, requestURI, impersonatedUser } of writes()) {
      expect([verb, impersonatedUser.username]).toEqual([
        'patch',
        'system:serviceaccount:flux-system:helm-controller',
      ]);
      expect(requestURI).toContain('?dryRun=All&fieldManager=helm-controller&');
    }
    expect(await everything()).toEqual(before);
  });

  test.concurrent('is not sent to an aggregated API, which may take it for a real write', async () => {
    const methods: string[] = [];
    const withdraw = await aggregateApi(bed.cluster, 'apps.example.com/v1', methods);
    try {
      const app = await changed(
        onceTwo(document('apps.example.com/v1/Gauge', 'new') + document('example.com/v1/Widget', 'new')),
      );
      const { plan } = await eventually(async () => {
        const traced = await app.trace();
        expect(traced.summary).toContain('Add Gauge/new');
        return traced;
      });
      expect(new Set(methods)).toEqual(new Set(['GET']));
      expect(plan).toMatchObject({ dryRun: 'skipped', holds: [], notes: [expect.stringContaining('Gauge')] });
      expect(plan.notes[0]).not.toContain('Widget');
    } finally {
      await withdraw();
    }
  });

  test.concurrent('is sent only for built-in kinds if APIServices cannot be read', async () => {
    const apiGroups = ['', 'apps', 'example.com', 'helm.toolkit.fluxcd.io', 'source.toolkit.fluxcd.io'];
    const account = await bed.cluster.account('default/narrow', [
      { apiGroups, resources: ['*'], verbs: ['*'] },
    ]);
    const app = await changed(onceTwo(document('example.com/v1/Widget', 'new')));
    expect(await traceAs(account, app)).toMatchObject({ reason: 'ForceDue', dryRun: 'skipped' });
    const patched = () => account.requests().filter(({ verb }) => verb === 'patch');
    await eventually(() =>
      expect(patched().map(({ objectRef }) => objectRef.resource)).toEqual(['configmaps']),
    );
  });

  test.concurrent("acts as the release's own account, and what that may not do would fail", async () => {
    const app = await changed('');
    await bed.cluster.account(`${app.namespace}/tenant`, READ_ONLY);
    expect((await app.trace({ defaultServiceAccount: 'tenant' })).holds).toEqual([
      expect.stringMatching(/^WouldFail: .*Forbidden to system:serviceaccount:.*:tenant/),
    ]);
  });

  test.concurrent('tells a tenant nothing of the Secrets that its account may not read', async () => {
    await bed.api.ensureNamespace('private');
    const probe = (name: string) => secret(name, { a: '1' }, 'namespace: private');
    const app = await changed(probe('stored') + onceTwo(probe('guess')));
    await bed.cluster.account(`${app.namespace}/tenant`, []);
    const rbac = (kind: string, fields: Json) =>
      app.ref({ apiVersion: 'rbac.authorization.k8s.io/v1', kind }, 'own', fields);
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'own' };
    await bed.api.applyAll([
      rbac('Role', { rules: [{ apiGroups: [''], resources: ['*'], verbs: ['*'] }] }),
      rbac('RoleBinding', { roleRef, subjects: [{ kind: 'ServiceAccount', name: 'tenant' }] }),
    ]);
    const told = async () => {
      const { verdict, holds, objects, dependencies } = await app.trace({ defaultServiceAccount: 'tenant' });
      expect(holds).toEqual(
        Array(2).fill(expect.stringMatching(/^WouldFail: .*Secret\/private.*Forbidden to/)),
      );
      expect(JSON.stringify([objects, dependencies])).not.toContain('private');
      return verdict;
    };
    const before = await eventually(told, { interval: 500 });
    await bed.api.delete(object(SECRET, 'private/stored'));
    await bed.api.apply(object(SECRET, 'private/guess'));
    expect(await told()).toEqual(before);

    await bed.flux.detach(app.release);
    await bed.api.patchStatus(app.release, { storageNamespace: 'private' });
    expect((await app.trace({ defaultServiceAccount: 'tenant' })).verdict).toMatchObject({
      reason: 'Forbidden',
    });
  });

  test.concurrent.each([
    ['a reader', [], 'this user may not apply'],
    [
      'a reader who may not act as Flux',
      [AS_FLUX],
      'may not impersonate system:serviceaccount:flux-system:helm-controller',
    ],
  ])('is skipped for %s, who gets the same plan and is told', async (_, args, why) => {
    const app = await changed('');
    const report = await traceAs(reader, app, ...args);
    expect(report).toMatchObject({
      reason: 'ForceDue',
      dryRun: 'skipped',
      notes: [expect.stringContaining(why)],
    });
    expect(report.planId).toBe((await app.trace()).plan.id);
  });

  test.concurrent(
    'is skipped, and the repair goes on, if Flux has another account than the one named',
    async () => {
      const { plan } = await (
        await changed('')
      ).trace({ fluxServiceAccount: { namespace: 'default', name: 'nobody' } });
      expect(plan).toMatchObject({ dryRun: 'skipped', holds: [] });
    },
  );

  test.concurrent('is not needed to see an immutable field, another writer or another owner', async () => {
    const app = await changed(
      statefulSet('{{ $input.value }}') + deployment() + onceTwo(configMap('theirs')),
      { objects: [object(CONFIG_MAP, 'theirs')] },
    );
    await bed.api.patch(app.ref(DEPLOYMENT, 'web'), { spec: { replicas: 5 } });
    expect((await traceAs(reader, app)).holds).toMatchObject([
      {
        code: 'WouldFail',
        message: expect.stringContaining('spec.volumeClaimTemplates[0].spec.storageClassName of StatefulSet'),
      },
      { message: expect.stringContaining('adopt ConfigMap') },
      { message: expect.stringContaining('overwrite spec.replicas') },
    ]);
  });
});

describe('a plan', () => {
  test.concurrent(
    "shows what the release's settings add, and that replacing takes away another writer's field",
    async () => {
      const app = await changed(hook('check', 'test') + hook('slow', 'test'));
      await bed.flux.detach(app.release);
      await bed.api.patch(app.ref(CONFIG_MAP, 'output'), { data: { extra: 'theirs' } });
      const upgrade = { force: true, crds: 'CreateReplace', serverSideApply: 'disabled' };
      const { metadata } = await bed.api.patch(app.release, {
        spec: { upgrade, test: { enable: true, filters: [{ name: 'slow', exclude: true }] } },
      });
      await bed.api.patchStatus(app.release, { observedGeneration: metadata.generation });
      const { plan, holds } = await app.trace();
      expect(plan.notes.map((note: string) => note.split(':')[0])).toEqual(['upgrade.force', 'test.enable']);
      expect(plan.hooks).toMatchObject([{ name: 'check', events: ['test'] }]);
      expect(holds).toEqual([expect.stringContaining('overwrite data.extra of ConfigMap/output')]);
    },
  );

  test.concurrent('has an id that random output does not change, and that any other value does', async () => {
    const noise = {
      id: 'uuidv4',
      at: 'now',
      url: 'printf "%s:%s" (randAlpha 9) $input.value',
      'k{{ randAlpha 8 }}': '1',
    };
    const app = await changed(
      `{{- $ca := genCA "ca" 1 }}${secret('noise', { ...noise, crt: '$ca.Cert' })}${hook('h-{{ randAlpha 8 | lower }}')}`,
    );
    const id = async () => (await app.trace()).plan.id;
    const first = await id();
    expect([first, await id()]).toEqual([expect.stringMatching(/^[0-9a-f]{12}$/), first]);
    await app.setInput({ value: 'three' });
    expect(await id()).not.toBe(first);
    await app.setInput({ value: 'hunter2', unused: 'other' });
    expect(await id()).toBe(first);
  });
});

describe("a parent's plan includes the upgrade of a child HelmRelease", () => {
  const WEB = deployment({ image: '{{ .Values.image }}' });
  const PASSWORD = secret('password', { password: 'randAlphaNum 16' });
  const childRelease = (name: string, values: string) =>
    document(
      'helm.toolkit.fluxcd.io/v2/HelmRelease',
      name,
      `spec:
  interval: 1h
  chartRef: {kind: HelmChart, name: ${name} }
  install: {disableWait: true}
  upgrade: {disableWait: true}
  ${values}`,
    );
  const INLINE = childRelease('child', 'values: {image: {{ $input.value }} }');

  /** `charts` has the template of each descendant, by its name. */
  async function family(parent: string, charts: Record<string, string>): Promise<App> {
    const app = await bed.install(INPUT + parent, { input: { value: 'one' } });
    for (const [name, template] of Object.entries(charts)) {
      await bed.flux.charts.publish(`${app.namespace}/${name}`, inlineChart(template));
      await bed.flux.until(
        app.ref(HELM_RELEASE, name),
        (now) => conditionOf(now, 'Ready')?.status === 'True',
      );
      await bed.flux.idle(app.ref(HELM_RELEASE, name));
    }
    await app.setInput({ value: 'two' });
    return app;
  }

  test.concurrent('with its restarts, as Flux then carries it out', async () => {
    const app = await family(INLINE, { child: WEB });
    const { plan, under } = await app.trace();
    expect(plan).toMatchObject({ holds: [], restarts: [{ kind: 'Deployment', name: 'web' }] });
    expect(under({ deny: ['Restart'] }).hold).toMatchObject({ code: 'Restart' });
    await app.force();
    await eventually(async () => {
      const { spec } = await bed.api.get(app.ref(DEPLOYMENT, 'web'));
      expect(spec.template.spec.containers[0].image).toBe('two');
    });
  });

  test.concurrent("with a grandchild's holds, under an id that stays the same", async () => {
    const child = childRelease('grandchild', 'values: {image: {{ .Values.image }} }');
    const app = await family(INLINE, { child, grandchild: WEB + PASSWORD });
    const { plan } = await app.trace();
    expect(plan.holds).toMatchObject([{ code: 'Regenerate', object: { name: 'password' } }]);
    expect((await app.trace()).plan.id).toBe(plan.id);
  });

  test.concurrent('whose valuesFrom the parent writes, and of no other child', async () => {
    const parent =
      secret('values', { 'values.yaml': 'printf "image: %s" $input.value' }) +
      childRelease('child', 'valuesFrom: [{kind: Secret, name: values}]') +
      childRelease('other', '');
    const { plan } = await (await family(parent, { child: WEB, other: PASSWORD })).trace();
    expect(plan).toMatchObject({ holds: [], restarts: [{ name: 'web' }] });
  });

  test.concurrent('and is held if a release that is no child has the valuesFrom', async () => {
    const app = await family(secret('values', { 'values.yaml': 'printf "image: %s" $input.value' }), {});
    expect((await app.trace()).plan.holds).toEqual([]);
    const spec = { valuesFrom: [{ kind: 'Secret', name: 'values' }] };
    await bed.flux.install({ id: `${app.namespace}/reader`, chart: inlineChart(WEB), spec });
    const { plan } = await app.trace();
    expect(plan.holds).toMatchObject([{ code: 'Unproven', object: { kind: 'Secret', name: 'values' } }]);
    expect(JSON.stringify(plan)).not.toContain('reader');
  });

  test.concurrent('and is held if that cannot be planned', async () => {
    const child = configMap('a', { a: 'required "no" (eq .Values.image "one" | ternary "yes" "")' });
    const { plan } = await (await family(INLINE, { child })).trace();
    expect(plan.holds).toMatchObject([{ code: 'Unproven', object: { kind: 'HelmRelease', name: 'child' } }]);
  });

  test.concurrent('down to three levels, below which it is held', async () => {
    const next = (name: string) => childRelease(name, 'values: {image: {{ .Values.image }} }');
    const app = await family(INLINE, { child: next('b'), b: next('c'), c: next('d'), d: WEB });
    expect((await app.trace()).plan.holds).toMatchObject([{ code: 'Unproven', object: { name: 'd' } }]);
  });
});
