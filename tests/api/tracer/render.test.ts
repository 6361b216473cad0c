import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer as createPlainServer } from 'node:http';
import { createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { LIMITS, MIB } from '../../../src/domain/trace/limits.js';
import { CONFIG_MAP, type Json } from '../../support/api.js';
import { sha256 } from '../../support/chart-server.js';
import { READ_ONLY } from '../../support/cluster.js';
import { customKind, HELM_CHART, installCrds } from '../../support/crds.js';
import { eventually } from '../../support/eventually.js';
import { configMap, document, INPUT, inlineChart, KEPT_PASSWORD } from '../../support/inline-chart.js';
import { Child, output, run, tempDir, type ProcessOptions } from '../../support/processes.js';
import { EXECUTABLE } from '../../support/rendergate.js';
import { TraceBed, type App, type AppOptions } from '../../support/trace-bed.js';
import { traceCommand, unknown } from '../../support/trace-command.js';

const OCI_REPOSITORY = customKind('source.toolkit.fluxcd.io/v1', 'OCIRepository', {
  plural: 'ocirepositories',
});
const EXTERNAL_ARTIFACT = customKind('source.toolkit.fluxcd.io/v1', 'ExternalArtifact');
const OUTPUT = configMap('output', { value: '$input.value | default "none"' });
const ENDLESS =
  '{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}';

let bed: TraceBed;
beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [OCI_REPOSITORY, EXTERNAL_ARTIFACT]);
});
afterAll(() => bed?.stop());

const { report } = traceCommand(() => bed);
const artifactOf = async (app: App) => (await bed.api.get(app.ref(HELM_CHART, 'app'))).status.artifact;
const setArtifact = (app: App, artifact: Json) =>
  bed.api.patchStatus(app.ref(HELM_CHART, 'app'), { artifact });

describe("the chart's source", () => {
  let app: App;
  let artifact: Json;
  beforeAll(async () => {
    app = await bed.install(configMap('output', { version: '.Chart.Version' }));
    await bed.flux.detach(app.release);
    artifact = await artifactOf(app);
  });
  const tracedWith = async (changes: Json, args?: string[], options?: ProcessOptions) => {
    await setArtifact(app, { ...artifact, ...changes });
    return report(app, args, options);
  };

  test('must give the right digest, and an artifact that is there', async () => {
    expect(await tracedWith({ digest: sha256('other') })).toMatchObject(
      unknown('ChartUnavailable', /does not have the digest/),
    );
    expect(await tracedWith({ url: `${artifact.url}.gone` })).toMatchObject(
      unknown('ChartUnavailable', /answered 404/),
    );
    expect(await tracedWith({ url: 'file:///chart.tgz' })).toMatchObject(
      unknown('ChartUnavailable', /not an http/),
    );
  });

  test('is not traced while it has a chart that is not deployed yet', async () => {
    await bed.flux.charts.publish(app.id, app.chart, '2.0.0');
    expect(await report(app)).toMatchObject({
      code: 1,
      standing: 'waiting',
      message: expect.stringMatching(/once Flux has deployed/),
    });
  });

  test("is reached through the API server's service proxy from outside the cluster", async () => {
    const url = 'http://source-controller.flux-system.svc.cluster.local./helmchart/app.tgz';
    const proxyPath = '/api/v1/namespaces/flux-system/services/source-controller:80/proxy/helmchart/app.tgz';
    // The real server knows the path, but no Pod can stand behind a Service here.
    await bed.api.ensureNamespace('flux-system');
    await bed.api.apply({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { namespace: 'flux-system', name: 'source-controller' },
      spec: { ports: [{ name: 'http', port: 80 }] },
    });
    await bed.api.apply({
      apiVersion: 'v1',
      kind: 'Endpoints',
      metadata: { namespace: 'flux-system', name: 'source-controller' },
    });
    expect(await tracedWith({ url })).toMatchObject(
      unknown('ChartUnavailable', /service proxy: it answered 503/),
    );

    const archive = Buffer.from(await (await fetch(artifact.url)).arrayBuffer());
    const { cluster } = bed;
    const front = createServer(
      { cert: cluster.ca, key: readFileSync(cluster.keyFile) },
      (incoming, outgoing) => {
        if (incoming.url === proxyPath) return void outgoing.end(archive);
        request(cluster.url + incoming.url, { ca: cluster.ca, headers: incoming.headers }, (reply) =>
          reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers)),
        ).end();
      },
    );
    await once(front.listen(0, '127.0.0.1'), 'listening');
    try {
      const server = `https://127.0.0.1:${(front.address() as AddressInfo).port}`;
      expect(
        await tracedWith({ url }, [`--kubeconfig=${cluster.writeKubeconfig({ server })}`]),
      ).toMatchObject({ code: 0 });
    } finally {
      front.close().closeAllConnections();
    }
  });

  test.each([
    ['the HelmChart that Flux made for spec.chart', undefined, '1.0.0'],
    ['an OCIRepository, whose digest Flux puts in the version', OCI_REPOSITORY, '1.0.0+0123456789ab'],
    ['an ExternalArtifact with a digest', EXTERNAL_ARTIFACT, '1.0.0+0123456789ab'],
    ['an ExternalArtifact with a version', EXTERNAL_ARTIFACT, '1.0.0'],
  ])('may be %s', async (_, kind, version) => {
    const files = { 'Chart.yaml': `apiVersion: v2\nname: app\nappVersion: "1.10"\nversion: ${version}\n` };
    const other = await bed.install(INPUT + OUTPUT + configMap('chart', { chart: 'toJson .Chart' }), {
      files,
    });
    await bed.flux.detach(other.release);
    const { status } = await bed.flux.charts.publish(`${other.namespace}/plain`, other.chart, '1.0.0');
    await bed.api.delete(other.ref(HELM_CHART, 'app'));
    const source = other.ref(kind ?? HELM_CHART, 'plain');
    const withRevision = (revision: string) =>
      bed.api.patchStatus(source, { artifact: { ...status.artifact, revision } });
    if (kind) await bed.api.apply(source);
    await withRevision(version.includes('+') ? 'latest@sha256:0123456789abcdef' : version);
    const chart = { spec: { chart: 'app', sourceRef: { kind: 'HelmRepository', name: 'test' } } };
    const { metadata } = await bed.api.patch(other.release, {
      spec: kind ? { chartRef: { kind: kind.kind, name: 'plain' } } : { chartRef: null, chart },
    });
    await bed.api.patchStatus(other.release, {
      observedGeneration: metadata.generation,
      helmChart: `${other.namespace}/plain`,
    });

    expect((await other.trace()).summary).toEqual([]);
    if (!version.includes('+')) return;
    await withRevision('latest@sha256:fedcba9876543210');
    expect((await other.trace()).verdict.state).toBe('waiting');
  });
});

describe('a chart is contained', () => {
  const hostile = async (template: string, files?: Record<string, string>) => {
    const app = await bed.install(`${INPUT}{{ if $input.now }}${template}{{ end }}`, { files });
    await app.setInput({ now: 'hunter2' });
    return app;
  };

  test.each([
    [
      'fails',
      '{{ fail $input.now }}',
      'RenderFailed',
      /^the chart calls fail or required \(templates\/all.yaml:1\)$/,
    ],
    [
      'meets a nil',
      '{{ $input.now.a.b }}',
      'RenderFailed',
      /^the chart fails to render \(templates\/all.yaml:1\)$/,
    ],
    ['prints bad YAML', '\n{{ $input.now }}: [', 'RenderFailed', /^the chart renders invalid YAML/],
    [
      'looks up a group that is not there',
      '{{ lookup "none.example.com/v1" "A" "" "a" }}',
      'RenderFailed',
      /not served/,
    ],
    [
      'floods the proxy',
      '{{ range until 9999 }}{{ $_ := lookup "v1" "Secret" "default" "a" }}{{ end }}',
      'LimitExceeded',
      /more than 500 lookups/,
    ],
    [
      'prints too much',
      configMap('big', { a: 'repeat 6000000 "a"' }),
      'LimitExceeded',
      /the output of helm[\d.]* is larger than 5 MiB/,
    ],
    [
      'blows small documents up with aliases',
      `{{ range until 20 }}${document('v1/ConfigMap', 'c{{ . }}', 'data:\n  a: &a {{ repeat 100000 "a" }}\n  b: [{{ repeat 20 "*a," }}]')}{{ end }}`,
      'LimitExceeded',
      /the manifest is larger than 5 MiB/,
    ],
    [
      'renders a huge object',
      configMap('big', { a: 'repeat 4000000 "a"' }),
      'LimitExceeded',
      /larger than 3 MiB/,
    ],
  ])('if it %s', async (_, template, reason, message) => {
    const { verdict } = await (
      await hostile(template)
    ).trace({ limits: { ...LIMITS, releaseBytes: 5 * MIB } });
    expect(verdict).toMatchObject(unknown(reason, message));
    expect(JSON.stringify(verdict)).not.toContain('hunter2');
  });

  (process.platform === 'linux' ? test : test.skip)('if it eats memory (Linux only)', async () => {
    const app = await hostile(
      '{{ $all := list }}{{ range until 20 }}{{ $all = append $all (repeat 50000000 "a") }}{{ end }}',
    );
    const { verdict } = await app.trace({ limits: { ...LIMITS, memoryBytes: 256 * MIB } });
    expect(verdict).toMatchObject(unknown('LimitExceeded', /helm[\d.]* needs more than 256 MiB/));
  });

  test('if it never ends, by a deadline or by Ctrl-C', async () => {
    const app = await hostile(ENDLESS);
    const traced = await app.trace({ limits: { ...LIMITS, renderSeconds: 4 } });
    expect(traced.verdict).toMatchObject(unknown('LimitExceeded', /did not finish within 4 s/));

    const TMPDIR = tempDir();
    const command = new Child(process.execPath, [EXECUTABLE, 'trace', app.id], {
      env: { TMPDIR, KUBECONFIG: bed.cluster.kubeconfig },
    });
    await eventually(() =>
      readdirSync(TMPDIR, { recursive: true }).some((name) => name.includes('values.json')),
    );
    expect((await command.stop('SIGINT')).signal).toBe('SIGINT');
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  test('so that what a killed command left on disk goes with the next one', async () => {
    const app = await bed.install(configMap('plain'));
    const TMPDIR = tempDir();
    const silent = createPlainServer();
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    const artifact = await artifactOf(app);
    await setArtifact(app, {
      ...artifact,
      url: `http://127.0.0.1:${(silent.address() as AddressInfo).port}/`,
    });
    const killed = new Child(process.execPath, [EXECUTABLE, 'trace', app.id], {
      env: { TMPDIR, KUBECONFIG: bed.cluster.kubeconfig },
    });
    await once(silent, 'request');
    await killed.stop('SIGKILL');
    silent.close();
    expect(readdirSync(TMPDIR)).toHaveLength(1);

    await setArtifact(app, artifact);
    expect(await report(app, [], { env: { TMPDIR } })).toMatchObject({ code: 0 });
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  test('so that its schema makes helm fetch nothing', async () => {
    const app = await bed.install(configMap('plain'));
    let fetched = 0;
    const server = createPlainServer((_, response) => (fetched++, response.end('{}')));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const schema = JSON.stringify({
      $ref: `http://127.0.0.1:${(server.address() as AddressInfo).port}/schema.json`,
    });
    const traced = await app.trace({
      chart: inlineChart(configMap('plain'), { 'values.schema.json': schema }),
    });
    server.close();
    expect([traced.summary, fetched]).toEqual([[], 0]);
  });

  test("to the rights of the release's service account, or of the default one", async () => {
    const app = await bed.install(INPUT + OUTPUT);
    const account = await bed.cluster.account(`${app.namespace}/tenant`, []);
    const asTenant = { defaultServiceAccount: 'tenant' };
    const refusal = new RegExp(`cannot look up ConfigMap/.*/input as ${account.username}: forbidden; grant `);
    expect((await app.trace(asTenant)).verdict).toMatchObject(unknown('Forbidden', refusal));
    await account.grant(READ_ONLY);
    expect((await app.trace(asTenant)).summary).toEqual([]);

    await bed.flux.detach(app.release);
    await bed.api.patch(app.release, { spec: { serviceAccountName: 'named' } });
    await bed.api.patchStatus(app.release, { observedGeneration: 2 });
    expect((await app.trace(asTenant)).verdict).toMatchObject(
      unknown('Forbidden', /:named: forbidden; grant /),
    );

    expect(await report(app, [`--kubeconfig=${account.kubeconfig}`])).toMatchObject(
      unknown('Forbidden', /grant impersonate/),
    );
  });
});

describe('a disk that takes no more is named as the cause', () => {
  const noise = randomBytes(100_000).toString('hex');
  const patch = { kustomize: { images: [{ name: 'none', newTag: 'v2' }] } };

  test.concurrent.each<[string, string, AppOptions]>([
    ['the download', '', { files: { noise } }],
    ['the values', '', { values: { noise } }],
    ["helm's output", configMap('big', { a: 'repeat 200000 "a"' }), { spec: { postRenderers: [patch] } }],
  ])('in %s', async (_, template, options) => {
    const app = await bed.install(INPUT + OUTPUT + template, options);
    // A limit on the size of files is the nearest to a full disk that needs no root.
    const limited = [
      '-c',
      'ulimit -f 64 && exec "$@"',
      'sh',
      process.execPath,
      EXECUTABLE,
      'trace',
      app.id,
      '-o',
      'json',
    ];
    const TMPDIR = tempDir();
    const { stdout } = await run('sh', limited, { env: { TMPDIR, KUBECONFIG: bed.cluster.kubeconfig } });
    expect(JSON.parse(stdout)).toMatchObject(
      unknown('RenderFailed', new RegExp(`^cannot write in ${TMPDIR}: `)),
    );
    expect(readdirSync(TMPDIR)).toEqual([]);
  });
});

test('kustomize is needed only by a release that has post-renderers', async () => {
  const PATH = tempDir('bin');
  for (const tool of process.platform === 'linux' ? ['helm', 'prlimit'] : ['helm']) {
    symlinkSync((await output('sh', ['-c', `command -v ${tool}`])).trim(), join(PATH, tool));
  }
  const reportOn = async (spec: Json) =>
    report(await bed.install(INPUT + OUTPUT, { spec }), [], { env: { PATH } });
  expect(await Promise.all([{}, { postRenderers: [{ kustomize: {} }] }].map(reportOn))).toMatchObject([
    { code: 0 },
    unknown('RenderFailed', /^kustomize is not on PATH/),
  ]);
});

describe("the contract of helm's memory driver", () => {
  test('it numbers the revision as told, and asks for no object but those that the chart looks up', async () => {
    const app = await bed.install(
      INPUT +
        KEPT_PASSWORD +
        configMap('release', { seen: 'list .Release.Revision .Release.IsInstall .Release.IsUpgrade' }),
    );
    const lookups = async () => {
      const paths: string[] = [];
      const get: typeof bed.ports.get = (path, ...rest) => (paths.push(path), bed.ports.get(path, ...rest));
      const traced = await app.trace({ ports: { ...bed.ports, get } });
      expect(traced.summary).toEqual([]);
      return paths
        .filter((path) => !/^\/(version|apis?|api\/v1)$/.test(path))
        .map((path) => path.split('/').at(-1));
    };
    expect(await lookups()).toEqual(['input', 'password']);
    await app.force();
    await app.force();
    expect(await lookups()).toEqual(['input', 'password']);
    expect((await bed.api.get(app.ref(CONFIG_MAP, 'release'))).data.seen).toBe('[3 false true]');
  });
});
