import { describe, expect, test } from '@jest/globals';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArguments } from '../../../../src/app/cli/arguments.js';
import { CHECK_FLAGS, FLAGS, policyOf, RUN_FLAGS } from '../../../../src/app/cli/flags.js';
import { loadKubeconfig } from '../../../../src/kube/kubeconfig.js';
import { tempDir } from '../../../support/processes.js';

const parse = (line: string, flags = RUN_FLAGS) => parseArguments(line.split(' ').filter(Boolean), flags);

describe('flags', () => {
  test.each([
    ['--tick=1m30s', FLAGS.tick, 90_000],
    ['--tick 2s --tick 3s', FLAGS.tick, 3000],
    ['--debounce=0', FLAGS.debounce, 0],
    ['--observe', FLAGS.observe, true],
    ['--gates=false', FLAGS.gates, false],
    ['--metrics-bind-address=0', FLAGS.metricsAddress, undefined],
    ['--metrics-bind-address=:0', FLAGS.metricsAddress, { port: 0 }],
    ['--metrics-bind-address=[::1]:80', FLAGS.metricsAddress, { host: '::1', port: 80 }],
    ['--events-addr=', FLAGS.eventsAddress, undefined],
  ])('%s', (line, flag, expected) => {
    expect(parse(line).get(flag)).toEqual(expected);
  });

  test.each(['-o json', '-ojson', '-o=json', '--output json -f -'])('%s asks for JSON', (line) => {
    expect(parse(line, CHECK_FLAGS).get(FLAGS.output)).toBe('json');
  });

  test.each([
    ['--tock=1s', 'unknown flag --tock'],
    ['--constructor', 'unknown flag --constructor'],
    ['--tick', '--tick needs a duration'],
    ['--kubeconfig --observe', '--kubeconfig needs a file'],
    ['--tick=0', '--tick: expected a duration'],
    ['--tick -1s', 'got "-1s"'],
    ['--tick=1000h', 'to 576h'],
    ['--force-burst=1.5', '--force-burst: expected a whole number'],
    ['--observe=maybe', '--observe: expected true or false'],
    ['--metrics-bind-address=8080', '--metrics-bind-address: expected HOST:PORT'],
    ['--metrics-bind-address=:70000', '--metrics-bind-address'],
    ['--watch-label-selector==', '--watch-label-selector: expected a label selector'],
    ['--events-addr=ftp://user:token@host', /^--events-addr: expected an http or https URL$/],
    ['--min-force-interval=2h', '--max-force-interval must not be less than --min-force-interval'],
  ])('%s is refused', (line, message) => {
    expect(() => policyOf(parse(line))).toThrow(message);
  });
});

describe('the kubeconfig', () => {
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
    ['just words', 'it has no current context'],
    [{ clusters: [{ name: 'a', cluster: {} }] }, 'clusters[0].cluster.server is missing'],
    [config(1, { 'current-context': 'other' }), 'it has no context "other"'],
    [config(1, { context: { cluster: 'other' } }), 'it has no cluster "other"'],
    [config(1, { context: { user: 'other' } }), 'it has no user "other"'],
    [config(1, { cluster: { server: 'localhost' } }), 'is not an http or https URL'],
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
});
