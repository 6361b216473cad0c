import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { CONFIG_MAP, EVENT, SECRET, type Json } from '../../support/api.js';
import { clusterGate, clusterGateCrd, gateReaches } from '../../support/cluster-gates.js';
import { customKind, installCrds } from '../../support/crds.js';
import { consistently, eventually, found, sleep } from '../../support/eventually.js';
import { configMap, INPUT, job, KEPT_PASSWORD, secret } from '../../support/inline-chart.js';
import { tempDir } from '../../support/processes.js';
import { Controller, rendergate } from '../../support/rendergate.js';
import { TraceBed, type App, type AppOptions } from '../../support/trace-bed.js';

const WIDGET = customKind('example.com/v1', 'Widget');
const OUTPUT = configMap('output', { value: '$input.value | default "none"' });
const WIDGET_OUTPUT = `{{ $widget := lookup "example.com/v1" "Widget" .Release.Namespace "busy" }}
${configMap('output', { value: 'dig "status" "address" "none" $widget' })}`;

let bed: TraceBed;
let controller: Controller;
const workspaces = tempDir('workspaces');

beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [WIDGET, clusterGateCrd()]);
  controller = await Controller.start({
    kubeconfig: bed.cluster.kubeconfig,
    args: ['--trace', '--force-burst=10', '--tick=1s'],
    env: { TMPDIR: workspaces },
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

async function tracedApp(template: string, { trace = {}, ...options }: AppOptions & { trace?: Json } = {}) {
  const app = await bed.install(template, options);
  const gate = clusterGate(app.namespace, { target: { namespace: app.namespace, name: 'app' }, trace });
  gates.push(await bed.api.apply(gate));
  return Object.assign(app, {
    gate,
    reaches: (reason: string): Promise<Json> =>
      found(async () =>
        (await bed.api.get(gate)).status?.targets?.find((target: Json) => target.reason === reason),
      ),
    repairs: (count: number) =>
      eventually(async () => {
        const labels = { gate: app.namespace, outcome: 'repaired' };
        expect(await controller.metric('rendergate_force_outcomes_total', labels)).toBe(count);
      }),
  });
}

const inSync = (app: { gate: Json }) => gateReaches(bed.api, app.gate, 'Satisfied');
const forces = (app: App) => bed.flux.forces(app.release).length;
const output = async (app: App) => (await bed.api.get(app.ref(CONFIG_MAP, 'output'))).data.value;
const renders = async () => (await controller.metric('rendergate_renders_total'))!;
const passes = async () => (await controller.metric('rendergate_trace_seconds_count'))!;

/** Does something, and waits for the pass that it causes. */
async function traceAfter(action: () => Promise<unknown>): Promise<void> {
  const before = await passes();
  await action();
  await eventually(async () => (await passes()) > before);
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
      await inSync(app);
      await app.setInput({ value: 'hunter2' });
      await app.repairs(1);
      await inSync(app);
      expect(await output(app)).toBe('hunter2');

      const rendered = await renders();
      await consistently(async () => expect([forces(app), await renders()]).toEqual([1, rendered]), {
        duration: 2500,
      });
      const events = await bed.api.list(EVENT, { namespace: app.namespace });
      expect(events.find(({ reason }) => reason === 'Forced')?.message).toContain(
        `ConfigMap/${app.namespace}/output`,
      );
      expect(controller.stderr + JSON.stringify(events)).not.toContain('hunter2');
    },
  );

  scenario('a random password on every render: no force (operator-sdk#1862)', async (traced) => {
    const app = await traced(INPUT + secret('random', { password: 'randAlphaNum 16' }));
    await inSync(app);
    await traceAfter(() => app.setInput({ unused: 'value' }));
    await inSync(app);
    await consistently(() => forces(app) === 0);
  });

  scenario(
    "the chart's own password Secret is deleted: held, with the reason (kubernaut#557)",
    async (traced) => {
      const app = await traced(KEPT_PASSWORD);
      await inSync(app);
      await bed.api.delete(app.ref(SECRET, 'password'));
      expect(await app.reaches('WouldRegenerateSecret')).toMatchObject({
        missing: [{ kind: 'Secret', name: 'password' }],
        command: expect.stringMatching(/^flux reconcile helmrelease app .*--force/),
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
      await inSync(app);
    },
  );

  scenario('a Job in the manifest expires: no force (helm-charts#213)', async (traced) => {
    const app = await traced(INPUT + job('migrate'));
    await inSync(app);
    await bed.api.request(
      'DELETE',
      `/apis/batch/v1/namespaces/${app.namespace}/jobs/migrate?propagationPolicy=Background`,
    );
    await traceAfter(() => app.setInput({ unused: 'value' }));
    await inSync(app);
    await consistently(() => forces(app) === 0);
  });
});

describe('a traced release', () => {
  scenario('gains an object when a list does, and gets a deleted one back', async (traced) => {
    const app = await traced(
      `{{- range (lookup "example.com/v1" "Widget" .Release.Namespace "").items }}${configMap('{{ .metadata.name }}')}{{ end }}`,
    );
    await inSync(app);
    await bed.api.apply(app.ref(WIDGET, 'first'));
    await app.repairs(1);
    await bed.api.delete(app.ref(CONFIG_MAP, 'first'));
    await app.repairs(2);
    expect([await bed.api.exists(app.ref(CONFIG_MAP, 'first')), forces(app)]).toEqual([true, 2]);
  });

  scenario('follows a list of Secrets, which holds its own stored revisions too', async (traced) => {
    const names = `{{- range (lookup "v1" "Secret" .Release.Namespace "").items }}{{ if eq .type "Opaque" }}`;
    const app = await traced(`${names}${configMap('{{ .metadata.name }}')}{{ end }}{{ end }}`);
    await inSync(app);
    await bed.api.apply(app.ref(SECRET, 'first'));
    await app.repairs(1);
    expect([await bed.api.exists(app.ref(CONFIG_MAP, 'first')), forces(app)]).toEqual([true, 1]);
  });

  scenario('is upgraded when an API that it asks about arrives', async (traced) => {
    const app = await traced(
      configMap('output', { value: '.Capabilities.APIVersions.Has "late.example.com/v1"' }),
    );
    await inSync(app);
    await installCrds(bed.api, [customKind('late.example.com/v1', 'Latecomer')]);
    await app.repairs(1);
    expect(await output(app)).toBe('true');
  });

  scenario('is upgraded when a kind that it looks up arrives, with the object', async (traced) => {
    const gadget = customKind('example.com/v1', 'Gadget');
    const app = await traced(
      configMap('output', { value: 'lookup "example.com/v1" "Gadget" .Release.Namespace "g" | empty' }),
    );
    await inSync(app);
    await installCrds(bed.api, [gadget]);
    await bed.api.apply(app.ref(gadget, 'g'));
    await app.repairs(1);
    expect(await output(app)).toBe('false');
  });

  scenario('loses an object only once Remove is allowed', async (traced) => {
    const app = await traced(`${INPUT}{{ if $input.value }}${OUTPUT}{{ end }}`, { input: { value: 'one' } });
    await inSync(app);
    await bed.api.delete(app.ref(CONFIG_MAP, 'input'));
    await app.reaches('ChangeNotAllowed');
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
    'is not forced while its chart fails to render, and is once the input is mended',
    async (traced) => {
      const app = await traced(`${INPUT}{{ if $input.bad }}{{ fail $input.bad }}{{ end }}${OUTPUT}`);
      await inSync(app);
      await app.setInput({ bad: 'hunter2', value: 'one' });
      expect(await app.reaches('RenderFailed')).toMatchObject({ state: 'unknown' });
      expect(await controller.metric('rendergate_renders_total', { result: 'failed' })).toBe(1);
      expect(controller.stderr).not.toContain('hunter2');
      await app.setInput({ value: 'one' });
      await app.repairs(1);
    },
  );
});

describe('an input whose status is rewritten all the time', () => {
  scenario('causes few renders, and a real change in it still gets through', async (traced) => {
    const app = await traced(WIDGET_OUTPUT);
    await inSync(app);
    await traceAfter(() => bed.api.apply(app.ref(WIDGET, 'busy')));
    const before = await renders();
    for (let beat = 0; beat < 200; beat++)
      await bed.api.patchStatus(app.ref(WIDGET, 'busy'), { heartbeat: beat });
    const stop = keepWriting(app, 'heartbeat');
    try {
      await inSync(app);
      expect((await renders()) - before).toBeLessThanOrEqual(10);
      await bed.api.patchStatus(app.ref(WIDGET, 'busy'), { address: 'here' });
      await app.repairs(1);
      expect([await output(app), forces(app)]).toEqual(['here', 1]);
    } finally {
      await stop();
    }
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
      stdout: expect.stringContaining(`ConfigMap/${app.namespace}/output (a force would change data.value)`),
    });
  });
});

describe('a chart that never ends', () => {
  scenario(
    "delays no other release's repair, and is ended and cleaned up with the controller",
    async (traced) => {
      const endless =
        '{{ if $input.spin }}{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}{{ end }}';
      const [stuck, other] = [await traced(INPUT + endless), await traced(INPUT + OUTPUT)];
      await Promise.all([inSync(stuck), inSync(other)]);
      await stuck.setInput({ spin: 'yes' });
      await eventually(() => readdirSync(workspaces).length === 1);
      await other.setInput({ value: 'one' });
      await eventually(() => forces(other) === 1);

      expect((await controller.stop()).code).toBe(0);
      expect([forces(stuck), readdirSync(workspaces)]).toEqual([0, []]);
    },
  );
});
