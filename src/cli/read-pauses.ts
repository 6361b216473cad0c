import type { LiveReads } from '../app/reads/live-reader.js';
import { NAMESPACE, pauseOn, type Pause } from '../domain/force/pause.js';
import type { Ref } from '../domain/refs.js';

/** The pauses on the Namespaces of these targets, and on the controller's. One that the user may not read has none. */
export function readNamespacePauses(
  live: LiveReads,
  targets: readonly Pick<Ref, 'namespace'>[],
  controllerNamespace: string | undefined,
): Promise<Pause[]> {
  const names = new Set([...targets.map(({ namespace }) => namespace), controllerNamespace]);
  const refs = [...names].flatMap((name) => (name === undefined ? [] : { ...NAMESPACE, name }));
  return live.evaluate((reader) =>
    refs.flatMap((ref) => {
      const read = reader.get(ref, 'metadata');
      return (read.state === 'present' && pauseOn(ref, read.object, Date.now(), controllerNamespace)) || [];
    }),
  );
}
