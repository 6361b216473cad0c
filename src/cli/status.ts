import { clusterOf, type Environment } from '../app/cluster.js';
import { describePause } from '../report/facts.js';
import type { Screen } from '../report/screen.js';
import type { Arguments } from './arguments.js';
import { FLAGS } from './flags.js';
import { ON_CALL_FLAGS, releaseScopeOf, type ReleaseScope } from './on-call-flags.js';
import { readStatus, type StatusReport } from './status-report.js';
import {
  forcesTable,
  gatesTable,
  historyText,
  lines,
  releasesTable,
  releaseText,
  warningsText,
} from './status-text.js';
import { screenOf } from './terminal.js';
import { SURVEY_FLAGS } from './trace-flags.js';

/** `rendergate status`: what the controller has recorded. It renders nothing, and exits 0 whatever the releases' state. */
export async function status(args: Arguments, env: Environment): Promise<number> {
  const given = releaseScopeOf(args);
  const cluster = clusterOf(args, env);
  const scope = given ?? { namespace: cluster.namespace, selector: args.get(SURVEY_FLAGS.selector) };
  const [now, since] = [Date.now(), args.get(ON_CALL_FLAGS.since)];
  const whole = await readStatus(cluster, scope, now);
  const report = since === undefined ? whole : forcedSince(whole, now - since, scope);
  process.stdout.write(
    args.get(FLAGS.output) === 'json'
      ? `${JSON.stringify(report, null, 2)}\n`
      : statusText(report, scope, since !== undefined, screenOf(process.stdout, env), now),
  );
  return 0;
}

/** A release that was asked for by name stays, even if it has had no force. */
function forcedSince(report: StatusReport, start: number, scope: ReleaseScope): StatusReport {
  const releases = report.releases
    .map((release) => ({
      ...release,
      forces: release.forces.filter(({ time }) => Date.parse(time) >= start),
    }))
    .filter(({ forces }) => forces.length > 0 || scope.name !== undefined);
  return { ...report, releases };
}

function statusText(
  report: StatusReport,
  scope: ReleaseScope,
  isHistory: boolean,
  screen: Screen,
  now: number,
): string {
  const { releases, gates = [], pauses } = report;
  const [first] = releases;
  const where = scope.namespace === undefined ? '' : ` in namespace ${scope.namespace}`;
  if (first && scope.name !== undefined)
    return paragraphs(releaseText(first, screen, now), historyText(first, now), warningsText(report));
  const main = isHistory
    ? first
      ? forcesTable(releases, screen)
      : `No force is recorded${where} for that time.\n`
    : first
      ? releasesTable(releases, screen, now)
      : `No release${where} has a ReleaseTrace: none is traced, or no controller with --trace has run.\n`;
  const shown = gates.filter(
    ({ reason }) => reason === 'InvalidGate' || (scope.namespace === undefined && !isHistory),
  );
  return paragraphs(
    main,
    gatesTable(shown, screen),
    lines(pauses.map((pause) => `Paused ${describePause(pause)}`)),
    warningsText(report),
  );
}

function paragraphs(...texts: readonly string[]): string {
  return texts.filter(Boolean).join('\n');
}
