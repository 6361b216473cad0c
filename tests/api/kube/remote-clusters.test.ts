import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { generate } from 'selfsigned';
import { CONFIG_MAP, object, SECRET, type Json, type Manifest } from '../../support/api.js';
import { bareRelease, clusterGate, clusterGateCrd, gateReaches } from '../../support/cluster-gates.js';
import { ALL_RIGHTS, Cluster, READ_ONLY, type KubeconfigOptions } from '../../support/cluster.js';
import { customKind, installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { Flux } from '../../support/flux.js';
import { configMap, inlineChart, INPUT } from '../../support/inline-chart.js';
import { tempDir } from '../../support/processes.js';
import { HttpRelay, type Exchange } from '../../support/relay-http.js';
import { TcpRelay } from '../../support/relay-tcp.js';
import { Controller, rendergate } from '../../support/rendergate.js';

const OUTPUT = configMap('output', { value: '$input.value | default "none"' });
const WORDS = 'WordsOfTheSpoke';
const TIMINGS = { answerMs: 5000, pingMs: 3000, longestBackoffMs: 500 };

/** It is its own CA. */
const client = await generate(
  [
    { name: 'commonName', value: 'tenant' },
    { name: 'organizationName', value: 'system:masters' },
  ],
  { algorithm: 'sha256', extensions: [{ name: 'extKeyUsage', clientAuth: true }] },
);

let hub: Cluster;
let spoke: Cluster;
let flux: Flux;
let controller: Controller;
let scenes = 0;
const cleanUps: (() => unknown)[] = [];

function launch(args: string[], timings: Json = TIMINGS): Controller {
  const preload = join(hub.dir, `preload-${++scenes}.cjs`);
  writeFileSync(preload, `globalThis.rendergateTestTimings = ${JSON.stringify(timings)};`);
  return new Controller({
    kubeconfig: hub.kubeconfig,
    args: ['--remote-clusters', '--force-burst=10', '--tick=1h', ...args],
    env: { NODE_OPTIONS: `--require=${JSON.stringify(preload)}` },
  });
}

beforeAll(async () => {
  const clientCa = join(tempDir('spoke'), 'client.crt');
  writeFileSync(clientCa, client.cert);
  const apiServerFlags = [`--client-ca-file=${clientCa}`];
  [hub, spoke] = await Promise.all([Cluster.start(), Cluster.start({ audit: true, apiServerFlags })]);
  flux = await Flux.start(hub);
  await installCrds(hub.api, [clusterGateCrd()]);
  controller = launch(['--trace', '--max-concurrent-traces=2', '--watch-label-selector=!apart']);
  await controller.ready();
});
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  expect(controller.stderr).not.toMatch(new RegExp(`${WORDS}|${spoke.token}`));
});
afterAll(async () => {
  await controller?.stop();
  await flux?.stop();
  await Promise.all([hub?.stop(), spoke?.stop()]);
});

function keep<T extends { stop(): unknown }>(part: T): T {
  cleanUps.push(() => part.stop());
  return part;
}

/** A namespace in both clusters, a kubeconfig in the hub's, and a gate for the releases there. */
class Scene {
  readonly namespace = `tenant-${++scenes}`;
  readonly cluster = `${this.namespace}/kubeconfig`;
  readonly kubeConfig = { secretRef: { name: 'kubeconfig' } };
  gate!: Manifest;
  release!: Manifest;

  static async start(access?: KubeconfigOptions): Promise<Scene> {
    const scene = new Scene();
    await Promise.all([hub, spoke].map(({ api }) => api.ensureNamespace(scene.namespace)));
    await scene.setKubeconfig(access);
    return scene;
  }

  async setKubeconfig(access?: KubeconfigOptions, key = 'value'): Promise<void> {
    await hub.api.apply(
      object(SECRET, this.cluster, { data: { [key]: btoa(spoke.kubeconfigText(access)) } }),
    );
  }

  ref(name: string, value = 'x'): Manifest {
    return object(CONFIG_MAP, `${this.namespace}/${name}`, { data: { value } });
  }

  async guard(spec: Json, labels?: Json): Promise<this> {
    const target = { namespace: this.namespace, where: 'true' };
    this.gate = await hub.api.apply(clusterGate(this.namespace, { target, ...spec }, labels));
    cleanUps.push(() => hub.api.delete(this.gate));
    return this;
  }

  /** A release that no Flux answers. */
  async bare(name = 'app', spec: Json = { kubeConfig: this.kubeConfig }): Promise<Manifest> {
    const release = bareRelease(`${this.namespace}/${name}`);
    return (this.release = await hub.api.apply({ ...release, spec: { ...release.spec, ...spec } }));
  }

  /** A bare release whose one expected object is in the spoke. */
  async healthy(labels?: Json): Promise<this> {
    await spoke.api.apply(this.ref('output'));
    await this.bare();
    return this.guard({ expect: [{ kind: 'ConfigMap', name: 'output' }] }, labels);
  }

  async traced(template: string, spec?: Json): Promise<this> {
    await spoke.api.apply(this.ref('input', 'one'));
    const id = `${this.namespace}/app`;
    this.release = await flux.install({
      id,
      chart: inlineChart(template),
      spec: { kubeConfig: this.kubeConfig, ...spec },
    });
    await this.guard({ trace: {} });
    await this.satisfied();
    return this;
  }

  satisfied(): Promise<Json> {
    return gateReaches(hub.api, this.gate, 'Satisfied');
  }

  row(reason: string, part = ''): Promise<Json> {
    return eventually(async () => {
      const { status } = await hub.api.get(this.gate);
      expect(status.targets[0]).toMatchObject({ reason, message: expect.stringContaining(part) });
      expect(JSON.stringify(status)).not.toContain(WORDS);
      return status.targets[0];
    });
  }

  outputIs(value: string): Promise<void> {
    return eventually(async () => expect((await spoke.api.get(this.ref('output'))).data.value).toBe(value));
  }

  repairs(count: number): Promise<void> {
    const labels = { gate: this.namespace, outcome: 'repaired' };
    return eventually(async () =>
      expect(await controller.metric('rendergate_force_outcomes_total', labels)).toBe(count),
    );
  }

  get forces(): number {
    return flux.forces(this.release).length;
  }

  command(...args: string[]) {
    const { apiVersion, kind, spec } = this.gate;
    const input = JSON.stringify({ apiVersion, kind, metadata: { name: 'file' }, spec });
    return rendergate([...args, `--kubeconfig=${hub.kubeconfig}`], { input });
  }
}

describe('a traced release', () => {
  test('is repaired after a changed input and a deleted object in the spoke, whatever the hub has by those names', async () => {
    const scene = await Scene.start();
    await hub.api.applyAll([scene.ref('input', 'hub'), scene.ref('output', 'hub')]);
    await scene.traced(INPUT + OUTPUT);
    await hub.api.apply(scene.ref('input', 'changed in the hub'));

    await spoke.api.apply(scene.ref('input', 'two'));
    await scene.repairs(1);
    await scene.outputIs('two');
    await spoke.api.delete(scene.ref('output'));
    await scene.repairs(2);
    await scene.outputIs('two');
    await scene.satisfied();
    expect(scene.forces).toBe(2);

    const trace = ['trace', `${scene.namespace}/app`, '-o', 'json'];
    expect(JSON.parse((await scene.command(...trace, '--remote-clusters')).stdout)).toMatchObject({
      standing: 'in sync',
      lookups: [{ name: 'input', count: 1 }],
    });
    expect(JSON.parse((await scene.command(...trace)).stdout)).toMatchObject({
      standing: 'waiting',
      reason: 'RemoteCluster',
    });
    const checked = await scene.command('check', '-f', '-', '--trace', '--remote-clusters', '-o', 'json');
    expect(checked).toMatchObject({ code: 0, stdout: expect.stringContaining(scene.cluster) });
    expect(await (await fetch(`${await controller.url('metrics')}/?q=${scene.cluster}`)).text()).toContain(
      '?target=',
    );
  });

  test("is held by what the spoke's dry run refuses, and acts there as the release's account", async () => {
    const owner = await spoke.account('default/owner', ALL_RIGHTS);
    const scene = await Scene.start({ token: owner.token });
    const deployer = await spoke.account(`${scene.namespace}/deployer`, ALL_RIGHTS);
    await scene.traced(`${INPUT}${OUTPUT}immutable: true`, { serviceAccountName: 'deployer' });
    await spoke.api.apply(scene.ref('input', 'two'));

    expect(await scene.row('WouldFail', 'data')).toMatchObject({
      cluster: scene.cluster,
      standing: 'held',
    });
    const impersonated = owner
      .requests()
      .filter(
        (it) => it.userAgent.startsWith('rendergate') && it.impersonatedUser?.username === deployer.username,
      )
      .map(({ verb, objectRef }) => `${verb} ${objectRef?.name}`);
    expect(impersonated).toEqual(expect.arrayContaining(['get input', 'patch output']));
    expect(scene.forces).toBe(0);
  });

  test("repeats none of the spoke's words from a refused dry run", async () => {
    const relay = keep(await HttpRelay.start(spoke));
    const scene = await (await Scene.start()).traced(INPUT + OUTPUT);
    const causes = [{ field: `data.${WORDS}` }, { field: 'data.value' }];
    const refusal = { kind: 'Status', reason: WORDS, message: WORDS, details: { causes } };
    const relayed = relay.intercept(
      () => true,
      (it) => (it.path.includes('dryRun=All') ? it.respond(422, refusal) : it.forward()),
    );
    await scene.setKubeconfig({ server: relay.url });
    await eventually(() => relayed.length > 0);
    await spoke.api.apply(scene.ref('input', 'two'));
    await scene.row('WouldFail', 'data.value');
    expect(scene.forces).toBe(0);
  });

  test('is previewed with the lookups of the spoke, and the values of the hub', async () => {
    const scene = await Scene.start();
    const template =
      INPUT + configMap('output', { value: '$input.value', size: '.Values.size | default "none"' });
    await scene.traced(template);
    await hub.api.applyAll([scene.ref('input', 'hub'), scene.ref('sizes', 'size: hub')]);
    await spoke.api.apply(scene.ref('sizes', 'size: spoke'));
    const { apiVersion, kind, spec } = scene.release;
    const preview = async (edit: Json) => {
      const metadata = { namespace: scene.namespace, name: 'app' };
      const input = JSON.stringify({ apiVersion, kind, metadata, spec: { ...spec, ...edit } });
      const args = [
        'trace',
        '-f',
        '-',
        '--diff',
        '-o',
        'json',
        '--remote-clusters',
        `--kubeconfig=${hub.kubeconfig}`,
      ];
      return JSON.parse((await rendergate(args, { input })).stdout).releases[0];
    };

    const report = await preview({ valuesFrom: [{ kind: 'ConfigMap', name: 'sizes', valuesKey: 'value' }] });
    expect(report).toMatchObject({
      cluster: scene.cluster,
      dryRun: 'passed',
      changes: [{ name: 'output', fields: ['data.size'] }],
      diff: expect.stringMatching(/^\+ +size: hub$/m),
    });
    expect(await preview({ kubeConfig: undefined })).toMatchObject({ reason: 'RemoteCluster' });
  });

  test('is repaired when an API that its chart asks for arrives in the spoke', async () => {
    const scene = await Scene.start();
    await scene.traced(configMap('output', { value: '.Capabilities.APIVersions.Has "late.example.com/v1"' }));
    await installCrds(spoke.api, [customKind('late.example.com/v1', 'Late')]);
    await scene.outputIs('true');
  });

  test('does not wait for passes that hang in other spokes, and those go on when they are answered', async () => {
    const relay = keep(await HttpRelay.start(spoke));
    const slow = [await Scene.start(), await Scene.start()];
    const well = await Scene.start();
    await Promise.all([...slow, well].map((scene) => scene.traced(INPUT + OUTPUT)));

    // Only helm asks in this way. The answer begins, so only the limit of a whole render would end it.
    const hung = relay.intercept(
      ({ path, headers }) => path === '/version' && headers.accept !== 'application/json',
      (exchange) => exchange.begin(200),
    );
    for (const scene of slow) await scene.setKubeconfig({ server: relay.url });
    await eventually(() => hung.length >= 2);
    await spoke.api.apply(well.ref('input', 'two'));
    await well.outputIs('two');
    for (const scene of slow) await scene.row('Tracing');
    expect(slow.map(({ forces }) => forces)).toEqual([0, 0]);

    // Their helm was ended to make room. Had a pass started over, it would ask again, and hang again.
    for (const exchange of hung) exchange.end(await text(await exchange.deliver()));
    for (const scene of slow) await scene.satisfied();
    expect(hung).toHaveLength(2);
  });
});

describe('expect and given', () => {
  test('read the spoke, and the hub where an entry says so', async () => {
    const scene = await Scene.start();
    await hub.api.apply(scene.ref('output'));
    await spoke.api.applyAll([scene.ref('input'), scene.ref('ticket')]);
    await scene.bare();
    await scene.guard({
      given: {
        input: { kind: 'ConfigMap', name: 'input' },
        ticket: { kind: 'ConfigMap', name: 'ticket', cluster: 'Hub' },
      },
      expect: [
        { kind: 'ConfigMap', name: 'output' },
        { kind: 'ConfigMap', name: 'input', cluster: 'Hub' },
      ],
    });
    await scene.row('InputMissing', 'given.ticket');

    await hub.api.apply(scene.ref('ticket'));
    const { missing, cluster } = await scene.row('Forcing');
    expect([cluster, missing.map((it: Json) => [it.name, it.cluster])]).toEqual([
      scene.cluster,
      [
        ['input', 'Hub'],
        ['output', undefined],
      ],
    ]);
    expect(scene.forces).toBe(1);
  });

  test('without the flag, no connection is made and the release is held', async () => {
    const relay = keep(await TcpRelay.start(spoke));
    const scene = await (await Scene.start({ server: relay.url })).healthy({ apart: 'off' });
    expect((await scene.command('check', '-f', '-')).stdout).toContain('RemoteCluster');
    expect(relay.accepted).toBe(0);
  });

  test('workload identity is not followed', async () => {
    const scene = await Scene.start();
    await scene.bare('app', { kubeConfig: { configMapRef: { name: 'identity' } } });
    await scene.guard({ expect: [{ kind: 'ConfigMap', name: 'output' }] });
    expect(await scene.row('RemoteCluster', 'configMapRef')).toMatchObject({ standing: 'waiting' });
  });
});

describe('the kubeconfig', () => {
  test('gives its releases one connection, which is replaced with it, and closes with its last reader', async () => {
    const [first, second] = [keep(await TcpRelay.start(spoke)), keep(await TcpRelay.start(spoke))];
    const scene = await (await Scene.start({ server: first.url })).healthy();
    await scene.bare('other');
    await eventually(async () => (await scene.satisfied()).counts.targets === 2);
    expect([first.accepted, first.open]).toEqual([1, 1]);

    await scene.setKubeconfig({ server: second.url, token: 'revoked' });
    await scene.row('SpokeUnavailable', '401');
    await eventually(() => first.open === 0);

    const { token } = await spoke.account('default/rotated', READ_ONLY);
    await scene.setKubeconfig({ server: second.url, token }, 'value.yaml');
    await scene.satisfied();
    await eventually(() => second.open === 1);
    await spoke.api.delete(scene.ref('output'));
    await eventually(() => scene.forces === 1);

    await hub.api.delete(scene.gate);
    await eventually(() => second.open === 0);
  });

  test('is refused by the name of the field, before anything is sent', async () => {
    const relay = keep(await TcpRelay.start(spoke));
    const refusals: [string, KubeconfigOptions][] = [
      ['user.exec', { user: { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'true' } } }],
      ['user.auth-provider', { user: { 'auth-provider': { name: 'oidc' } } }],
      ['user.tokenFile', { user: { tokenFile: hub.kubeconfig } }],
      ['user.client-certificate ', { user: { 'client-certificate': spoke.certFile } }],
      ['user.client-key ', { user: { 'client-key': spoke.keyFile } }],
      ['cluster.certificate-authority ', { cluster: { 'certificate-authority': spoke.certFile } }],
      ['cluster.insecure-skip-tls-verify', { cluster: { 'insecure-skip-tls-verify': true } }],
      ['cluster.proxy-url', { cluster: { 'proxy-url': relay.url } }],
      ['cluster.server', { server: relay.url.replace('https', 'http') }],
      ['neither token nor', { user: { token: undefined } }],
    ];
    const scene = await Scene.start({ server: relay.url, user: { token: undefined } });
    await scene.bare();
    await scene.guard({ expect: [{ kind: 'ConfigMap', name: 'output' }] });
    for (const [field, access] of refusals) {
      await scene.setKubeconfig({ server: relay.url, ...access });
      expect(await scene.row('InvalidKubeconfig', field)).toMatchObject({ standing: 'unknown' });
    }
    await scene.setKubeconfig({ server: relay.url }, 'config');
    await scene.row('InvalidKubeconfig', 'no key value or value.yaml');
    await hub.api.delete(object(SECRET, scene.cluster));
    await scene.row('InvalidKubeconfig', 'absent');
    expect([relay.accepted, scene.forces]).toEqual([0, 0]);
  });

  test('may have a client certificate, and be under the key that the release names', async () => {
    const scene = await Scene.start();
    const user = {
      token: undefined,
      'client-certificate-data': btoa(client.cert),
      'client-key-data': btoa(client.private),
    };
    await scene.setKubeconfig({ user }, 'admin.conf');
    await scene.bare('app', { kubeConfig: { secretRef: { name: 'kubeconfig', key: 'admin.conf' } } });
    await scene.guard({ expect: [{ kind: 'ConfigMap', name: 'output' }] });
    expect((await scene.row('Forcing')).cluster).toBe(`${scene.cluster}:admin.conf`);
  });

  test('with too few rights gives the rule to add in the spoke', async () => {
    const scene = await (
      await Scene.start({ token: (await spoke.account('default/nobody')).token })
    ).healthy();
    await scene.row('Forbidden', `in cluster ${scene.cluster}: cannot read ConfigMap: forbidden; grant`);
  });
});

describe('a spoke at fault makes its own targets unknown, and causes no force', () => {
  test.each(['refuse', 'drop', 'silence'] as const)('%s, and back', async (fault) => {
    const relay = keep(await TcpRelay.start(spoke));
    const scene = await (await Scene.start({ server: relay.url })).healthy();
    await scene.satisfied();
    relay[fault]();
    await spoke.api.delete(scene.ref('output'));
    expect(await scene.row('SpokeUnavailable', scene.cluster)).toMatchObject({ standing: 'unknown' });
    expect(await controller.metric('rendergate_spoke_unknown_targets', { spoke: scene.cluster })).toBe(1);
    expect(scene.forces).toBe(0);

    await relay.restore();
    await eventually(() => scene.forces === 1);
  });

  const list = (items: Json[], metadata: Json = {}) => ({
    kind: 'ConfigMapList',
    metadata: { resourceVersion: '1', ...metadata },
    items,
  });
  const large = (name: string) => ({ metadata: { name, resourceVersion: '1' }, filler: 'x'.repeat(2 ** 20) });
  const flood = (nameOf: (index: number) => string) => (exchange: Exchange) => {
    if (!exchange.isWatch) return exchange.forward();
    exchange.begin(200);
    for (let index = 0; index < 18; index++)
      exchange.write(`${JSON.stringify({ type: 'ADDED', object: large(nameOf(index)) })}\n`);
  };
  const status = { kind: 'Status', reason: WORDS, message: WORDS, details: { causes: [{ field: WORDS }] } };

  test.each<[string, string, (exchange: Exchange) => unknown]>([
    ['an error with words of its own', 'answered 500', (it) => it.respond(500, status)],
    ['a redirect', 'answered 307', (it) => it.respond(307, '', { location: spoke.url + it.path })],
    ['garbage', 'garbled', (it) => it.respond(200, WORDS)],
    [
      'an answer that does not end',
      'did not finish',
      (it) => {
        it.begin(200);
        const drip = setInterval(() => (it.open ? it.write(' ') : clearInterval(drip)), 200);
      },
    ],
    ['too large an answer', 'more than 8 MiB', (it) => it.respond(200, list(Array(9).fill(large('a'))))],
    ['pages without end', 'more than 200 pages', (it) => it.respond(200, list([], { continue: 'more' }))],
    ['too many objects', 'would cache more than 8 MiB', flood((index) => `object-${index}`)],
    ['too many changes', 'sent more than 16 MiB', flood(() => 'object')],
  ])('%s', async (_, message, handle) => {
    const relay = keep(await HttpRelay.start(spoke));
    relay.intercept(({ path }) => path.includes('/configmaps?'), handle);
    const scene = await (await Scene.start({ server: relay.url })).healthy();
    await scene.row('SpokeUnavailable', message);
    expect(scene.forces).toBe(0);
  });

  test('a certificate of another authority', async () => {
    const scene = await (
      await Scene.start({ cluster: { 'certificate-authority-data': btoa(hub.ca) } })
    ).healthy();
    await scene.row('SpokeUnavailable', 'the connection to the API server failed');
  });

  test("silence holds up neither readiness nor another cluster's repair", async () => {
    const apart = { apart: 'patient' };
    const [silent, slow] = [keep(await TcpRelay.start(spoke)), keep(await HttpRelay.start(spoke))];
    silent.silence();
    const confirmations = slow.intercept(({ path }) => path.endsWith('/configmaps/output'));
    const [never, hanging, well] = [
      await (await Scene.start({ server: silent.url })).healthy(apart),
      await (await Scene.start({ server: slow.url })).healthy(apart),
      await (await Scene.start()).healthy(apart),
    ];
    // It would wait for an answer for longer than the test does.
    const patient = keep(
      launch(['--watch-label-selector=apart=patient', '--max-concurrent-forces=1'], { answerMs: 600_000 }),
    );
    await patient.ready();

    await spoke.api.delete(hanging.ref('output'));
    await eventually(() => confirmations.length > 0);
    await spoke.api.delete(well.ref('output'));
    await eventually(() => well.forces === 1);
    // The other force was still waiting for its confirmation, and for nothing else.
    expect([confirmations[0].open, hanging.forces]).toEqual([true, 0]);
    slow.restore();
    for (const read of confirmations) await read.forward();
    await eventually(() => hanging.forces === 1);
    expect(never.forces).toBe(0);
  });
});
