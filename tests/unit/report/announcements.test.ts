import { expect, test } from '@jest/globals';
import { Reporter } from '../../../src/app/reporting/reporter.js';
import { NAMESPACE } from '../../../src/domain/force/pause.js';
import { stepsOf } from '../../../src/domain/force/survey.js';
import { textReport } from '../../../src/report/check-text.js';
import { clusterGateStatus } from '../../../src/report/cluster-gate-status.js';
import { PLAIN } from '../../../src/report/screen.js';
import { StatusStore } from '../../../src/report/store.js';
import { helmRelease } from '../../../src/targets/helm-release.js';
import { Announcer } from '../../../src/telemetry/announcer.js';
import { Metrics } from '../../../src/telemetry/metrics.js';
import { A, B, POLICY, REF, SATISFIED, TRACED, UNKNOWN } from '../domain/force/machine.js';
import { release } from '../releases.js';

function reporting(policy = POLICY) {
  const [lines, events, store, metrics] = [[], [], new StatusStore(), new Metrics('0')];
  const log = (level, message, fields) => lines.push({ level, message, ...fields });
  const announcer = new Announcer(log, (notice) => events.push(notice));
  const reporter = new Reporter({ policy, log, metrics, announcer }, store, () => undefined);
  for (const gate of [A, B]) reporter.evaluated(gate, undefined);
  const report = (verdict, ref = REF, object = release()) => {
    const target = { state: 'present', object };
    const reports = [TRACED, B].map((gate) => ({
      type: 'report',
      ref,
      protocol: helmRelease,
      gate,
      verdict,
      target,
    }));
    for (const step of stepsOf(reports, policy, 0)) reporter.stepped(step, 0);
  };
  const scrape = () => metrics.render({ leading: true, gates: store.gates(), watches: [] });
  const ready = () => clusterGateStatus({ metadata: {} }, store.gate('a'), 0).conditions[0].message;
  return { lines, events, store, reporter, report, scrape, ready };
}

test('a plan mismatch is posted and counted once, whatever the gates and states, and the next one again', async () => {
  const { events, report, scrape, store } = reporting();
  const mismatch = {
    revision: 2,
    planId: 'p',
    objects: [{ kind: 'Job', name: 'migrate' }],
    wouldBeHeld: true,
  };
  for (const verdict of [{ ...SATISFIED, mismatch }, UNKNOWN, { ...SATISFIED, mismatch }]) report(verdict);
  expect(events).toMatchObject([
    {
      reason: 'PlanMismatch',
      warning: true,
      message: expect.stringMatching(/revision 2 .* plan p.*held: Job.migrate$/),
    },
  ]);
  expect(textReport(store.gates(), PLAIN, 0)).toMatch(/Mismatch: revision 2/);
  report({ ...SATISFIED, mismatch: { ...mismatch, revision: 3 } });
  expect(await scrape()).toContain('rendergate_plan_mismatches_total{gate="a"} 2\n');
});

test('a bad allow entry is named although the release is in sync', () => {
  const { report, ready, store } = reporting();
  report({ ...SATISFIED, allowanceError: 'Remov=Job/a is ignored' });
  expect(ready()).toMatch(/HelmRelease.apps.web.*Remov=Job.a is ignored/);
  expect(textReport(store.gates(), PLAIN, 0)).toContain('Remov=Job/a');
});

test('a bad wave is named before the release is stale', () => {
  const { report, ready, lines } = reporting();
  const { metadata, ...rest } = release();
  report(SATISFIED, REF, {
    ...rest,
    metadata: { ...metadata, annotations: { 'rendergate.dev/wave': 'last' } },
  });
  expect(ready()).toContain('rendergate.dev/wave must be a whole number');
  expect(lines).toContainEqual(
    expect.objectContaining({ level: 'warn', gate: 'a', remarks: expect.stringContaining('wave') }),
  );
});

test('a pause shows on the targets that it applies to, and is logged as it starts, changes and ends', async () => {
  const { lines, report, reporter, scrape, ready } = reporting();
  report(SATISFIED);
  report(SATISFIED, { ...REF, namespace: 'other' }, { ...release(), metadata: { namespace: 'other' } });
  lines.length = 0;
  const apps = { on: { ...NAMESPACE, name: 'apps' }, scope: 'namespace', understood: false };
  const all = { on: { ...NAMESPACE, name: 'ops' }, scope: 'everything', understood: true, until: 1000 };
  reporter.paused([apps]);
  expect(ready()).toBe('2 of 2 targets are in sync; 1 paused');
  reporter.paused([apps, all]);
  expect((await scrape()).match(/^rendergate_paused_targets.*/gm)).toEqual([
    'rendergate_paused_targets{object="Namespace/apps",end="invalid"} 1',
    'rendergate_paused_targets{object="Namespace/ops",end="set"} 2',
  ]);
  reporter.paused([{ ...apps, understood: true }]);
  reporter.paused([]);
  expect(await scrape()).not.toMatch(/^rendergate_paused_targets/m);
  expect(lines.map(({ level, object, message }) => `${level} ${object} ${message}`)).toEqual([
    expect.stringMatching(/^warn Namespace.apps .*RFC 3339/),
    expect.stringMatching(/^info Namespace.ops .*all releases.*until 1970-01-01T00:00:01Z$/),
    'info Namespace/ops the pause has ended',
    expect.stringMatching(/^info Namespace.apps .*with no end$/),
    'info Namespace/apps the pause has ended',
  ]);
});

test('under --observe, no gate is shown as forcing', () => {
  expect(reporting({ ...POLICY, observe: true }).store.gate('a').mode).toBe('Observe');
});

test("a Namespace's pause shows on a release that deploys to it", () => {
  const { report, reporter, ready } = reporting();
  report(SATISFIED, REF, { ...release(), spec: { targetNamespace: 'shop' } });
  reporter.paused([{ on: { ...NAMESPACE, name: 'shop' }, scope: 'namespace', understood: true }]);
  expect(ready()).toContain('1 paused');
});
