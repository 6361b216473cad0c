import { expect, test } from '@jest/globals';
import { logBug } from '../../../src/telemetry/log.js';
import { Metrics } from '../../../src/telemetry/metrics.js';
import { overallState, textReport } from '../../../src/report/check-text.js';

const NOW = Date.parse('2026-01-01T00:10:00Z');
const target = (name, fields = {}) => ({
  apiGroup: 'helm.toolkit.fluxcd.io',
  kind: 'HelmRelease',
  namespace: 'apps',
  name,
  state: 'satisfied',
  standing: 'in sync',
  reason: 'Satisfied',
  message: 'nothing is missing',
  missing: [],
  unserved: [],
  ...fields,
});
const gate = (targets, fields = {}) => ({ name: 'gate', mode: 'Force', targets, ...fields });
const many = (count, fields?) => Array.from({ length: count }, (_, index) => target(`r${index}`, fields));

const BACKING_OFF = {
  state: 'unsatisfied',
  standing: 'stale',
  reason: 'BackingOff',
  message: 'the last force was futile',
  missing: [
    { kind: 'CNPG', name: 'db' },
    { kind: 'Secret', namespace: 'apps', name: 's3', detail: 'lacks key a' },
  ],
  unserved: [{ apiGroup: 'velero.io', kind: 'BackupStorageLocation' }],
  lastForce: { time: '2026-01-01T00:09:00.123Z', outcome: 'futile' },
  nextAttempt: '2026-01-01T00:14:00.000Z',
  command: 'flux reconcile helmrelease web -n apps --force',
};

test('the terminal shows the worst target first, and only counts a crowd of those in sync', () => {
  expect(textReport([gate([...many(21), target('web', BACKING_OFF)])], NOW)).toBe(`gate: 1 stale, 21 in sync
  stale    HelmRelease/apps/web
    missing:      CNPG/db
                  Secret/apps/s3 (lacks key a)
    why:          BackingOff: the last force was futile
    not served:   BackupStorageLocation.velero.io
    last force:   2026-01-01T00:09:00Z (60s ago), futile
    next attempt: 2026-01-01T00:14:00Z (in 4m)
    command:      flux reconcile helmrelease web -n apps --force
`);
});

test.each([
  [[gate([])], 'satisfied'],
  [[gate([target('a', { state: 'waiting' })]), gate([target('b', BACKING_OFF)])], 'unsatisfied'],
  [[gate([target('a', BACKING_OFF), target('b', { state: 'unknown' })])], 'unknown'],
  [[gate([], { problem: { reason: 'InvalidGate' } })], 'unknown'],
])('the worst state wins (%#)', (gates, expected) => {
  expect(overallState(gates)).toBe(expected);
});

test('the cap on series keeps the targets that lack something', async () => {
  const targets = [...many(500, { state: 'waiting', reason: 'InputMissing' }), target('web', BACKING_OFF)];
  const text = await new Metrics('0').render({ leading: true, gates: [gate(targets)], watches: [] });
  expect(text.match(/^rendergate_missing_objects\{/gm)).toHaveLength(100);
  expect(text).toContain('name="web",reason="BackingOff"} 2');
  expect(text).toContain('state="waiting"} 500');
});

test("a bug is logged by its place, and without its message's data", () => {
  const lines: unknown[] = [];
  logBug((...line) => lines.push(line), new SyntaxError('bad token\n    at canary'));
  expect(JSON.stringify(lines)).toMatch(/SyntaxError.*reporting\.test/);
  expect(JSON.stringify(lines)).not.toContain('canary');
});
