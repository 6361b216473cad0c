import { expect, test } from '@jest/globals';
import { Reporter } from '../../../../src/app/reporting/reporter.js';
import { StatusStore } from '../../../../src/report/store.js';
import { Metrics } from '../../../../src/telemetry/metrics.js';

test('each evaluation is a debug line, which holds names and counts only', () => {
  const lines: unknown[] = [];
  const options = { policy: {}, metrics: new Metrics('0'), log: (...line) => lines.push(line) };
  const reporter = new Reporter(options, new StatusStore(), () => undefined);
  const update = {
    type: 'report',
    gate: { name: 'g' },
    ref: { kind: 'HelmRelease', namespace: 'apps', name: 'web' },
    verdict: { state: 'waiting', reason: 'InputMissing', missing: [{}] },
    target: { state: 'present', object: { spec: { values: { password: 'canary' } } } },
  };
  reporter.stepped({ update }, 0);
  reporter.stepped({ update }, 0);
  const fields = { gate: 'g', target: 'HelmRelease/apps/web', state: 'waiting', reason: 'InputMissing' };
  expect(lines).toEqual(Array(2).fill(['debug', 'evaluated', { ...fields, objects: 1 }]));
});
