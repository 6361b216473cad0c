import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { generate } from 'selfsigned';
import { ALL_RIGHTS } from '../../support/cluster.js';
import { eventually } from '../../support/eventually.js';
import { scenarios, type Scenario } from '../../support/fault-scenario.js';
import { freePort } from '../../support/ports.js';
import { tempDir } from '../../support/processes.js';
import { startConnectProxy } from '../../support/relay-connect.js';
import type { HttpRelay } from '../../support/relay-http.js';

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
const scenario = scenarios({ apiServerFlags: [`--client-ca-file=${certFile}`] });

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
      const controller = s.launch({ user });
      await controller.logged({ state: 'unknown', msg: /gave no credentials/ });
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
    await controller.logged({ state: 'unknown', msg: /SELF_SIGNED_CERT_IN_CHAIN/ });
    expect(relay.exchanges).toEqual([]);
  }),
);
