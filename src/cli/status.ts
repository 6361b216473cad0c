import { clusterOf, type Environment } from '../app/cluster.js';
import type { Arguments } from './arguments.js';
import { FLAGS } from './flags.js';
import { ON_CALL_FLAGS, releaseScopeOf } from './on-call-flags.js';
import { readStatus } from './status-report.js';
import { statusText } from './status-text.js';
import { screenOf } from './terminal.js';
import { SURVEY_FLAGS } from './trace-flags.js';

/** `rendergate status`: what the controller has recorded. It exits 0 whatever the state of the releases. */
export async function status(args: Arguments, env: Environment): Promise<number> {
  const given = releaseScopeOf(args);
  const cluster = clusterOf(args, env);
  const scope = given ?? { namespace: cluster.namespace, selector: args.get(SURVEY_FLAGS.selector) };
  const since = args.get(ON_CALL_FLAGS.since);
  const start = Date.now() - (since ?? Infinity);
  const whole = await readStatus(cluster, scope);
  const releases = whole.releases
    .map((each) => ({ ...each, forces: each.forces?.filter(({ time }) => Date.parse(time) >= start) ?? [] }))
    .filter(({ forces }) => since === undefined || forces.length > 0 || scope.name !== undefined);
  const report = { ...whole, releases };
  process.stdout.write(
    args.get(FLAGS.output) === 'json'
      ? `${JSON.stringify(report, null, 2)}\n`
      : statusText(report, scope, since !== undefined, screenOf(process.stdout, env)),
  );
  return 0;
}
