import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { proxyFor } from '../../../src/kube/proxy-settings.js';

const PROXY = 'http://proxy.example:3128';
const SERVER = new URL('https://api.corp.example');

test.each([
  ['https://api.corp.example', '', true],
  ['https://api.corp.example', 'other.example,,', true],
  ['https://api.corp.example', '*', false],
  ['https://api.corp.example', 'a.example, CORP.example', false],
  ['https://corp.example', 'corp.example', false],
  ['https://megacorp.example', 'corp.example', true],
  ['https://api.corp.example', '.corp.example', false],
  ['https://api.corp.example', '*.corp.example', false],
  ['https://corp.example', '.corp.example', true],
  ['https://api.corp.example', 'corp.example:443', false],
  ['https://api.corp.example:6443', 'corp.example:443', true],
  ['https://192.0.2.7:6443', '192.0.2.7', false],
  ['https://192.0.2.7:6443', '192.0.2.7:6443', false],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '192.0.2.128/25,192.0.2.7/33,2.7', true],
  ['https://[2001:db8::7]', '2001:db8::/32', false],
  ['https://[2001:db8::7]:6443', '[2001:db8:0::7]:6443', false],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.2:6443', '', false],
  ['https://[::1]:6443', '', false],
  ['http://api.corp.example', '', false],
])('%s, with NO_PROXY=%j, goes through HTTPS_PROXY: %s', (server, NO_PROXY, proxied) => {
  expect(proxyFor(new URL(server), undefined, { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(
    proxied ? PROXY : undefined,
  );
});

test('the variables may be in lower case, and the scheme may be left out', () => {
  const env = { HTTPS_PROXY: '', https_proxy: 'proxy.example:3128' };
  expect(proxyFor(SERVER, undefined, env)).toBe(PROXY);
  expect(proxyFor(SERVER, undefined, { ...env, no_proxy: '*' })).toBeUndefined();
});

test("the kubeconfig's proxy-url outranks both variables", () => {
  const own = 'socks5://localhost:1080';
  expect(proxyFor(SERVER, own, { HTTPS_PROXY: PROXY, NO_PROXY: '*' })).toBe(own);
});

test('a bad address is refused by the name of its setting, without its password', () => {
  const bad = 'ftp://user:hunter2@proxy.example';
  expect(() => proxyFor(SERVER, bad, {})).toThrow(/^proxy-url: expected an http, https or socks5 URL$/);
  expect(() => proxyFor(SERVER, undefined, { https_proxy: bad })).toThrow(/^https_proxy: [^@]*$/);
});

test('no NO_PROXY is an error', () => {
  const piece = fc.constantFrom('192.0.2.7', '::', '1', '/', '99', ':', '[', ']', '.', '*', ',', '%a', ' ');
  const server = fc.constantFrom(SERVER, new URL('https://192.0.2.7'), new URL('https://[2001:db8::7]'));
  fc.assert(
    fc.property(server, fc.string({ unit: piece }), (url, NO_PROXY) => {
      expect([PROXY, undefined]).toContain(proxyFor(url, undefined, { HTTPS_PROXY: PROXY, NO_PROXY }));
    }),
    { seed: 1, numRuns: 2000 },
  );
});
