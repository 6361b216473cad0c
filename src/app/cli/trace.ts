import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { whyNotTraceable } from '../../domain/trace/basis.js';
import type { KubeObject } from '../../domain/objects.js';
import { HELM_RELEASE, isValidName, isValidNamespace, type Ref } from '../../domain/refs.js';
import { parseRelease } from '../../domain/helm-release.js';
import { UsageError } from '../../domain/usage-error.js';
import { runPass, type Pass, type PassOptions } from '../../tracer/pass.js';
import { removeAbandonedWorkspaces } from '../../tracer/workspace.js';
import type { Arguments } from './arguments.js';
import { EXIT_CODES } from './check.js';
import { clusterOf, type Environment } from '../cluster.js';
import { FLAGS } from './flags.js';
import { reportOf } from './trace-report.js';
import { textOf } from './trace-text.js';
import { beforeInterrupt, passOptionsOf } from '../tracing.js';

/** `rendergate trace`: one pass over one release, with the user's own rights. Resolves to the exit code. */
export async function trace(args: Arguments, env: Environment): Promise<number> {
  const target = parseTarget(args.positionals[0] ?? '');
  const chart = args.get(FLAGS.chart);
  if (chart !== undefined && !existsSync(chart)) throw new UsageError(`--chart: ${chart} does not exist`);
  const options = {
    ...passOptionsOf(clusterOf(args, env), args, env),
    observer: { step: showProgress },
    chart: chart && resolve(chart),
  };

  await removeAbandonedWorkspaces();
  const read = await options.ports.read((reader) => reader.get(target, 'full'));
  if (read.state === 'unserved') throw new UsageError('the cluster does not serve HelmReleases');
  if (read.state === 'absent') throw new UsageError(`there is no HelmRelease ${args.positionals[0] ?? ''}`);
  const report =
    read.state === 'present'
      ? reportOf(target, read.object, await passOver(read.object, options))
      : reportOf(target, undefined, { conclusion: read, lookups: [] });
  showProgress('');
  process.stdout.write(
    args.get(FLAGS.output) === 'json' ? `${JSON.stringify(report, null, 2)}\n` : textOf(report),
  );
  return EXIT_CODES[report.state];
}

function passOver(
  release: KubeObject,
  options: Omit<PassOptions, 'signal'>,
): Promise<Pick<Pass, 'conclusion' | 'lookups' | 'shrunk'>> {
  const obstacle = whyNotTraceable(parseRelease(release));
  if (obstacle) return Promise.resolve({ conclusion: obstacle, lookups: [] });
  const abort = new AbortController();
  const pass = runPass(release, { ...options, signal: abort.signal });
  beforeInterrupt(() => {
    abort.abort();
    return pass;
  });
  return pass;
}

function parseTarget(operand: string): Ref {
  const [namespace = '', name = '', ...rest] = operand.split('/');
  if (rest.length > 0 || !isValidNamespace(namespace) || !isValidName(name)) {
    throw new UsageError(`expected a HelmRelease as NAMESPACE/NAME, got ${JSON.stringify(operand)}`);
  }
  return { ...HELM_RELEASE, namespace, name };
}

/** One line, written over and over, and only on a terminal. */
function showProgress(step: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${step && `${step}...`}`);
}
