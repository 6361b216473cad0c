import { describe, expect, test } from '@jest/globals';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { rootCertificates } from 'node:tls';
import { stringify } from 'yaml';
import { Credentials } from '../../../src/kube/credentials.js';
import { loadKubeconfig } from '../../../src/kube/kubeconfig.js';
import { tempDir } from '../../support/processes.js';

const folder = tempDir('kubeconfig');
let count = 0;
const file = (content: string | object) => {
  const path = join(folder, `config-${count++}`);
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
};
const config = (port, { cluster = {}, context = {}, ...top } = {}) => ({
  'current-context': 'main',
  clusters: [{ name: 'main', cluster: { server: `https://127.0.0.1:${port}`, ...cluster } }],
  users: [{ name: 'main', user: { token: 'canary' } }],
  contexts: [{ name: 'main', context: { cluster: 'main', user: 'main', ...context } }],
  ...top,
});
const server = (choice) => loadKubeconfig({ env: {}, ...choice }).cluster.server;

test('the flag wins over KUBECONFIG', () => {
  expect(server({ kubeconfig: file(config(1)), env: { KUBECONFIG: file(config(2)) } })).toMatch(/:1$/);
});

test('in a list, the first file to define a name wins, and one that is not there is passed over', () => {
  const KUBECONFIG = [join(folder, 'none'), file(config(1)), file(config(2))].join(':');
  expect(server({ env: { KUBECONFIG } })).toMatch(/:1$/);
});

test("the namespace is the context's, or default", () => {
  const namespaceOf = (context) =>
    loadKubeconfig({ kubeconfig: file(config(1, { context })), env: {} }).namespace;
  expect([namespaceOf({ namespace: 'ops' }), namespaceOf({})]).toEqual(['ops', 'default']);
});

test('it may be in UTF-16, as PowerShell writes it', () => {
  const kubeconfig = join(folder, 'utf-16');
  writeFileSync(kubeconfig, `\ufeff${JSON.stringify(config(1))}\r\n`, 'utf16le');
  expect(server({ kubeconfig })).toMatch(/:1$/);
});

test('with none, nothing is guessed', () => {
  expect(() => server({ env: { HOME: folder } })).toThrow('no kubeconfig found');
});

test.each([
  ['users:\n- name: a\n  user: {token: "canary\n', /bad YAML at line \d$/],
  ['just words', 'it is not a kubeconfig'],
  ['', 'it has no current context'],
  ['users: *canary', 'an alias cannot be resolved'],
  [config(1, { cluster: { server: '' } }), 'cluster "main" has no server'],
  [config(1, { users: [{ name: 'main', user: { 'as-groups': ['sre'] } }] }), 'as-user-extra without as'],
  [config(1, { 'current-context': 'other' }), 'it has no context "other"'],
  [config(1, { context: { cluster: 'other' } }), 'it has no cluster "other"'],
  [config(1, { context: { user: 'other' } }), 'it has no user "other"'],
  [config(1, { cluster: { server: 'ftp://localhost' } }), 'is not an http or https URL'],
  [
    config(1, { cluster: { server: 'localhost', 'certificate-authority': 'ca.crt' } }),
    'is not an http or https URL',
  ],
  [config(1, { cluster: { 'certificate-authority': 'gone.crt' } }), 'gone.crt, which does not exist'],
  [
    config(1, { cluster: { 'certificate-authority-data': 'eA==' } }),
    'its certificate authority cannot be used',
  ],
  [
    config(1, { users: [{ name: 'main', user: { 'client-key-data': 'eA==' } }] }),
    'its client certificate and key cannot be used',
  ],
])('a bad file is named with its fault, and no token (%#)', (content, message) => {
  const kubeconfig = file(content);
  expect(() => server({ kubeconfig })).toThrow(message);
  expect(() => server({ kubeconfig })).toThrow(kubeconfig);
  expect(() => server({ kubeconfig })).not.toThrow('canary');
});

test.each([
  ['JSON', JSON.stringify(config(1))],
  ['YAML', stringify(config(1))],
  ['YAML on one line', stringify(config(1)).replaceAll('\n', ' ')],
  ['base64', btoa(stringify(config(1))).replace(/.{76}/g, '$&\n')],
])('a kubeconfig in %s, given in place of its path, is not repeated', (_, text) => {
  const refusal = (setting) => new RegExp(`^${setting}: expected the path of a kubeconfig, not its text$`);
  expect(() => server({ kubeconfig: text })).toThrow(refusal('--kubeconfig'));
  expect(() => server({ env: { KUBECONFIG: text } })).toThrow(refusal('KUBECONFIG'));
});

describe('as kubectl does, it takes', () => {
  const withUser = (user, cluster = {}) => config(1, { cluster, users: [{ name: 'main', user }] });
  const credentialOf = (kubeconfig) => {
    const load = () => loadKubeconfig({ kubeconfig, env: {} });
    return new Credentials(load(), load, 0).get();
  };
  const apiVersion = 'client.authentication.k8s.io/v1';
  /** It leaves what it was told beside itself. */
  const plugin = (name) => {
    mkdirSync(join(folder, 'bin'), { recursive: true });
    const answer = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: 'from-plugin' } });
    const script = `#!/bin/sh\nprintf %s "$KUBERNETES_EXEC_INFO" > "$0.info"\necho '${answer}'\n`;
    writeFileSync(join(folder, 'bin', name), script, { mode: 0o755 });
    const command = join(folder, 'bin', name);
    return { command, info: () => JSON.parse(readFileSync(`${command}.info`, 'utf8')) };
  };

  test.each(['', '\n', '# nothing yet\n', '---\n', 'clusters: null\nusers:\n'])(
    'an empty file in a list: %j',
    (empty) => {
      expect(server({ env: { KUBECONFIG: [file(empty), file(config(1))].join(':') } })).toMatch(/:1$/);
    },
  );

  test('entries that are incomplete, as long as they are not used', () => {
    const unused = {
      clusters: [{ name: 'new', cluster: { server: '' } }],
      contexts: [{ name: 'new', context: {} }],
    };
    expect(server({ env: { KUBECONFIG: [file(unused), file(config(1))].join(':') } })).toMatch(/:1$/);
  });

  test('an empty --kubeconfig or --context as none', () => {
    expect(server({ kubeconfig: '', context: '', env: { KUBECONFIG: file(config(1)) } })).toMatch(/:1$/);
  });

  test('merge keys, a key that comes twice, YAML 1.1’s yes, and the first of two documents', () => {
    const text = `
current-context: old
current-context: main
contexts: [{name: main, context: {cluster: main}}]
clusters:
- {name: base, cluster: &base {insecure-skip-tls-verify: yes}}
- {name: main, cluster: {<<: *base, server: 'HTTPS://127.0.0.1:1'}}
---
current-context: other`;
    expect(loadKubeconfig({ kubeconfig: file(text), env: {} }).cluster).toMatchObject({
      server: 'https://127.0.0.1:1',
      skipTLSVerify: true,
    });
  });

  test.each(['localhost:8001', 'http://localhost:8001'])(
    '%s as plain HTTP, to which no token goes',
    async (address) => {
      const kubeconfig = file(config(1, { cluster: { server: address } }));
      expect(server({ kubeconfig })).toBe('http://localhost:8001');
      expect((await credentialOf(kubeconfig)).headers).toEqual({});
    },
  );

  test('a tokenFile before a token, unless the file is not there', async () => {
    const tokenOf = async (tokenFile) =>
      (await credentialOf(file(withUser({ token: 'inline', tokenFile })))).headers.authorization;
    expect([await tokenOf(relative(folder, file('from-file\n'))), await tokenOf('gone')]).toEqual([
      'Bearer from-file',
      'Bearer inline',
    ]);
  });

  test('a plugin’s command relative to its file', async () => {
    plugin('relative');
    const kubeconfig = relative('.', file(withUser({ exec: { apiVersion, command: './bin/relative' } })));
    expect((await credentialOf(kubeconfig)).headers).toEqual({ authorization: 'Bearer from-plugin' });
  });

  test('a plugin that needs KUBERNETES_EXEC_INFO', async () => {
    const { command, info } = plugin('plain');
    await credentialOf(file(withUser({ exec: { apiVersion, command, args: null, env: null } })));
    expect(info()).toEqual({ apiVersion, kind: 'ExecCredential', spec: { interactive: false } });
  });

  test('provideClusterInfo', async () => {
    const { command, info } = plugin('informed');
    const cluster = {
      'certificate-authority': file(rootCertificates[0]!),
      'tls-server-name': 'kubernetes',
      extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a', depth: 2 } }],
    };
    await credentialOf(file(withUser({ exec: { apiVersion, command, provideClusterInfo: true } }, cluster)));
    expect(info().spec.cluster).toEqual({
      server: 'https://127.0.0.1:1',
      'certificate-authority-data': btoa(rootCertificates[0]!),
      'tls-server-name': 'kubernetes',
      config: { audience: 'a', depth: 2 },
    });
  });

  test('a token beside a plugin, which is then not run', async () => {
    const kubeconfig = file(withUser({ token: 'inline', exec: { apiVersion, command: 'false' } }));
    expect((await credentialOf(kubeconfig)).headers).toEqual({ authorization: 'Bearer inline' });
  });
});
