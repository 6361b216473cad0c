import type { LiveReads } from '../app/reads/live-reader.js';
import { NAMESPACE, pauseOn, type Pause } from '../domain/force/pause.js';
import { refTo } from '../domain/objects.js';
import type { Status } from '../report/model.js';
import { faultsOf, objectsOf } from './status-controllers.js';

/** The pauses on the Namespaces of these targets, and on those of the controllers. Without `targets`, on all. */
export function readNamespacePauses(
  live: LiveReads,
  targets: readonly Pick<Status, 'namespace' | 'targetNamespace'>[] | undefined,
  controllers: readonly (string | undefined)[],
): Promise<{ readonly pauses: Pause[]; readonly warnings: string[] }> {
  const names =
    targets &&
    new Set([...targets.flatMap((each) => [each.namespace, each.targetNamespace]), ...controllers]);
  return live.evaluate((reader) => {
    // `view` in a namespace may get that Namespace, but list none.
    const reads = names
      ? [...names].flatMap((name) =>
          name === undefined ? [] : reader.get({ ...NAMESPACE, name }, 'metadata'),
        )
      : [reader.list(NAMESPACE, 'metadata')];
    const pauses = reads.flatMap(objectsOf).flatMap((object) => {
      const own = controllers.find((name) => name === object.metadata.name);
      return pauseOn(refTo(NAMESPACE, object), object, Date.now(), own) ?? [];
    });
    return { pauses, warnings: faultsOf(reads).map((fault) => `a pause may be missing here: ${fault}`) };
  });
}
