import { describe, expect, test } from '@jest/globals';
import { parseArguments } from '../../../src/cli/arguments.js';
import { CHECK_FLAGS, FLAGS, policyOf, RUN_FLAGS } from '../../../src/cli/flags.js';
import { APPROVE_FLAGS, PAUSE_FLAGS, releaseScopeOf, STATUS_FLAGS } from '../../../src/cli/on-call-flags.js';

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

  test('a repeated flag gives all its values, in order', () => {
    expect(parse('--tick 2s --tick=3s').all(FLAGS.tick)).toEqual([2000, 3000]);
    expect(parse('').all(FLAGS.tick)).toEqual([]);
    expect(() => parse('--tick=soon --tick=3s').all(FLAGS.tick)).toThrow('got "soon"');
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

describe('the releases that status, approve, pause and resume are about', () => {
  test.each([
    ['', undefined],
    ['-A', {}],
    ['-n shop', { namespace: 'shop' }],
    ['shop/web', { namespace: 'shop', name: 'web' }],
    ['web -n shop', { namespace: 'shop', name: 'web' }],
  ])('%j', (line, scope) => expect(releaseScopeOf(parse(line, PAUSE_FLAGS))).toEqual(scope));

  test.each([
    ['-A -n shop', STATUS_FLAGS, '--all-namespaces and --namespace exclude each other'],
    ['-A shop/web', STATUS_FLAGS, "--all-namespaces and a release's name exclude each other"],
    ['shop/web -l a=b', STATUS_FLAGS, "a release's name and --selector exclude each other"],
    ['shop/web -n shop', STATUS_FLAGS, 'NAMESPACE/NAME and --namespace exclude each other'],
    ['web', STATUS_FLAGS, 'expected a HelmRelease as NAMESPACE/NAME, got "web"'],
    ['shop/..', STATUS_FLAGS, 'expected a HelmRelease'],
    ['--since=7d', STATUS_FLAGS, 'a duration such as 30m or 48h'],
    ['shop/web --plan=', APPROVE_FLAGS, "--plan needs a plan's id"],
    ['-A --cause=db', APPROVE_FLAGS, '--cause: expected KIND'],
    ['-A --for=0', PAUSE_FLAGS, '--for: expected a duration'],
    ['-A --for=', PAUSE_FLAGS, '--for needs a duration'],
    ['-A --until=2030-01-31', PAUSE_FLAGS, '--until: expected an RFC 3339 time'],
    ['-A --until=2099-02-30T00:00:00Z', PAUSE_FLAGS, '--until: expected an RFC 3339 time'],
    ['-A --until=2099-13-01T00:00:00Z', PAUSE_FLAGS, '--until: expected an RFC 3339 time'],
    ['-A -l a=b', PAUSE_FLAGS, 'unknown flag -l'],
  ])('%s is refused', (line, flags, message) => {
    expect(() => releaseScopeOf(parse(line, flags))).toThrow(message);
  });
});
