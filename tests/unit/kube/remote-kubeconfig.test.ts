import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readRemoteKubeconfig } from '../../../src/kube/remote-kubeconfig.js';
import type { Json } from '../../support/api.js';

function read({ cluster, user, ...rest }: Json = {}): Json {
  const content = {
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:6443/prefix/', ...cluster } }],
    users: [
      { name: 'unused', user: { exec: { command: 'true' } } },
      { name: 'a', user: { token: 'hunter2', ...user } },
    ],
    ...rest,
  };
  return readRemoteKubeconfig(Buffer.from(JSON.stringify(content)));
}

test('takes the server, its name and the token of the current context, and drops impersonation as Flux does', () => {
  const { cluster, config, impersonation } = read({
    cluster: { 'tls-server-name': 'api', 'insecure-skip-tls-verify': false, 'certificate-authority': '' },
    user: { as: 'admin', exec: null },
  });
  expect(cluster).toMatchObject({
    server: 'https://127.0.0.1:6443/prefix',
    tlsServerName: 'api',
    skipTLSVerify: false,
  });
  expect([config.getCurrentUser().token, impersonation]).toEqual(['hunter2', {}]);
});

test.each<[string, Json]>([
  ['user.token-file', { user: { 'token-file': 'hunter2' } }],
  ['user.username', { user: { username: 'hunter2' } }],
  ['user.token', { user: { token: 'hunter2\nmore' } }],
  ['must be set together', { user: { 'client-key-data': 'hunter2' } }],
  [
    'client certificate and key',
    { user: { 'client-key-data': 'hunter2', 'client-certificate-data': 'hunter2' } },
  ],
  ['certificate authority', { cluster: { 'certificate-authority-data': 'hunter2' } }],
  ['insecure-skip-tls-verify', { cluster: { 'insecure-skip-tls-verify': 'yes' } }],
  ['cluster.server', { cluster: { server: 'https://me:hunter2@127.0.0.1' } }],
  ['cluster.server', { cluster: { server: 'https://127.0.0.1/?hunter2' } }],
  ['cluster.server', { cluster: { server: undefined } }],
  ['current-context', { 'current-context': 'hunter2' }],
  ['names no user', { users: [] }],
  ['larger than 128 KiB', { preferences: 'hunter2'.repeat(20_000) }],
])('refuses, and says %s', (cause, fields) => {
  expect(read(fields)).toContain(cause);
  expect(read(fields)).not.toContain('hunter2');
});

test('refuses any other bytes without throwing', () => {
  const bytes = fc.oneof(
    fc.uint8Array(),
    fc.json().map((text) => Buffer.from(text)),
  );
  fc.assert(
    fc.property(bytes, (each) => typeof readRemoteKubeconfig(each) === 'string'),
    { seed: 14 },
  );
});
