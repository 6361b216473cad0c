import { field, numberAt, stringAt } from '../../domain/json.js';
import { isTerminating } from '../../domain/objects.js';
import type { LiveReader } from '../../domain/reads.js';
import type { Ref } from '../../domain/refs.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import type { Dependency, Finding } from '../../domain/trace/finding.js';
import { versionOfAll } from '../../domain/trace/freshness.js';

/** What a trace has read, besides its lookups. Its result holds only while these stay the same, even if it is a failure. */
export class ReadLog {
  readonly dependencies: Dependency[] = [];

  readonly dependOn = (dependency: Dependency): void => {
    this.dependencies.push(dependency);
  };

  readonly dependOnHub = (dependency: Dependency): void => this.dependOn({ ...dependency, inHub: true });

  /** Depends on an object's content. Where it has a generation, its status may change. Only `keep` counts among its annotations. */
  dependOnContent(ref: Ref, live: unknown): void {
    const stateOf = (metadata: unknown): string =>
      [
        stringAt(metadata, 'uid'),
        numberAt(metadata, 'generation') ?? stringAt(metadata, 'resourceVersion'),
        stringAt(metadata, 'annotations', 'helm.sh/resource-policy'),
      ].join('/');
    const seen = stateOf(field(live, 'metadata'));
    this.dependOn({
      ...ref,
      version: versionOfAll([live]),
      detail: 'metadata',
      recheck: ([now]) => (stateOf(now?.metadata) === seen ? 'current' : 'outdated'),
    });
  }
}

/** One of `optional` is left out if we may not read it. */
export async function readPresence(
  refs: readonly Ref[],
  optional: readonly Ref[],
  cluster: LiveReader,
): Promise<Finding['objects']> {
  const reads = await cluster.read((reader) =>
    [...refs, ...optional].map((ref) => ({ ref, read: reader.get(ref, 'metadata') })),
  );
  return reads.flatMap(({ ref, read }) => {
    if (read.state !== 'unknown') return { ref, state: read.state };
    if (read.reason === 'Forbidden' && optional.includes(ref)) return [];
    throw new TraceFailure(read.reason, read.message);
  });
}

/** Those that are being deleted. Without the right to read Namespaces, it is left to the dry run to find them. */
export async function terminatingNamespaces(
  names: readonly string[],
  cluster: LiveReader,
  log: ReadLog,
): Promise<Ref[]> {
  const refs = names.map((name) => ({ apiGroup: '', kind: 'Namespace', name }));
  const reads = await cluster.read((reader) =>
    refs.map((ref) => ({ ref, read: reader.get(ref, 'metadata') })),
  );
  return reads.flatMap(({ ref, read }) => {
    if (read.state !== 'present' || !isTerminating(read.object)) return [];
    log.dependOnContent(ref, read.object);
    return ref;
  });
}
