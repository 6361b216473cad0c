import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECK_FLAGS, RUN_FLAGS, TRACE_FLAGS } from '../../../src/cli/flags.js';
import { APPROVE_FLAGS, PAUSE_FLAGS, RESUME_FLAGS, STATUS_FLAGS } from '../../../src/cli/on-call-flags.js';
import { SURVEY_FLAGS } from '../../../src/cli/trace-flags.js';
import { metricsRoutes, probeRoutes } from '../../../src/app/reporting/routes.js';
import { APPROVE_ANNOTATION, SPENT_ANNOTATION } from '../../../src/domain/force/approval.js';
import { PAUSE_ANNOTATION, pauseOn } from '../../../src/domain/force/pause.js';
import { WAVE_ANNOTATION } from '../../../src/domain/force/placement.js';
import { HALTED_ANNOTATION } from '../../../src/domain/force/rollout.js';
import { LEDGER_ANNOTATION } from '../../../src/domain/force/ledger.js';
import { OTHER_REASONS, REASONS, STANDINGS } from '../../../src/domain/reasons.js';
import { signatureKey } from '../../../src/domain/signature.js';
import { OUTCOMES } from '../../../src/domain/status/status.js';
import { ALLOW_ANNOTATION } from '../../../src/domain/trace/allowances.js';
import { HARM_CODES, holdOf } from '../../../src/domain/trace/harms.js';
import { STOCK } from '../../../src/gates/cozystack/settings.js';
import { jsonReport } from '../../../src/report/check-text.js';
import { describeClaim } from '../../../src/report/describe.js';
import { pausing } from '../../../src/report/pauses.js';
import { exitCodeFor } from '../../../src/report/standing.js';
import { FAIL_ON } from '../../../src/report/survey.js';
import { BackupMetrics } from '../../../src/telemetry/backup-metrics.js';
import { Metrics, RESTART_REASONS, WATCH_STATES } from '../../../src/telemetry/metrics.js';
import { ROOT } from '../../support/processes.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const COMMANDS = {
  run: RUN_FLAGS,
  check: CHECK_FLAGS,
  trace: [...TRACE_FLAGS, ...Object.values(SURVEY_FLAGS)],
  status: STATUS_FLAGS,
  approve: APPROVE_FLAGS,
  pause: PAUSE_FLAGS,
  resume: RESUME_FLAGS,
};
const ANNOTATIONS = [
  ALLOW_ANNOTATION,
  APPROVE_ANNOTATION,
  HALTED_ANNOTATION,
  LEDGER_ANNOTATION,
  PAUSE_ANNOTATION,
  SPENT_ANNOTATION,
  WAVE_ANNOTATION,
  ...[APPROVE_ANNOTATION, PAUSE_ANNOTATION].map(signatureKey),
];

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
    allowanceError: 'e',
    mismatch: { revision: 2, planId: 'p', objects: [ref], wouldBeHeld: true },
    plan: {
      id: 'p',
      causes: [],
      lookups: [],
      changes: [{ ...ref, action: 'Change' }],
      holds: [holdOf({ code: 'Regenerate', object: ref, paths: ['p'] })],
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
    protocol: { notReady: () => 'UpgradeFailed', hasFailedSince: () => true, forceCommand: () => 'c' },
    target: { metadata: { annotations: { [APPROVE_ANNOTATION]: 'other', [WAVE_ANNOTATION]: 'first' } } },
    phase: { ledger: { at: 0, fruitless: 1, plan, end: { outcome: 'failed' } } },
  };
  const refusal = {
    action: 'wait',
    reason: 'BackingOff',
    message: 'm',
    until: 0,
    command: 'c',
    approve: 'a',
    haltedBy: 'i',
  };
  const pauses = ['2100-01-01T00:00:00Z', 'tomorrow'].map((value) =>
    pauseOn(ref, { metadata: { annotations: { [PAUSE_ANNOTATION]: value } } }, 0),
  );
  const claim = { gate: { mode: 'Force', traces: true }, verdict };
  const targets = [pausing(pauses)({ ...describeClaim(known, claim, refusal), outdated: 'o' })];
  const leaves = (value, path) =>
    typeof value === 'object'
      ? Object.entries(value).flatMap(([key, inner]) =>
          leaves(inner, Array.isArray(value) ? `${path}[]` : `${path}.${key}`),
        )
      : `${path} ${typeof value}`;
  return leaves(JSON.parse(jsonReport([{ name: 'gate', mode: 'Force', problem: refusal, targets }])), '');
}

// Users depend on every line of public-surface.txt. To change or remove one takes an upgrade step in CHANGELOG.md.
test('flags, variables, exit codes, routes, metrics, words and JSON are exactly the published ones', () => {
  const surface = [
    ...Object.entries(COMMANDS).flatMap(([command, flags]) =>
      flags.map(
        ({ name, short, fallback }) => `flag ${command} ${short ? `-${short} ` : ''}--${name}=${fallback}`,
      ),
    ),
    ...Object.entries(STOCK).map(([name, value]) => `variable ${name}=${value}`),
    ...STANDINGS.map((standing) => `exit ${standing} ${exitCodeFor({ standing, reason: 'ReleaseFailed' })}`),
    ...[...metricsRoutes().keys(), ...probeRoutes().keys()].map((path) => `route ${path}`),
    ...ourMetrics().map(({ name, type, labelNames }) => `metric ${type} ${name}{${labelNames}}`),
    ...ANNOTATIONS.map((name) => `annotation ${name}`),
    ...Object.entries({
      reason: [...Object.keys(REASONS), ...OTHER_REASONS],
      outcome: OUTCOMES,
      'hold-code': HARM_CODES,
      standing: STANDINGS,
      'fail-on': FAIL_ON,
      'watch-state': WATCH_STATES,
      'restart-reason': RESTART_REASONS,
    }).flatMap(([set, words]) => words.map((word) => `${set} ${word}`)),
    ...checkFields().map((field) => `check-json ${field}`),
  ];
  expect([...new Set(surface)].sort()).toEqual(
    read('tests/unit/project/public-surface.txt').trim().split('\n'),
  );
});

test('the manual names every flag, metric and hold code', () => {
  const lacking = (names: string[], page: string) =>
    names.filter((name) => !read(page).includes(`\`${name}\``));
  expect(
    lacking(
      Object.values(COMMANDS)
        .flat()
        .map(({ name }) => `--${name}`),
      'docs/cli.md',
    ),
  ).toEqual([]);
  expect(
    lacking(
      ourMetrics().map(({ name }) => name),
      'docs/metrics.md',
    ),
  ).toEqual([]);
  expect(lacking(HARM_CODES, 'docs/tracing.md')).toEqual([]);
});
