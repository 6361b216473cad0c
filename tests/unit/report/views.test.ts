import { expect, test } from '@jest/globals';
import { Reporter } from '../../../src/app/reporting/reporter.js';
import { statusText } from '../../../src/cli/status-text.js';
import { UNFORCED } from '../../../src/domain/force/phase.js';
import { REASONS, rowFor } from '../../../src/domain/reasons.js';
import { refId } from '../../../src/domain/refs.js';
import { HARM_CODES, holdOf, isApprovable } from '../../../src/domain/trace/harms.js';
import { formatRecord, parseRecord, statusFromRecord, verdictToRecord } from '../../../src/record/format.js';
import { jsonReport, textReport } from '../../../src/report/check-text.js';
import { clusterGateStatus } from '../../../src/report/cluster-gate-status.js';
import { statusPage } from '../../../src/report/page/status-page.js';
import { PLAIN } from '../../../src/report/screen.js';
import { StatusStore } from '../../../src/report/store.js';
import { helmRelease } from '../../../src/targets/helm-release.js';
import { Announcer } from '../../../src/telemetry/announcer.js';
import { Metrics } from '../../../src/telemetry/metrics.js';
import { POLICY, REF, SATISFIED, stale, TRACED } from '../domain/force/machine.js';
import { release } from '../releases.js';

const NEXT = 'flux resume helmrelease web -n apps';
const APPROVE = 'rendergate approve apps/web --plan=plan-1';

/** A verdict and a decision that give this reason, and the command that every view should then offer. */
function situationOf(reason: string) {
  const cause = { reason, message: 'because of this' };
  if (HARM_CODES.includes(reason))
    return {
      verdict: stale({ holds: [holdOf({ code: reason })] }),
      command: isApprovable(reason) ? APPROVE : undefined,
    };
  const { standing } = rowFor(reason);
  if (standing === 'in sync') return { verdict: SATISFIED };
  if (standing === 'unknown') return { verdict: { state: 'unknown', ...cause } };
  if (standing === 'waiting' || standing === 'failed')
    return { verdict: { state: 'waiting', ...cause, missing: [], unserved: [] } };
  return {
    verdict: stale(),
    decision: { action: standing === 'held' ? 'hold' : 'wait', ...cause, command: NEXT },
    command: NEXT,
  };
}

function controllerAfter({ verdict, decision }, policy = POLICY) {
  const [logs, events, store, metrics] = [[], [], new StatusStore(), new Metrics('0')];
  const log = (level, message, fields) => logs.push(fields);
  const announcer = new Announcer(log, (notice) => events.push(notice));
  const reporter = new Reporter({ policy, log, metrics, announcer }, store, () => undefined);
  reporter.evaluated(TRACED, undefined);
  const state = {
    ref: REF,
    protocol: helmRelease,
    target: release(),
    claims: [{ gate: TRACED, verdict }],
    phase: UNFORCED,
  };
  reporter.stepped({ state, decision }, 0);
  return { logs, events, gates: store.gates(), metrics };
}

test.each([...Object.keys(REASONS), ...HARM_CODES])(
  'every view gives the same state, reason and next command for %s',
  async (reason) => {
    const { command, ...situation } = situationOf(reason);
    const { standing, remedy } = rowFor(reason);
    const { logs, events, gates, metrics } = controllerAfter(situation);
    const [status] = gates[0].targets;
    const stored = formatRecord({ verdict: verdictToRecord(status), forces: [] });
    const recorded = statusFromRecord(REF, parseRecord(stored));
    const report = { releases: [recorded], pauses: [], warnings: [] };
    const page = (query: object) =>
      statusPage(
        { about: '', gates, isWarm: true, pauses: [], withDetails: (each) => each },
        new URLSearchParams(query),
      )
        .body.replace(/<\/?(code|span)>/g, '')
        .replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
    const isInSync = standing === 'in sync';
    const isLogged = reason !== 'Syncing' && reason !== 'Tracing';

    const data = [
      stored.status,
      recorded,
      JSON.parse(jsonReport(gates)).gates[0].targets[0],
      ...(isInSync ? [] : clusterGateStatus({ metadata: {} }, gates[0], 0).targets),
      ...(isLogged ? [logs.at(-1)] : []),
    ];
    expect(data.map((view) => [view.standing, view.reason, view.command])).toEqual(
      data.map(() => [standing, reason, command]),
    );

    expect(events.map((event) => event.reason)).toEqual(
      standing === 'held' || ['Throttled', 'Paused', 'Observing'].includes(reason) ? [reason] : [],
    );
    const texts = [
      statusText(report, REF, false, PLAIN),
      page({ target: refId(REF) }),
      ...(isInSync ? [] : [textReport(gates, PLAIN, 0), page({})]),
      ...events.map(({ message }) => message),
    ];
    for (const text of texts) {
      for (const part of [isInSync ? 'in sync: ' : `${standing} (${reason}): `, remedy ?? ''])
        expect(text).toContain(part);
      expect(text.match(/(flux resume|flux reconcile|rendergate approve|kubectl) [^\n<;]*/g) ?? []).toEqual(
        command ? [command] : [],
      );
    }
    expect(statusText(report, {}, false, PLAIN)).toMatch(
      new RegExp(`apps/web +${standing}${isInSync ? '\n' : ` +${reason} `}`),
    );

    const scrape = await metrics.render({ leading: true, gates, watches: [] });
    expect(scrape).toContain(`rendergate_targets_by_standing{gate="a",standing="${standing}"} 1\n`);
    expect(/^rendergate_missing_objects\{.*reason="(\w+)"/m.exec(scrape)?.[1]).toBe(
      isInSync ? undefined : reason,
    );
  },
);

test('under --observe, no view says Force or offers an approval', () => {
  const { gates } = controllerAfter(situationOf('Remove'), { ...POLICY, observe: true });
  const views = [jsonReport(gates), JSON.stringify(clusterGateStatus({ metadata: {} }, gates[0], 0))];
  for (const view of views) expect(view).toMatch(/"mode": ?"Observe"/);
  expect(views.join()).not.toMatch(/"Force"|rendergate approve/);
});
