import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { CONFIG_MAP, type Json } from '../../support/api.js';
import { clusterGateCrd } from '../../support/cluster-gates.js';
import { installCrds } from '../../support/crds.js';
import { consistently, eventually } from '../../support/eventually.js';
import { fluxHasHelm4 } from '../../support/helm-controller.js';
import { configMap, document, INPUT } from '../../support/inline-chart.js';
import { output } from '../../support/processes.js';
import { conditionOf } from '../../support/releases.js';
import { Controller } from '../../support/rendergate.js';
import { TraceBed, type App, type AppOptions } from '../../support/trace-bed.js';
import { gated } from '../../support/traced-apps.js';
import { DEPLOYMENT, deployment, OUTPUT, reportReady, rollOutDeployments } from '../../support/workloads.js';

const IMAGE = INPUT + deployment({ image: '{{ $input.value }}' });
const REQUIRED = INPUT + configMap('output', { value: 'required "no input" $input.value' });
/** It is also how long Flux has to take a force, which a busy machine must not outlast. */
const BACKOFF_MS = 8000;
const waiting = (more: Json = {}) => ({
  timeout: '8s',
  install: { disableWait: false },
  upgrade: { disableWait: false, ...more },
});

let bed: TraceBed;
let controller: Controller;
let stopRollouts: () => void;
beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [clusterGateCrd()]);
  stopRollouts = await rollOutDeployments(bed.api);
  const args = [
    '--trace',
    '--force-burst=10',
    '--max-concurrent-forces=10',
    `--min-force-interval=${BACKOFF_MS}ms`,
    `--max-force-interval=${BACKOFF_MS}ms`,
  ];
  controller = await Controller.start({ kubeconfig: bed.cluster.kubeconfig, args });
});
afterAll(async () => {
  stopRollouts?.();
  await controller?.stop();
  await bed?.stop();
});

/** Releases of one chart would be one rollout, and halt each other. */
const ownChart = () => ({
  'Chart.yaml': `apiVersion: v2\nname: app-${crypto.randomUUID()}\nversion: 1.0.0\n`,
});

async function installed(template: string, options?: AppOptions) {
  const app = await gated(
    bed,
    controller,
    await bed.install(template, { input: { value: 'one' }, files: ownChart(), ...options }),
  );
  await app.inSync();
  return app;
}

const isReady = (app: App) =>
  bed.flux.until(app.release, (release) => conditionOf(release, 'Ready')?.status === 'True');
const hasFailed = (app: App) =>
  bed.flux.until(app.release, (release) => conditionOf(release, 'Ready')?.status === 'False');
const staysAt = (app: { forces(): number }, count: number) =>
  consistently(() => expect(app.forces()).toBe(count), { duration: BACKOFF_MS + 1000 });
const image = async (app: App) =>
  (await bed.api.get(app.ref(DEPLOYMENT, 'web'))).spec.template.spec.containers[0].image;

describe('a release that our force has failed, as its input names an image that never starts', () => {
  test.concurrent.each([
    ['back', 'one', {}],
    ['to another', 'two', {}],
    ['back, after a rollback', 'one', { remediation: { remediateLastFailure: true } }],
    ['to another, after a rollback', 'two', { remediation: { remediateLastFailure: true } }],
    ['to another, after a rollback that left it Ready', 'two', { remediation: { retries: 3 } }],
  ])(
    'is left while nothing changes, and fixed when the input is corrected %s',
    async (_, corrected, remediation) => {
      const app = await installed(IMAGE, { spec: waiting(remediation) });
      await app.setInput({ value: 'broken' });
      expect((await app.reaches('ReleaseFailed')).message).toMatch(/^Flux's last attempt failed/);
      await staysAt(app, 1);
      await app.setInput({ value: corrected });
      await app.inSync();
      await isReady(app);
      expect([await image(app), app.forces(), await app.outcomes('failed')]).toEqual([corrected, 2, 1]);
    },
  );

  test.concurrent('is tried again once that image has started after all', async () => {
    const app = await installed(IMAGE, { spec: waiting() });
    await app.setInput({ value: 'broken' });
    await app.reaches('ReleaseFailed');
    await reportReady(bed.api, await bed.api.get(app.ref(DEPLOYMENT, 'web')));
    await app.repairs(1);
    await isReady(app);
  });
});

describe('a release that failed by itself', () => {
  test.concurrent('at its first install is left, and forced when the input is corrected', async () => {
    const app = await gated(
      bed,
      controller,
      await bed.create(IMAGE, { input: { value: 'broken' }, files: ownChart(), spec: waiting() }),
    );
    expect((await app.reaches('ReleaseFailed')).message).toContain('(InstallFailed)');
    await staysAt(app, 0);
    await app.setInput({ value: 'one' });
    await app.repairs(1);
    await isReady(app);
  });

  test.concurrent('is judged with the values that failed, and holds what would do harm', async () => {
    const app = await bed.install(
      `${IMAGE}${configMap('mode', { mode: '.Values.mode', key: '$input.key' })}`,
      {
        input: { value: 'one', key: 'k' },
        values: { mode: 'old' },
        spec: waiting({ remediation: { remediateLastFailure: true } }),
      },
    );
    await app.setInput({ value: 'broken', key: 'k' });
    await bed.api.patch(app.release, { spec: { values: { mode: 'new' } } });
    await bed.flux.until(app.release, (release) => conditionOf(release, 'Stalled') !== undefined);
    expect((await app.trace()).plan.blocker).toMatchObject({ reason: 'ReleaseFailed' });
    await app.setInput({ value: 'broken', key: 'unrelated' });
    expect((await app.trace()).plan.blocker).toMatchObject({ reason: 'ReleaseFailed' });
    await app.setInput({ value: 'two', key: 'k' });
    expect(await app.trace()).toMatchObject({
      holds: [],
      plan: { blocker: undefined },
      summary: [expect.stringContaining('data.mode'), expect.stringContaining('image')],
    });
    await app.setInput({ value: 'two' });
    expect((await app.trace()).holds).toEqual([expect.stringMatching(/^FallBack: .*data.key /)]);
  });
});

test.concurrent(
  'an install that Flux has uninstalled is tried again when an input changes, unless that does harm',
  async () => {
    const app = await gated(
      bed,
      controller,
      await bed.create(IMAGE + configMap('login', { password: '$input.password | default "changeme"' }), {
        input: { value: 'broken', password: 'real' },
        files: ownChart(),
        spec: {
          ...waiting(),
          install: { disableWait: false, remediation: { remediateLastFailure: true } },
          timeout: '3s',
        },
      }),
    );
    await bed.flux.until(app.release, (release) => conditionOf(release, 'Stalled') !== undefined);
    await app.reaches('ReleaseFailed');
    await app.setInput({ value: 'one' });
    await app.reaches('FallBack');
    expect(app.forces()).toBe(0);
    await app.setInput({ value: 'one', password: 'real' });
    await app.repairs(1);
    expect((await bed.api.get(app.ref(CONFIG_MAP, 'login'))).data.password).toBe('real');
  },
);

describe('our force that failed on an obstacle', () => {
  test.concurrent('is tried again by the usual backoff, and gets through once that has gone', async () => {
    // A hook is not dry-run, so the plan cannot tell that its namespace is absent.
    const hook = configMap('note', {}, 'namespace: late\n  annotations: {helm.sh/hook: pre-upgrade}');
    const app = await installed(INPUT + OUTPUT + hook);
    await app.setInput({ value: 'two' });
    await eventually(() => app.forces() === 2);
    const [first, second] = bed.flux.forces(app.release);
    expect(Date.parse(second!.token) - Date.parse(first!.token)).toBeGreaterThanOrEqual(BACKOFF_MS);
    await bed.api.ensureNamespace('late');
    await app.repairs(1);
    expect((await bed.api.get(app.ref(CONFIG_MAP, 'output'))).data.value).toBe('two');
  });
});

describe('a chart that calls required on a lookup', () => {
  const SLOW_RETRIES = { strategy: { name: 'RetryOnFailure', retryInterval: '60m' } };

  test.concurrent('has the missing input named, and is installed as soon as that arrives', async () => {
    const app = await gated(
      bed,
      controller,
      await bed.create(REQUIRED, { values: { a: 1 }, spec: { install: SLOW_RETRIES } }),
    );
    expect((await app.reaches('InputMissing')).message).toMatch(
      `does not find ConfigMap/${app.namespace}/input`,
    );
    await app.setInput({ value: 'one' });
    await app.repairs(1);
    await isReady(app);
    expect(app.forces()).toBe(1);
  });

  test.concurrent("is traced between Flux's own retries too", async () => {
    const app = await bed.create(REQUIRED);
    await hasFailed(app);
    await eventually(
      async () => expect((await app.trace()).verdict).toMatchObject({ reason: 'InputMissing' }),
      { interval: 500 },
    );
  });

  test.concurrent('is upgraded as soon as the input that its new values need arrives', async () => {
    const late = 'required "no input" (lookup "v1" "ConfigMap" .Release.Namespace "late").data';
    const app = await installed(
      `${INPUT}${OUTPUT}{{ if .Values.on }}${configMap('late-output', { value: late })}{{ end }}`,
      { spec: { upgrade: SLOW_RETRIES } },
    );
    await bed.api.patch(app.release, { spec: { values: { on: true } } });
    await app.reaches('InputMissing');
    await bed.api.apply(app.ref(CONFIG_MAP, 'late', { data: { a: 'b' } }));
    await app.repairs(1);
    expect(await bed.api.exists(app.ref(CONFIG_MAP, 'late-output'))).toBe(true);
  });

  test.concurrent('is not forced if it failed for another reason', async () => {
    const app = await bed.create(INPUT + document('none.example.com/v1/Thing', 'a'), {
      spec: { install: SLOW_RETRIES },
    });
    await hasFailed(app);
    expect((await app.trace()).verdict).toMatchObject({
      reason: 'ReleaseFailed',
      message: expect.stringContaining('not caused by a missing lookup'),
    });
  });
});

describe('a force is judged by what its revision rendered', () => {
  /** Does something as soon as each of the next upgrades has written `output`. */
  async function duringUpgrades(app: App, times: number, act: (count: number) => Promise<unknown>) {
    let count = 0;
    let isListed = false;
    const stop = await bed.api.watch(
      CONFIG_MAP,
      { namespace: app.namespace, fieldSelector: 'metadata.name=output' },
      (event) => {
        if (isListed && event !== 'DELETED' && count < times) void act(++count);
      },
    );
    isListed = true;
    return stop;
  }

  test.concurrent('if its input changes during three upgrades in a row', async () => {
    const app = await installed(INPUT + OUTPUT);
    const stop = await duringUpgrades(app, 3, (count) => app.setInput({ value: `during-${count}` }));
    await app.setInput({ value: 'two' });
    await app.repairs(4).finally(stop);
    await app.inSync();
    expect([
      (await bed.api.get(app.ref(CONFIG_MAP, 'output'))).data.value,
      await app.outcomes('futile'),
    ]).toEqual(['during-3', 0]);
  });

  test.concurrent('if what it restored is deleted again at once', async () => {
    const app = await installed(INPUT + OUTPUT);
    const stop = await duringUpgrades(app, 1, () => bed.api.delete(app.ref(CONFIG_MAP, 'output')));
    await bed.api.delete(app.ref(CONFIG_MAP, 'output'));
    await app.repairs(2).finally(stop);
    expect(await app.outcomes('futile')).toBe(0);
  });
});

describe('the helm command', () => {
  test.concurrent.each(['rollback', 'uninstall'])(
    '%s is named, with the command that fixes it',
    async (command) => {
      const app = await installed(INPUT + OUTPUT);
      await app.setInput({ value: 'two' });
      await app.repairs(1);
      await output(
        'helm',
        [
          command,
          'app',
          `--namespace=${app.namespace}`,
          ...(command === 'rollback' && fluxHasHelm4() ? ['--force-conflicts'] : []),
        ],
        { env: { KUBECONFIG: bed.cluster.kubeconfig } },
      );
      await eventually(async () =>
        expect((await app.reaches('ChangedByHand')).message).toMatch(
          new RegExp(`^someone ran helm ${command}.*: flux reconcile helmrelease app -n ${app.namespace}$`),
        ),
      );
      expect(app.forces()).toBe(1);
    },
  );
});
