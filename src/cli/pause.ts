import { clusterOf, type Cluster, type Environment } from '../app/cluster.js';
import { LiveReads } from '../app/reads/live-reader.js';
import { describePause, NAMESPACE, PAUSE_ANNOTATION, pauseOn } from '../domain/force/pause.js';
import type { Reader } from '../domain/reads.js';
import { describeRef, HELM_RELEASE, sameKind, type Ref } from '../domain/refs.js';
import { formatTime } from '../domain/time.js';
import { UsageError } from '../domain/usage-error.js';
import { headOf, RELEASE_TRACE } from '../record/format.js';
import { idOf } from '../record/requests.js';
import { describeHold } from '../report/status-text.js';
import { changeAnnotation } from './annotate.js';
import type { Arguments } from './arguments.js';
import { FLAGS } from './flags.js';
import { ON_CALL_FLAGS, releaseScopeOf, type ReleaseScope } from './on-call-flags.js';
import { readNamespacePauses } from './read-pauses.js';
import { faultsOf, objectsOf } from './status-controllers.js';
import { readReleases } from './status-report.js';
import { say } from './status-text.js';

export async function pause(args: Arguments, env: Environment): Promise<number> {
  const end = endOf(args, Date.now());
  const { cluster, refs, controllers } = await subjectsOf(args, env);
  for (const ref of refs) {
    const { before, warning } = await changeAnnotation(
      cluster,
      ref,
      PAUSE_ANNOTATION,
      end ?? 'true',
      args.get(ON_CALL_FLAGS.reason),
    );
    const earlier = pauseOn(ref, before, Date.now());
    const isEverything = sameKind(ref, NAMESPACE) && controllers.includes(ref.name);
    say(
      `${describeRef(ref)} is paused until ${end ?? 'it is resumed'}.`,
      isEverything && 'A rendergate controller runs there, so that controller sends no force anywhere.',
      earlier && `Before this, it was ${describePause({ ...earlier, scope: 'target' })}.`,
      warning,
    );
  }
  return 0;
}

/** It also names the approved plans that now go ahead, and the pauses on Namespaces that remain. */
export async function resume(args: Arguments, env: Environment): Promise<number> {
  const { cluster, refs, namespace, name, controllers } = await subjectsOf(args, env);
  // A Namespace's pause also covers releases elsewhere that deploy to it, but not everyone may list those.
  const everywhere = name === undefined ? await readReleases(cluster, {}) : [];
  const releases = everywhere.length > 0 ? everywhere : await readReleases(cluster, { namespace, name });
  const ended = refs.map(describeRef);
  for (const each of releases) {
    if (!each.approved || !each.pauses?.every(({ on }) => ended.includes(on))) continue;
    say(
      `${idOf(each)}: plan ${each.planId ?? ''} has been approved, and is forced now.`,
      ...each.holds.map((hold) => `  ${describeHold(hold)}`),
    );
  }
  for (const ref of refs) {
    const { before, warning } = await changeAnnotation(cluster, ref, PAUSE_ANNOTATION, null);
    if (pauseOn(ref, before, Date.now())) say(`${describeRef(ref)} is resumed.`, warning);
    else say(`${describeRef(ref)} had no pause.`);
  }
  const left = await readNamespacePauses(
    new LiveReads(cluster),
    namespace ? [{ namespace }] : undefined,
    controllers,
  );
  say(...left.pauses.map((remaining) => `Forces are still ${describePause(remaining)}.`));
  return 0;
}

function endOf({ get }: Arguments, now: number): string | undefined {
  const [span, until] = [get(ON_CALL_FLAGS.for), get(ON_CALL_FLAGS.until)];
  if (span !== undefined && until !== undefined) throw new UsageError('--for and --until exclude each other');
  if (until !== undefined && until <= now) throw new UsageError(`--until: ${formatTime(until)} has passed`);
  const end = span === undefined ? until : now + span;
  return end === undefined ? undefined : formatTime(Math.ceil(end / 1000) * 1000).replace('.000', '');
}

interface Subjects extends ReleaseScope {
  readonly cluster: Cluster;
  /** The objects whose annotation is to change. */
  readonly refs: readonly Ref[];
  /** The namespaces in which a controller runs. */
  readonly controllers: readonly string[];
}

async function subjectsOf(args: Arguments, env: Environment): Promise<Subjects> {
  const scope = releaseScopeOf(args);
  if (scope === undefined) throw new UsageError('give NAMESPACE/NAME, -n NAMESPACE or -A');
  const { namespace, name } = scope;
  const cluster = clusterOf(args, env);
  const given = args.get(FLAGS.controllerNamespace);
  const [controllers, faults] = given
    ? [[given], []]
    : await new LiveReads(cluster).evaluate((reader) => findControllers(reader, namespace));
  const namespaces = (namespace ? [namespace] : controllers).map((each) => ({ ...NAMESPACE, name: each }));
  const refs = name === undefined ? namespaces : [{ ...HELM_RELEASE, namespace, name }];
  if (refs.length > 0) return { cluster, namespace, name, refs, controllers };
  const why = faults[0] ?? 'no Deployment or ReleaseTrace names it';
  throw new UsageError(
    `cannot find the controller's namespace (${why}); give it with --controller-namespace`,
  );
}

/** The chart labels its Deployment. Records name a controller however it was installed, but can outlive its namespace. */
function findControllers(reader: Reader, namespace: string | undefined): [names: string[], faults: string[]] {
  const selector = { matchLabels: { 'app.kubernetes.io/name': 'rendergate' } };
  const deployments = reader.list({ apiGroup: 'apps', kind: 'Deployment', selector }, 'metadata');
  const records = reader.list({ ...RELEASE_TRACE, namespace }, 'full');
  const names = new Set([
    ...objectsOf(deployments).flatMap(({ metadata }) => metadata.namespace ?? []),
    ...objectsOf(records).flatMap((record) => headOf(record).controller?.namespace ?? []),
  ]);
  const exists = (name: string): boolean => reader.get({ ...NAMESPACE, name }, 'metadata').state !== 'absent';
  return [[...names].filter(exists), faultsOf([deployments, records])];
}
