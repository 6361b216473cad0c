import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { generate } from 'selfsigned';
import { Api } from '../../../src/kube/api.js';
import { loadKubeconfig } from '../../../src/kube/kubeconfig.js';
import { CONFIG_MAP, object, SECRET, type Json } from '../../support/api.js';
import { bareRelease, clusterGate, clusterGateCrd, gateReaches } from '../../support/cluster-gates.js';
import { ALL_RIGHTS } from '../../support/cluster.js';
import { eventually, sleep } from '../../support/eventually.js';
import { scenarios, type Scenario } from '../../support/fault-scenario.js';
import { freePort } from '../../support/ports.js';
import { tempDir } from '../../support/processes.js';
import { startConnectProxy } from '../../support/relay-connect.js';
import type { Exchange, HttpRelay } from '../../support/relay-http.js';
import type { Controller } from '../../support/rendergate.js';

const folder = tempDir('credentials');
const write = (name: string, content: string): string => {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
};

/** It is its own CA. */
const client = await generate(
  [
    { name: 'commonName', value: 'rendergate' },
    { name: 'organizationName', value: 'system:masters' },
  ],
  { algorithm: 'sha256', extensions: [{ name: 'extKeyUsage', clientAuth: true }] },
);
const certFile = write('client.crt', client.cert);
const scenario = scenarios({ apiServerFlags: [`--client-ca-file=${certFile}`], crds: [clusterGateCrd()] });

/** A credential plugin that prints a file, and counts its runs. */
function plugin(name: string, status: object) {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const give = (next: object) =>
    write(name, JSON.stringify({ apiVersion, kind: 'ExecCredential', status: next }));
  const file = give(status);
  const args = ['-c', 'echo >> "$0.runs"; cat "$0"', file];
  return {
    user: { token: undefined, exec: { apiVersion, command: 'sh', args, interactiveMode: 'Never' } },
    give,
    runs: () => readFileSync(`${file}.runs`, 'utf8').length,
  };
}

/** The API server would go on accepting a revoked token from its cache for some seconds. */
function revoke(relay: HttpRelay, token: string) {
  return relay.intercept(
    ({ headers }) => headers.authorization === `Bearer ${token}`,
    (exchange) => exchange.respond(401, { kind: 'Status', code: 401, reason: 'Unauthorized' }),
  );
}

async function newToken(s: Scenario): Promise<string> {
  return (await s.cluster.account(`${s.name}/rendergate`, ALL_RIGHTS)).token;
}

describe('a deletion is repaired', () => {
  test.concurrent(
    'with a tokenFile that is rotated',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const tokenFile = write('token', `${s.cluster.token}\n`);
      const controller = await s.start({ server: relay.url, user: { token: undefined, tokenFile } });
      const refused = revoke(relay, s.cluster.token);
      await s.deleteStrategy();
      await eventually(() => refused.length > 0);
      await s.expectNoForce();

      const token = await newToken(s);
      write('token', token);
      await s.expectRepairedOnce(controller);
      expect(controller.stderr).not.toContain(token);
    }),
  );

  test.concurrent(
    'with an exec plugin, which runs again when its token is refused before its time',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const expirationTimestamp = new Date(Date.now() + 3_600_000).toISOString();
      const { user, give, runs } = plugin('token-plugin', { token: s.cluster.token, expirationTimestamp });
      const controller = await s.start({ server: relay.url, user });
      expect(runs()).toBe(1);

      give({ token: await newToken(s), expirationTimestamp });
      revoke(relay, s.cluster.token);
      await s.deleteStrategy();
      await s.expectRepairedOnce(controller);
      expect(runs()).toBe(2);
    }),
  );

  test.concurrent(
    'with an exec plugin that fails at first, quoting its token, and then gives a certificate',
    scenario(async (s) => {
      const { user, give } = plugin('certificate-plugin', {});
      write('certificate-plugin', `login failed for ${s.cluster.token}`);
      const controller = s.launch({ user }, { timings: { credentialsFreshMs: 500 } });
      await controller.logged({ standing: 'unknown', msg: /gave no credentials/ });
      await s.deleteStrategy();

      give({ clientCertificateData: client.cert, clientKeyData: client.private });
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'with a client certificate',
    scenario(async (s) => {
      const keyFile = write('client.key', client.private);
      const controller = await s.start({
        user: { token: undefined, 'client-certificate': certFile, 'client-key': keyFile },
      });
      await s.deleteStrategy();
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'as another user, whose rights come from as-groups',
    scenario(async (s) => {
      const user = { as: 'nobody', 'as-groups': ['sre', 'system:masters'] };
      const controller = await s.start({ user });
      await s.deleteStrategy();
      await s.expectRepairedOnce(controller);
    }),
  );

  test.concurrent(
    'through a proxy-url, whose tunnels are reset',
    scenario(async (s) => {
      const proxy = s.keep(await startConnectProxy(s.cluster));
      // Nothing listens there, so only the proxy can reach it.
      const host = `127.0.0.1:${await freePort()}`;
      const controller = await s.start({ server: `https://${host}`, cluster: { 'proxy-url': proxy.url } });
      proxy.reset();
      await s.deleteStrategy();

      await s.expectRepairedOnce(controller);
      expect(new Set(proxy.hosts)).toEqual(new Set([host]));
    }),
  );

  test.concurrent(
    'through the proxy that HTTPS_PROXY names',
    scenario(async (s) => {
      const proxy = s.keep(await startConnectProxy(s.cluster));
      const controller = await s.start(
        { server: 'https://cluster.invalid:6443', cluster: { 'tls-server-name': 'kubernetes.default' } },
        { env: { ...s.story.env, HTTPS_PROXY: proxy.url, NO_PROXY: '.corp.example' } },
      );
      await s.deleteStrategy();

      await s.expectRepairedOnce(controller);
      expect(new Set(proxy.hosts)).toEqual(new Set(['cluster.invalid:6443']));
    }),
  );

  for (const protocol of ['HTTP/2', 'HTTP/1.1'] as const) {
    test.concurrent(
      `through a server URL with a path prefix, over ${protocol}`,
      scenario(async (s) => {
        const relay = await s.httpRelay({ protocol, prefix: '/k8s/clusters/c-1' });
        const controller = await s.start({ server: `${relay.url}/` });
        await s.deleteStrategy();

        await s.expectRepairedOnce(controller);
        if (protocol === 'HTTP/2') expect(relay.connections).toBe(1);
      }),
    );
  }

  test.concurrent(
    'with more watches than one HTTP/2 connection carries',
    scenario(async (s) => {
      const relay = await s.httpRelay({ maxStreams: 4 });
      const controller = await s.start({ server: relay.url });
      expect(relay.watches().length).toBeGreaterThan(12);
      await s.deleteStrategy();

      await s.expectRepairedOnce(controller);
      expect(await controller.metric('rendergate_watch_restarts_total')).toBe(0);
    }),
  );
});

test.concurrent(
  'a server that the kubeconfig’s CA did not sign is sent nothing',
  scenario(async (s) => {
    const relay = await s.httpRelay();
    const controller = s.launch({
      server: relay.url,
      cluster: { 'certificate-authority-data': btoa(client.cert) },
    });
    await controller.logged({ standing: 'unknown', msg: /SELF_SIGNED_CERT_IN_CHAIN/ });
    expect(relay.exchanges).toEqual([]);
  }),
);

test.concurrent(
  'all of a kubeconfig’s impersonation is applied, and none of it to a request that is made as another user',
  scenario(async (s) => {
    const tcp = await s.tcpRelay();
    const extra = { 'example.com/team': ['a', 'b'] };
    const user = { as: 'zoë', 'as-uid': '7', 'as-groups': ['sre'], 'as-user-extra': extra };
    const whoAmI = async (server: string, headers = {}) => {
      const load = () => loadKubeconfig({ kubeconfig: s.cluster.writeKubeconfig({ server, user }), env: {} });
      const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
      const review: Json = await new Api(load(), load, 'test').json({
        method: 'POST',
        path,
        headers,
        body: '{}',
      });
      return review.status.userInfo;
    };

    expect(await whoAmI(tcp.url)).toEqual({
      username: 'zoë',
      uid: '7',
      groups: ['sre', 'system:authenticated'],
      extra,
    });
    expect(await whoAmI(tcp.url, { 'impersonate-user': 'tenant' })).toEqual({
      username: 'tenant',
      groups: ['system:authenticated'],
    });
  }),
);

const isList = ({ method, path, isWatch }: Exchange) =>
  method === 'GET' && !isWatch && /[?&]limit=100\b/.test(path);
const watchesOf = (controller: Controller, event: string, kind: string) =>
  controller.logs({ level: 'debug', msg: `watch ${event}`, kind }).map(({ name }) => name);
const secretsNamed = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, index) => ({ kind: 'Secret', name: `${prefix}-${index}` }));

/** An observing gate on the releases of the scenario's namespace. */
function gateOf(s: Scenario, spec: Json) {
  const target = { namespace: s.name, ...spec.target };
  return clusterGate(s.name, { mode: 'Observe', ...spec, target }, { scenario: s.name });
}

/** A controller for ClusterGates alone, which tells of its watches. */
async function runGates(s: Scenario, access = {}, options = {}): Promise<Controller> {
  const controller = s.launch(access, { args: ['--log-level=debug'], env: {}, ...options });
  await controller.ready();
  return controller;
}

/** A release in the scenario's namespace for each set of values. */
async function applyReleases(s: Scenario, values: Json[]): Promise<void> {
  await s.cluster.api.ensureNamespace(s.name);
  await Promise.all(
    values.map((each, index) =>
      s.cluster.api.apply(bareRelease(`${s.name}/r${index}`, each, { gated: 'yes' })),
    ),
  );
}
const GATED = { selector: { matchLabels: { gated: 'yes' } } };

describe('after a reset', () => {
  /** A watch that ends sooner is not resumed, but listed again. */
  const WATCH_PROVEN_MS = 1100;

  test.concurrent(
    'Secret watches resume without a list each, and hear what they missed',
    scenario(async (s) => {
      const { api } = s.cluster;
      const relay = await s.httpRelay();
      await applyReleases(s, [{}]);
      const gate = await api.apply(gateOf(s, { target: GATED, expect: secretsNamed('wanted', 40) }));
      const controller = await runGates(s, { server: relay.url });
      // One absent Secret makes the verdict, while the other watches may still be listing.
      await eventually(async () => expect(await controller.metric('rendergate_missing_objects')).toBe(40));
      await sleep(WATCH_PROVEN_MS);
      const before = relay.exchanges.length;
      for (const watch of relay.watches()) watch.mute();
      await api.apply(object(SECRET, `${s.name}/wanted-7`, { stringData: { key: 'canary-value' } }));
      relay.reset();

      await eventually(async () => expect(await controller.metric('rendergate_missing_objects')).toBe(39));
      const after = relay.exchanges.slice(before);
      expect(after.filter(isList).map(({ path }) => path)).toEqual([]);
      expect(after.filter(({ path, isWatch }) => path.includes('/secrets') && !isWatch)).toHaveLength(1);

      await api.delete(gate);
      await controller.logged({ msg: 'watch closed', name: 'wanted-7' });
      const life = controller.logs({ level: 'debug', msg: /^watch /, namespace: s.name, name: 'wanted-7' });
      expect(life.map(({ msg }) => msg)).toEqual(
        ['opened', 'synced', 'broken', 'resumed', 'closed'].map((event) => `watch ${event}`),
      );
      expect(controller.stderr).not.toMatch(new RegExp(`canary-value|${btoa('canary-value')}`));
    }),
  );

  test.concurrent(
    'reads are unknown until their watch has resumed, and one that is still behind justifies no force',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url }, { args: ['--log-level=debug'] });
      await sleep(WATCH_PROVEN_MS);
      // The deletion is seen, but its confirmation is held up, and the object’s return is not seen.
      const reads = relay.intercept(({ path }) => path.includes('/cnpgs/'));
      await s.deleteStrategy();
      await eventually(() => reads.length > 0);
      for (const watch of relay.watches('/cnpgs')) watch.mute();
      await s.cluster.api.apply(s.story.strategies[0]);
      const resumes = relay.intercept(({ path, isWatch }) => isWatch && path.includes('/cnpgs'));
      relay.reset();
      await eventually(async () => {
        expect(resumes.length).toBe(1);
        expect(await controller.metric('rendergate_targets_by_standing', { standing: 'unknown' })).toBe(1);
      });

      resumes[0]!.begin(200);
      await controller.logged({ msg: 'watch resumed', kind: /^CNPG/ });
      await s.expectNoForce(2000);
      expect(await controller.metric('rendergate_targets_by_standing', { standing: 'stale' })).toBe(1);
      (await resumes[0]!.deliver()).on('data', (data) => resumes[0]!.write(data));
      await s.untilSatisfied(controller);
      await s.expectNoForce(0);
    }),
  );

  test.concurrent(
    'a store that is behind a watch’s version, as after a restore, is listed again',
    scenario(async (s) => {
      const relay = await s.httpRelay();
      const controller = await s.start({ server: relay.url });
      const watch = relay.watches('/cnpgs')[0]!.mute();
      const future = await s.cluster.api.get(s.story.strategies[0]);
      future.metadata.resourceVersion = '999999999';
      watch.write(`${JSON.stringify({ type: 'MODIFIED', object: future })}\n`);
      await s.deleteStrategy();
      await sleep(WATCH_PROVEN_MS);
      relay.reset();

      await s.expectRepairedOnce(controller);
      expect(await controller.metric('rendergate_watch_restarts_total', { reason: 'Expired' })).toBe(1);
      expect(controller.logs({ reason: 'ApiError' })).toEqual([]);
    }),
  );
});

describe('a gate that is edited', () => {
  const memoryLimit = 32 * 2 ** 20;
  const named = (key: string) => [{ from: `target.spec.values.${key}` }];
  /** Two releases, whose Secrets fill the 200 watches that this memory allows. */
  const filling = (first: string) =>
    ['a', 'b'].map((release) => ({
      first: secretsNamed(`${first}-${release}`, 100),
      second: secretsNamed(`second-${release}`, 100),
    }));

  test.concurrent(
    'to name other Secrets gets their watches, even at the cap, and so does a target that names others',
    scenario(async (s) => {
      const { api } = s.cluster;
      await applyReleases(s, filling('first'));
      // These tell the three sets apart, by how many of each are missing.
      await api.applyAll(
        ['first-a-0', 'third-a-0', 'third-b-0'].map((name) => object(SECRET, `${s.name}/${name}`)),
      );
      await api.apply(gateOf(s, { target: GATED, expect: named('second') }));
      const controller = await runGates(s, {}, { memoryLimit, args: [] });
      const misses = (count: number) =>
        eventually(async () => expect(await controller.metric('rendergate_missing_objects')).toBe(count));
      await misses(200);

      await api.apply(gateOf(s, { target: GATED, expect: named('first') }));
      await misses(199);
      await applyReleases(s, filling('third'));
      await misses(198);
      expect(controller.logs({ reason: 'LimitExceeded' })).not.toEqual([]);
    }),
  );

  test.concurrent(
    'keeps the watches that it still needs, and drops its old targets for a kind that is forbidden',
    scenario(async (s) => {
      const { api } = s.cluster;
      const { token } = await s.cluster.account(`${s.name}/rendergate`, [
        { apiGroups: ['rendergate.dev', 'helm.toolkit.fluxcd.io'], resources: ['*'], verbs: ['*'] },
        { apiGroups: [''], resources: ['secrets', 'events'], verbs: ['*'] },
      ]);
      await applyReleases(s, [{}]);
      await api.applyAll(['old', 'new', 'out'].map((name) => object(SECRET, `${s.name}/${name}`)));
      const expected = [{ kind: 'Secret', name: 'out' }];
      const given = (name: string) =>
        gateOf(s, { target: GATED, given: { input: { kind: 'Secret', name } }, expect: expected });
      await api.apply(given('old'));
      const controller = await runGates(s, { token });
      await controller.logged({ standing: 'in sync' });

      await api.apply(given('new'));
      await controller.logged({ msg: 'watch closed', name: 'old' });
      expect(watchesOf(controller, 'opened', 'Secret')).toEqual(['old', 'out', 'new']);

      const gate = await api.apply(
        gateOf(s, { target: { ...GATED, kind: CONFIG_MAP.kind, apiGroup: '' }, expect: expected }),
      );
      await gateReaches(api, gate, 'Forbidden');
      await eventually(async () => expect(await controller.metric('rendergate_targets_by_standing')).toBe(0));
      expect(watchesOf(controller, 'closed', 'Secret').sort()).toEqual(['new', 'old', 'out']);
    }),
  );
});
