import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { aggregateApi } from '../../support/aggregated-api.js';
import { CONFIG_MAP, EVENT, object, SECRET, type Json } from '../../support/api.js';
import { clusterGate, clusterGateCrd } from '../../support/cluster-gates.js';
import { customKind, installCrds } from '../../support/crds.js';
import { consistently, eventually, found, sleep } from '../../support/eventually.js';
import { configMap, document, INPUT, job, KEPT_PASSWORD, secret } from '../../support/inline-chart.js';
import { tempDir } from '../../support/processes.js';
import { PAUSE } from '../../support/releases.js';
import { Controller, rendergate } from '../../support/rendergate.js';
import { gated } from '../../support/traced-apps.js';
import { DEPLOYMENT, deployment, OUTPUT } from '../../support/workloads.js';
import { TraceBed, type App, type AppOptions } from '../../support/trace-bed.js';

const WIDGET = customKind('example.com/v1', 'Widget');
const WIDGET_OUTPUT = `{{ $widget := lookup "example.com/v1" "Widget" .Release.Namespace "busy" }}
${configMap('output', { value: 'dig "status" "address" "none" $widget' })}`;

let bed: TraceBed;
let controller: Controller;

beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [WIDGET, clusterGateCrd()]);
  controller = await Controller.start({
    kubeconfig: bed.cluster.kubeconfig,
    args: ['--trace', '--force-burst=10', '--tick=1s', '--log-level=debug', '--watch-label-selector=!apart'],
  });
});
afterAll(async () => {
  await controller?.stop();
  await bed?.stop();
});

/** A release with a gate of its own, which goes when the test has ended. */
function scenario(name: string, work: (traced: typeof tracedApp) => Promise<void>) {
  test(name, () =>
    work(tracedApp).finally(() => Promise.all(gates.splice(0).map((gate) => bed.api.delete(gate)))),
  );
}
const gates: Json[] = [];

async function tracedApp(template: string, { trace, ...options }: AppOptions & { trace?: Json } = {}) {
  const app = await gated(bed, controller, await bed.install(template, options), trace);
  gates.push(app.gate);
  return app;
}

const forces = (app: App) => bed.flux.forces(app.release).length;
const output = async (app: App) => (await bed.api.get(app.ref(CONFIG_MAP, 'output'))).data.value;
const logged = (app: App, msg: string) => controller.logs({ msg, target: `HelmRelease/${app.id}` }).length;
const renders = (app: App) => logged(app, 'rendered');

/** Does something, and waits for the trace that it causes. */
async function traceAfter(app: App, action: () => Promise<unknown>): Promise<void> {
  const before = logged(app, 'traced');
  await action();
  await eventually(() => logged(app, 'traced') > before);
}

/** Rewrites a status field 20 times a second until it is stopped. */
function keepWriting(app: App, key: string) {
  let running = true;
  const done = (async () => {
    for (let beat = 0; running; beat++) {
      await bed.api.patchStatus(app.ref(WIDGET, 'busy'), { [key]: beat });
      await sleep(50);
    }
  })();
  return () => ((running = false), done);
}

describe('reports from the field', () => {
  scenario(
    "a looked-up ConfigMap's value changes: one force, then in sync (helm-controller#1583)",
    async (traced) => {
      const app = await traced(INPUT + OUTPUT, { input: { value: 'one' } });
      await app.inSync();
      await app.setInput({ value: 'hunter2' });
      await app.repairs(1);
      await app.inSync();
      expect(await output(app)).toBe('hunter2');

      const rendered = renders(app);
      await consistently(() => expect([forces(app), renders(app)]).toEqual([1, rendered]), {
        duration: 2500,
      });
      const events = await bed.api.list(EVENT, { namespace: app.namespace });
      expect(events.find(({ reason }) => reason === 'Forced')?.message).toContain(
        `ConfigMap/${app.namespace}/output`,
      );
      expect(rendered).toBeGreaterThan(0);
      expect(controller.stderr + JSON.stringify(events)).not.toContain('hunter2');
    },
  );

  scenario('a random password on every render: no force (operator-sdk#1862)', async (traced) => {
    const app = await traced(INPUT + secret('random', { password: 'randAlphaNum 16' }));
    await app.inSync();
    await traceAfter(app, () => app.setInput({ unused: 'value' }));
    await app.inSync();
    await consistently(() => forces(app) === 0);
  });

  scenario(
    "the chart's own password Secret is deleted: held, with the reason (kubernaut#557)",
    async (traced) => {
      const app = await traced(KEPT_PASSWORD);
      await app.inSync();
      await bed.api.delete(app.ref(SECRET, 'password'));
      expect(await app.reaches('WouldRegenerateSecret')).toMatchObject({
        missing: [{ kind: 'Secret', name: 'password' }],
        command: expect.stringMatching(`^rendergate approve ${app.id} --plan=`),
      });
      await found(async () =>
        (await bed.api.list(EVENT, { namespace: app.namespace })).find(
          ({ reason }) => reason === 'WouldRegenerateSecret',
        ),
      );
      const labels = { gate: app.namespace, reason: 'WouldRegenerateSecret' };
      expect(await controller.metric('rendergate_missing_objects', labels)).toBe(1);
      expect(forces(app)).toBe(0);

      await app.force();
      await app.inSync();
    },
  );

  scenario('a Job in the manifest expires: no force (helm-charts#213)', async (traced) => {
    const app = await traced(INPUT + job('migrate'));
    await app.inSync();
    await bed.api.request(
      'DELETE',
      `/apis/batch/v1/namespaces/${app.namespace}/jobs/migrate?propagationPolicy=Background`,
    );
    await traceAfter(app, () => app.setInput({ unused: 'value' }));
    await app.inSync();
    await consistently(() => forces(app) === 0);
  });
});

describe('a traced release', () => {
  scenario('gains an object when a list does, and gets a deleted one back', async (traced) => {
    const app = await traced(
      `{{- range (lookup "example.com/v1" "Widget" .Release.Namespace "").items }}${configMap('{{ .metadata.name }}')}{{ end }}`,
    );
    await app.inSync();
    await bed.api.apply(app.ref(WIDGET, 'first'));
    await app.repairs(1);
    await bed.api.delete(app.ref(CONFIG_MAP, 'first'));
    await app.repairs(2);
    expect([await bed.api.exists(app.ref(CONFIG_MAP, 'first')), forces(app)]).toEqual([true, 2]);
  });

  scenario('follows a list of Secrets, which holds its own stored revisions too', async (traced) => {
    const names = `{{- range (lookup "v1" "Secret" .Release.Namespace "").items }}{{ if eq .type "Opaque" }}`;
    const app = await traced(`${names}${configMap('{{ .metadata.name }}')}{{ end }}{{ end }}`);
    await app.inSync();
    await bed.api.apply(app.ref(SECRET, 'first'));
    await app.repairs(1);
    expect([await bed.api.exists(app.ref(CONFIG_MAP, 'first')), forces(app)]).toEqual([true, 1]);
  });

  scenario('is upgraded when an API that it asks about arrives', async (traced) => {
    const app = await traced(
      configMap('output', { value: '.Capabilities.APIVersions.Has "late.example.com/v1"' }),
    );
    await app.inSync();
    await installCrds(bed.api, [customKind('late.example.com/v1', 'Latecomer')]);
    await app.repairs(1);
    expect(await output(app)).toBe('true');
  });

  scenario('is upgraded when an APIService that it asks about arrives', async (traced) => {
    const group = 'aggregated.example.com';
    const app = await traced(configMap('output', { value: `.Capabilities.APIVersions.Has "${group}/v1"` }));
    await app.inSync();
    const withdraw = await aggregateApi(bed.cluster, `${group}/v1`);
    try {
      await app.repairs(1);
      expect(await output(app)).toBe('true');
    } finally {
      await withdraw();
    }
  });

  scenario('is upgraded when a kind that it looks up arrives, with the object', async (traced) => {
    const gadget = customKind('example.com/v1', 'Gadget');
    const app = await traced(
      configMap('output', { value: 'lookup "example.com/v1" "Gadget" .Release.Namespace "g" | empty' }),
    );
    await app.inSync();
    await installCrds(bed.api, [gadget]);
    await bed.api.apply(app.ref(gadget, 'g'));
    await app.repairs(1);
    expect(await output(app)).toBe('false');
  });

  scenario('loses an object only once Remove is allowed', async (traced) => {
    const app = await traced(`${INPUT}{{ if $input.value }}${OUTPUT}{{ end }}`, { input: { value: 'one' } });
    await app.inSync();
    await bed.api.delete(app.ref(CONFIG_MAP, 'input'));
    await app.reaches('Remove');
    expect(forces(app)).toBe(0);
    await bed.api.patch(app.gate, { spec: { trace: { allow: ['Remove'] } } });
    await app.repairs(1);
    expect(await bed.api.exists(app.ref(CONFIG_MAP, 'output'))).toBe(false);
  });

  scenario(
    'is held after three forces if it never settles, and a new process knows that too',
    async (traced) => {
      const version =
        'dig "metadata" "resourceVersion" "0" (lookup "v1" "ConfigMap" .Release.Namespace "output")';
      const app = await traced(configMap('output', { value: version }));
      await app.reaches('NeverSettles');
      await eventually(async () => (await app.reaches('NeverSettles')).fruitlessForces === 3);
      await consistently(() => forces(app) === 3);

      const { stdout } = await rendergate([
        'check',
        '--trace',
        '-o',
        'json',
        `--kubeconfig=${bed.cluster.kubeconfig}`,
      ]);
      expect(JSON.parse(stdout).gates).toMatchObject([{ targets: [{ reason: 'NeverSettles' }] }]);
    },
  );

  scenario(
    'is not forced while its chart fails to render, and is once the input is fixed',
    async (traced) => {
      const app = await traced(`${INPUT}{{ if $input.bad }}{{ fail $input.bad }}{{ end }}${OUTPUT}`);
      await app.inSync();
      const failed = async () => (await controller.metric('rendergate_renders_total', { result: 'failed' }))!;
      const before = await failed();
      await app.setInput({ bad: 'hunter2', value: 'one' });
      expect(await app.reaches('RenderFailed')).toMatchObject({ standing: 'unknown' });
      expect(await failed()).toBe(before + 1);
      expect(controller.stderr).not.toContain('hunter2');
      await app.setInput({ value: 'one' });
      await app.repairs(1);
    },
  );
});

describe('a plan', () => {
  const PAUSED = { annotations: { [PAUSE]: 'true' } };
  const scale = (app: App, replicas: number) =>
    bed.api.patch(app.ref(DEPLOYMENT, 'web'), { spec: { replicas } });

  scenario(
    'that has waited is made again before it is forced, and its hold ends with its cause',
    async (traced) => {
      const app = await traced(INPUT + OUTPUT + deployment(), { metadata: PAUSED });
      await app.inSync();
      await app.setInput({ value: 'one' });
      await app.reaches('Paused');
      await scale(app, 5);
      await sleep(2000);
      await bed.api.annotate(app.release, { [PAUSE]: null });
      expect((await app.reaches('Overwrite')).message).toContain('overwrite spec.replicas');
      expect(forces(app)).toBe(0);
      await scale(app, 1);
      await app.repairs(1);
    },
  );

  scenario('is not trusted for an input that has changed only in ignored fields', async (traced) => {
    const pairs =
      '{{ range $key, $value := $input }}{{ if eq $value "on" }}{{ $key }}: "on", {{ end }}{{ end }}';
    const app = await traced(INPUT + document('v1/ConfigMap', 'output', `data: { ${pairs} }`), {
      input: { k1: 'on', k2: 'x1' },
      metadata: PAUSED,
    });
    await app.inSync();
    await app.setInput({ k1: 'on', k2: 'x1', k3: 'on' });
    await app.reaches('Paused');
    await traceAfter(app, () => app.setInput({ k1: 'on', k2: 'x2', k3: 'on' }));
    await app.setInput({ k2: 'x2', k3: 'on' });
    await bed.api.annotate(app.release, { [PAUSE]: null });
    await app.reaches('FallBack');
    expect(forces(app)).toBe(0);
  });

  scenario('waits for a list that has shrunk, and follows it once trace.settle is over', async (traced) => {
    const size = 'len (lookup "example.com/v1" "Widget" .Release.Namespace "").items';
    const objects = ['a', 'b', 'c'].map((name) => object(WIDGET, name));
    const app = await traced(configMap('output', { value: size }), { objects });
    await app.inSync();
    await bed.api.delete(app.ref(WIDGET, 'c'));
    expect(Date.parse((await app.reaches('InputSettling')).nextAttempt)).toBeGreaterThan(
      Date.now() + 240_000,
    );
    await bed.api.apply(app.ref(WIDGET, 'd'));
    await app.inSync();
    expect(forces(app)).toBe(0);

    await bed.api.patch(app.gate, { spec: { trace: { settle: '1s' } } });
    await bed.api.delete(app.ref(WIDGET, 'd'));
    await app.repairs(1);
    expect(await output(app)).toBe('2');
  });
});

describe('no render is spent', () => {
  scenario('on a chart that cannot see the cluster, until it loses an object', async (traced) => {
    const app = await traced(configMap('output', { value: '1' }));
    await app.inSync();
    await eventually(() => logged(app, 'traced') > 0);
    expect(renders(app)).toBe(0);
    await bed.api.delete(app.ref(CONFIG_MAP, 'output'));
    await app.repairs(1);
  });

  scenario('on a CRD that is annotated, or whose group the chart does not name', async (traced) => {
    const app = await traced(
      configMap('output', { value: '.Capabilities.APIVersions.Has "example.com/v1/Sprocket"' }),
    );
    await app.inSync();
    const before = renders(app);
    await bed.api.annotate(
      object(
        { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
        'widgets.example.com',
      ),
      { a: 'b' },
    );
    await installCrds(bed.api, [customKind('unasked.example.com/v1', 'Unasked')]);
    await consistently(() => renders(app) === before, { duration: 1500 });
    await installCrds(bed.api, [customKind('example.com/v1', 'Sprocket')]);
    await app.repairs(1);
  });
});

describe('an input whose status is rewritten all the time', () => {
  scenario('causes few renders, and a real change in it still gets through', async (traced) => {
    const app = await traced(WIDGET_OUTPUT);
    await app.inSync();
    await traceAfter(app, () => bed.api.apply(app.ref(WIDGET, 'busy')));
    const before = renders(app);
    for (let beat = 0; beat < 200; beat++)
      await bed.api.patchStatus(app.ref(WIDGET, 'busy'), { heartbeat: beat });
    const stop = keepWriting(app, 'heartbeat');
    try {
      await app.inSync();
      expect(renders(app) - before).toBeLessThanOrEqual(10);
      await bed.api.patchStatus(app.ref(WIDGET, 'busy'), { address: 'here' });
      await app.repairs(1);
      expect([await output(app), forces(app)]).toEqual(['here', 1]);
    } finally {
      await stop();
    }
  });
});

describe('a chart that lists all Secrets', () => {
  scenario('gets a deleted object back while Secrets are made and written all the time', async (traced) => {
    const app = await traced(`{{ $_ := lookup "v1" "Secret" "" "" }}${configMap('output', { value: '1' })}`);
    await app.inSync();
    let running = true;
    const writes = (async () => {
      for (let beat = 0; running; beat++, await sleep(50))
        await bed.api.apply(app.ref(SECRET, `busy-${beat >> 2}`, { stringData: { beat: String(beat) } }));
    })();
    await bed.api.delete(app.ref(CONFIG_MAP, 'output'));
    await app.repairs(1).finally(() => ((running = false), writes));
  });
});

describe('`check`', () => {
  scenario('says that tracing is off, and with --trace shows the finding', async (traced) => {
    const app = await traced(INPUT + OUTPUT, {
      metadata: { annotations: { 'rendergate.dev/pause': 'true' } },
    });
    await app.setInput({ value: 'one' });
    const check = (...args: string[]) =>
      rendergate(['check', `--kubeconfig=${bed.cluster.kubeconfig}`, ...args]);
    expect(await check()).toMatchObject({ code: 2, stdout: expect.stringContaining('TracingDisabled') });
    expect(await check('--trace')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(`ConfigMap/${app.namespace}/output\\s+data.value`),
    });
  });
});

test("a chart that never ends delays no other release's repair, and is ended and cleaned up with the controller", async () => {
  const endless =
    '{{ if $input.spin }}{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}{{ end }}';
  const metadata = { labels: { apart: 'yes' } };
  const [stuck, other] = [
    await bed.install(INPUT + endless, { metadata }),
    await bed.install(INPUT + OUTPUT, { metadata }),
  ];
  const gate = await bed.api.apply(
    clusterGate(
      'apart',
      { target: { selector: { matchLabels: metadata.labels } }, trace: {} },
      metadata.labels,
    ),
  );
  const TMPDIR = tempDir('workspaces');
  const own = await Controller.start({
    kubeconfig: bed.cluster.kubeconfig,
    args: ['--trace', '--watch-label-selector=apart'],
    env: { TMPDIR },
  });
  try {
    await eventually(
      async () => (await own.metric('rendergate_targets_by_standing', { standing: 'in sync' })) === 2,
    );
    await stuck.setInput({ spin: 'yes' });
    await eventually(() => readdirSync(TMPDIR).length === 1);
    await other.setInput({ value: 'one' });
    await eventually(() => forces(other) === 1);

    expect((await own.stop()).code).toBe(0);
    expect([forces(stuck), readdirSync(TMPDIR)]).toEqual([0, []]);
  } finally {
    await own.stop();
    await bed.api.delete(gate);
  }
});
