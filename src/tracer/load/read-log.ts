import { NAMESPACE } from '../../domain/force/pause.js';
import { field, numberAt, stringAt } from '../../domain/json.js';
import { isTerminating } from '../../domain/objects.js';
import { refId, type Ref } from '../../domain/refs.js';
import type { Dependency, Finding } from '../../domain/trace/finding.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { Vocabulary } from './vocabulary.js';
import type { Absent } from '../upgrade/effects.js';
import type { Ports } from '../ports.js';
import type { Answers } from '../render/answers.js';
import type { Manifest } from '../render/manifest.js';

/** What a trace has seen of the cluster so far. Its finding depends on that much, even if the trace fails. */
export class Evidence {
  readonly dependencies: Dependency[] = [];
  objects: Finding['objects'] = [];
  answers?: Answers;
  vocabulary = new Vocabulary();

  /** `ports` are those of the release's own cluster, once that is known. */
  constructor(public ports: Ports) {}

  readonly dependOn = (dependency: Dependency): void => {
    this.dependencies.push(dependency);
  };

  readonly dependOnHub = (dependency: Dependency): void => this.dependOn({ ...dependency, inHub: true });

  async absentOf(manifest: Manifest): Promise<Absent> {
    const refs = manifest.filter(({ served }) => served).map(({ ref }) => ref);
    const reads = await this.ports.read((reader) =>
      refs.map((ref) => ({ ref, read: reader.get(ref, 'metadata') })),
    );
    this.objects = reads.map(({ ref, read }) => {
      if (read.state === 'unknown') throw new TraceFailure(read.reason, read.message);
      return { ref, state: read.state };
    });
    return new Set(this.objects.flatMap(({ ref, state }) => (state === 'absent' ? refId(ref) : [])));
  }

  /** Without the right to read Namespaces, it is left to the dry run to meet one that is being deleted. */
  readonly terminating = async (namespaces: readonly string[]): Promise<Ref[]> => {
    const refs = namespaces.map((name) => ({ ...NAMESPACE, name }));
    const reads = await this.ports.read((reader) =>
      refs.map((ref) => ({ ref, read: reader.get(ref, 'metadata') })),
    );
    return reads.flatMap(({ ref, read }) => {
      if (read.state !== 'present' || !isTerminating(read.object)) return [];
      this.unchanged(ref, read.object);
      return ref;
    });
  };

  /** Depends on an object's content. Where it has a generation, its status may change. */
  unchanged(ref: Ref, live: unknown): void {
    const stateOf = (metadata: unknown): string =>
      `${stringAt(metadata, 'uid') ?? ''}/${numberAt(metadata, 'generation') ?? stringAt(metadata, 'resourceVersion') ?? ''}`;
    const seen = stateOf(field(live, 'metadata'));
    this.dependOn({
      ...ref,
      version: '',
      detail: 'metadata',
      recheck: ([now]) => (stateOf(now?.metadata) === seen ? 'current' : 'outdated'),
    });
  }
}
