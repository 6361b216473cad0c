import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECK_FLAGS, RUN_FLAGS, TRACE_FLAGS } from '../../../src/cli/flags.js';
import { SURVEY_FLAGS } from '../../../src/cli/trace-flags.js';
import { metricsRoutes, probeRoutes } from '../../../src/app/reporting/routes.js';
import { APPROVE_ANNOTATION } from '../../../src/domain/force/approval.js';
import { PAUSE_ANNOTATION } from '../../../src/domain/force/pause.js';
import { LEDGER_ANNOTATION } from '../../../src/domain/force/ledger.js';
import { REASONS } from '../../../src/domain/reasons.js';
import { OUTCOMES } from '../../../src/domain/status/status.js';
import { STOCK } from '../../../src/gates/cozystack/settings.js';
import { jsonReport } from '../../../src/report/check-text.js';
import { describeClaim } from '../../../src/report/describe.js';
import { EXIT_CODES } from '../../../src/report/survey.js';
import { BackupMetrics } from '../../../src/telemetry/backup-metrics.js';
import { Metrics, RESTART_REASONS, WATCH_STATES } from '../../../src/telemetry/metrics.js';
import { ROOT } from '../../support/processes.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const COMMANDS = {
  run: RUN_FLAGS,
  check: CHECK_FLAGS,
  trace: [...TRACE_FLAGS, ...Object.values(SURVEY_FLAGS)],
};

function ourMetrics() {
  const { registry } = new Metrics('0');
  new BackupMetrics(registry, 'class', []);
  return registry.getMetricsAsArray().filter(({ name }) => !/^(process|nodejs)_/.test(name));
}

/** Every field of a report in which nothing is unset. */
function checkFields(): string[] {
  const ref = { apiGroup: 'g', kind: 'K', namespace: 'ns', name: 'n' };
  const verdict = {
    state: 'unsatisfied',
    cluster: 'ns/n',
    missing: [{ ...ref, detail: 'd', cluster: 'Hub' }],
    unserved: [{ apiGroup: 'g', kind: 'K' }],
    plan: {
      id: 'p',
      changes: [{ ...ref, action: 'Change' }],
      holds: [{ reason: 'ChartChanged', message: 'm' }],
      restarts: [ref],
      hooks: [{ ...ref, events: [] }],
      notes: ['n'],
      dryRun: 'passed',
    },
  };
  const plan = { id: 'p', because: 'b', approved: true };
  const known = {
    ref,
    claims: [],
    protocol: { notReady: () => 'UpgradeFailed', hasFailedSince: () => true },
    target: { metadata: { annotations: { [APPROVE_ANNOTATION]: 'other' } } },
    phase: { ledger: { at: 0, fruitless: 1, plan, end: { outcome: 'failed' } } },
  };
  const refusal = {
    action: 'wait',
    reason: 'BackingOff',
    message: 'm',
    until: 0,
    command: 'c',
    approve: 'a',
  };
  const targets = [describeClaim(known, { gate: { mode: 'Force' }, verdict }, refusal)];
  const leaves = (value, path) =>
    typeof value === 'object'
      ? Object.entries(value).flatMap(([key, inner]) =>
          leaves(inner, Array.isArray(value) ? `${path}[]` : `${path}.${key}`),
        )
      : `${path} ${typeof value}`;
  return leaves(JSON.parse(jsonReport([{ name: 'gate', mode: 'Force', problem: refusal, targets }])), '');
}

// Users depend on every line of public-surface.txt. Add to it; never change or remove a line.
test('flags, variables, exit codes, routes, metrics, words and JSON are exactly the published ones', () => {
  const surface = [
    ...Object.entries(COMMANDS).flatMap(([command, flags]) =>
      flags.map(
        ({ name, short, fallback }) => `flag ${command} ${short ? `-${short} ` : ''}--${name}=${fallback}`,
      ),
    ),
    ...Object.entries(STOCK).map(([name, value]) => `variable ${name}=${value}`),
    ...Object.entries(EXIT_CODES).map(([state, code]) => `exit ${state} ${code}`),
    ...[...metricsRoutes().keys(), ...probeRoutes().keys()].map((path) => `route ${path}`),
    ...ourMetrics().map(({ name, type, labelNames }) => `metric ${type} ${name}{${labelNames}}`),
    ...[APPROVE_ANNOTATION, LEDGER_ANNOTATION, PAUSE_ANNOTATION].map((name) => `annotation ${name}`),
    ...Object.entries({
      reason: REASONS,
      outcome: OUTCOMES,
      'watch-state': WATCH_STATES,
      'restart-reason': RESTART_REASONS,
    }).flatMap(([set, words]) => words.map((word) => `${set} ${word}`)),
    ...checkFields().map((field) => `check-json ${field}`),
  ];
  expect(surface.sort()).toEqual(read('tests/unit/project/public-surface.txt').trim().split('\n'));
});

test('the manual names every flag and every metric', () => {
  const lacking = (names: string[], page: string) =>
    names.filter((name) => !read(page).includes(`\`${name}\``));
  expect(
    lacking(
      Object.values(COMMANDS)
        .flat()
        .map(({ name }) => `--${name}`),
      'docs/configuration.md',
    ),
  ).toEqual([]);
  expect(
    lacking(
      ourMetrics().map(({ name }) => name),
      'docs/metrics.md',
    ),
  ).toEqual([]);
});
