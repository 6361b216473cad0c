import { clusterOf, type Cluster, type Environment } from '../app/cluster.js';
import { describePause, PAUSE_ANNOTATION, pauseOn, pauseValueOf } from '../domain/force/pause.js';
import { refTo } from '../domain/objects.js';
import { describeRef } from '../domain/refs.js';
import { formatTime } from '../domain/time.js';
import { UsageError } from '../domain/usage-error.js';
import type { Arguments } from './arguments.js';
import { FLAGS } from './flags.js';
import { ON_CALL_FLAGS, releaseScopeOf } from './on-call-flags.js';
import {
  controllerThatSets,
  find,
  get,
  helmReleasesOf,
  NAMESPACES,
  removeAnnotation,
  setAnnotation,
  type Found,
} from './on-call-requests.js';
import { findControllerNamespaces, namespacePauses } from './status-controllers.js';
import { lines } from './status-text.js';

/** The objects whose annotation is to change. */
interface Subjects {
  readonly cluster: Cluster;
  readonly objects: readonly Found[];
  /** Unset for `-A`. */
  readonly namespace?: string;
  readonly controllerNamespaces: readonly string[];
}

/** `rendergate pause`. */
export async function pause(args: Arguments, env: Environment): Promise<number> {
  const end = endOf(args, Date.now());
  const { cluster, objects, controllerNamespaces } = await subjectsOf('pause', args, env);
  for (const found of objects) {
    await setAnnotation(cluster.api, found, PAUSE_ANNOTATION, end ?? 'true');
    const ref = refTo(found.resource, found.object);
    const earlier = pauseOn(ref, found.object, Date.now());
    const isEverything = found.resource === NAMESPACES && controllerNamespaces.includes(ref.name);
    say(
      `${describeRef(ref)} is paused until ${end ?? 'it is resumed'}.`,
      isEverything &&
        'It is the namespace of a rendergate controller, so that controller sends no force anywhere.',
      earlier && `Before this, it was ${describePause({ ...earlier, scope: 'target' })}.`,
      gitOpsWarning(found),
    );
  }
  return 0;
}

/** `rendergate resume`. It removes the annotation whoever has set it, and names the pauses that remain above it. */
export async function resume(args: Arguments, env: Environment): Promise<number> {
  const { cluster, objects, namespace, controllerNamespaces } = await subjectsOf('resume', args, env);
  for (const found of objects) {
    const ref = refTo(found.resource, found.object);
    if (pauseValueOf(found.object) !== undefined)
      await removeAnnotation(cluster.api, found, PAUSE_ANNOTATION);
    const wasPaused = pauseOn(ref, found.object, Date.now()) !== undefined;
    say(
      `${describeRef(ref)} ${wasPaused ? 'is resumed' : 'had no pause'}.`,
      wasPaused && gitOpsWarning(found),
    );
  }
  const { pauses } = await namespacePauses(cluster.api, namespace, controllerNamespaces);
  say(...pauses.map((remaining) => `Forces are still ${describePause(remaining)}.`));
  return 0;
}

function endOf({ get }: Arguments, now: number): string | undefined {
  const [span, until] = [get(ON_CALL_FLAGS.for), get(ON_CALL_FLAGS.until)];
  if (span !== undefined && until !== undefined) throw new UsageError('--for and --until exclude each other');
  if (until !== undefined && until <= now) throw new UsageError(`--until: ${formatTime(until)} has passed`);
  const end = span === undefined ? until : now + span;
  return end === undefined ? undefined : formatTime(Math.ceil(end / 1000) * 1000).replace('.000', '');
}

async function subjectsOf(command: string, args: Arguments, env: Environment): Promise<Subjects> {
  const scope = releaseScopeOf(args);
  if (scope === undefined) throw new UsageError(`${command} needs NAMESPACE/NAME, -n NAMESPACE or -A`);
  const { namespace, name } = scope;
  const cluster = clusterOf(args, env);
  const { api } = cluster;
  const given = args.get(FLAGS.controllerNamespace);
  const controllerNamespaces = given === undefined ? await findControllerNamespaces(api, namespace) : [given];
  const subjects = { cluster, namespace, controllerNamespaces };
  if (name !== undefined)
    return { ...subjects, objects: [await get(api, await helmReleasesOf(cluster), { namespace, name })] };
  const only = namespace ?? given;
  if (only !== undefined) return { ...subjects, objects: [await get(api, NAMESPACES, { name: only })] };

  // A record can outlive its controller's namespace.
  const found = await Promise.all(controllerNamespaces.map((each) => find(api, NAMESPACES, { name: each })));
  const objects = found.filter((each) => each !== undefined);
  if (objects.length > 0) return { ...subjects, objects };
  throw new UsageError(
    "cannot find the controller's namespace in a Deployment or a ReleaseTrace that you may list; give it with --controller-namespace",
  );
}

function gitOpsWarning(found: Found): string | undefined {
  const owner = controllerThatSets(found, PAUSE_ANNOTATION);
  return (
    owner && `Warning: ${owner} sets ${PAUSE_ANNOTATION} too, and will put its value back; change it in Git.`
  );
}

function say(...texts: readonly (string | false | undefined)[]): void {
  process.stdout.write(lines(texts.filter((text) => typeof text === 'string')));
}
