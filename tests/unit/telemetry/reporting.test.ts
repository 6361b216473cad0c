import { expect, test } from '@jest/globals';
import { logBug } from '../../../src/telemetry/log.js';
import { Metrics } from '../../../src/telemetry/metrics.js';
import { overallStanding, textReport } from '../../../src/report/check-text.js';
import { BLANK } from '../../../src/report/model.js';
import { PLAIN } from '../../../src/report/screen.js';

const NOW = Date.parse('2026-01-01T00:10:00Z');
const target = (name, fields = {}) => ({
  ...BLANK,
  apiGroup: 'helm.toolkit.fluxcd.io',
  kind: 'HelmRelease',
  namespace: 'apps',
  name,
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

test('the terminal shows the worst target first, and only counts those in sync', () => {
  expect(textReport([gate([...many(21), target('web', BACKING_OFF)])], PLAIN, NOW))
    .toBe(`gate: 1 stale, 21 in sync

  HelmRelease apps/web

  Missing:
    CNPG/db
    Secret/apps/s3 (lacks key a)

  Not served:
    BackupStorageLocation.velero.io

  stale (BackingOff): the last force was futile
  Next attempt: 2026-01-01T00:14:00Z (in 4m)
  To fix it: fix what the target's Events say went wrong
  Next: flux reconcile helmrelease web -n apps --force

  Forces:
    2026-01-01T00:09:00Z (60s ago), futile
`);
});

test.each([
  [[gate([])], 'in sync'],
  [[gate([target('a', { standing: 'waiting' })]), gate([target('b', BACKING_OFF)])], 'stale'],
  [[gate([target('a', { standing: 'waiting' }), target('b', { standing: 'unknown' })])], 'unknown'],
  [[gate([], { problem: { reason: 'InvalidGate' } })], 'unknown'],
])('the worst state wins (%#)', (gates, expected) => {
  expect(overallStanding(gates)).toBe(expected);
});

test('the cap on series keeps the targets that lack something', async () => {
  const targets = [...many(500, { standing: 'waiting', reason: 'InputMissing' }), target('web', BACKING_OFF)];
  const text = await new Metrics('0').render({ leading: true, gates: [gate(targets)], watches: [] });
  expect(text.match(/^rendergate_missing_objects\{/gm)).toHaveLength(100);
  expect(text).toContain('name="web",reason="BackingOff"} 2');
  expect(text).toContain('standing="waiting"} 500');
});

test("a bug is logged by its place, and without its message's data", () => {
  const lines: unknown[] = [];
  logBug((...line) => lines.push(line), new SyntaxError('bad token\n    at canary'));
  expect(JSON.stringify(lines)).toMatch(/SyntaxError.*reporting\.test/);
  expect(JSON.stringify(lines)).not.toContain('canary');
});
